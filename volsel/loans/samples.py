"""Loans as samples. Whether one got past month m of its life is known six months later, good or bad."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from volsel.data.ingested import AS_OF
from volsel.features.samples import UNKNOWN, Samples
from volsel.loans.features import grade_steps, installment, loan_features
from volsel.loans.lending_club.columns import ID, ISSUED, LAST_PAID, PAYMENTS, STATUS
from volsel.loans.lending_club.file_date import ENOUGH_LOANS, NEARLY, VINTAGE
from volsel.loans.lending_club.months import months_between
from volsel.loans.lending_club.values import CHARGED_OFF, LATE, PAID, RUNNING
from volsel.stats.arrays import Floats, Mask

DELAY = 6  # months from a last payment to the charge-off
CAPPED_MONTHS = 12  # in which the service fee is charged on no more than the installment
CLASS_NAMES = {"status": ("paid", "charged off", "late"), "good-bad": ("good", "bad")}
NOT_YET = -1
FOR_EVER = 10_000  # months

Ints = NDArray[np.int32]
_MOST_PAID = 200  # times the loan: more is a slip
_NONE = np.empty(0, np.int32)


@dataclass(frozen=True)
class LoanSamples(Samples):
    """In order of issue. `label` is the status that the file gives, and class 0 is paid.

    A loan has a label for each month m up to `watched`: it had stopped paying by then if its `label` is
    above 0 and `last_month` is at most m. A loan that was paid off early is watched like any other.
    """

    OUTCOMES: ClassVar[tuple[str, ...]] = (*Samples.OUTCOMES, "watched", "last_month")

    term: Ints = field(default_factory=_NONE.copy)
    rate: Floats = field(default_factory=lambda: np.empty(0))  # a year, as a decimal; or NaN
    grade: Floats = field(default_factory=lambda: np.empty(0))  # A1 is 0, G5 is 34; or NaN
    watched: Ints = field(default_factory=_NONE.copy)  # NOT_YET where no month is known
    last_month: Ints = field(default_factory=_NONE.copy)  # of its payments, where it has a label
    first_horizon: Ints = field(default_factory=_NONE.copy)  # 0, or the term where payments have no dates
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # features that number these

    @property
    def stopped(self) -> Mask:
        """Within the months watched."""
        return np.asarray((self.label > 0) & (self.last_month <= self.watched))

    @property
    def mature(self) -> Mask:
        """Old enough for any charge-off within the term to show. Younger ones show only their quick ends."""
        return np.asarray(self.watched >= self.term)

    def before(self, date: dt.date) -> Self:
        issued = self.take(slice(int(np.searchsorted(self.date, np.datetime64(date)))))
        # A month counts once it is over.
        age = (np.datetime64(date, "M") - issued.date.astype("datetime64[M]")).astype(np.int32) - 1
        past = issued.with_outcomes(issued.known_at < np.datetime64(date))
        watched = np.minimum(issued.watched, age - DELAY)
        return replace(past, watched=np.where(watched >= issued.first_horizon, watched, NOT_YET))

    def with_outcomes(self, keep: Mask | bool) -> Self:
        return replace(
            super().with_outcomes(keep),
            watched=np.where(keep, self.watched, NOT_YET),
            last_month=np.where(keep, self.last_month, NOT_YET),
        )

    def in_hindsight(self) -> Self:
        """As the paper has them: every loan with a status, for its whole term, and no running one."""
        return replace(self, watched=np.where(self.labelled, FOR_EVER, NOT_YET).astype(np.int32))


def loan_outcomes(rows: pl.DataFrame) -> pl.DataFrame:
    """For the rows of `Loans`: `last_month`, whether that is `dated`, `known_at`, and the horizons."""
    status, issued, term = pl.col(STATUS), pl.col(ISSUED), pl.col("term")
    # By vintage: were it by loan, the survivors of a month could count while its defaulters do not.
    has_dates = pl.col(LAST_PAID).is_not_null().mean().over(ISSUED) > 0.5
    can_tell = {"total_pymnt", "recoveries"} <= {*rows.columns}
    received = pl.col("total_pymnt") - pl.col("recoveries") if can_tell else pl.lit(None, pl.Float64)
    never_paid = has_dates & status.is_in([CHARGED_OFF, LATE]) & (received.fill_null(0) < 1)
    last = pl.coalesce(months_between(issued, pl.col(LAST_PAID)), pl.when(never_paid).then(0))
    months = pl.when(has_dates).then(last)
    last_month, age = months.fill_null(term), months_between(issued, pl.col(AS_OF))
    shown = pl.when(status == PAID).then(last_month).when(status == CHARGED_OFF).then(last_month + DELAY)
    shown = shown.when(status == LATE).then(age.clip(0))
    first_horizon = pl.when(has_dates).then(0).otherwise(term)
    # A file that was cut down to ended loans holds, of a young vintage, only its quick ends.
    is_young = age - DELAY < term
    is_filtered = ((age < term - NEARLY).sum() >= ENOUGH_LOANS) & ~(status == RUNNING).any()
    ended_only = is_young & (is_filtered | is_filtered.over(VINTAGE))
    is_watched = (age - DELAY >= first_horizon) & ~(ended_only & (~is_young).any())
    return rows.select(
        ended_only=ended_only,
        last_month=pl.when(status != RUNNING).then(last_month).otherwise(NOT_YET),
        dated=months.is_not_null(),
        known_at=issued.dt.offset_by(shown.cast(pl.String) + "mo").dt.month_end(),
        watched=pl.when(is_watched).then(age - DELAY).otherwise(NOT_YET),
        first_horizon=first_horizon,
    )


def application_samples(rows: pl.DataFrame, columns: Sequence[str]) -> LoanSamples:
    """With no outcome. `columns` are those to make features of."""
    count, (names, features, categories) = rows.height, loan_features(rows, columns)
    nothing = np.full(count, NOT_YET, np.int32)
    return LoanSamples(
        symbol=rows[ID].to_numpy().astype(str),
        date=rows[ISSUED].to_numpy(),
        position=np.zeros(count, np.int64),
        features=features,
        log_level=np.zeros(count),
        label=np.full(count, UNKNOWN),
        target=np.full(count, np.nan),
        known_at=np.full(count, np.datetime64("NaT", "D")),
        feature_names=names,
        shared_features=frozenset(),
        has_level=False,
        term=rows["term"].to_numpy(),
        rate=rows["int_rate"].to_numpy() / 100 if "int_rate" in rows.columns else np.full(count, np.nan),
        grade=grade_steps(rows, rows.columns).to_numpy(),
        watched=nothing,
        last_month=nothing,
        first_horizon=np.zeros(count, np.int32),
        categories=categories,
    )


def loan_samples(
    rows: pl.DataFrame, outcomes: pl.DataFrame, columns: Sequence[str], classes: str
) -> LoanSamples:
    count = len(CLASS_NAMES[classes])
    label = rows[STATUS].replace_strict({PAID: 0, CHARGED_OFF: 1, LATE: count - 1, RUNNING: UNKNOWN})
    return replace(
        application_samples(rows, columns),
        classes=count,
        label=label.to_numpy(),
        known_at=outcomes["known_at"].to_numpy(),
        watched=outcomes["watched"].cast(pl.Int32).to_numpy(),
        last_month=outcomes["last_month"].cast(pl.Int32).to_numpy(),
        first_horizon=outcomes["first_horizon"].cast(pl.Int32).to_numpy(),
    )


def loan_ledger(rows: pl.DataFrame, outcomes: pl.DataFrame, samples: LoanSamples) -> pl.DataFrame:
    """What each loan paid on a dollar, for the P&L alone. `paid` is null where the file does not say."""
    names = (*PAYMENTS, "funded_amnt", "loan_amnt", "installment")
    absent = pl.repeat(None, pl.len(), dtype=pl.Float64)
    given = {name: pl.col(name) if name in rows.columns else absent for name in names}
    lent = pl.coalesce(given["funded_amnt"].replace(0, None), given["loan_amnt"].replace(0, None))
    total = pl.when((given["total_pymnt"] / lent).is_between(0, _MOST_PAID)).then(given["total_pymnt"] / lent)
    recovered = (given["recoveries"].fill_null(0) / lent).clip(0, total)
    scheduled = pl.Series(installment(samples.rate, samples.term)).fill_nan(None)
    return rows.select(
        *outcomes.select("last_month", "dated"),
        symbol=ID,
        status=STATUS,
        rate=pl.Series(samples.rate),
        paid=total - recovered,
        recovered=recovered,
        collection_fee=(given["collection_recovery_fee"].fill_null(0) / lent).clip(0),
        installment=pl.coalesce(given["installment"].clip(0) / lent, scheduled),
    )
