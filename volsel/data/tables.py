"""A table before its cells are parsed: by the places of its columns, and then by their roles."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from volsel.data.limits import LARGEST_TABLE, MOST_CELLS, MOST_ROWS, check_columns, check_count, check_size
from volsel.errors import DataError

Chunks = Callable[[Sequence[int]], Iterator[pl.DataFrame]]
"""From places to at least one frame, with a column for each, named by its number, and `row`."""

SYMBOL = (
    pl.col("symbol")
    .cast(pl.String)
    .fill_null("")
    .str.strip_chars_end("\0")
    .str.strip_chars()
    .str.normalize("NFKC")
)
"""Spelt as `columns.composed` would."""

MISSING = ["", "-", "--", ".", "na", "n.a.", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"]

_SPELT = ("date", "time", "symbol", "label", "known_at")  # roles in which 007 is not 7
_LARGE = 20_000_000  # bytes


@dataclass(frozen=True)
class RawTable:
    """`cells` has a column for each role that was found, and `row`: where the user finds that row."""

    cells: pl.DataFrame
    names: Mapping[str, str]  # role to the source's own name for it
    origin: str
    row_word: str
    separator: str = ""
    unquoted: Collection[str] = ()  # the roles whose values no error may show

    def filter(self, keep: pl.Series) -> "RawTable":
        return self if keep.all(ignore_nulls=False) else replace(self, cells=self.cells.filter(keep))

    def error(self, problem: str) -> DataError:
        return DataError(f"{self.origin}: {problem}")

    def refuse(self, bad: pl.Series, role: str, problem: str) -> None:
        """Stop at the first row where `bad` is true, if there is one."""
        if bad.any():
            whose = SYMBOL if "symbol" in self.names else pl.lit(None)
            rows = self.cells.filter(bad).select("row", value=role, whose=whose)
            firsts = rows.group_by("whose", maintain_order=True).agg(pl.first("row", "value"), pl.len())
            faults = {
                name: self._fault(role, problem, *its) for name, *its in firsts.rows() if name is not None
            }
            first = self._fault(role, problem, rows["row"][0], rows["value"][0], rows.height)
            raise DataError.about(faults, first)

    def _fault(self, role: str, problem: str, row: int, cell: object, count: int) -> str:
        more = f" {count - 1:,} more like it." if count > 1 else ""
        value = "…" if role in self.unquoted else str("" if cell is None else cell).partition("\n")[0][:60]
        return f"{self.origin}, {self.row_word} {row}: {self.names[role]} {value!r} {problem}.{more}"


@dataclass(frozen=True)
class Sheet:
    """One table of a file or a frame. Each call of `chunks` reads it from the top."""

    origin: str
    name: str  # of the file or the worksheet, and empty for a frame
    header: list[str]
    heads: list[list[str]]  # the header, with any rows next to it that may be headers too
    chunks: Chunks
    size: int = 0  # bytes, unpacked
    row_word: str = "row"
    separator: str = ""
    without: frozenset[str] = frozenset()  # symbols whose rows are left out
    count_rows: Callable[[], int] = int  # quickly, with any empty ones. It may stop at `MOST_ROWS`

    def __post_init__(self) -> None:
        check_columns(self.origin, len(self.header))

    def stream(self, places: Mapping[str, int]) -> Iterator[RawTable]:
        names = {role: self.header[place] for role, place in places.items()}
        for chunk in self.chunks(sorted(set(places.values()))):
            cells = chunk.select("row", *(pl.col(str(place)).alias(role) for role, place in places.items()))
            if self.without and "symbol" in places:
                cells = cells.filter(~SYMBOL.is_in(list(self.without)))
            yield RawTable(cells, names, self.origin, self.row_word, self.separator)

    def unused(self, places: Collection[int]) -> list[str]:
        """The names of the columns at all other places."""
        return [name for place, name in enumerate(self.header) if name and place not in places]

    def top(self, places: Mapping[str, int]) -> RawTable:
        """The first thousands of rows."""
        tables = self.stream(places)
        first = next(tables)
        return first if first.cells.height else next((x for x in tables if x.cells.height), first)

    def whole(self, places: Mapping[str, int]) -> RawTable:
        """In a large table, a column of plain numbers comes as floats: text takes 2 to 5 times as much."""
        check_size(self.origin, self.size, LARGEST_TABLE, "a daily table, unpacked")
        rows, read = self.count_rows(), set(places.values())
        check_count(self.origin, rows, MOST_ROWS, "rows for a daily table, one for each symbol and date")
        check_count(self.origin, rows * len(read), MOST_CELLS, "cells for a daily table")
        spelt = {place for role, place in places.items() if role in _SPELT}
        numbers = {str(place) for place in read - spelt if self.size > _LARGE}
        while True:
            sheet = replace(self, chunks=partial(_with_floats, self.chunks, numbers))
            try:
                tables = list(sheet.stream(places))
            except _NotPlainError as found:
                numbers -= found.columns  # a later "1.234,5" changes what an earlier "1.230" means
            else:
                cells = pl.concat([table.cells for table in tables], how="vertical_relaxed")
                return replace(tables[0], cells=cells)


class _NotPlainError(Exception):
    def __init__(self, columns: set[str]) -> None:
        self.columns = columns


def _with_floats(chunks: Chunks, names: Collection[str], places: Sequence[int]) -> Iterator[pl.DataFrame]:
    for chunk in chunks(places):
        texts = [chunk[name] for name in names if chunk[name].dtype == pl.String]
        floats = [text.cast(pl.Float64, strict=False).fill_nan(None) for text in texts]
        rest = (text.filter(numbers.is_null()) for text, numbers in zip(texts, floats, strict=True))
        if typed := {text.name for text in rest if not text.str.to_lowercase().is_in(MISSING).all()}:
            raise _NotPlainError(typed)
        yield chunk.with_columns(floats)
