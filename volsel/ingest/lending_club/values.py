"""The cells of a loan file to values, in Lending Club's own units and one spelling each."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from volsel.ingest.columns import plain
from volsel.ingest.lending_club import columns
from volsel.ingest.lending_club.columns import ID, ISSUED, STATUS
from volsel.ingest.lending_club.months import parse_months
from volsel.ingest.numbers import as_text, is_missing, parse_numbers
from volsel.ingest.tables import RawTable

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
_IN_PERCENT = ("int_rate", "revol_util")
_EXACT = ("loan_amnt", "funded_amnt", "installment", "int_rate", *columns.PAYMENTS)  # others are float32
_LARGEST = 1e15
_MOST_LETTERS = 40  # of a category. More is free text


def parse_loans(table: RawTable, day_first: bool | None) -> pl.DataFrame:
    """`row`, and each column of the table under Lending Club's name for it."""
    names = list(table.names)
    rows = pl.DataFrame(
        [table.cells["row"], *(_column(table, name, day_first).alias(name) for name in names)]
    )
    for name in ("term", ISSUED, STATUS) if STATUS in names else ("term",):
        table.refuse(rows[name].is_null(), name, "is empty")
    for name in sorted({"loan_amnt", "funded_amnt"}.intersection(names)):
        table.refuse(rows[name] < 0, name, "is negative")
    if "int_rate" not in names:
        return rows
    # A workbook holds 10.65% as 0.1065.
    is_share = rows["int_rate"] < 1
    table.refuse(~rows["int_rate"].is_between(0, 100), "int_rate", "is no interest rate. Write it as 10.65%")
    if "revol_util" in names and (rows.filter(is_share)["revol_util"] <= 1.5).cast(pl.Int8).mode().sum():
        rows = rows.with_columns(_in_percent(rows["revol_util"], is_share))
    return rows.with_columns(_in_percent(rows["int_rate"], is_share))


def _in_percent(values: pl.Series, is_share: pl.Series) -> pl.Series:
    percent = (values.cast(pl.Float64) * 100).round(3).cast(values.dtype)
    return percent.zip_with(is_share.fill_null(False), values)


def _column(table: RawTable, name: str, day_first: bool | None) -> pl.Series:
    if name in (ISSUED, columns.LAST_PAID, columns.LAST_PULLED, columns.AS_OF, *columns.MONTHS):
        return parse_months(table, name, day_first, strict=name != columns.LAST_PULLED)
    if name == ID:
        return as_text(table, name).str.strip_chars().str.replace(r"^(\d+)\.0$", "${1}").replace("", None)
    if name in columns.CATEGORIES:
        return _each(table, name, _category, pl.String, "is too long for a category")
    if name in _WORDS:
        return _each(table, name, *_WORDS[name])
    if name in _IN_PERCENT and table.cells[name].dtype == pl.String:
        table = replace(table, cells=table.cells.select("row", pl.col(name).str.strip_chars_end("% \xa0")))
    cells = table.cells[name]
    numbers = cells.cast(pl.Float64, strict=False) if cells.dtype == pl.String else None
    # Nearly every column is plain numbers, and there are a hundred of them.
    if (
        numbers is None
        or numbers.null_count() > cells.null_count()
        or not abs(float(numbers.sum())) < _LARGEST
    ):
        numbers = parse_numbers(table, name)
        table.refuse(numbers.abs() >= _LARGEST, name, "is too large")
    return numbers if name in _EXACT else numbers.cast(pl.Float32)


def _each(table: RawTable, name: str, read: Callable[[str], Any], dtype: Any, problem: str) -> pl.Series:
    """Each spelling is read once. One that gives None is refused."""
    text = as_text(table, name)
    firsts = replace(table, cells=text.unique().to_frame())
    is_empty = is_missing(firsts, name) & (firsts.cells[name].str.to_lowercase().str.strip_chars() != "none")
    spellings: Sequence[str] = firsts.cells[name].filter(~is_empty).to_list()
    values = {spelling: read(spelling.strip().lower()) for spelling in spellings}
    if unread := [spelling for spelling, value in values.items() if value is None]:
        hidden = replace(table, cells=table.cells.with_columns(pl.lit("…").alias(name)))
        (hidden if len(max(unread, key=len)) > _MOST_LETTERS else table).refuse(
            text.is_in(unread), name, problem
        )
    return text.replace_strict(values, default=None, return_dtype=dtype).cast(dtype)


def _category(text: str) -> str | None:
    return None if len(text) > _MOST_LETTERS else _OLD_SPELLINGS.get(plain(text), plain(text))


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
