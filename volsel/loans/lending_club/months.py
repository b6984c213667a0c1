"""Lending Club's dates are months, and a spreadsheet respells them: Dec-2015 as Dec-15, or as 15-Dec."""

import datetime as dt
import re
from dataclasses import replace
from functools import lru_cache

import polars as pl

from volsel.data.dates import SPREADSHEET_DAY_ZERO, date_from_parts, date_parts, parse_dates
from volsel.data.numbers import as_text, is_missing
from volsel.data.tables import RawTable


def parse_months(table: RawTable, role: str, day_first: bool | None, strict: bool = True) -> pl.Series:
    """The first of each month, and null where missing. A year of two digits is put in this century."""
    cells = table.cells[role]
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.dt.date().dt.month_start()
    text = as_text(table, role).str.strip_chars()
    firsts = replace(table, cells=table.cells.select("row", text).filter(text.is_first_distinct()))
    firsts = firsts.filter(~is_missing(firsts, role))
    spellings = firsts.cells[role].to_list()
    months = {spelling: _month(spelling) for spelling in spellings}
    whole = [spelling for spelling in spellings if not months[spelling] and len(date_parts(spelling)) == 3]
    # Of 12/1/2011 and 1/12/2011, the right reading is the one that puts every date on the first.
    readings = [[date_from_parts(date_parts(one), order) for one in whole] for order in ("mdy", "dmy", "ymd")]
    dates = next((x for x in readings if all(date and date.day == 1 for date in x)), None)
    if dates is None and strict:
        dates = parse_dates(firsts.filter(firsts.cells[role].is_in(whole)), day_first, role).to_list()
    months |= dict(zip(whole, dates or (), strict=False))
    parsed = text.replace_strict(months, default=None, return_dtype=pl.Date).cast(pl.Date)
    if strict and None in months.values():
        table.refuse(parsed.is_null() & ~is_missing(table, role), role, "is no month. Write it as Dec-2011")
    return parsed.dt.month_start()


def months_between(first: pl.Expr, last: pl.Expr) -> pl.Expr:
    return 12 * (last.dt.year() - first.dt.year()) + last.dt.month() - first.dt.month().cast(pl.Int32)


@lru_cache(maxsize=4096)
def _month(spelling: str) -> dt.date | None:
    """Where it has no day."""
    if serial := re.fullmatch(r"([12]\d{4})(\.0)?", spelling):  # before 1982, as a credit line can be
        return SPREADSHEET_DAY_ZERO + dt.timedelta(int(serial[1]))
    parts = date_parts(re.sub(r"^((?:19|20)\d\d)(\d\d)(\.0)?$", r"\1-\2", spelling))
    if len(parts) != 2:
        return None
    month, year = parts if parts[0].isalpha() or (parts[1].isdigit() and len(parts[1]) == 4) else parts[::-1]
    if not year.isdigit() or (month.isdigit() and len(year) < 4):
        return None
    return date_from_parts([year if len(year) > 2 else str(2000 + int(year)), month, "1"], "ymd")
