"""Side series, joined to each row as of its decision: the close of its own exchange on its date."""

import datetime as dt
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pandas.tseries.holiday import USFederalHolidayCalendar

from volsel.errors import ConfigError, DataError
from volsel.ingest.columns import OTHER, describe, find_columns, find_named, is_among, matches, places_of
from volsel.ingest.dates import parse_dates
from volsel.ingest.layouts import with_date
from volsel.ingest.markets import check_symbols, closes_on, exchange_code
from volsel.ingest.numbers import as_text, parse_numbers, positive
from volsel.ingest.quirks import MAX_GAP_DAYS
from volsel.ingest.sources import Source, sheets_of
from volsel.ingest.symbols import symbols_of
from volsel.ingest.tables import RawTable
from volsel.ingest.units import USUAL_IMPLIED_DAYS, implied_volatility, in_percent
from volsel.ingest.wide import by_header_rows, stack
from volsel.sections import IMPLIED, INSTRUMENT, RATE, DataConfig, Days, SeriesConfig, kind_of

OLDEST_DAYS = 370
"""A value that is published now and then stands for this long."""

_EVENING = 195  # minutes after the close
_EARLIEST_CLOSE = np.timedelta64(180, "m")  # in UTC, before any exchange's close on a date
_IMPLIED_DAYS = {"1D": 1, "9D": 9, "3M": 93, "6M": 184, "1Y": 366}  # Cboe's VIX9D and so on
_FRED_RATE = re.compile(r"(DTB|DGS|DFF|DCP|TB|SOFR|EFFR|FEDFUNDS)\w*", re.IGNORECASE)


def join_series(
    rows: pl.DataFrame,
    exchanges: Mapping[str, str | None],
    series: Mapping[str, SeriesConfig],
    data: DataConfig,
    frames: Mapping[str, Source],
) -> tuple[pl.DataFrame, list[str]]:
    """The rows with a column for each kind of series, and for each series of no kind. And a note on each."""
    notes, filled = [], dict[tuple[str, str], str]()
    decisions = (
        rows.select("symbol", "date", at=_decision_times(rows, exchanges)).with_row_index()
        if series
        else rows
    )
    for name, config in series.items():
        kind, key = kind_of(name, config), f"series.{name}"
        if (source := frames.get(name, Path(config.file) if config.file else None)) is None:
            raise ConfigError(f"{key}.file must name its file.")
        values, title = _read(source, config, kind, key)
        check_symbols(config.symbols or (), exchanges, f"{key}.symbols")
        by_symbol = values["symbol"].n_unique() > 1
        wanted = {
            symbol.upper()
            for symbol in config.symbols or (values["symbol"].unique() if by_symbol else exchanges)
        }
        symbols = [symbol for symbol in exchanges if symbol.upper() in wanted]
        column = IMPLIED if kind == IMPLIED else OTHER + (kind or name)
        for symbol in symbols:
            if (other := filled.setdefault((column, symbol), name)) != name:
                raise ConfigError(
                    f"series.{other} and {key} both give the {kind} of {symbol}. Set their symbols."
                )
        mine = decisions.filter(pl.col("symbol").is_in(symbols))
        mine = mine.with_columns(symbol=pl.col("symbol").str.to_uppercase() if by_symbol else pl.lit(""))
        values = values.with_columns(symbol=pl.col("symbol").str.to_uppercase() if by_symbol else pl.lit(""))
        joined = _as_of(mine, values, config, kind, title)
        if not joined["value"].count():
            raise DataError(
                f"{key} runs from {values['date'].min()!s} to {values['date'].max()!s}, and has no value "
                "for any row of the data."
            )
        columns = {column: joined["value"]}
        # An index is the price of one symbol's variance. With many, the user must say whose.
        if kind == IMPLIED and (config.symbols or by_symbol or len(exchanges) == 1):
            term = re.search(r"(?:VIX|VXN)[\W_]?(1D|9D|3M|6M|1Y)(?![A-Z])", f"{name} {title}".upper())
            days = data.implied_days or (_IMPLIED_DAYS[term[1]] if term else USUAL_IMPLIED_DAYS)
            same_day = joined.join(
                values, on=["symbol", "date"], how="left", maintain_order="left", suffix="_today"
            )
            columns |= {
                "implied_close": same_day["value_today"],
                "implied_days": pl.repeat(float(days), joined.height, eager=True),
            }
            title += f", over {days} days"
        for target, found in columns.items():
            earlier = (
                rows[target].cast(pl.Float64, strict=False)
                if target in rows.columns
                else found.clear(rows.height)
            )
            rows = rows.with_columns(earlier.scatter(joined["index"], found).alias(target))
        age = joined.select((pl.col("date") - pl.col("dated")).dt.total_days().median()).item()
        notes.append(
            f"{kind or name}: {title}. {joined['value'].count():,} of {joined.height:,} rows have a value, "
            f"as known at their close: usually {age:g} day{'s' * (age != 1)} old."
        )
    return rows, notes


