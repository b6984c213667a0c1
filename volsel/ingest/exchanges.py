"""Each symbol's exchange, and whether its dates agree with that exchange's sessions."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from volsel.errors import DataError
from volsel.ingest.ingested import CALENDAR
from volsel.ingest.markets import exchange_code, exchanges_of, rows_on, sessions_of
from volsel.ingest.needs import Needs
from volsel.sections import DataConfig

_HABITUAL = 0.1  # of the last 250 rows


def settle_exchanges(
    rows: pl.DataFrame, config: DataConfig, needs: Needs
) -> tuple[dict[str, str | None], list[str]]:
    """For rows in order of symbol and date. Also gives notes."""
    found = dict(rows.select("symbol", CALENDAR).drop_nulls().unique().rows())
    exchanges = {
        symbol: code or (exchange_code(found[symbol]) if symbol in found else None)
        for symbol, code in exchanges_of(rows["symbol"].unique(maintain_order=True), config).items()
    }
    refuse_shifted_dates(rows, exchanges)
    return exchanges, []


def across_absent_sessions(
    rows: pl.DataFrame, exchanges: Mapping[str, str | None]
) -> tuple[pl.DataFrame, int]:
    """A row is not `consecutive` where its exchange had a session since the row before, if that is a habit
    of the data, as of a panel that was cut to shared dates. A rare one is as often the calendar's mistake.
    """
    dates = rows["date"].to_numpy()
    absent, before = np.zeros(rows.height, bool), np.roll(dates, 1)
    for mine, sessions in _sessions(rows, exchanges):
        absent[mine] = np.searchsorted(sessions, dates[mine]) > np.searchsorted(
            sessions, before[mine], "right"
        )
    skips = pl.col("absent") & pl.col("consecutive")
    recent = skips.cast(pl.Int64).rolling_sum(250, min_samples=1)
    habitual = (recent > _HABITUAL * (pl.int_range(pl.len()) + 1).clip(100, 250)).over("symbol")
    broken = (
        rows.with_columns(absent=absent)
        .select(skips & (habitual | pl.col("strict_calendar").fill_null(False)))
        .to_series()
    )
    return rows.with_columns(consecutive=pl.col("consecutive") & ~broken), int(broken.sum())


def refuse_shifted_dates(rows: pl.DataFrame, exchanges: Mapping[str, str | None]) -> None:
    """A date that a time zone has moved shows one market another's next session.

    Tokyo's midnight in UTC falls on the day before, and New York's close in Singapore on the day after.
    Either way, a fifth of the rows land on one day of the weekend.
    """
    dates, shut = rows["date"].to_numpy(), np.zeros(rows.height, bool)
    for mine, sessions in _sessions(rows, exchanges):
        shut[mine] = ~np.isin(dates[mine].astype(np.int64), sessions.astype(np.int64))
    weekday = pl.col("date").dt.weekday()
    counts = (
        rows.with_columns(shut=shut)
        .group_by("symbol", maintain_order=True)
        .agg(
            pl.len(),
            Saturdays=(pl.col("shut") & (weekday == 6)).sum(),
            Sundays=(pl.col("shut") & (weekday == 7)).sum(),
        )
    )
    for one, other in (("Saturdays", "Sundays"), ("Sundays", "Saturdays")):
        shifted = counts.filter(pl.col(one) > pl.col(other) + 5 + pl.col("len") / 40)
        if shifted.height:
            raise DataError.about(
                {
                    symbol: f"{symbol} has {count:,} rows on {one}, when its exchange is closed. A time zone "
                    "has probably moved its dates: give each row the exchange's own date."
                    for symbol, count in shifted.select("symbol", one).rows()
                }
            )


def _sessions(
    rows: pl.DataFrame, exchanges: Mapping[str, str | None]
) -> Iterator[tuple[NDArray[np.bool_], NDArray[np.datetime64]]]:
    """For each known exchange, which rows are its own, and its sessions."""
    first, last = rows.select(first=pl.min("date").dt.year(), last=pl.max("date").dt.year()).row(0)
    for code in filter(None, set(exchanges.values())):
        yield rows_on(code, rows, exchanges), sessions_of(code, first, last).days
