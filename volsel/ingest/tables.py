"""A CSV file, a Parquet file or a frame, to the columns that matter, as yet unparsed."""

import hashlib
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import polars as pl

from volsel.config import DataConfig
from volsel.errors import DataError
from volsel.ingest.columns import find_columns, matches
from volsel.ingest.delimited import read_delimited

Source = Path | pd.DataFrame | pl.DataFrame | pl.LazyFrame


@dataclass(frozen=True)
class RawTable:
    """`cells` has a column for each role that was found, and `row`: where the user finds that row."""

    cells: pl.DataFrame
    names: dict[str, str]  # role to the source's own name for it
    ignored: list[str]
    origin: str
    row_word: str = "row"
    sha256: str | None = None

    def refuse(self, bad: pl.Series, role: str, problem: str) -> None:
        """Stop at the first row where `bad` is true, if there is one."""
        rows = self.cells.filter(bad)
        if rows.height:
            more = f" {rows.height - 1:,} more like it." if rows.height > 1 else ""
            value = str(rows[role][0] if rows[role][0] is not None else "")[:60]
            where = f"{self.origin}, {self.row_word} {rows['row'][0]}"
            raise DataError(f"{where}: {self.names[role]} {value!r} {problem}.{more}")


def read_table(source: Source, config: DataConfig) -> RawTable:
    if isinstance(source, Path):
        return _read_file(source, config)
    if isinstance(source, pd.DataFrame):
        return _from_pandas(source, config, "the frame")
    frame = source.lazy().collect()
    return _pick(frame.columns, frame.to_series, config, "the frame")


def _read_file(path: Path, config: DataConfig) -> RawTable:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise DataError(f"{path}: cannot be read: {error.strerror}.") from None
    if path.suffix.lower() in (".parquet", ".pq") or content.startswith(b"PAR1"):
        try:
            frame = pd.read_parquet(io.BytesIO(content), dtype_backend="numpy_nullable")
        except (OSError, ValueError) as error:
            raise DataError(f"{path}: not a readable Parquet file: {error}") from None
        table = _from_pandas(frame, config, str(path))
    else:
        table = _from_text(content, config, str(path))
    return replace(table, sha256=hashlib.sha256(content).hexdigest())


def _from_pandas(frame: pd.DataFrame, config: DataConfig, origin: str) -> RawTable:
    header = [str(name) for name in frame.columns]
    columns = [frame.iloc[:, place] for place in range(len(header))]
    for level, name in enumerate(frame.index.names):
        values = pd.Series(frame.index.get_level_values(level))
        if name is None and values.dtype.kind == "M" and "date" not in matches(header, config):
            name = "date"
        if name is not None and str(name) not in header:
            header, columns = [*header, str(name)], [*columns, values]

    def column(place: int) -> pl.Series:
        values = columns[place]
        return pl.from_pandas(values if values.dtype.kind in "iufM" else values.astype("string"))

    return _pick(header, column, config, origin)


def _from_text(content: bytes, config: DataConfig, origin: str) -> RawTable:
    header, columns, lines = read_delimited(content, config, origin)
    table = _pick(header, lambda place: pl.Series(columns[place], dtype=pl.String), config, origin)
    return replace(
        table, cells=table.cells.with_columns(row=pl.Series(lines, dtype=pl.Int64)), row_word="line"
    )


def _pick(
    header: Sequence[str], column: Callable[[int], pl.Series], config: DataConfig, origin: str
) -> RawTable:
    places = find_columns(header, config, origin)
    cells = pl.DataFrame({role: column(place) for role, place in places.items()})
    for role, dtype in cells.schema.items():
        if dtype.is_nested() or dtype in (pl.Object, pl.Duration):
            raise DataError(f"{origin}: {header[places[role]]!r} holds {dtype}, not one {role} in each row.")
    return RawTable(
        cells.with_row_index("row", offset=1),
        {role: header[place] for role, place in places.items()},
        [name for place, name in enumerate(header) if name and place not in places.values()],
        origin,
    )
