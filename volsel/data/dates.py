"""Dates as people write them. A date is taken as written, whatever time or zone follows it."""

import datetime as dt
import re
from collections.abc import Sequence

import polars as pl

from volsel.config.fields import YEARS, Days
from volsel.data.numbers import as_text
from volsel.data.tables import RawTable
from volsel.errors import DataError

_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]?\s*")
_TIME = re.compile(r"(t|,?\s+)\d\d?:\d\d.*$")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_COMPACT = r"^(18|19|20|21)\d\d(0\d|1[0-2])[0-3]\d(\d{4}|\d{6})?(\.0)?$"  # as 20100131, or with a time
_MOST_SECONDS, _SECONDS_A_YEAR = 7.25e9, 3.2e7  # the first, from 1970 to 2200
SPREADSHEET_DAY_ZERO = dt.date(1899, 12, 30)


def parse_dates(
    table: RawTable,
    day_first: bool | None,
    role: str = "date",
    key: str = "data",
    timezone: str | None = None,
    strict: bool = True,
) -> pl.Series:
    """The order of day, month and year is settled by the whole column, or refused.

    `key` is the table of the configuration whose `day_first` decides. A bad date is null unless `strict`.
    """
    cells = table.cells[role]
    text = cells.dt.date().cast(pl.String) if cells.dtype == pl.Datetime else as_text(table, role)
    text = text.fill_null("")
    table.refuse((text == "") & strict, role, "is empty")
    written = text.str.to_date("%Y-%m-%d", strict=False)
    if written.dt.year().is_between(YEARS[0], YEARS[-1]).fill_null(False).all():
        return written  # there is no order to weigh
    if (times := unix_times(text)) is not None:
        problem = "is a Unix time, whose date depends on the place. "
        problem += "Set data.timezone, or write dates" if key == "data" else "Write dates"
        table.refuse(times.is_not_null() & (strict and not timezone), role, problem)
        table.refuse(times.is_null() & strict, role, "is no Unix time, as the others are")
        if timezone:
            return times.dt.convert_time_zone(timezone).dt.date()
    spellings = text.unique(maintain_order=True).to_list()
    parts = [date_parts(spelling) for spelling in spellings]
    orders = {None: ("dmy", "mdy", "ymd"), True: ("dmy",), False: ("mdy", "ymd")}[day_first]
    readings = {order: [date_from_parts(part, order) for part in parts] for order in orders}
    best = min(readings.values(), key=lambda dates: (dates.count(None), _days_spanned(dates)))
    dates = text.replace_strict(spellings, best, return_dtype=pl.Date).cast(pl.Date)
    table.refuse(
        dates.is_null() & strict, role, "is not a date in the order of the others. Write it as 2010-01-31"
    )
    either_way = [readings.get("dmy", [None]), readings.get("mdy", [None])]
    if best in either_way and not any(None in reading for reading in either_way):
        for spelling, one, other in zip(spellings, *either_way, strict=True):
            if one != other:
                raise DataError(
                    f"{table.origin}: the date {spelling!r} could be {one} or {other}, and no other "
                    f"date settles it. Add --set {key}.day_first=true, or false."
                )
    return dates


def unix_times(text: pl.Series) -> pl.Series | None:
    """In UTC, or None unless most of the column is such. Each number's size tells its unit, from seconds to
    nanoseconds, since exchanges have changed theirs in the middle of a history.
    """
    numbers = text.cast(pl.Float64, strict=False)
    is_large = numbers.abs() >= 1e6
    if 2 * is_large.sum() <= len(text) or 2 * text.str.contains(_COMPACT).sum() > len(text):
        return None
    number = pl.col("number")
    thousands = pl.sum_horizontal(number.abs() >= _MOST_SECONDS * 1e3**power for power in range(3))
    # Close to 1970 every unit gives small numbers. A file that reaches back so far has just one.
    least = thousands.filter(number / 1e3**thousands < _SECONDS_A_YEAR).max()
    seconds_in = 1e3 ** pl.max_horizontal(thousands, least)
    time = pl.when((number / seconds_in).is_between(-5.3e9, _MOST_SECONDS)).then(number * (1e6 / seconds_in))
    return numbers.to_frame("number").select(time.cast(pl.Int64).cast(pl.Datetime("us", "UTC"))).to_series()


def date_after(days: Days) -> pl.Expr:
    """In rows that are in order of date: that many of the symbol's rows later, or calendar days."""
    date = pl.col("date")
    return date.dt.offset_by(days) if isinstance(days, str) else date.shift(-days).over("symbol")


def date_parts(spelling: str) -> list[str]:
    text = _TIME.sub("", _WEEKDAY.sub("", spelling.strip().lower()))
    # From 1982. A smaller number could count days since 1960 or 1970, as SAS and Unix do.
    if serial := re.fullmatch(r"([3-5]\d{4})([.,]\d+)?", text):
        text = str(SPREADSHEET_DAY_ZERO + dt.timedelta(int(serial[1])))
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)(\.0)?$", r"\1-\2-\3", text)
    return re.findall(r"\d+|[a-z]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text))


def date_from_parts(parts: Sequence[str], order: str) -> dt.date | None:
    """The date under this order, unless a month's name or a leading year shows another."""
    if len(parts) != 3:
        return None
    if len(parts[0]) == 4 and parts[0].isdigit():
        order = "ymd"
    elif parts[0].isalpha():
        order = "mdy"
    elif parts[1].isalpha():
        order = "dmy"
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    try:
        full_year = dt.datetime.strptime(year, "%y").year if len(year) == 2 else int(year)
        date = dt.date(full_year, _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month), int(day))
    except (ValueError, OverflowError):
        return None
    return date if date.year in YEARS else None


def _days_spanned(dates: Sequence[dt.date | None]) -> int:
    """With two-digit years, taking days for years scatters a daily series over three decades."""
    known = [date for date in dates if date]
    return (max(known) - min(known)).days if known else 0
