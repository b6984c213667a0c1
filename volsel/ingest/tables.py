"""A table before its cells are parsed: by the places of its columns, and then by their roles."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from volsel.errors import DataError
from volsel.ingest.files import LARGEST_TABLE, check_size

Chunks = Callable[[Sequence[int]], Iterator[pl.DataFrame]]
"""From places to at least one frame, with a column for each, named by its number, and `row`."""

SYMBOL = pl.col("symbol").cast(pl.String).fill_null("").str.strip_chars_end("\0").str.strip_chars()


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
        return replace(self, cells=self.cells.filter(keep))

    def error(self, problem: str) -> DataError:
        return DataError(f"{self.origin}: {problem}")

    def refuse(self, bad: pl.Series, role: str, problem: str) -> None:
        """Stop at the first row where `bad` is true, if there is one."""
        if bad.any():
            whose = SYMBOL if "symbol" in self.names else pl.lit(None)
            rows = self.cells.filter(bad).select("row", value=role, whose=whose)
            firsts = rows.group_by("whose", maintain_order=True).agg(pl.first("row", "value"), pl.len())
            by_symbol = {
                name: self._fault(role, problem, *its) for name, *its in firsts.rows() if name is not None
            }
            raise DataError.about(
                by_symbol, self._fault(role, problem, rows["row"][0], rows["value"][0], rows.height)
            )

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
        check_size(self.origin, self.size, LARGEST_TABLE, "a daily table, unpacked")
        tables = list(self.stream(places))
        return replace(tables[0], cells=pl.concat([table.cells for table in tables], how="vertical_relaxed"))
