"""What a ticker, and the days that it skips, say about its exchange."""

import re

import numpy as np

from volsel.conventions import MAX_GAP_DAYS
from volsel.data.markets import MAIN_EXCHANGES, is_known_index, sessions_of
from volsel.stats.arrays import Dates, Mask

EVERY_DAY = "24/7"
YEAR_OF_ROWS = 250

_SUFFIXES = {  # as Yahoo, Reuters and Stooq write them
    "XNYS": "US",
    "XTSE": "TO",
    "XMEX": "MX",
    "BVMF": "SA",
    "XLON": "L UK",
    "XETR": "DE",
    "XPAR": "PA",
    "XAMS": "AS",
    "XBRU": "BR",
    "XLIS": "LS",
    "XMAD": "MC",
    "XMIL": "MI",
    "XSWX": "SW",
    "XSTO": "ST",
    "XCSE": "CO",
    "XHEL": "HE",
    "XOSL": "OL",
    "XBOM": "NS BO",
    "XSES": "SI",
    "XHKG": "HK",
    "XSHG": "SS SZ",
    "XKRX": "KS KQ",
    "XTKS": "T JP",
    "XASX": "AX",
}
_BY_SUFFIX = {suffix: code for code, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
# Those whose holidays are their own. Continental Europe's exchanges share theirs, and close at other times.
_DISTINCT = ("XNYS", "XLON", "XTSE", "XTKS", "XHKG", "XSHG", "XBOM", "XASX", "BVMF", "XMEX", "XKRX")
# Futures, currencies and volatility indices may keep an exchange's holidays, and close after it.
_OTHER_HOURS = re.compile(r"(=[FX]|\.F|\d!)$|^[\^.]?(V?VIX|VXN)(\d\w*|CLS)?$|^\^VX", re.IGNORECASE)


def exchange_by_suffix(symbol: str) -> str | None:
    stem, _, suffix = symbol.upper().rpartition(".")
    return _BY_SUFFIX.get(suffix) if stem else None


def infer_exchange(symbol: str, dates: Dates) -> str | None:
    """From up to a year of sorted dates. They may belie a suffix: PSA.PA is a preferred share of New York."""
    if code := exchange_by_suffix(symbol):
        is_belied = better_calendar(dates, code) or (code != "XNYS" and _fits("XNYS", dates))
        return None if is_belied else code
    if trades_every_day(dates):
        return EVERY_DAY
    if is_known_index(symbol) or _OTHER_HOURS.search(symbol):
        return None
    return next((code for code in _DISTINCT if _fits(code, dates)), None)


def _fits(exchange: str, dates: Dates) -> bool:
    """Whether a year of dates has none of its holidays, and lacks at most three of its sessions."""
    if len(dates) < YEAR_OF_ROWS or not 5 <= len(skipped := _skipped(dates)) <= 30:
        return False
    absent = skipped[_is_open(exchange, skipped, dates)]
    if len(absent) > 3 or not _is_open(exchange, dates, dates).all():
        return False
    # Paris, in a table of New York's dates, may lack no more than Easter Monday.
    return not len(absent) or bool(_is_open("XETR", absent, dates).all())


def trades_every_day(dates: Dates) -> bool:
    """Whether Saturdays and Sundays each have at least half of their share of the rows."""
    counts = [np.is_busday(dates, weekmask=day).sum() for day in ("Sat", "Sun")]
    return bool(min(counts) >= max(2, len(dates) / 14))


def better_calendar(dates: Dates, exchange: str) -> tuple[str, Dates] | None:
    """Where sorted dates contradict an exchange: the one that fits them best, and the days that are at odds.

    Rows on holidays are not enough, since vendors fill those. They must skip another exchange's too.
    """
    if len(dates) < 14:
        return None
    shut = dates[~_is_open(exchange, dates, dates)]
    if trades_every_day(dates):
        return (EVERY_DAY, shut) if len(shut) > len(dates) / 7 else None
    skipped = _skipped(dates)
    is_absent = _is_open(exchange, skipped, dates)
    if len(shut) < 3 or 2 * len(shut) <= (~is_absent).sum() or not 3 <= is_absent.sum() < 0.2 * len(dates):
        return None
    sessions = np.setdiff1d(np.union1d(dates, skipped[is_absent]), shut)
    misfits = {}
    for code in MAIN_EXCHANGES:
        holidays = sessions[~_is_open(code, sessions, dates)]
        if np.isin(holidays, skipped).sum() >= max(3, 0.75 * len(holidays)):
            misfits[code] = (~_is_open(code, dates, dates)).sum() + _is_open(code, skipped, dates).sum()
    return (min(misfits, key=misfits.__getitem__), shut) if misfits else None


def _skipped(dates: Dates) -> Dates:
    """The weekdays with no row, but for those in a hole."""
    days = np.arange(dates[0], dates[-1])
    after = np.searchsorted(dates, days)
    in_hole = (dates[after] - dates[after - 1]).astype(int) > MAX_GAP_DAYS
    return np.asarray(days[np.is_busday(days) & (dates[after] != days) & ~in_hole])


def _is_open(exchange: str, days: Dates, within: Dates) -> Mask:
    """Beyond the years that its calendar lists, on every weekday."""
    first, last = (day.item().year // 10 * 10 for day in (within[0], within[-1]))  # so that symbols share it
    sessions = sessions_of(exchange, first, last + 9)
    is_listed = (days >= sessions.span[0]) & (days <= sessions.span[1])
    nearest = sessions.days[np.searchsorted(sessions.days, days).clip(max=len(sessions.days) - 1)]
    return np.where(is_listed, nearest == days, np.is_busday(days))
