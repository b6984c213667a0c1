"""When each market trades and closes. A close that is not known is taken at its least favourable."""

import datetime as dt
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache

import exchange_calendars
import numpy as np
import pandas as pd
import polars as pl
from pandas.tseries.holiday import AbstractHolidayCalendar

from volsel.config.sections import DataConfig
from volsel.errors import ConfigError
from volsel.stats.arrays import Dates, Mask

Exchanges = Mapping[str, str | None]
"""Each symbol's exchange, or None where that is not known."""

# The Oxford-Man indices. Mumbai's two exchanges keep the same hours. .STOXX50E has no one exchange.
_INDICES = {
    "XAMS": ".AEX",
    "XASX": ".AORD",
    "XBOM": ".BSESN .NSEI",
    "XBRU": ".BFX",
    "BVMF": ".BVSP",
    "XCSE": ".OMXC20",
    "XETR": ".GDAXI",
    "XHEL": ".OMXHPI",
    "XHKG": ".HSI",
    "XKAR": ".KSE",
    "XKRX": ".KS11",
    "XLIS": ".BVLG",
    "XLON": ".FTSE",
    "XMAD": ".IBEX .SMSI",
    "XMEX": ".MXX",
    "XMIL": ".FTMIB",
    "XNYS": ".DJI .IXIC .RUT .SPX",
    "XOSL": ".OSEAX",
    "XPAR": ".FCHI",
    "XSES": ".STI",
    "XSHG": ".SSEC",
    "XSTO": ".OMXSPI",
    "XSWX": ".SSMI",
    "XTKS": ".N225",
    "XTSE": ".GSPTSE",
}
MAIN_EXCHANGES = tuple(_INDICES)
_EXCHANGE_OF = {symbol: exchange for exchange, symbols in _INDICES.items() for symbol in symbols.split()}
# The same indices as Yahoo and Stooq write them.
_EXCHANGE_OF |= {f"^{symbol[1:]}": exchange for symbol, exchange in _EXCHANGE_OF.items()}
_EXCHANGE_OF |= dict.fromkeys(("^GSPC", "^NDX"), "XNYS")

# Minutes by which a session may have outlasted its calendar's close, and until when: the longer hours
# that Frankfurt and Oslo once kept, São Paulo's that followed summer time, and Karachi's Fridays.
# An entry only ever withholds a value, so each errs on the long side.
_OVERRUNS = {
    "XETR": (150, "2004-01-01"),
    "XOSL": (70, "2013-01-01"),
    "BVMF": (60, "2019-11-04"),
    "XKAR": (60, "2200-01-01"),
}

# With no summer time of their own any more, these follow New York's, which exchange-calendars does not know.
# From that date on, these ends of their sessions come an hour earlier in New York's summer.
_FOLLOW_NEW_YORK = {"BVMF": ("2019-11-04", ["close"]), "XMEX": ("2023-01-01", ["open", "close"])}

_PANDAS_DEFAULTS = threading.Lock()


@dataclass(frozen=True)
class Closes:
    """One exchange's closes on given dates, in UTC, and NaT where they are not known."""

    earliest: Dates  # its own decision is made no sooner
    latest: Dates  # its values are known no later
    region: str


def _no_days() -> Dates:
    return np.array([], "datetime64[D]")


@dataclass(frozen=True)
class Rules:
    """The days that an exchange's standing rules give. One-off closures are not among them."""

    weekmask: str = "1111100"
    holidays: Dates = field(default_factory=_no_days)
    half_days: Dates = field(default_factory=_no_days)
    region: str = "unknown"
    former_weeks: tuple[tuple[np.datetime64, str], ...] = ()  # each weekmask with its last day, latest first

    def session_after(self, days: Dates, holidays: bool = True) -> Dates:
        def under(weekmask: str) -> Dates:
            return np.busday_offset(days, 1, "backward", weekmask, self.holidays if holidays else _no_days())

        sessions = under(self.weekmask)
        for last, weekmask in self.former_weeks:
            sessions = np.where(under(weekmask) <= last, under(weekmask), sessions)
        return sessions


@dataclass(frozen=True)
class Sessions:
    """An exchange's sessions and their closes, in UTC. Some calendars list only a limited `span` of days."""

    days: Dates
    closes: Dates
    span: Dates  # the first and the last
    region: str


