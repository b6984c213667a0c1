"""The part of a source that the daily job reads, so that neither a later row nor one bad symbol stops it."""

import datetime as dt
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from volsel.config.sections import DataConfig
from volsel.data.tables import RawTable
from volsel.data.trading_days import trading_dates
from volsel.errors import DataError


class NoRowsError(DataError):
    """The source can be read, and nothing of it is in scope."""


@dataclass(frozen=True)
class Scope:
    last: dt.date | None = None  # later rows are not even parsed
    without: frozenset[str] = frozenset()
    by_file: bool = False  # each symbol has a file, which is named after it

    @property
    def is_whole(self) -> bool:
        return self.last is None

    def cut(self, table: RawTable, config: DataConfig) -> RawTable:
        if self.last is None or not table.cells.height:
            return table
        dates = trading_dates(table, config, strict=False)
        return table.filter((dates <= self.last).fill_null(True))

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        """Whatever is wrong with a symbol's own file is wrong with that symbol alone."""
        try:
            yield
        except DataError as error:
            if error.by_symbol or not self.by_file:
                raise
            raise DataError.about({name: str(error)}) from None


WHOLE = Scope()