def _read(source: Source, config: SeriesConfig, kind: str | None, key: str) -> tuple[pl.DataFrame, str]:
    """Its `symbol`, `date` and `value`, with none missing, and what to call it."""
    sheet, *more = sheets_of(source, DataConfig())
    if more:
        raise DataError(f"{key}: a side series is one table, and {source} holds {1 + len(more)}.")
    reading = with_date(sheet, DataConfig())
    if fields := by_header_rows(sheet, reading):
        sheet, reading = (
            stack(sheet, next(iter({*range(len(sheet.header))} - fields.keys())), fields),
            DataConfig(),
        )
    places, found = (
        find_columns(sheet.header, reading, sheet.origin, ["date"], ["symbol"]),
        matches(sheet.header, reading),
    )
    others = [place for place, name in enumerate(sheet.header) if name and place not in places.values()]
    usual = places_of("settle", sheet.header) or found.get("adjusted_close") or found.get("close") or others
    if config.column:
        usual = [find_named(sheet.header, config.column, f"{key}.column", sheet.origin)]
    if len(usual) != 1:
        raise DataError(
            f"{sheet.origin}: which column is the series? It has {describe(sheet.header)}. Name it with "
            f"--set {key}.column=COLUMN."
        )
    table = sheet.whole(places | {"value": usual[0]})
    values = _in_decimals(table, config, kind, key)
    table = table.filter(values.is_not_null())
    if not table.cells.height:
        raise table.error(f"{table.names['value']!r} has no value.")
    dates = parse_dates(table, config.day_first, key=key)
    rows = pl.DataFrame({"symbol": symbols_of(table, ""), "date": dates, "value": values.drop_nulls()})
    clash = rows.select(pl.col("value").n_unique().over("symbol", "date") > 1).to_series()
    table.refuse(clash, "date", "has two different values. Keep one row a day")
    named = f"{rows['symbol'][0]} " * (rows["symbol"].n_unique() == 1 and "symbol" in places)
    return rows.unique(["symbol", "date"]), f"{named}{table.names['value']!r} of {Path(sheet.origin).name}"


def _in_decimals(table: RawTable, config: SeriesConfig, kind: str | None, key: str) -> pl.Series:
    """A rate may be zero or negative. For a volatility or a price, zero marks a missing value."""
    values = parse_numbers(table, "value")
    if kind == IMPLIED:
        return implied_volatility(table, "value", positive(values), config.unit, f"{key}.unit")
    if kind == INSTRUMENT:
        return positive(values)
    if kind == RATE and not config.unit:
        has_sign = as_text(table, "value").str.contains("%", literal=True).any()
        if not (has_sign or (values.abs() > 0.5).any() or _FRED_RATE.fullmatch(table.names["value"])):
            raise table.error(
                f"{table.names['value']!r} could be in percent or not. Add --set {key}.unit=percent, or "
                "decimal."
            )
    return in_percent(table, "value", values) if (config.unit or kind) in ("percent", RATE) else values


def _as_of(
    decisions: pl.DataFrame, values: pl.DataFrame, config: SeriesConfig, kind: str | None, title: str
) -> pl.DataFrame:
    """Adds the latest `value` that was known `at` each decision, and the day that it was `dated`."""
    lag = config.lag if config.lag is not None else int(kind == RATE)
    minutes = config.minutes
    if minutes is None:  # Cboe closes its indices, and settled its futures, a quarter of an hour after stocks
        is_cboe = kind == IMPLIED or (kind == INSTRUMENT and is_among(title.split("'")[1], ["settle"]))
        minutes = 15 if is_cboe else 0 if kind == INSTRUMENT else _EVENING
    oldest = dt.timedelta(MAX_GAP_DAYS if kind else OLDEST_DAYS)
    first, last = decisions.select(first=pl.min("date") - oldest, last=pl.max("date")).row(0)
    values = values.with_columns(published=published_on(values["date"].to_numpy(), lag))
    values = values.filter(pl.col("published").is_between(first, last))
    if not values.height:
        return decisions.with_columns(value=None, dated=None)
    days, day = np.unique(values["published"].to_numpy(), return_inverse=True)
    closes = closes_on(exchange_code(config.exchange), days).latest + np.timedelta64(minutes, "m")
    known = np.where(np.isnat(closes), days + np.timedelta64(1440, "m") + _EARLIEST_CLOSE, closes)[day]
    values = values.select("symbol", "value", dated="date", at=known.astype("datetime64[us]")).sort(
        "at", "dated"
    )
    return decisions.sort("at").join_asof(
        values, on="at", by="symbol", tolerance=oldest, check_sortedness=False
    )


def published_on(dates: NDArray[np.datetime64], lag: Days) -> NDArray[np.datetime64]:
    """A number counts the days on which US offices work."""
    if isinstance(lag, str) or not lag:
        return np.asarray(dates + int(str(lag).removesuffix("d")))
    holidays = USFederalHolidayCalendar().holidays(dates.min(), dates.max() + 2 * lag + 10)
    return np.asarray(np.busday_offset(dates, lag, "backward", holidays=holidays.to_numpy("datetime64[D]")))


def _decision_times(rows: pl.DataFrame, exchanges: Mapping[str, str | None]) -> NDArray[np.datetime64]:
    """Where the close is not known, the earliest that any market has."""
    days, day = np.unique(rows["date"].to_numpy(), return_inverse=True)
    times = days[day] + _EARLIEST_CLOSE
    for code in set(exchanges.values()):
        mine = rows["symbol"].is_in([symbol for symbol in exchanges if exchanges[symbol] == code]).to_numpy()
        closes = closes_on(code, days).earliest[day]
        times = np.where(mine & ~np.isnat(closes), closes, times)
    return np.asarray(times, "datetime64[us]")
