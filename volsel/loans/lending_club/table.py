"""Loan files to one table, with a count of all that was unusual. Free text and addresses stay behind."""

import datetime as dt
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import polars as pl

from volsel.config.sections import DataConfig
from volsel.data.columns import describe
from volsel.data.facts import DataFacts
from volsel.data.ingested import AS_OF
from volsel.data.limits import LARGEST_TABLE, check_size
from volsel.data.sources import Source, sha256_of_file, sha256_of_table
from volsel.data.tables import Sheet
from volsel.errors import DataError
from volsel.loans.lending_club import columns
from volsel.loans.lending_club.columns import ID, ISSUED, LAST_PULLED, STATUS
from volsel.loans.lending_club.file_date import with_file_date
from volsel.loans.lending_club.months import months_between
from volsel.loans.lending_club.sheets import loan_sheets
from volsel.loans.lending_club.values import STATUSES, parse_loans

MOST_ROWS = 5_000_000
QUIRKS = {
    "repeated": ("Loans that occur twice", "kept once"),
    "no_id": ("Loans with no id", "named by their row"),
    "capped_rates": ("Rates that were later cut to 6%", "given their sub-grade’s rate in that month"),
    "odd_last_payments": ("Last payments before the issue, or ten years after the term", "taken as undated"),
}

_CAP = 6.0  # percent
_ORDER = (ISSUED, "loan_amnt", "int_rate", "annual_inc", "dti", "revol_bal", "installment", "term")


class LoanFacts(DataFacts, total=False):
    first: str
    last: str
    as_of: str
    statuses: dict[str, int]
    undated: int
    young: int
    ended_only: int


@dataclass(frozen=True)
class Loans:
    """`rows` has Lending Club's names and units. Months are dates on the first, and `term` is in months.

    Loans are in order of issue, and then of what was known of them: a file's own order changes nothing.
    """

    rows: pl.DataFrame
    facts: LoanFacts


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
        rows, odd = with_file_date(rows, sheet.origin, as_of)
        parts.append(rows)
        counts["odd_last_payments"] += odd
    origin = sheets[0].origin + (f" and {len(sheets) - 1:,} more" if len(sheets) > 1 else "")
    rows = _joined(parts, sheets)
    parts.clear()
    read, counts["no_id"] = rows.height, rows[ID].null_count()
    rows, counts["capped_rates"] = _with_rates_at_issue(_once_each(rows, origin))
    order = rows.select(pl.arg_sort_by([x for x in (*_ORDER, ID) if x in rows.columns], maintain_order=True))
    whole = [rows.with_columns(pl.coalesce(ID, "row")).drop("row")]
    del rows
    rows = _by_column(whole, lambda column: column.gather(order.to_series()))
    counts["repeated"] = read - rows.height
    used = {place for sheet in sheets for place in _used(sheet, rows.columns)}
    ignored = (name for sheet in sheets for name in sheet.header if name and name not in used)
    facts: LoanFacts = {
        "source": origin,
        "layout": "Lending Club loans",
        "columns": {"date": ISSUED, "label": STATUS},
        "ignored_columns": list(dict.fromkeys(ignored)),
        "notes": notes + _gaps(sheets),
        "rows_read": read,
        "rows_kept": rows.height,
        "first": str(rows[ISSUED].min()),
        "last": str(rows[ISSUED].max()),
        "as_of": str(rows[AS_OF].max()),
        "statuses": {status: int((rows[STATUS] == status).sum()) for status in STATUSES},
        "quirks": {key: counts[key] for key in QUIRKS},
        "file_sha256": sha256_of_file(sources),
    }
    facts["panel_sha256"] = None if facts["file_sha256"] else sha256_of_table(rows)
    return Loans(rows, facts)


