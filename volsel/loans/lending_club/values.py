"""The cells of a loan file to values, in Lending Club's own units and one spelling each."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from volsel.data.columns import plain
from volsel.data.ingested import AS_OF
from volsel.data.numbers import as_text, is_missing
from volsel.data.tables import RawTable
from volsel.loans.lending_club import columns
from volsel.loans.lending_club.amounts import decimal_mark, in_percent, parse_amounts
from volsel.loans.lending_club.columns import ID, ISSUED, STATUS
from volsel.loans.lending_club.months import parse_months

PAID, CHARGED_OFF, LATE, RUNNING = STATUSES = ("Fully Paid", "Charged Off", "Late", "Current")
GRADES = "ABCDEFG"
LONGEST_TERM = 120  # months

_STATUSES = {
    **{plain(status): status for status in STATUSES},
    **dict.fromkeys(("late1630days", "late31120days"), LATE),
    **dict.fromkeys(("ingraceperiod", "issued"), RUNNING),
    "default": CHARGED_OFF,
}
_OFF_POLICY = "doesnotmeetthecreditpolicystatus"
_OLD_SPELLINGS = {"verifiedincome": "verified", "verifiedincomesource": "sourceverified"}
_UNQUOTED = ("sub_grade", "emp_length", "dti", *columns.CATEGORIES)  # a slip puts private text in these
_EXACT = ("loan_amnt", "funded_amnt", "installment", "int_rate", *columns.PAYMENTS)  # others are float32
_MOST_LETTERS = 40  # of a category. More is free text


def parse_loans(table: RawTable, day_first: bool | None) -> pl.DataFrame:
    """`row`, and each column of the table under Lending Club's name for it."""
    table = replace(table.filter(_is_loan(table)), unquoted=_UNQUOTED)
    mark = decimal_mark(table)
    parsed = (_column(table, name, day_first, mark).alias(name) for name in table.names)
    rows = pl.DataFrame([table.cells["row"], *parsed])
    for name in ("term", ISSUED, STATUS) if STATUS in rows.columns else ("term",):
        table.refuse(rows[name].is_null(), name, "is empty")
    for name in (name for name in ("loan_amnt", "funded_amnt") if name in rows.columns):
        table.refuse(rows[name] < 0, name, "is negative")
        if "installment" in rows.columns:
            is_small = (rows["installment"] > 10 * rows[name]) & (rows[name] > 0)
            table.refuse(is_small, name, "is far less than one installment. Write it with no thousands mark")
    return in_percent(rows, table)


def _is_loan(table: RawTable) -> pl.Series:
    """Not an empty row, a divider, a total or a repeated header."""
    term = as_text(table, "term").str.strip_chars()
    is_odd = ~term.str.contains(r"\d")
    if not is_odd.any():
        return ~is_odd
    odd = table.filter(is_odd)
    cells = pl.DataFrame(
        as_text(odd, name).str.strip_chars().set(is_missing(odd, name), None) for name in odd.names
    )
    is_head = (cells["term"].str.to_lowercase() == table.names["term"].lower()).fill_null(False)
    for name, written in table.names.items():
        is_other = cells[name].str.to_lowercase().ne_missing(written.lower())
        odd.refuse(
            is_head & is_other, name, "is in a second header, whose columns differ. Keep the files apart"
        )
    is_lone = pl.sum_horizontal(pl.all().is_not_null()) <= 1
    if ID in table.names:  # an id alone is a loan with nothing filled in
        is_lone &= ~pl.col(ID).str.contains(r"^\S*\d\S*$").fill_null(False)
    is_total = pl.any_horizontal(pl.all().str.contains(r"(?i)^(grand )?(total|sum)\b").fill_null(False))
    is_note = cells.select(pl.col("term").is_null() & (is_lone | is_total)).to_series()
    return (~is_odd).scatter(is_odd.arg_true(), ~(is_head | is_note))


def _column(table: RawTable, name: str, day_first: bool | None, mark: str | None) -> pl.Series:
    if name in (ISSUED, columns.LAST_PAID, columns.LAST_PULLED, AS_OF, *columns.MONTHS):
        return parse_months(table, name, day_first, strict=name != columns.LAST_PULLED)
    if name == ID:
        ids = as_text(table, name).str.strip_chars()
        return ids.str.replace(r"^(\d+)\.0$", "${1}").set(is_missing(table, name), None)
    if name in columns.CATEGORIES:
        return _each(table, name, _category, pl.String, "is too long for a category")
    if name in _WORDS:
        return _each(table, name, *_WORDS[name])
    numbers = parse_amounts(table, name, mark)
    return numbers if name in _EXACT else numbers.cast(pl.Float32)


def _each(table: RawTable, name: str, read: Callable[[str], Any], dtype: Any, problem: str) -> pl.Series:
    """Each spelling is read once. One that gives None is refused."""
    text = as_text(table, name)
    firsts = replace(table, cells=text.unique().to_frame())
    is_none = firsts.cells[name].str.to_lowercase().str.strip_chars() == "none"
    is_empty = is_missing(firsts, name) & ~(is_none & (name == "home_ownership"))
    values = {spelling: read(spelling.strip().lower()) for spelling in firsts.cells[name].filter(~is_empty)}
    if unread := [spelling for spelling, value in values.items() if value is None]:
        table.refuse(text.is_in(unread), name, problem)
    return text.replace_strict(values, default=None, return_dtype=dtype).cast(dtype)


def _category(text: str) -> str | None:
    word = plain(unicodedata.normalize("NFKC", text))
    return None if len(text) > _MOST_LETTERS else _OLD_SPELLINGS.get(word, word)


def _status(text: str) -> str | None:
    return _STATUSES.get(plain(text).removeprefix(_OFF_POLICY))


def _term(text: str) -> int | None:
    parts = re.fullmatch(r"(\d{1,3})(?:[.,]0+)?[\s_-]*(?:(m|mos?|mths?|months?)|(y|yrs?|years?))?", text)
    months = int(parts[1]) * (12 if parts[3] else 1) if parts else 0
    return months if 6 <= months <= LONGEST_TERM else None


def _years(text: str) -> int | None:
    parts = re.fullmatch(r"(<)?\s*(\d\d?)(?:[.,]0+)?\s*\+?\s*(y|yrs?|years?)?", text)
    return parts and (0 if parts[1] else int(parts[2]))


def _grade(pattern: str) -> Callable[[str], str | None]:
    return lambda text: text.upper() if re.fullmatch(pattern, text) else None


_WORDS: dict[str, tuple[Callable[[str], Any], Any, str]] = {
    STATUS: (_status, pl.String, f"is no status. Write {', '.join(STATUSES)}, or another of Lending Club's"),
    "term": (_term, pl.Int32, f"is no term of 6 to {LONGEST_TERM} months. Write it as 36 months"),
    "emp_length": (_years, pl.Int32, "is no length of employment. Write it as 5 years"),
    "grade": (_grade("[a-g]"), pl.String, "is no grade from A to G"),
    "sub_grade": (_grade("[a-g][1-5]"), pl.String, "is no sub-grade from A1 to G5"),
}