@dataclass(frozen=True)
class Almanac:
    """Calendars that are worked out already. Those of 25 exchanges take three seconds."""

    years: range
    sessions: Mapping[str, Sessions]
    rules: Mapping[str, Rules]

    @classmethod
    def of(cls, exchanges: Iterable[str], first_year: int, last_year: int) -> "Almanac":
        codes = sorted(set(exchanges))
        return cls(
            range(first_year, last_year + 1),
            {code: sessions_of(code, first_year, last_year) for code in codes},
            {code: standing_rules(code, first_year, last_year) for code in codes},
        )

    def has(self, exchange: str, first_year: int, last_year: int) -> bool:
        return exchange in self.sessions and first_year in self.years and last_year in self.years

    @contextmanager
    def at_hand(self) -> Iterator[None]:
        """Meanwhile it is asked first."""
        token = _AT_HAND.set(self)
        try:
            yield
        finally:
            _AT_HAND.reset(token)


NO_ALMANAC = Almanac(range(0), {}, {})
_AT_HAND = ContextVar("almanac", default=NO_ALMANAC)


def exchanges_of(symbols: Iterable[str], config: DataConfig) -> dict[str, str | None]:
    """Each symbol's exchange: as the user named it, else a known index's own, else the default."""
    known = _EXCHANGE_OF | {symbol.upper(): exchange_code(code) for symbol, code in config.exchanges.items()}
    default = exchange_code(config.exchange) if config.exchange else None
    return {symbol: known.get(symbol.upper(), default) for symbol in symbols}


def rows_on(code: str | None, rows: pl.DataFrame, exchanges: Exchanges) -> Mask:
    """Which rows are of that exchange's symbols."""
    return rows["symbol"].is_in([symbol for symbol in exchanges if exchanges[symbol] == code]).to_numpy()


def check_symbols(named: Iterable[str], symbols: Iterable[str], key: str) -> None:
    if strangers := sorted({name.upper() for name in named} - {symbol.upper() for symbol in symbols}):
        raise ConfigError(f"{key} names {strangers[0]}, which is not a symbol of the data.")


def is_known_index(symbol: str) -> bool:
    return symbol in _EXCHANGE_OF or symbol == ".STOXX50E"


@lru_cache(maxsize=256)
def exchange_code(code: str) -> str:
    known = {name.upper(): name for name in exchange_calendars.get_calendar_names()}
    if code.upper() not in known:
        raise ConfigError(
            f"unknown exchange {code!r}. Use a code of exchange-calendars, such as XNYS or XLON."
        )
    return str(exchange_calendars.resolve_alias(known[code.upper()]))


def closes_on(exchange: str | None, dates: Dates) -> Closes:
    """`dates` is sorted. Half days count, since they change the order in which markets close."""
    if exchange is None:
        unknown = np.full(len(dates), np.datetime64("NaT", "m"))
        return Closes(unknown, unknown, "unknown")
    sessions = sessions_of(exchange, dates[0].item().year, dates[-1].item().year)
    place = np.searchsorted(sessions.days, dates).clip(max=len(sessions.days) - 1)
    earliest = np.where(sessions.days[place] == dates, sessions.closes[place], np.datetime64("NaT", "m"))
    minutes, until = _OVERRUNS.get(exchange, (0, "1800-01-01"))
    latest = earliest + np.where(dates < np.datetime64(until), minutes, 0).astype("timedelta64[m]")
    return Closes(earliest, latest, sessions.region)


def close_of_each(
    rows: pl.DataFrame,
    exchanges: Exchanges,
    closes: Callable[[str | None, Dates], Dates],
    otherwise: np.timedelta64,
) -> Dates:
    """For each row, by what `closes` gives for its exchange and date, or `otherwise` after midnight UTC."""
    days, day = np.unique(rows["date"].to_numpy(), return_inverse=True)
    times = days[day] + otherwise
    for code in set(exchanges.values()):
        its = closes(code, days)[day]
        times = np.where(rows_on(code, rows, exchanges) & ~np.isnat(its), its, times)
    return np.asarray(times, "datetime64[us]")


def sessions_of(exchange: str, first_year: int, last_year: int) -> Sessions:
    """Of those years at least."""
    if (almanac := _AT_HAND.get()).has(exchange, first_year, last_year):
        return almanac.sessions[exchange]
    return _sessions(exchange, first_year, last_year)


