"""Where bars and trades fall in their exchange's sessions, and whether that is believable."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl

from volsel.data.markets import calendar_of, schedule_of
from volsel.data.stamps import HOUR, MINUTE, SECOND, WHOLE_DAY
from volsel.errors import DataError

LONGEST_BAR = HOUR
# From the open of a US session to the ends of its extended hours, 04:00 and 20:00.
_EARLIEST, _LATEST = -11 * HOUR // 2, 21 * HOUR // 2


@dataclass(frozen=True)
class Bars:
    """What a file's rows are. Trades have no length."""

    length: int
    stamped_at_end: bool
    extended: bool = False  # it has bars before the open

    def __str__(self) -> str:
        unit, word = (MINUTE, "minute") if self.length >= MINUTE else (SECOND, "second")
        end = "end" if self.stamped_at_end else "start"
        return f"{self.length / unit:g}-{word} bars, stamped at their {end}" if self.length else "trades"


@lru_cache(maxsize=64)
def _sessions(exchange: str, first_year: int, last_year: int) -> tuple[pl.DataFrame, str]:
    calendar = calendar_of(exchange, first_year, last_year)
    schedule = pl.from_pandas(schedule_of(calendar).rename_axis("date").reset_index())
    opens, closes = pl.col("open").dt.epoch("us"), pl.col("close").dt.epoch("us")
    rests, resumes = (pl.col(name).dt.epoch("us").fill_null(closes) for name in ("break_start", "break_end"))
    date = pl.col("date").dt.date()
    table = schedule.select(date, opens=opens, rests=rests, resumes=resumes, closes=closes)
    return table, str(calendar.tz)


