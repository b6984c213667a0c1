"""The times of bars, trades and days, as people write them."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from volsel.config.sections import DataConfig
from volsel.data.dates import parse_dates, unix_times
from volsel.data.numbers import as_text
from volsel.data.tables import RawTable

SECOND = 1_000_000  # every time is in microseconds
MINUTE, HOUR, WHOLE_DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND

_CLOCK = (
    r"^(?<hour>\d\d?):(?<minute>[0-5]\d)(?::(?<second>[0-6]\d(?:[.,]\d+)?))?\s*(?<half>[ap]m)?\s*"
    r"(?<utc>z|utc|gmt)?(?:(?<sign>[-+])(?<hours>\d\d?)(?::?(?<minutes>\d\d))?)?\s*(?<zone>[a-z][a-z_/]+)?$"
)


def is_intraday(table: RawTable) -> bool:
    """Whether a symbol usually has several times on a date."""
    if not table.cells.height:
        return False
    symbol = as_text(table, "symbol") if "symbol" in table.names else pl.lit("")
    times = _parts(table)[0].group_by("date", symbol).agg(pl.col("clock").n_unique())
    return bool(times.select(pl.median("clock") > 1).item())


def settle_dates(tables: Iterable[RawTable], first: RawTable, config: DataConfig) -> pl.DataFrame | None:
    """The date of each spelling in a whole file. None where the year leads, so that no pass is needed."""
    parts, role = _parts(first)
    if parts["date"].dtype == pl.Date or parts["date"].str.contains(r"^\d{4}").all():
        return None
    each = (_parts(table)[0].select("date", row=table.cells["row"]) for table in tables)
    spellings = pl.concat(x.unique("date", keep="first", maintain_order=True) for x in each)
    return _dates_of(spellings, first, role, config)


def _dates_of(spellings: pl.DataFrame, table: RawTable, role: str, config: DataConfig) -> pl.DataFrame:
    spellings = spellings.unique("date", keep="first", maintain_order=True)
    named = replace(table, cells=spellings, names={"date": table.names[role]})
    return spellings.select("date", day=parse_dates(named, config.day_first))


def parse_stamps(table: RawTable, config: DataConfig, dates: pl.DataFrame | None) -> pl.DataFrame:
    """`time` counts from 1970: in UTC where the stamp is `zoned`, and by the wall clock where not."""
    parts, role = _parts(table)
    day = parts["date"]
    if day.dtype != pl.Date:
        if dates is None:
            dates = _dates_of(parts.select("date", row=table.cells["row"]), table, role, config)
        day = day.replace_strict(dates["date"], dates["day"])
    if parts["clock"].dtype == pl.String:
        parts = parts.join(_clocks(parts["clock"].unique()), on="clock", maintain_order="left", how="left")
        parts = parts.with_columns(clock="since_midnight")
        role = "time" if "time" in table.names else role
        if not config.timezone:
            problem = (
                "names its time zone in words. Add that as a setting, such as --set data.timezone=US/Eastern"
            )
            table.refuse(parts["zone"].is_not_null(), role, problem)
    is_unread = day.is_null() | parts["clock"].is_null()
    table.refuse(is_unread, role, "is no time of day. Write 2010-01-31 09:30:00")
    wall = day.cast(pl.Int64) * WHOLE_DAY + parts["clock"]
    return pl.DataFrame({"time": wall - parts["offset"].fill_null(0), "zoned": parts["offset"].is_not_null()})


def daily_clocks(table: RawTable, role: str, timezone: str | None) -> pl.DataFrame:
    """The `clock` beside each date that `parse_dates` gives, or else 0, and any `offset` from UTC."""
    cells = table.cells[role]
    if cells.dtype == pl.Date:
        cells = cells.cast(pl.Datetime("us"))
    if cells.dtype != pl.Datetime:
        text = as_text(table, role)
        if not timezone or (times := unix_times(text)) is None:
            clock = text.str.extract(r"[Tt\s](\d\d?:\d\d.*)$").fill_null("").to_frame("clock")
            clock = clock.join(_clocks(clock["clock"].unique()), "clock", "left", maintain_order="left")
            return clock.select("offset", clock=pl.col("since_midnight").fill_null(0) % WHOLE_DAY)
        cells = times.dt.convert_time_zone(timezone)
    wall = cells.dt.replace_time_zone(None).dt.epoch("us")
    is_zoned = isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone is not None
    offset = wall - cells.dt.epoch("us") if is_zoned else pl.lit(None, pl.Int64)
    return pl.select(offset=offset, clock=(wall % WHOLE_DAY).fill_null(0))


def _parts(table: RawTable) -> tuple[pl.DataFrame, str]:
    """Each row's `date` and `clock`, and the role that held the date. Typed stamps have an `offset` too."""
    if "time" not in table.names:
        return _split(table, "date"), "date"
    parts = _split(table, "time")
    if parts["date"].dtype == pl.Date or (
        parts["clock"].str.len_bytes().max() and (parts["date"] != "").any()
    ):
        return parts, "time"
    clock = as_text(table, "time")
    if not clock.str.contains(":", literal=True).any():  # HHMMSS, or HHMM
        width = 6 if (clock.str.len_bytes() > 4).any() else 4
        clock = clock.str.zfill(width).str.replace(r"^(\d\d)(\d\d)$", "${1}${2}00")
        clock = clock.str.replace(r"^(\d\d)(\d\d)(\d\d)$", "${1}:${2}:${3}")
    return pl.DataFrame({"date": _split(table, "date")["date"], "clock": clock}), "date"