@lru_cache(maxsize=64)
def _sessions(exchange: str, first_year: int, last_year: int) -> Sessions:
    calendar = calendar_of(exchange, first_year, last_year)
    span = calendar.bound_min() or "0001-01-01", calendar.bound_max() or "9999-12-31"
    return Sessions(
        calendar.sessions.to_numpy("datetime64[D]"),
        schedule_of(calendar)["close"].dt.tz_convert(None).to_numpy("datetime64[m]"),
        np.array([str(day)[:10] for day in span], "datetime64[D]"),
        _region(calendar),
    )


def schedule_of(calendar: exchange_calendars.ExchangeCalendar) -> pd.DataFrame:
    """Its `schedule`, corrected."""
    schedule: pd.DataFrame = calendar.schedule.copy()
    if calendar.name in _FOLLOW_NEW_YORK:
        since, ends = _FOLLOW_NEW_YORK[calendar.name]
        is_late = schedule["close"].dt.tz_convert("America/New_York").dt.hour == 17
        schedule.loc[is_late & (schedule.index >= since), ends] -= pd.Timedelta(hours=1)
    return schedule


def standing_rules(exchange: str, first_year: int, last_year: int) -> Rules:
    """With a month to spare on either side, for the sessions next to the first and last dates."""
    if (almanac := _AT_HAND.get()).has(exchange, first_year, last_year):
        return almanac.rules[exchange]
    return _standing_rules(exchange, first_year, last_year)


@lru_cache(maxsize=64)
def _standing_rules(exchange: str, first_year: int, last_year: int) -> Rules:
    calendar = calendar_of(exchange, first_year, last_year)
    start, end = pd.Timestamp(first_year - 1, 12, 1), pd.Timestamp(last_year + 1, 1, 31)

    def days(*rule_sets: object) -> Dates:
        # A special close may also be a weekday's number, and a calendar may have no rules at all.
        found = [rules.holidays(start, end) for rules in rule_sets if hasattr(rules, "holidays")]
        return np.concatenate([_no_days(), *(np.asarray(dates, "datetime64[D]") for dates in found)])

    half_days = days(*(rules for _, rules in calendar.special_closes))
    # A special week with a first day of its own is a one-off, and one without is how the week used to be.
    weeks = getattr(calendar, "special_weekmasks", ())
    former = [(np.datetime64(last, "D"), mask) for first, last, mask in weeks if first is None]
    latest_first = tuple(sorted(former, reverse=True))
    return Rules(
        calendar.weekmask, days(calendar.regular_holidays), half_days, _region(calendar), latest_first
    )


def _region(calendar: exchange_calendars.ExchangeCalendar) -> str:
    continent = str(calendar.tz).partition("/")[0]
    return "Asia" if continent in ("Australia", "Pacific") else continent


@contextmanager
def _holidays_between(start: pd.Timestamp, end: pd.Timestamp) -> Iterator[None]:
    """pandas works out every rule from 1970 to 2200 unless told otherwise, and that takes seconds."""
    with _PANDAS_DEFAULTS:
        before = AbstractHolidayCalendar.start_date, AbstractHolidayCalendar.end_date
        AbstractHolidayCalendar.start_date, AbstractHolidayCalendar.end_date = start, end
        try:
            yield
        finally:
            AbstractHolidayCalendar.start_date, AbstractHolidayCalendar.end_date = before


@lru_cache(maxsize=64)
def calendar_of(exchange: str, first_year: int, last_year: int) -> exchange_calendars.ExchangeCalendar:
    """With explicit bounds: the library's default range moves with today's date."""
    start, end = pd.Timestamp(first_year, 1, 1), pd.Timestamp(last_year, 12, 31)
    try:
        with _holidays_between(pd.Timestamp(first_year - 2, 1, 1), pd.Timestamp(last_year + 2, 12, 31)):
            return exchange_calendars.get_calendar(exchange, start=start, end=end)
    except ValueError:
        # Some calendars record holidays for a limited span. Closes outside it stay unknown.
        kind = type(exchange_calendars.get_calendar(exchange))
        low, high = kind.bound_min() or pd.Timestamp.min, kind.bound_max() or pd.Timestamp.max
        year = dt.timedelta(365)
        start, end = max(low, min(start, high - year)), min(high, max(end, low + year))
        return exchange_calendars.get_calendar(exchange, start=start, end=end)
