"""Which trading day each row of a daily table belongs to, and whether it holds one whole day."""

import datetime as dt
from zoneinfo import ZoneInfo

import polars as pl

from volsel.config.sections import DataConfig
from volsel.conventions import KEY, SINCE_OPEN, USUAL_EXCHANGE
from volsel.data.batches import symbol_batches
from volsel.data.columns import MEASURE, OTHER, VOLATILITY_NAMES, is_among
from volsel.data.dates import parse_dates
from volsel.data.holidays import YEAR_OF_ROWS, infer_exchange
from volsel.data.ingested import FOLLOWS
from volsel.data.markets import calendar_of, closes_on, exchanges_of
from volsel.data.price_path import GAP
from volsel.data.stamps import HOUR, MINUTE, WHOLE_DAY, daily_clocks
from volsel.data.symbols import refuse_symbols
from volsel.data.tables import SYMBOL, RawTable

_DATE, _CLOCK, _OFFSET = pl.col("date"), pl.col("clock"), pl.col("offset")
_WALL = _DATE.cast(pl.Int64) * WHOLE_DAY + _CLOCK
_MONDAY, _FRIDAY, _SATURDAY, _SUNDAY = 1, 5, 6, 7
_SHORT = 0.5  # of the other days' mean variance


def trading_dates(table: RawTable, config: DataConfig, role: str = "date", strict: bool = True) -> pl.Series:
    """Unless `strict`, nothing is refused for its own row's sake, and a bad date is null."""
    return _stamps(table, config, role, strict)["date"]


def _stamps(table: RawTable, config: DataConfig, role: str = "date", strict: bool = True) -> pl.DataFrame:
    """Each row's trading `date`, `clock` and UTC `offset`. Midnight is a plain date, which no zone moves."""
    dates = parse_dates(table, config.day_first, role, timezone=config.timezone, strict=strict)
    stamps = daily_clocks(table, role, config.timezone).with_columns(date=dates)
    if not stamps["clock"].max():
        return stamps
    symbol = table.cells.select(SYMBOL).to_series() if "symbol" in table.names else pl.lit("")
    stamps = stamps.with_columns(symbol=symbol)
    if config.timezone:
        stamps = _in_zone(stamps, _OFFSET.is_not_null(), config.timezone)
    stamps = _after_eves(stamps, 17 if config.timezone else 21)
    on_sundays, on_saturdays = _instead_of(_SUNDAY, _FRIDAY), _instead_of(_SATURDAY, _MONDAY)
    if config.timezone:
        stamps = _in_zone(stamps, _OFFSET.is_null() & (on_sundays | on_saturdays), config.timezone)
        if config.timezone.startswith(("Asia/", "Africa/")):  # where some markets trade from Sunday
            on_sundays = pl.lit(False)
    for name, weekday, is_moved in (("Sundays", _SUNDAY, on_sundays), ("Saturdays", _SATURDAY, on_saturdays)):
        moved = stamps.select(is_moved & (_DATE.dt.weekday() == weekday) & strict).to_series()
        table.refuse(
            moved.fill_null(False),
            role,
            f"is one of {moved.sum():,} rows on {name}, as if stamped in another time zone than its "
            "market's. Name the market's own, as in --set data.timezone=Asia/Tokyo",
        )
    return stamps


def _in_zone(stamps: pl.DataFrame, which: pl.Expr, timezone: str) -> pl.DataFrame:
    """A stamp with no offset is taken for UTC."""
    utc = _WALL - _OFFSET.fill_null(0)
    local = utc.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(timezone).dt.replace_time_zone(None)
    wall, moves = local.dt.epoch("us"), which & (_CLOCK != 0)
    return stamps.with_columns(
        date=pl.when(moves).then(local.dt.date()).otherwise(_DATE),
        clock=pl.when(moves).then(wall % WHOLE_DAY).otherwise(_CLOCK),
        offset=pl.when(moves).then(wall - utc).otherwise(_OFFSET),
    )


def _after_eves(stamps: pl.DataFrame, from_hour: int) -> pl.DataFrame:
    """A bar that starts on an hour of the evening belongs to the next day. Its week runs from Sunday to
    Thursday, where closes at that hour would run to Friday. Among midnights, 23:00 is summer time's doing.
    """
    generator = (from_hour * HOUR <= _CLOCK) & (_CLOCK % HOUR == 0)
    has_sunday = (generator & (_DATE.dt.weekday() == _SUNDAY)).any().over("symbol")
    has_friday = (generator & (_DATE.dt.weekday() == _FRIDAY)).any().over("symbol")
    among_midnights = (_CLOCK == 23 * HOUR) & (_CLOCK == 0).any().over("symbol")
    is_eve = (generator & has_sunday & ~has_friday) | (among_midnights & (has_sunday | ~has_friday))
    return stamps.with_columns(
        date=pl.when(is_eve).then(_DATE + dt.timedelta(1)).otherwise(_DATE),
        clock=pl.when(is_eve).then(0).otherwise(_CLOCK),
    )


