"""Up to which month a file shows what happened. It does not say, and too late a guess judges young loans."""

import datetime as dt

import polars as pl

from volsel.data.ingested import AS_OF
from volsel.errors import DataError
from volsel.loans.lending_club.columns import ISSUED, LAST_PAID, LAST_PULLED, STATUS
from volsel.loans.lending_club.months import months_between
from volsel.loans.lending_club.values import LONGEST_TERM, RUNNING

VINTAGE = pl.col(ISSUED).dt.year(), pl.col("term")
ENOUGH_LOANS = 50  # of a vintage, that some must run for nearly the whole term
NEARLY = 3  # months

_FEWEST_RUNNING = 10


def with_file_date(rows: pl.DataFrame, origin: str, given: dt.date | None) -> tuple[pl.DataFrame, int]:
    """With `AS_OF`, and the number of last payments that cannot be true, which become undated."""
    absent = [name for name in (LAST_PAID, LAST_PULLED, AS_OF) if name not in rows.columns]
    rows = rows.with_columns(pl.lit(None, pl.Date).alias(name) for name in absent)
    age = months_between(pl.col(ISSUED), pl.col(LAST_PAID))
    is_odd = (age < 0) | (age > pl.col("term") + LONGEST_TERM)
    odd, rows = rows.select(is_odd.sum()).item(), rows.with_columns(pl.when(~is_odd).then(LAST_PAID))

    running = rows[LAST_PAID].filter(rows[STATUS] == RUNNING).drop_nulls().sort()
    paying = running[len(running) // 2] if len(running) >= _FEWEST_RUNNING else None
    if given:
        _check(given, rows, paying, origin)
    mentioned = pl.max_horizontal(_latest(LAST_PAID), _latest(LAST_PULLED))
    shown = pl.min_horizontal(mentioned, pl.lit(paying, pl.Date).dt.offset_by("1mo"))
    inferred = pl.coalesce(AS_OF, pl.max_horizontal(shown, _latest(ISSUED)))
    found = pl.lit(given.replace(day=1)) if given else inferred
    # An older download may have been pasted in. Then no loan of its last vintages gets near its term.
    is_cut = (age.count() >= ENOUGH_LOANS) & (age.max() < pl.max("term") - NEARLY)
    cut_at = pl.when(is_cut).then(pl.max_horizontal(pl.max(LAST_PAID).dt.offset_by("1mo"), pl.max(ISSUED)))
    as_of = pl.min_horizontal(found, cut_at.over(VINTAGE))
    return rows.with_columns(as_of.alias(AS_OF)).drop(LAST_PULLED), odd


def _latest(name: str) -> pl.Expr:
    """The third latest, so that a mistyped year does not count."""
    return pl.col(name).drop_nulls().top_k(3).min()


def _check(given: dt.date, rows: pl.DataFrame, paying: dt.date | None, origin: str) -> None:
    if (last_issue := rows[ISSUED].sort()[-1]) > given:
        raise DataError(
            f"{origin}: loans.as_of is {given}, and a loan was issued later, in {last_issue:%b %Y}."
        )
    running = rows.select(ISSUED, "term").filter(rows[STATUS] == RUNNING)
    overdue = running.filter(months_between(pl.col(ISSUED), pl.lit(given)) > pl.col("term") + 12).height
    advice = "Give the date on which Lending Club wrote the file, or none."
    if paying and (given - paying).days > 31 * NEARLY:
        raise DataError(
            f"{origin}: loans.as_of is {given}, and its running loans last paid in {paying:%b %Y}. {advice}"
        )
    if overdue >= max(_FEWEST_RUNNING, running.height / 10):
        raise DataError(
            f"{origin}: loans.as_of is {given}, by when {overdue:,} running loans had long ended. {advice}"
        )
