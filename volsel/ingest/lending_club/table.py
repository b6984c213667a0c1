"""Loan files to one table, with a count of all that was unusual. Free text and addresses stay behind."""

import datetime as dt
import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from volsel.errors import DataError
from volsel.ingest.columns import describe
from volsel.ingest.files import LARGEST_TABLE, check_size, sha256_of
from volsel.ingest.lending_club import columns
from volsel.ingest.lending_club.columns import AS_OF, ID, ISSUED, LAST_PAID, LAST_PULLED, STATUS
from volsel.ingest.lending_club.months import months_between
from volsel.ingest.lending_club.sheets import loan_sheets
from volsel.ingest.lending_club.values import LONGEST_TERM, RUNNING, STATUSES, parse_loans
from volsel.ingest.numbers import as_text
from volsel.ingest.sources import Source
from volsel.ingest.tables import RawTable, Sheet
from volsel.sections import DataConfig

MOST_ROWS = 5_000_000
QUIRKS = {
    "repeated": ("Loans that occur twice", "kept once"),
    "no_id": ("Loans with no id", "named by their row"),
    "odd_last_payments": ("Last payments before the issue, or ten years after the term", "taken as undated"),
}

_ORDER = (ISSUED, "loan_amnt", "int_rate", "annual_inc", "dti", "revol_bal", "installment", "term")
_FEWEST_RUNNING = 10  # whose last payments date a file


@dataclass(frozen=True)
class Loans:
    """`rows` has Lending Club's names and units. Months are dates on the first, and `term` is in months.

    Loans are in order of issue, and then of what was known of them: a file's own order changes nothing.
    """

    rows: pl.DataFrame
    facts: dict[str, Any]


def read_loans(sources: Sequence[Source], config: DataConfig, as_of: dt.date | None = None) -> Loans:
    """`as_of` is the date of the download, where the user knows it."""
    sheets, notes = _sheets(sources, config)
    counts, parts = Counter[str](), list[pl.DataFrame]()
    for sheet in sheets:
        places = columns.loan_places(sheet.header, sheet.origin)
        if absent := [name for name in ("term", STATUS, ISSUED) if name not in places]:
            hint = " Applications with no outcome are for volsel score." * (absent[0] == STATUS)
            raise DataError(f"{sheet.origin}: no {absent[0]} column among {describe(sheet.header)}.{hint}")
        rows = _read(sheet, places, config, sum(map(len, parts)))
        parts.append(_dated(rows, sheet.origin, as_of, counts))
    origin = sheets[0].origin + (f" and {len(sheets) - 1:,} more" if len(sheets) > 1 else "")
    rows = _joined(parts, sheets)
    parts.clear()
    read, counts["no_id"] = rows.height, rows[ID].null_count()
    rows = _once_each(rows, origin)
    order = rows.select(pl.arg_sort_by([x for x in (*_ORDER, ID) if x in rows.columns], maintain_order=True))
    unsorted = rows.with_columns(pl.coalesce(ID, "row")).drop("row").to_dict()
    del rows  # so that each column is let go once it is sorted
    rows = pl.DataFrame([unsorted.pop(name).rechunk().gather(order.to_series()) for name in list(unsorted)])
    counts["repeated"] = read - rows.height
    used = {place for sheet in sheets for place in _used(sheet, rows.columns)}
    is_one_file = len(sources) == 1 and isinstance(sources[0], Path)
    facts = {
        "source": origin,
        "layout": "Lending Club loans",
        "columns": {"date": ISSUED, "label": STATUS},
        "ignored_columns": list(
            dict.fromkeys(x for one in sheets for x in one.header if x and x not in used)
        ),
        "notes": notes,
        "rows_read": read,
        "rows_kept": rows.height,
        "first": str(rows[ISSUED].min()),
        "last": str(rows[ISSUED].max()),
        "as_of": str(rows[AS_OF].max()),
        "statuses": {status: int((rows[STATUS] == status).sum()) for status in STATUSES},
        "quirks": {key: counts[key] for key in QUIRKS},
        "file_sha256": sha256_of(Path(str(sources[0]))) if is_one_file else None,
    }
    facts["panel_sha256"] = None if facts["file_sha256"] else _sha256(rows)
    return Loans(rows, facts)


