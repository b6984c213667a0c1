"""What is known of a loan, and when; and that learning from running loans is unbiased."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

import volsel
from data.simulate_loans import loans
from tests.simulate import samples_of
from volsel.config.sections import LoansConfig
from volsel.loans.encoder import Encoder
from volsel.loans.method import _Lesson
from volsel.loans.seasoning import Seasoning

CASES = pl.DataFrame(
    [
        ("early", "Fully Paid", "Mar-2010", 1010.0),
        ("stops", "Charged Off", "Apr-2010", 100.0),
        ("never", "Does not meet the credit policy. Status:Charged Off", None, 0.0),
        ("late", "Late (31-120 days)", "Mar-2012", 800.0),
        ("runs", "In Grace Period", "Jun-2012", 900.0),
    ],
    schema=["id", "loan_status", "last_pymnt_d", "total_pymnt"],
    orient="row",
).with_columns(issue_d=pl.lit("Jan-2010"), term=36, grade=pl.lit("B"), loan_amnt=1000)
SETTINGS = {"loans.as_of": "2012-06-15"}


def by_id(samples, values):
    return dict(zip(samples.symbol.tolist(), values.tolist(), strict=True))


def test_an_outcome_is_known_at_the_end_of_the_month_in_which_it_happened():
    samples = samples_of(CASES, SETTINGS)
    assert by_id(samples, samples.label) == {"early": 0, "stops": 1, "never": 1, "late": 2, "runs": -1}
    assert by_id(samples, samples.known_at) == {
        "early": dt.date(2010, 3, 31),
        "stops": dt.date(2010, 10, 31),
        "never": dt.date(2010, 7, 31),
        "late": dt.date(2012, 6, 30),
        "runs": None,
    }
    two = samples_of(CASES, SETTINGS | {"loans.classes": "good-bad"})
    assert (two.classes, by_id(two, two.label)["late"]) == (2, 1)


@pytest.mark.parametrize(
    ("date", "months", "stopped"),
    [
        ("2010-07-31", -1, []),
        ("2010-08-01", 0, ["never"]),
        ("2010-10-31", 2, ["never"]),
        ("2010-11-01", 3, ["never", "stops"]),
        ("2020-01-01", 23, ["never", "stops"]),  # the file ends first
    ],
)
def test_survival_is_known_with_the_same_delay_as_default(date, months, stopped):
    known = samples_of(CASES, SETTINGS).before(dt.date.fromisoformat(date))
    assert set(known.watched) == {months}
    assert sorted(known.symbol[known.stopped]) == stopped


def test_a_charge_off_with_no_date_never_paid_unless_its_payments_show_that_it_did():
    recovered = CASES.with_columns(total_pymnt=500.0)
    for rows, month in (
        (recovered, 0),
        (recovered.with_columns(recoveries=500), 0),
        (recovered.with_columns(recoveries=0), 36),
    ):
        samples = samples_of(rows, SETTINGS)
        assert by_id(samples, samples.last_month)["never"] == month


def test_with_no_payment_dates_a_loan_teaches_nothing_until_its_term_is_known():
    samples = samples_of(CASES.drop("last_pymnt_d"), {"loans.as_of": "2015-01-01"})
    known_at = by_id(samples, samples.known_at)
    assert (known_at["early"], known_at["stops"]) == (dt.date(2013, 1, 31), dt.date(2013, 7, 31))
    assert set(samples.before(dt.date(2013, 7, 31)).watched) == {-1}
    assert samples.before(dt.date(2013, 8, 1)).stopped.sum() == 2


@pytest.fixture(scope="module")
def young():
    """No loan is half through its term."""
    rows = loans(40_000, "2009-07", "2011-03", as_of="2011-03")
    return rows, samples_of(rows, {"task.target": "loans"}).before(dt.date(2011, 1, 1))


def test_the_whole_terms_risk_is_learnt_from_loans_that_are_still_running(young):
    rows, known = young
    truth = rows["true_risk"].mean()
    taught = _Lesson.of(known, [0], LoansConfig()).samples
    assert (taught.label > 0).mean() == pytest.approx(truth, rel=0.2)
    assert known.stopped[known.watched >= 0].mean() < truth / 4  # were running loans taken as paid

    scores = volsel.fit(rows, until="2011-01-01", methods="hazard").score(rows)
    risk = np.where(scores.prediction == 0, 1 - scores.score, scores.score)
    assert risk.mean() == pytest.approx(truth, rel=0.2)
    assert np.corrcoef(risk, rows["true_risk"])[0, 1] > 0.85


def test_the_seasoning_finds_the_rate_of_early_payoff_and_reaches_past_the_oldest_age(young):
    watched = young[1].take(young[1].watched >= 0)
    seasoning = Seasoning.fit(watched)
    assert seasoning.payoff == pytest.approx(0.015 * (1 - young[0]["true_risk"].mean()), rel=0.1)
    assert watched.watched.max() == 11
    assert (np.diff(seasoning.stopped_by(60)) > 0).all()
    assert seasoning.stopped_by(60)[-1] > 1.4 * seasoning.stopped_by(36)[-1]


def test_young_vintages_with_no_running_loan_teach_nothing():
    rows = loans(6000, "2005-01", "2010-12", as_of="2011-06").filter(pl.col("loan_status") != "Current")
    samples = samples_of(rows, {"task.target": "loans"})
    assert samples.watched[samples.date >= np.datetime64("2009-01-01")].max() == -1
    assert samples.mature[samples.date < np.datetime64("2005-12-31")].all()
    assert "nothing is learnt from them" in repr(volsel.fit(rows, until="2011-06-01", methods="hazard"))
    with pytest.raises(volsel.DataError, match="ended early would be biased"):
        volsel.fit(rows.filter(pl.col("issue_d").str.contains("2009|2010")), until="2011-06-01")


def test_a_cap_on_the_loans_takes_them_from_every_vintage(young):
    taught = _Lesson.of(young[1], [0], LoansConfig(most_loans=10_000)).samples
    every = _Lesson.of(young[1], [0], LoansConfig()).samples
    assert len(taught) == pytest.approx(len(every) * 10_000 / (young[1].watched >= 0).sum(), rel=0.15)
    assert (taught.date[0], taught.date[-1]) == (every.date[0], every.date[-1])


def test_a_new_category_and_a_column_that_begins_later_are_ordinary():
    is_later = pl.col("issue_d").str.ends_with("2011")
    rows = loans(600).with_columns(
        purpose=pl.when(is_later).then(pl.lit("aardvark")).otherwise("purpose"),
        mort_acc=pl.when(is_later).then("inq_last_6mths"),
        dti=pl.when(~is_later).then("dti"),
    )
    samples = samples_of(rows, {"task.target": "loans"})
    encoder = Encoder.fit(samples.before(dt.date(2011, 1, 1)))
    assert not [name for name in encoder.names if "aardvark" in name or "mort_acc" in name]
    later = encoder.encode(samples.take(samples.date >= np.datetime64("2011-01-01")))
    silent = [place for place, name in enumerate(encoder.names) if name.startswith(("purpose", "dti"))]
    assert len(silent) == 6
    assert not later[:, silent].any()
