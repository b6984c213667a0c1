"""A CSV file, a Parquet file or a frame, to the columns that matter, as yet unparsed."""

import csv
import hashlib
import io
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import charset_normalizer
import pandas as pd
import polars as pl

from volsel.config import DataConfig
from volsel.errors import DataError
from volsel.ingest.columns import find_columns, matches

Source = Path | pd.DataFrame | pl.DataFrame | pl.LazyFrame

_SEPARATORS = ",;\t| "
_HEADER_WITHIN = 100  # lines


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
            frame = pd.read_parquet(io.BytesIO(content), dtype_backend="pyarrow")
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
    decoded = charset_normalizer.from_bytes(content).best()
    if decoded is None:
        raise DataError(f"{origin}: neither text nor Parquet. Unpack it, or save it as CSV or Parquet.")
    text = io.StringIO(str(decoded), newline=None)
    top = list(itertools.islice(text, _HEADER_WITHIN))
    if not any(line.strip() for line in top):
        raise DataError(f"{origin}: the file is empty.")
    above, separator = _find_header(top, config)
    lines = itertools.chain(top[above:], text)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        header = [name.strip() for name in next(reader)]
        kept = sorted(find_columns(header, config, origin).values())
        width = max(place for place, name in enumerate(header) if name or place in kept) + 1
        cells: dict[int, list[str]] = {place: [] for place in kept}
        numbers = []
        for row in reader:
            filled = [cell.strip() for cell in row]
            if sum(map(bool, filled)) < 2 or filled == header:
                continue  # an empty row, a footnote, or the header of a file that was appended
            if any(filled[len(header) :]) or len(row) < width:
                raise DataError(
                    f"{origin}, line {above + reader.line_num}: {len(row)} fields, where the header has "
                    f"{width}. Look for a cut line, a stray quote, or an unquoted {separator!r} in a value."
                )
            numbers.append(above + reader.line_num)
            for place in kept:
                cells[place].append(filled[place])
    except csv.Error as error:
        raise DataError(f"{origin}, line {above + reader.line_num}: not valid CSV: {error}.") from None
    table = _pick(header, lambda place: pl.Series(cells[place], dtype=pl.String), config, origin)
    numbered = table.cells.with_columns(row=pl.Series(numbers, dtype=pl.Int64))
    return replace(table, cells=numbered, row_word="line")


def _find_header(top: Sequence[str], config: DataConfig) -> tuple[int, str]:
    """The line and separator under which the most roles are filled; a title above it fills few."""

    def fit(choice: tuple[int, str]) -> tuple[int, bool, int]:
        line, separator = choice
        names = [name.strip(' "\n') for name in top[line].split(separator)]
        roles = len(matches(names, config)) - (1.5 if separator == " " else 0)  # prose has spaces too
        return int(2 * roles), len(names) > 1, -line

    return max(itertools.product(range(len(top)), _SEPARATORS), key=fit)


def _pick(
    header: Sequence[str], column: Callable[[int], pl.Series], config: DataConfig, origin: str
) -> RawTable:
    places = find_columns(header, config, origin)
    cells = pl.DataFrame({role: column(place) for role, place in places.items()})
    return RawTable(
        cells.with_row_index("row", offset=1),
        {role: header[place] for role, place in places.items()},
        [name for place, name in enumerate(header) if name and place not in places.values()],
        origin,
    )