def read_applications(
    source: Source, config: DataConfig, today: dt.date, needed: Sequence[str]
) -> pl.DataFrame:
    """In the file's order, with a row for each of its own. No outcome is read, even where it has one."""
    sheets, notes = _sheets([source], config)
    if notes:
        raise DataError(f"{notes[0]} Give only the applications.")
    parts: list[pl.DataFrame] = []
    for sheet in sheets:
        places = columns.loan_places(sheet.header, sheet.origin)
        if absent := [name for name in needed if name not in places]:
            raise DataError(
                f"{sheet.origin}: the model reads {describe(absent)}, and there is no such column. Add each, "
                "empty where it is not known, or fit a model without it by loans.features."
            )
        places = {name: place for name, place in places.items() if name not in columns.OUTCOME_COLUMNS}
        rows = _read(sheet, places, config, sum(map(len, parts)))
        issued = pl.coalesce(*[ISSUED] * (ISSUED in places), pl.lit(today.replace(day=1)))
        parts.append(rows.with_columns(issued.alias(ISSUED)))
    rows, _ = _with_rates_at_issue(_joined(parts, sheets))
    return rows.with_columns(pl.coalesce(ID, "row")).drop("row")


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
            parts.append(parse_loans(table, config.day_first))
            if (table.cells["row"].tail(1) + before > MOST_ROWS).any():
                raise table.error(f"more than the limit of {MOST_ROWS:,} rows. Leave some years out.")
    if not (rows := _by_column(parts, pl.Series.rechunk)).height:
        raise DataError(f"{sheet.origin}: it holds no loan.")
    return rows


def _by_column(parts: list[pl.DataFrame], change: Callable[[pl.Series], pl.Series]) -> pl.DataFrame:
    """The parts as one table. It empties the list, so that each column is let go as it is copied."""
    given = pl.concat(parts).to_dict()
    parts.clear()
    return pl.DataFrame([change(given.pop(name)) for name in list(given)])


def _joined(parts: Sequence[pl.DataFrame], sheets: Sequence[Sheet]) -> pl.DataFrame:
    """`row` becomes a name for a loan that has no id."""
    named = []
    for number, (rows, sheet) in enumerate(zip(parts, sheets, strict=True), 1):
        rows = rows if ID in rows.columns else rows.with_columns(pl.lit(None, pl.String).alias(ID))
        if len(parts) > 1:  # the names that an earlier ingest gave
            rows = rows.with_columns(pl.when(~pl.col(ID).str.contains(r"^(file \d+, )?row \d+$")).then(ID))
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


def _with_rates_at_issue(rows: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """And how many changed. A rate that was capped later shows as 6.00%, on a loan that lasted until then."""
    grades = [name for name in ("sub_grade", "grade") if name in rows.columns]
    if not grades or "int_rate" not in rows.columns:
        return rows, 0
    rate, grade = pl.col("int_rate"), pl.coalesce(grades)
    usual = rate.filter(rate != _CAP).median().over(ISSUED, grade)
    # The best sub-grades were really offered near that rate.
    is_capped = (rate == _CAP) & (~grade.str.starts_with("A") | (usual > _CAP + 1))
    found = rows.select(is_capped=is_capped, int_rate=pl.when(is_capped).then(usual).otherwise(rate))
    return rows.with_columns(found["int_rate"]), int(found["is_capped"].sum())


def _once_each(rows: pl.DataFrame, origin: str) -> pl.DataFrame:
    """With no id, a loan is the same as another if all is alike, down to the borrower's income and debts."""
    has_id, values = rows[ID].is_not_null(), pl.exclude("row", AS_OF)
    twice = has_id & rows[ID].is_duplicated()
    if not has_id.all() and {"annual_inc", "dti"} <= {*rows.columns}:
        is_full = ~has_id & rows["annual_inc"].is_not_null() & rows["dti"].is_not_null()
        twice |= is_full & rows.select(values).hash_rows().is_duplicated()
    if not twice.any():
        return rows
    is_first = rows.filter(twice).select(pl.struct(values).is_first_distinct()).to_series()
    distinct = rows.select(ID, "row").filter(twice).filter(is_first).drop_nulls(ID)
    if (clash := distinct.filter(pl.col(ID).is_duplicated()).sort(ID, maintain_order=True)).height:
        raise DataError(
            f"{origin}: the id {clash[ID][0][:40]!r} has two rows that differ: {clash['row'][0]} and "
            f"{clash['row'][1]}. Keep one of them, or give each loan an id of its own."
        )
    return rows.filter((~twice).scatter(twice.arg_true(), is_first))


def _gaps(sheets: Sequence[Sheet]) -> list[str]:
    """A column that is misspelt in one file of several would otherwise pass for an empty one."""
    found = [columns.loan_places(sheet.header, sheet.origin) for sheet in sheets]
    every = dict.fromkeys(name for places in found for name in places if name not in (ID, AS_OF))
    return [
        f"{sheet.origin} lacks {describe(absent)}, which another file has."
        for sheet, places in zip(sheets, found, strict=True)
        if (absent := [name for name in every if name not in places])
    ]