def read_applications(
    source: Source, config: DataConfig, today: dt.date, needed: Sequence[str]
) -> pl.DataFrame:
    """In the file's order, with a row for each of its own. No outcome is read, even where it has one."""
    sheets, _ = _sheets([source], config)
    parts: list[pl.DataFrame] = []
    for sheet in sheets:
        places = columns.loan_places(sheet.header, sheet.origin)
        if absent := [name for name in dict.fromkeys(("term", *needed)) if name not in places]:
            raise DataError(
                f"{sheet.origin}: the model reads {describe(absent)}, and there is no such column. Add each, "
                "empty where it is not known, or fit a model without it by loans.features."
            )
        places = {name: place for name, place in places.items() if name not in columns.OUTCOME_COLUMNS}
        rows = _read(sheet, places, config, sum(map(len, parts)))
        issued = pl.coalesce(*[ISSUED] * (ISSUED in places), pl.lit(today.replace(day=1)))
        parts.append(rows.with_columns(issued.alias(ISSUED)))
    return _joined(parts, sheets).with_columns(pl.coalesce(ID, "row")).drop("row")


def _sheets(sources: Sequence[Source], config: DataConfig) -> tuple[list[Sheet], list[str]]:
    found = [loan_sheets(source, config) for source in sources]
    return [sheet for sheets, _ in found for sheet in sheets], [note for _, notes in found for note in notes]


def _used(sheet: Sheet, kept: Sequence[str]) -> list[str]:
    places = columns.loan_places(sheet.header, sheet.origin)
    return [sheet.header[place] for name, place in places.items() if name in (*kept, LAST_PULLED)]


def _read(sheet: Sheet, places: Mapping[str, int], config: DataConfig, before: int) -> pl.DataFrame:
    check_size(sheet.origin, sheet.size, LARGEST_TABLE, "a table of loans, unpacked")
    parts, tables = [], sheet.stream(places)
    with ThreadPoolExecutor(1) as reader:  # it reads the next part while this one is parsed
        coming = reader.submit(next, tables, None)
        while table := coming.result():
            coming = reader.submit(next, tables, None)
            parts.append(parse_loans(table.filter(_is_loan(table)), config.day_first))
            if (table.cells["row"].tail(1) + before > MOST_ROWS).any():
                raise table.error(f"more than the limit of {MOST_ROWS:,} rows. Leave some years out.")
    if not (rows := pl.concat(parts)).height:
        raise DataError(f"{sheet.origin}: it holds no loan.")
    return rows


def _is_loan(table: RawTable) -> pl.Series:
    """Not an empty row, a divider, a total or a repeated header."""
    term = as_text(table, "term").str.strip_chars()
    if not (is_odd := (term == "") | (term == table.names["term"])).any():
        return ~is_odd
    odd = table.cells.filter(is_odd).drop("row").cast(pl.String)
    filled = odd.select(pl.sum_horizontal(pl.all().str.strip_chars() != "")).to_series()
    return (~is_odd).scatter(is_odd.arg_true(), (filled > 1) & (term.filter(is_odd) == ""))


