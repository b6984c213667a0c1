"""Which trading day each row of a daily table belongs to."""

import polars as pl

from volsel.ingest.dates import parse_dates
from volsel.ingest.tables import RawTable
from volsel.sections import DataConfig

_GAP = pl.col("date").diff().over("symbol").dt.total_days()


def trading_dates(table: RawTable, config: DataConfig) -> pl.Series:
    return parse_dates(table, config.day_first, timezone=config.timezone)


def whole_days(
    days: pl.DataFrame, table: RawTable, config: DataConfig
) -> tuple[pl.DataFrame, dict[str, int], list[str]]:
    """From the table's parsed rows, in its order, to whole trading days. Also gives counts and notes."""
    if "high" in days.columns and not is_daily(days.sort("symbol", "date")):
        raise table.error("its rows are a week or more apart, and a range variance needs daily prices.")
    return days, {}, []


def is_daily(rows: pl.DataFrame) -> bool:
    """Whether rows in order of symbol and date mostly lie under five days apart."""
    return bool((rows.select(_GAP.filter(_GAP > 0).median()).item() or 0) < 5)
