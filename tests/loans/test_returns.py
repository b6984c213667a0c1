"""Returns, against a ledger that is kept loan by loan and month by month."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.optimize import brentq

import volsel
from data.simulate_loans import loans
from volsel.loans.cash_flows import Payments, irr, net_return
from volsel.loans.evaluation import LoanEvaluation
from volsel.loans.expected_return import expected_returns
from volsel.loans.features import installment
from volsel.loans.seasoning import Seasoning

ROWS = loans(4000, "2008-01", "2012-12", as_of="2015-03")


def run(rows=ROWS, **settings):
    return volsel.backtest(
        rows, test_start="2010-07-01", refit="never", methods="hazard,grade", settings=settings
    )


@pytest.fixture(scope="module")
def result():
    return run()


@pytest.fixture(scope="module")
def tested(result):
    rows = ROWS.with_columns(symbol=pl.col("id").cast(pl.String)).to_pandas()
    return result.forecasts.query("method == 'hazard'").merge(
        rows.drop(columns=["term", "grade"]), on="symbol"
    )


def ledger(rows):
    flows = np.zeros(100)
    for loan in rows.itertuples():
        last = pd.Period(loan.issue_d if pd.isna(loan.last_pymnt_d) else loan.last_pymnt_d, "M")
        months, left = max(1, (last - pd.Period(loan.issue_d, "M")).n), loan.total_pymnt - loan.recoveries
        its, monthly = np.zeros(100), min(loan.installment, left / months)
        for month in range(1, months + 1):
            its[month] = left if month == months else monthly
            left -= its[month]
            its[month] -= 0.01 * (min(its[month], loan.installment) if month <= 12 else its[month])
        its[0], its[months + 18] = -loan.funded_amnt, loan.recoveries - loan.collection_recovery_fee
        flows += its / loan.funded_amnt
    monthly = brentq(lambda rate: flows @ (1 + rate) ** -np.arange(100.0), -0.2, 0.2, xtol=1e-14)
    return len(rows), flows.sum() / len(rows), (1 + monthly) ** 12 - 1


def test_each_choice_earns_what_its_loans_paid(result, tested):
    judged, columns = tested.query("judged"), ["loans", "net_return", "irr"]
    choices = {
        "direction": "selected and prediction == 0",
        "expected-return": "selected_by_return and prediction == 0",
        "grade-a": "grade == 'A'",
        "all-loans": "judged",
    }
    for name, choice in choices.items():
        assert tuple(result.trading().loc[("hazard", name), columns]) == pytest.approx(
            ledger(judged.query(choice))
        )
    by_year, by_grade = (
        result.trading(by).loc["hazard"].loc["all-loans"][columns] for by in ("year", "grade")
    )
    assert tuple(by_year.loc[2011]) == pytest.approx(ledger(judged[judged.date.dt.year == 2011]))
    assert tuple(by_grade.loc["C"]) == pytest.approx(ledger(judged.query("grade == 'C'")))


def test_the_pnl_table_adds_up_to_the_same_and_random_loans_match_grade_and_month(result, tested):
    pnl = result.pnl.query("method == 'hazard' and strategy == 'direction'").reset_index(drop=True)
    assert list(pnl.symbol) == list(tested.symbol)
    assert (pnl.ret.notna() == tested.judged).all()
    assert not pnl.net[pnl.position == 0].any()
    figures = result.trading().loc["hazard"].net_return
    assert pnl.net[pnl.position == 1].mean() == pytest.approx(figures["direction"])
    usual = (pnl.ret - pnl.fees).groupby([tested.date, tested.grade]).transform("mean")
    assert usual[(pnl.position == 1) & tested.judged].mean() == pytest.approx(figures["direction-random"])


def test_running_loans_and_young_vintages_are_scored_and_count_nowhere(result, tested):
    is_old = tested.date <= np.where(tested.term == 36, np.datetime64("2011-09"), np.datetime64("2009-09"))
    assert (tested.judged == (is_old & (tested.loan_status != "Current"))).all()
    assert (tested.label.isna() == (tested.loan_status == "Current")).all()
    assert tested.score.notna().all()
    assert result.vintages().running.sum() == tested.label.isna().sum() > 100
    assert f"{tested.label.isna().sum():,} are still running" in " ".join(result.cautions)

    is_young = pl.col("id").is_in(tested.id[~is_old].tolist())
    flattering = ROWS.with_columns(
        loan_status=pl.when(is_young).then(pl.lit("Fully Paid")).otherwise("loan_status"),
        total_pymnt=pl.when(is_young).then(1e6).otherwise("total_pymnt"),
    )
    other = run(flattering)
    pd.testing.assert_frame_equal(other.summary(), result.summary())
    assert any("nothing is learnt from them" in caution for caution in other.cautions)


def test_selection_by_return_takes_higher_rates_and_finds_what_the_grade_misses(result):
    figures = result.trading().loc["hazard"]
    assert figures.interest_rate["expected-return"] > figures.interest_rate["direction"] + 0.02
    assert figures.irr["expected-return"] > figures.irr["expected-return-random"]
    assert result.summary().aurc["hazard"] < result.summary().aurc["grade"]


def test_a_lead_that_is_the_same_in_every_month_is_no_surer_than_its_loans_make_it():
    """Twelve copies of one month agree exactly."""
    rng = np.random.default_rng(0)
    paid, funded = np.tile(rng.choice([0.3, 1.2], 200, p=[0.15, 0.85]), 12), np.tile(np.arange(200) < 50, 12)
    payments = Payments(paid, 0 * paid, 0 * paid, np.full(2400, 0.03), np.full(2400, 36), service_fee=0)
    months = np.repeat(np.arange("2011-01", "2012-01", dtype="datetime64[M]"), 200)
    order = rng.permutation(2400)
    payments = replace(payments, paid=paid[order])
    evaluation = LoanEvaluation(
        payments, months[order], np.full(2400, "A"), paid[order] < 1, 0 * paid, timed=True
    )
    low, high = evaluation.of(funded[order])["against"]["random-loans"]["net_return"]["interval"]
    assert high - low == pytest.approx(2 * 2.07 * paid.std() * np.sqrt(1 / 600 - 1 / 2400), rel=0.4)


def test_missing_payments_or_dates_cost_only_the_figures_that_need_them(result):
    unpaid = run(
        ROWS.with_columns(total_pymnt=pl.when(pl.col("loan_status") == "Fully Paid").then("total_pymnt"))
    )
    assert unpaid.pnl is None
    assert any("no plausible total_pymnt" in caution for caution in unpaid.cautions)
    with pytest.raises(volsel.DataError, match="payments"):
        unpaid.trading()
    undated = volsel.backtest(
        loans(3000, "2004-01").drop("last_pymnt_d"), test_start="2011-01-01", methods="grade"
    ).summary()
    assert (undated.irr.isna().all(), undated.net_return.notna().all()) == (True, True)


@pytest.mark.parametrize("months", [36, 60])
def test_a_loan_that_pays_on_schedule_yields_its_rate_and_one_that_never_pays_loses_all(months):
    monthly = installment(0.12, months)
    paid, nothing = np.array([monthly * months, 0]), np.zeros(2)
    payments = Payments(paid, nothing, nothing, np.full(2, monthly), np.array([months, 0]), service_fee=0)
    flows = payments.flows(np.ones(2), np.arange(2), 3)
    assert irr(flows) == pytest.approx([1.01**12 - 1, -1, np.nan], abs=3e-4, nan_ok=True)
    assert net_return(flows) == pytest.approx([paid[0] - 1, -1, np.nan], nan_ok=True)


def test_the_expected_return_is_the_rate_less_fees_and_losses():
    seasoning, term = Seasoning(np.full(121, 0.008), payoff=0.015), np.full(4, 36)
    risk, rate = np.array([0, 0.1, 1, 0.1]), np.array([0.12, 0.12, 0.12, np.nan])
    free, charged = (expected_returns(risk, rate, term, seasoning, fee) for fee in (0, 0.01))
    assert free[0] == pytest.approx(0.12)
    assert 0.05 < charged[1] < free[1] < 0.08
    assert free[2] < -0.4
    assert np.isnan(free[3])


def test_the_service_fee_spares_recoveries_and_a_prepayment_in_the_first_year():
    """Paid off in month 12, paid off in month 13, and charged off after 5 installments."""
    paid, recovered, last = np.array([1.1, 1.1, 0.15]), np.array([0, 0, 0.2]), np.array([12, 13, 5])
    payments = Payments(paid, recovered, 0.3 * recovered, np.full(3, 0.03), last, service_fee=0.01)
    assert payments.fees == pytest.approx([0.0036, 0.011, 0.0015 + 0.06])
    assert net_return(payments.flows(np.ones(3), np.arange(3), 3)) == pytest.approx([0.0964, 0.089, -0.7115])


def test_the_expected_return_of_a_good_loan_is_that_of_its_ledgers():
    payment, balance, running, profit, years = installment(0.12, 36), 1.0, 1.0, -1.0, 0.0
    for month in range(1, 37):
        years += running * balance / 12
        balance = balance * 1.01 - payment
        profit += running * (0.99 * payment + 0.03 * balance * (1 if month <= 12 else 0.99))
        running *= 0.97
    seasoning = Seasoning(np.full(121, 0.008), payoff=0.03)
    found = expected_returns(np.zeros(1), np.array([0.12]), np.array([36]), seasoning, 0.01)
    assert found == pytest.approx([profit / years])
