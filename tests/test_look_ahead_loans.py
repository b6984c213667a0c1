"""No loan's forecast may see the future. Every method, threshold and strategy for loans passes here."""

import functools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import RandomForestClassifier

import volsel
from data.simulate_loans import loans
from tests.simulate import LOAN_METHODS, LOAN_OUTCOMES, TINY
from volsel.loans import samples as task
from volsel.loans.lending_club.columns import AT_ISSUE, CATEGORIES, MONTHS

FORECAST = ["method", "symbol", "date", "prediction", "probability", "score", "threshold", "selected"]
FORECAST += ["expected_return", "selected_by_return"]
VARIANTS = {
    "default": {"methods": [*LOAN_METHODS, RandomForestClassifier(5)]},
    "risk": {"methods": "hazard,grade", "max_risk": 0.4, "settings": {"loans.classes": "good-bad"}},
    "rolling": {
        "methods": "hazard",
        "select": "beta",
        "settings": {"train_window": "2y", "embargo_days": 45},
    },
}
ISSUED = pl.col("issue_d").str.to_date("%b-%Y")
IS_TESTED = pl.date(2011, 1, 1) <= ISSUED


def every_column(as_of="2017-12"):
    """With each feature, some of which begin late, and a category that does."""
    rows, rng = loans(1500, as_of=as_of), np.random.default_rng(0)
    for place, name in enumerate(name for name in AT_ISSUE if name not in rows.columns):
        values = pl.Series(
            rng.choice(["b", "c"], rows.height) if name in CATEGORIES else rng.poisson(3, rows.height)
        )
        values = rows["earliest_cr_line"] if name in MONTHS else values
        rows = rows.with_columns(pl.when(ISSUED.dt.year() >= 2008 + place % 4).then(values).alias(name))
    return rows.with_columns(
        purpose=pl.when(pl.date(2011, 3, 1) < ISSUED).then(pl.lit("a")).otherwise("purpose")
    )


def run(rows, variant="default"):
    options = VARIANTS[variant] | {"settings": TINY | VARIANTS[variant].get("settings", {})}
    return volsel.backtest(rows, test_start="2011-01-01", refit="never", **options)


@functools.cache
def whole(variant):
    return run(every_column(), variant)


def assert_same(one, other):
    """On the loans of `other`."""
    left = one.forecasts[one.forecasts.symbol.isin(other.forecasts.symbol)].reset_index(drop=True)
    assert len(left) > 20
    pd.testing.assert_frame_equal(left[FORECAST], other.forecasts[FORECAST], check_exact=True)


def downloaded_in_january():
    return every_column(as_of="2011-01").filter(pl.date(2011, 1, 1) >= ISSUED)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_file_as_it_stood_then_gives_the_same_forecasts(variant):
    """It has no later loan, and shows as running every loan that ended later."""
    assert_same(whole(variant), run(downloaded_in_january(), variant))


def test_scrambling_the_later_columns_of_the_test_loans_changes_no_forecast_or_position():
    later = [pl.col(name).shuffle(seed).over(IS_TESTED) for seed, name in enumerate(LOAN_OUTCOMES)]
    scrambled = every_column().with_columns(
        pl.when(IS_TESTED).then(values).otherwise(name).alias(name)
        for name, values in zip(LOAN_OUTCOMES, later, strict=True)
    )
    one, other = whole("default"), run(scrambled)
    assert (one.forecasts.label != other.forecasts.label).mean() > 0.1
    assert_same(one, other)
    assert one.pnl.position.equals(other.pnl.position)


def test_a_rate_that_was_capped_after_the_issue_changes_no_forecast_or_score():
    rows = loans(6000, "2009-07")
    is_one_of_several = (pl.int_range(pl.len()) == 1).over("issue_d", "sub_grade")
    is_capped = is_one_of_several & (pl.col("grade") != "A") & (pl.col("loan_status") == "Fully Paid")
    capped = rows.with_columns(int_rate=pl.when(is_capped).then(pl.lit("6.00%")).otherwise("int_rate"))
    later = run(capped, "risk")
    assert later.metrics["data"]["quirks"]["capped_rates"] == rows.filter(is_capped).height > 200
    assert_same(run(rows, "risk"), later)
    model = volsel.fit(rows, until="2011-01-01", methods="hazard")
    pd.testing.assert_frame_equal(model.score(capped), model.score(rows))


def test_the_papers_split_sees_no_outcome_of_its_test_loans():
    def split(rows):
        return volsel.backtest(rows, methods="soft-abstain,hazard", settings=TINY | {"loans.preset": "paper"})

    one = split(rows := loans(800))
    is_tested = pl.col("id").cast(pl.String).is_in(one.forecasts.symbol.tolist())
    assert_same(
        one,
        split(
            rows.with_columns(loan_status=pl.when(is_tested).then(pl.lit("Late")).otherwise("loan_status"))
        ),
    )


def test_these_tests_catch_a_charge_off_that_is_known_too_soon(monkeypatch):
    monkeypatch.setattr(task, "DELAY", 0)
    with pytest.raises(AssertionError, match="are different"):
        assert_same(run(every_column(), "risk"), run(downloaded_in_january(), "risk"))