def _instead_of(weekday: int, other: int) -> pl.Expr:
    """Whether a symbol's rows with a time of day fall on one day of the week, and hardly on the other."""
    count, others = (((_CLOCK != 0) & (_DATE.dt.weekday() == day)).sum() for day in (weekday, other))
    return (count > 2 + 3 * others).over("symbol")


def whole_days(
    days: pl.DataFrame, table: RawTable, config: DataConfig
) -> tuple[pl.DataFrame, dict[str, int]]:
    """From the table's parsed rows, in its order, to whole trading days. Also gives counts."""
    if FOLLOWS in days.columns:  # an ingested panel has been judged
        return days, {}
    for keys in symbol_batches(days.select(KEY)):
        _refuse_longer_than_days(keys.unique().sort(KEY), table)
    if daily_clocks(table, "date", config.timezone)["clock"].max():
        stamps = days.select(*KEY, "row").hstack(_stamps(table, config).select("clock", "offset"))
        stamps = stamps.with_row_index().sort(*KEY, "clock")
        _refuse_shorter_than_days(stamps, table)
        if unfinished := _unfinished(stamps, config):
            days = _without_variance(days, pl.int_range(pl.len()).is_in(unfinished))
    unit, name = config.variance_unit, table.names.get("variance", "")
    is_volatility = unit.startswith("volatility") if unit else is_among(name, VOLATILITY_NAMES)
    joined = _with_sundays_joined(days, power=2 if is_volatility else 1)
    return joined, {"sunday_bars": days.height - joined.height}


def is_daily(rows: pl.DataFrame) -> bool:
    """Whether rows in order of symbol and date mostly lie under five days apart."""
    return bool((rows.select(GAP.filter(GAP > 0).median()).item() or 0) < 5)


def _refuse_longer_than_days(keys: pl.DataFrame, table: RawTable) -> None:
    """Nearly all of a symbol's rows, or a stretch of them, as where a vendor's early history is weekly."""
    gap = pl.col("gap")
    throughout = ((gap >= 5).mean() >= 0.8) & (pl.len() >= 5)
    for_weeks = gap.is_between(6, 8).cast(pl.Int32).rolling_sum(8) == 8
    sparse = keys.with_columns(gap=GAP).filter((throughout | for_weeks).over("symbol"))
    problems = {}
    each = sparse.group_by("symbol", maintain_order=True).agg(_DATE.last(), gap.median())
    for symbol, date, days in each.rows():
        period = "weekly" if 5 <= days <= 8 else "monthly" if 27 <= days <= 32 else f"{days:g} days apart"
        problems[symbol] = (
            f"{table.origin}: the rows of {symbol} up to {date} are {period}, and a forecast of the next day "
            "needs daily prices or variances. Give one row for each trading day."
        )
    refuse_symbols(problems)


def _refuse_shorter_than_days(stamps: pl.DataFrame, table: RawTable) -> None:
    steps = stamps.unique([*KEY, "clock"], maintain_order=True).with_columns(step=_CLOCK.diff().over(KEY))
    within_days = steps.filter((pl.col("step").is_not_null().mean() > 0.4).over("symbol")).drop_nulls("step")
    if within_days.height:
        minutes = within_days.select(pl.median("step")).item() / MINUTE
        period = "hourly" if minutes == 60 else f"{minutes:g} minutes apart"
        raise table.error(
            f"its rows are {period} from {within_days['date'][0]}, and must be daily. Sum each day's "
            "variances and log returns, or give the prices themselves."
        )


def _unfinished(stamps: pl.DataFrame, config: DataConfig) -> list[int]:
    """The `index` of the rows that bear the time of their download, from before their session's close.

    Such a stamp breaks with those before it, by other than the hour of summer time.
    """
    usual = _CLOCK.shift()
    breaks = (usual == _CLOCK.shift(2)) & (_CLOCK != 0) & ~(_CLOCK - usual).abs().is_in([0, HOUR])
    # Among stamps at the close, an earlier one that later rows follow is a half day's.
    is_suspect = breaks & ((usual == 0) | (_DATE.max() == _DATE))
    suspects = stamps.filter(is_suspect.over("symbol")).with_columns(wall=_WALL.cast(pl.Datetime("us")))
    named, found = exchanges_of(suspects["symbol"].unique(), config), []
    for (symbol,), its in suspects.group_by("symbol"):
        dates = stamps.filter(symbol=symbol)["date"].to_numpy()
        for index, wall, offset in its.select("index", "wall", "offset").rows():
            last_year = dates[dates <= wall.date()][-YEAR_OF_ROWS:]
            code = named[str(symbol)] or infer_exchange(str(symbol), last_year)
            if _is_before_close(wall, offset, code, config.timezone):
                found.append(index)
    return found