def locate(rows: pl.DataFrame, exchange: str, timezone: str | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows, with `time` in UTC and the nearest session's `since_open` and `since_close`; and sessions.

    A wall-clock time is the exchange's own, unless `timezone` names another.
    """
    time = pl.col("time")
    span = rows.select(first=time.min() - WHOLE_DAY, last=time.max() + WHOLE_DAY)
    first, last = span.cast(pl.Datetime("us")).row(0)
    sessions, zone = _sessions(exchange, first.year, last.year)
    if not rows["zoned"].all():
        wall = time.cast(pl.Datetime("us"))
        utc = wall.dt.replace_time_zone(timezone or zone, ambiguous="null", non_existent="null").dt.epoch(
            "us"
        )
        rows = rows.with_columns(time=pl.when("zoned").then(time).otherwise(utc).fill_null(0))
    opens = sessions["opens"].to_numpy()
    nearest = (np.searchsorted(opens + _EARLIEST - 2 * HOUR, rows["time"].to_numpy(), "right") - 1).clip(0)
    closes = sessions["closes"].to_numpy()
    return rows.with_columns(since_open=time - opens[nearest], since_close=time - closes[nearest]), sessions


def bars_of(rows: pl.DataFrame, are_bars: bool, stamps: str | None, origin: str) -> Bars:
    """From a file's first rows. Prices alone are bars' closes where they keep to a grid of whole minutes."""
    steps = rows.sort("symbol", "time").select(
        gap=pl.col("time").diff().over("symbol"), move=pl.col("close").log().diff().abs().over("symbol")
    )
    if steps.select((pl.col("move") > 0.1).sum() > 20 + 0.05 * pl.len()).item():
        raise DataError(
            f"{origin}: its price keeps jumping by over 10%, as if several symbols were mixed. Name their "
            "column with --set data.symbol=COLUMN."
        )
    gaps = steps["gap"].filter(steps["gap"] > 0)
    if not len(gaps) or not (are_bars or (gaps % MINUTE == 0).all()):
        return Bars(0, True)
    length = int(gaps.mode().sort()[0])
    if length > LONGEST_BAR:
        raise DataError(f"{origin}: its bars are {length / MINUTE:g} minutes apart, and the limit is 60.")
    extended = bool((rows["since_open"] <= -length).any())
    if stamps or not are_bars:  # a lone price stands at its own time
        return Bars(length, stamps != "start", extended)
    return Bars(length, _stamped_at_end(rows, length, extended, origin), extended)


def _stamped_at_end(rows: pl.DataFrame, length: int, extended: bool, origin: str) -> bool:
    """It takes proof: to believe so wrongly would bring the bar after the close into the session."""
    since_open, volume = pl.col("since_open"), pl.col("volume")
    days = rows.group_by("symbol", pl.col("time") - since_open).agg(
        first=since_open.min(),
        last=since_open.max(),
        to_close=pl.col("since_close").max(),
        at_open=volume.filter(since_open == 0).sum(),
        next=volume.filter(since_open == length).sum(),
    )
    first = pl.col("first")
    if not extended:
        is_a_bar_late = (first == length) & (pl.col("to_close") >= 0)
        return bool(days.select(is_a_bar_late.sum() > (first <= 0).sum()).item())
    if (days := days.filter(first < 0)).select(pl.sum("next") == 0).item():
        is_a_bar_late = (first == _EARLIEST + length) & (pl.col("last") == _LATEST)
        return bool(days.select(is_a_bar_late.mean() > 0.5).item())
    # Trading swells at the open, so a thin bar at that stamp is the last one before it.
    is_thin = days.select(pl.sum("at_open") < 0.2 * pl.sum("next")).item()
    if is_thin and days.height < 3:
        raise DataError(f"{origin}: are its bars stamped at their start or their end? Set data.stamps.")
    return bool(is_thin)


def within_sessions(rows: pl.DataFrame, sessions: pl.DataFrame, bars: Bars) -> pl.DataFrame:
    """Adds `inside`, and for those rows the session's `date` and `length`, and the trading time `elapsed`.

    A bar that straddles the open or the close holds only the session, unless the file has extended hours.
    Then the first loses its open, and the last is left out.
    """
    start = rows["time"] - bars.length * bars.stamped_at_end
    last_moment = (start + max(bars.length - 1, 0)).to_numpy()
    day = (np.searchsorted(sessions["opens"].to_numpy(), last_moment, "right") - 1).clip(0)
    opens, rests, resumes, closes, begins = map(pl.col, ("opens", "rests", "resumes", "closes", "start"))
    ends = begins + bars.length
    if bars.length:
        inside = (ends > opens) & (begins < closes) & ((begins < rests) | (ends > resumes))
        inside &= (ends <= closes) | (not bars.extended)
    else:
        inside = begins.is_between(opens, rests) | begins.is_between(resumes, closes)
    length = closes - opens - (resumes - rests)
    elapsed = ends - opens - (pl.min_horizontal(ends, resumes) - rests).clip(0)
    rows = rows.hstack(sessions[day]).with_columns(start=start)
    return rows.with_columns(
        open=pl.when((begins >= opens) | (not bars.extended)).then("open"),
        inside=inside,
        length=length,
        elapsed=pl.min_horizontal(elapsed, length),
        at_close=begins == closes,
    )


def evidence_of(rows: pl.DataFrame) -> pl.DataFrame:
    """For each symbol, sums that tell whether its rows keep the hours that were assumed for them."""
    since_open, volume = pl.col("since_open"), pl.col("volume")
    inside = pl.col("inside") | pl.col("at_close")  # a closing auction prints in the bar after the close
    return rows.group_by("symbol").agg(
        rows=pl.len().cast(pl.Int64),
        inside=inside.sum().cast(pl.Int64),
        far=(~inside & ~since_open.is_between(_EARLIEST, _LATEST)).sum().cast(pl.Int64),
        at_dawn=since_open.is_between(_EARLIEST, _EARLIEST + HOUR // 2).sum().cast(pl.Int64),
        volume=volume.sum(),
        volume_inside=volume.filter(inside).sum(),
    )


def misfits(evidence: pl.DataFrame) -> list[int]:
    """The symbols whose rows are neither a session's, nor a session's with its extended hours."""
    rows, volume = pl.col("rows"), pl.col("volume")
    regular = pl.col("inside") >= 0.99 * rows
    us_hours = pl.col("at_dawn") > 0
    trades_inside = (volume > 0) & (pl.col("volume_inside") >= 0.85 * volume)
    extended = (pl.col("far") < 0.002 * rows) & (us_hours | trades_inside)
    return evidence.filter(~(regular | extended))["symbol"].sort().to_list()
