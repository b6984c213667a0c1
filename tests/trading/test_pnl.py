import math
import statistics

import polars as pl
import pytest

from tests.simulate import table
from volsel.ingest.panel import read_panel
from volsel.trading.ledger import ledger
from volsel.trading.performance import always_long, daily_returns, performance

LONG, SHORT, FLAT = (0, True), (1, True), (1, False)  # prediction, selected


def trade(*days, strategy="direction"):
    """Each day is a date, a symbol, the simple return that ended on it, and the forecast at its close."""
    rows = read_panel(
        table(*((date, symbol, 1 + n, math.log1p(ret)) for n, (date, symbol, ret, _) in enumerate(days)))
    ).rows
    prediction, selected = zip(*(day[3] for day in days), strict=True)
    forecasts = rows.select(
        "symbol", "date", method=pl.lit("m"), prediction=pl.Series(prediction), selected=pl.Series(selected)
    )
    return ledger(forecasts, rows, cost_bps=10).filter(strategy=strategy)


WEEK = (
    ("2010-01-04", "A", 0.07, FLAT),
    ("2010-01-05", "A", 0.01, LONG),
    ("2010-01-06", "A", 0.02, LONG),
    ("2010-01-07", "A", -0.03, SHORT),
    ("2010-01-08", "A", -0.04, FLAT),
    ("2010-01-11", "A", 0.05, FLAT),
)


def test_a_position_earns_the_next_days_return_and_pays_on_entry_reversal_and_exit():
    pnl = trade(*WEEK)
    assert pnl["position"].to_list() == [0, 1, 1, -1, 0, 0]
    assert pnl["ret"].to_list() == pytest.approx([0.01, 0.02, -0.03, -0.04, 0.05, 0])
    assert pnl["gross"].to_list() == pytest.approx([0, 0.02, -0.03, 0.04, 0, 0])
    assert pnl["cost"].to_list() == pytest.approx([0, 0.001, 0, 0.002, 0.001, 0])
    assert pnl["net"].to_list() == pytest.approx([0, 0.019, -0.03, 0.038, -0.001, 0])


def test_a_day_late_the_same_trades_earn_the_return_after():
    pnl = trade(*WEEK, strategy="direction-late")
    assert pnl["position"].to_list() == [0, 0, 1, 1, -1, 0]
    assert pnl["net"].to_list() == pytest.approx([0, 0, -0.031, -0.04, -0.052, -0.001])


def test_statistics_are_annualised_over_all_days_flat_ones_included():
    figures, daily = performance(trade(*WEEK)), [0, 0.019, -0.03, 0.038, -0.001]
    years = 7 / 365.25
    assert figures["sharpe"] == pytest.approx(
        statistics.mean(daily) / statistics.stdev(daily) * (5 / years) ** 0.5
    )
    assert figures["annual_return"] == pytest.approx((1.019 * 0.97 * 1.038 * 0.999) ** (1 / years) - 1)
    assert (figures["max_drawdown"], figures["time_in_market"]) == pytest.approx((0.03, 0.5))


def test_a_hole_earns_nothing_and_a_late_signal_lapses_in_it():
    days = [("2010-01-04", "A", 0.01, FLAT), ("2010-01-05", "A", 0.02, LONG), ("2010-03-01", "A", 0.5, FLAT)]
    assert trade(*days)["net"].to_list() == pytest.approx([0, -0.001, -0.001])
    assert performance(trade(*days))["unpriced_positions"] == 1
    assert trade(*days, strategy="direction-late")["position"].to_list() == [0, 0, 0]


def test_a_symbol_on_holiday_keeps_its_share_of_the_capital_and_one_long_gone_does_not():
    dates = ["2010-01-04", "2010-01-05", "2010-01-06", "2010-01-07", "2010-01-20", "2010-01-22"]
    both = [(date, "A", 0.02, LONG) for date in dates] + [(dates[n], "B", 0.04, SHORT) for n in (0, 1, 3)]
    pnl = trade(*both)
    assert pnl["weight"].to_list() == [1 / 2, 1 / 2, 1 / 2, 1 / 2, 1 / 2, 1, 1 / 2, 1 / 2, 1 / 2]
    assert daily_returns(pnl)["gross"].to_list() == pytest.approx([-0.01, 0.01, -0.01, 0.01, 0.01])
    assert daily_returns(always_long(pnl))["net"].to_list() == pytest.approx([0.03, 0.01, 0.03, 0.01, 0.01])


def test_no_trades_give_no_sharpe_ratio():
    figures = performance(trade(*((*day[:3], FLAT) for day in WEEK)))
    assert (figures["sharpe"], figures["annual_return"], figures["time_in_market"]) == (None, 0, 0)