def _is_before_close(wall: dt.datetime, offset: int | None, exchange: str | None, zone: str | None) -> bool:
    """A stamp with no offset is in `zone`, or the exchange's own. A close that is not known is 16:00."""
    close = closes_on(exchange, pl.Series([wall.date()]).to_numpy()).earliest[0].item()
    home = str(calendar_of(exchange or USUAL_EXCHANGE, wall.year, wall.year).tz)
    place = ZoneInfo(zone or home) if offset is None else dt.timezone(dt.timedelta(microseconds=offset))
    if close is None:
        end = dt.datetime.combine(wall, dt.time(16), ZoneInfo(home))
    else:
        end = close.replace(tzinfo=dt.UTC)
    end -= dt.timedelta(minutes=1)  # a last trade may come just before
    return bool(wall.replace(tzinfo=place) < end)


def _without_variance(days: pl.DataFrame, is_unfinished: pl.Expr) -> pl.DataFrame:
    return days.with_columns(
        pl.when(~is_unfinished).then(pl.col("^(rv|high)$")),
        why=pl.coalesce(pl.when(is_unfinished).then(pl.lit("unfinished")), pl.col("^why$")),
    )


def _with_sundays_joined(days: pl.DataFrame, power: int) -> pl.DataFrame:
    """The first hours of a week that opens on Sunday evening are Monday's. `power` makes `rv` a variance."""
    sundays = _short_sundays(days, power)
    if not sundays.height:
        return days
    mondays = sundays.with_columns(_DATE + dt.timedelta(1))
    rest = days.join(sundays, KEY, "anti", maintain_order="left")
    merged = {}
    for name in days.select(pl.selectors.numeric()).columns:
        monday, sunday, field = pl.col(name), pl.col(f"{name}_sunday"), name.removeprefix(OTHER).lower()
        if name == "rv" or name.startswith(MEASURE):
            merged[name] = (monday**power + sunday**power) ** (1 / power)
        elif field in ("ret", "volume", SINCE_OPEN):
            merged[name] = monday + sunday
        elif field == "open":
            merged[name] = sunday
        elif field in ("high", "low"):
            wider = pl.max_horizontal if field == "high" else pl.min_horizontal
            merged[name] = pl.when(monday > 0).then(wider(monday, sunday))
    if {"open", SINCE_OPEN} <= merged.keys():
        merged[SINCE_OPEN] = pl.col(SINCE_OPEN) + (pl.col("open") / pl.col("open_sunday")).log()
    joined = (
        rest.join(mondays, KEY, "left", suffix="_sunday", maintain_order="left")
        .with_columns(pl.coalesce(value, name).alias(name) for name, value in merged.items())
        .select(days.columns)
    )
    alone = _without_variance(mondays.join(rest, KEY, "anti"), pl.lit(True))
    return pl.concat([joined, alone], how="diagonal")


def _short_sundays(days: pl.DataFrame, power: int) -> pl.DataFrame:
    """Those that are a habit of a market that trades on Fridays and rests on Saturdays, by earlier rows."""
    weekday, size = _DATE.dt.weekday(), pl.col("size")
    with_sundays = pl.col("symbol").filter(weekday == _SUNDAY).unique()
    suspects = days.filter(pl.col("symbol").is_in(with_sundays.implode()))
    if not suspects.height or not {"rv", "high"} & set(days.columns):
        return days.clear()
    variance = pl.col("rv") ** power if "rv" in days.columns else (pl.col("high") / pl.col("low")).log() ** 2
    traded = (
        suspects.unique(KEY, keep="first")
        .sort(KEY)
        .with_columns(size=variance)
        .filter(size > 0, size.ne_missing(size.shift()) | (weekday <= _FRIDAY))  # a filled weekend is none
    )

    def lately(day: int) -> pl.Expr:
        return (weekday == day).cast(pl.Int32).shift(fill_value=0).rolling_sum(12, min_samples=1) > 0

    def mean_size(which: pl.Expr) -> pl.Expr:
        return (size * which).cum_sum() / which.cum_sum()

    is_sunday = weekday == _SUNDAY
    is_habit = lately(_SUNDAY) | (pl.int_range(pl.len()) < 6)
    is_short = mean_size(is_sunday) < _SHORT * mean_size(~is_sunday)
    is_stub = is_sunday & lately(_FRIDAY) & ~lately(_SATURDAY) & is_habit & is_short
    return traded.filter(is_stub.over("symbol")).drop("size")
