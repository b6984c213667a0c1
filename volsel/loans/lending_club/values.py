"""The cells of a loan file to values, in Lending Club's own units and one spelling each."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from volsel.data.columns import plain
from volsel.data.ingested import AS_OF
from volsel.data.numbers import as_text, is_missing, parse_numbers
from volsel.data.tables import RawTable
from volsel.loans.lending_club import columns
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
_SHOW_THE_MARK = ("int_rate", "installment", "dti", "revol_util", "total_pymnt")
_MAY_BE_SHARES = ("revol_util", "dti")
_LARGEST = 1e15
_ENOUGH = 20  # values, to tell shares from percentages


def parse_loans(table: RawTable, day_first: bool | None) -> pl.DataFrame:
    """`row`, and each column of the table under Lending Club's name for it."""
    table = replace(table.filter(_is_loan(table)), unquoted=_UNQUOTED)
    mark = _decimal_mark(table)
    parsed = (_column(table, name, day_first, mark).alias(name) for name in table.names)
    rows = pl.DataFrame([table.cells["row"], *parsed])
    for name in ("term", ISSUED, STATUS) if STATUS in rows.columns else ("term",):
        table.refuse(rows[name].is_null(), name, "is empty")
    for name in (name for name in ("loan_amnt", "funded_amnt") if name in rows.columns):
        table.refuse(rows[name] < 0, name, "is negative")
        if "installment" in rows.columns:
            is_small = (rows["installment"] > 10 * rows[name]) & (rows[name] > 0)
            table.refuse(is_small, name, "is far less than one installment. Write it with no thousands mark")
    return _in_percent(rows, table)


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
    numbers = _parse_amounts(table, name, mark)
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


def _decimal_mark(table: RawTable) -> str | None:
    """The rates and installments show which decimal mark all the numbers have."""
    texts = [x.head(1000) for x in table.cells if x.name in _SHOW_THE_MARK and x.dtype == pl.String]
    marks = [mark for mark in ".," if any(x.str.contains(rf"\{mark}\d\d?\D*$").any() for x in texts)]
    return marks[0] if len(marks) == 1 else None


def _parse_amounts(table: RawTable, name: str, mark: str | None) -> pl.Series:
    """A percent sign is dropped: Lending Club's ratios are all in percent."""
    cells = table.cells[name]
    if cells.dtype == pl.String:
        # Nearly every column is plain numbers, and there are a hundred of them.
        plain = cells.cast(pl.Float64, strict=False)
        if mark != "," and plain.null_count() == cells.null_count() and abs(float(plain.sum())) < _LARGEST:
            return plain
        table = replace(table, cells=table.cells.select("row", _ungrouped(name, mark)))
    numbers = parse_numbers(table, name)
    table.refuse(numbers.abs() >= _LARGEST, name, "is too large")
    return numbers


def _ungrouped(name: str, mark: str | None) -> pl.Expr:
    text = pl.col(name).str.strip_chars_end("% \xa0")
    if mark is None:
        return text
    other = "," if mark == "." else "."
    is_grouped = text.str.contains(rf"^\D*[1-9]\d{{0,2}}(\{other}\d{{3}})+(\{mark}\d+)?\D*$")
    text = pl.when(is_grouped).then(text.str.replace_all(other, "", literal=True)).otherwise(text)
    return text.str.replace(mark, ".", literal=True)


def _in_percent(rows: pl.DataFrame, table: RawTable) -> pl.DataFrame:
    """A workbook holds 10.65% as 0.1065, with no sign."""

    def is_bare(name: str) -> pl.Series:
        return ~table.cells[name].cast(pl.String).str.contains("%", literal=True)

    rates_are_shares = False
    if "int_rate" in rows.columns:
        rate = rows["int_rate"]
        table.refuse(~rate.is_between(0, 100), "int_rate", "is no interest rate. Write it as 10.65%")
        if rates_are_shares := (is_share := ((rate < 1) & is_bare("int_rate")).fill_null(False)).any():
            rows = rows.with_columns(_hundredfold(rate).zip_with(is_share, rate))
    for name in (name for name in _MAY_BE_SHARES if name in rows.columns):
        values = rows[name].drop_nulls()
        can_tell = (values > 0).sum() >= _ENOUGH or (rates_are_shares and name == "revol_util")
        if can_tell and (values <= 1.5).sum() >= 0.95 * len(values) and is_bare(name).all():
            rows = rows.with_columns(_hundredfold(rows[name]))
    return rows


def _hundredfold(values: pl.Series) -> pl.Series:
    return (values.cast(pl.Float64) * 100).round(3).cast(values.dtype)