def _dated(rows: pl.DataFrame, origin: str, given: dt.date | None, counts: Counter[str]) -> pl.DataFrame:
    """With `AS_OF`: the latest month that the file mentions, unless its running loans show an earlier one."""
    absent = [name for name in (LAST_PAID, LAST_PULLED, AS_OF) if name not in rows.columns]
    rows = rows.with_columns(pl.lit(None, pl.Date).alias(name) for name in absent)
    age = months_between(pl.col(ISSUED), pl.col(LAST_PAID))
    is_odd = (age < 0) | (age > pl.col("term") + LONGEST_TERM)
    counts["odd_last_payments"] += rows.select(is_odd.sum()).item()
    rows = rows.with_columns(pl.when(~is_odd).then(LAST_PAID).alias(LAST_PAID))
    if given and (latest := rows[ISSUED].sort()[-1]) > given:
        raise DataError(f"{origin}: loans.as_of is {given}, and a loan was issued later, in {latest:%b %Y}.")
    running = pl.col(LAST_PAID).filter(pl.col(STATUS) == RUNNING).drop_nulls().sort()
    usual = running.slice(running.len() // 2, 1).first().dt.offset_by("1mo")
    # One mistyped year must not make every vintage look old enough to judge.
    mentioned = pl.max_horizontal(pl.col(x).drop_nulls().top_k(3).min() for x in (LAST_PAID, LAST_PULLED))
    shown = pl.min_horizontal(mentioned, pl.when(running.len() >= _FEWEST_RUNNING).then(usual))
    found = pl.coalesce(AS_OF, pl.max_horizontal(shown, pl.max(ISSUED)))
    return rows.with_columns((pl.lit(given.replace(day=1)) if given else found).alias(AS_OF)).drop(
        LAST_PULLED
    )


def _joined(parts: Sequence[pl.DataFrame], sheets: Sequence[Sheet]) -> pl.DataFrame:
    """`row` becomes a name for a loan that has no id."""
    named = []
    for number, (rows, sheet) in enumerate(zip(parts, sheets, strict=True), 1):
        rows = rows if ID in rows.columns else rows.with_columns(pl.lit(None, pl.String).alias(ID))
        where = pl.lit(f"file {number}, " * (len(parts) > 1) + "row ") + pl.col("row").cast(pl.String)
        named.append(_with_credit_lines(rows, sheet.origin).with_columns(row=where))
    rows = pl.concat(named, how="diagonal")
    known = (ID, ISSUED, *columns.AT_ISSUE, *columns.OUTCOME_COLUMNS, "row")
    return rows.select(name for name in known if name in rows.columns)


def _with_credit_lines(rows: pl.DataFrame, origin: str) -> pl.DataFrame:
    """A credit line cannot be newer than the loan, so Jan-62 is 1962."""
    issued = pl.col(ISSUED)
    for name in set(columns.MONTHS).intersection(rows.columns):
        month = pl.col(name)
        is_last_century = months_between(issued, month) > 12
        rows = rows.with_columns(pl.when(is_last_century).then(month.dt.offset_by("-100y")).otherwise(month))
    if (name := columns.MONTHS[0]) in rows.columns:
        is_new = rows.select(months_between(pl.col(name), issued) < 12).to_series()
        if is_new.sum() > max(10, rows.height / 5):
            raise DataError(
                f"{origin}: {is_new.sum():,} borrowers have under a year of credit history, so the dates are "
                "wrong. A spreadsheet may have taken Dec-15 for the 15th of December: use the file as it "
                "was downloaded."
            )
    return rows


def _once_each(rows: pl.DataFrame, origin: str) -> pl.DataFrame:
    if not (twice := rows[ID].is_duplicated() & rows[ID].is_not_null()).any():
        return rows
    distinct = rows.filter(twice).unique(pl.exclude("row", AS_OF), maintain_order=True)
    if (clash := distinct.filter(pl.col(ID).is_duplicated()).sort(ID, maintain_order=True)).height:
        raise DataError(
            f"{origin}: the id {clash[ID][0][:40]!r} has two rows that differ: {clash['row'][0]} and "
            f"{clash['row'][1]}. Keep one of them, or give each loan an id of its own."
        )
    return rows.filter(~twice | rows[ID].is_first_distinct())


def _sha256(rows: pl.DataFrame) -> str:
    digest = hashlib.sha256()
    for part in rows.iter_slices(100_000):
        digest.update(part.write_csv().encode())
    return digest.hexdigest()