def _split(table: RawTable, role: str) -> pl.DataFrame:
    cells = table.cells[role]
    if isinstance(cells.dtype, pl.Datetime):
        return _typed(cells.dt.epoch("us"), zoned=cells.dtype.time_zone is not None)
    text = as_text(table, role)
    is_clock = role == "time" and len(text[0].partition(".")[0]) <= 9  # as HHMMSS, with milliseconds
    if not is_clock and (times := unix_times(text)) is not None:
        return _typed(times.dt.epoch("us"), zoned=True)
    if ":" not in text[0]:
        text = text.str.replace(r"^(\d{8})[ T]?(\d\d)(\d\d)(\d\d)$", "${1} ${2}:${3}:${4}")
        text = text.str.replace(r"^(\d{8})[ T]?(\d\d)(\d\d)$", "${1} ${2}:${3}")
    stamp = pl.col("stamp")
    cut = (stamp.str.find(":", literal=True).cast(pl.Int64) - 2).clip(0).fill_null(stamp.str.len_bytes())
    return text.to_frame("stamp").select(
        date=stamp.str.slice(0, cut).str.strip_chars_end(" Tt,"),
        clock=stamp.str.slice(cut).str.strip_chars_start(" Tt"),
    )


def _typed(time: pl.Series, zoned: bool) -> pl.DataFrame:
    offset = pl.lit(0 if zoned else None, pl.Int64)
    return pl.select(date=(time // WHOLE_DAY).cast(pl.Date), clock=time % WHOLE_DAY, offset=offset)


def _clocks(spellings: pl.Series) -> pl.DataFrame:
    parts = spellings.str.to_lowercase().str.extract_groups(_CLOCK).struct.unnest()
    hour, minute = pl.col("hour").cast(pl.Int64), pl.col("minute").cast(pl.Int64)
    hours, minutes = pl.col("hours").cast(pl.Int64), pl.col("minutes").cast(pl.Int64)
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "pm"))
    second = pl.col("second").str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)
    offset = (hours * HOUR + minutes.fill_null(0) * MINUTE) * pl.when(sign="-").then(-1).otherwise(1)
    since_midnight = hour * HOUR + minute * MINUTE + (second * SECOND).cast(pl.Int64)
    return parts.select(
        clock=spellings,
        since_midnight=pl.when(hour <= 24).then(since_midnight),
        offset=pl.coalesce(offset, pl.when(pl.col("utc").is_not_null()).then(0)),
        zone=pl.when(offset.is_null()).then("zone"),
    )
