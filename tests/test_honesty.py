"""The whole pipeline finds a signal where one was planted, and none where there is none."""

import numpy as np
import pandas as pd
import pytest

import volsel
from tests.simulate import METHODS, TINY, panel


@pytest.fixture(scope="module")
def on_noise():
    frame = panel([f"S{n}" for n in range(8)], days=2600, persistence=0)
    return volsel.backtest(frame, test_start="2014-01-01", refit="never", methods=METHODS, jobs=1)


@pytest.mark.parametrize("method", METHODS)
def test_on_independent_noise_no_method_beats_the_25_percent_that_chance_allows(on_noise, method):
    figures = on_noise.metrics["methods"][method]
    error = np.sqrt(0.25 * 0.75 / figures["labelled_rows"])
    assert 0.25 - 3 * error < figures["risk_at"]["1.0"] < 0.28
    assert figures["coverage"] == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize("strategy", ["direction", "direction-late"])
@pytest.mark.parametrize("method", METHODS)
def test_unpredictable_prices_give_no_edge(on_noise, method, strategy):
    trades = on_noise.pnl.query("method == @method and strategy == @strategy and position != 0")
    assert len(trades) > 1000
    assert abs(trades.gross.mean() / trades.gross.sem()) < 3
    figures = on_noise.metrics["methods"][method]["trading"][strategy]
    assert figures["sharpe"] < figures["gross_sharpe"] < 3 * figures["sharpe_error"]


def test_an_edge_that_lies_in_the_night_is_gone_at_the_open_and_one_in_the_day_is_claimed():
    frame = panel("AB", days=2000, persistence=0)
    rng, lower = (
        np.random.default_rng(5),
        frame.rv > frame.groupby("symbol").rv.transform(lambda x: x.rolling(22).mean()),
    )
    edge = 0.004 * (2 * lower - 1).groupby(frame.symbol).shift(fill_value=0)
    noise = 0.006 * rng.normal(size=(2, len(frame)))

    def run(night, day):
        close = 100 * np.exp((night + day).groupby(frame.symbol).cumsum())
        prices = frame.drop(columns="ret").assign(open=close * np.exp(-day), close=close)
        return volsel.backtest(prices, methods="mean-reversion", refit="never")

    at_night = run(noise[0] + edge, noise[1] + 0 * edge)
    assert at_night.summary().sharpe_upper_bound.item() > 2 > 1 > at_night.summary().sharpe_next_open.item()
    assert "No profit" in at_night.findings[-1]
    assert "The forecast earned a profit" in run(noise[0] + 0 * edge, noise[1] + edge).findings[-1]


def planted(days=1800):
    """Log variance is a random walk, but after a large return it moves against that return for certain."""
    rng, frames = np.random.default_rng(3), []
    for symbol in "ABCD":
        informative, sign = rng.random(days) < 0.2, rng.choice([-1, 1], days)
        change = np.where(informative, -sign, rng.choice([-1, 1], days)) * rng.uniform(0.01, 0.03, days)
        ret = sign * np.where(informative, 0.03, rng.uniform(0, 0.01, days))
        rv = 1e-4 * np.exp(np.r_[0, change[:-1].cumsum()])
        columns = {"symbol": symbol, "rv": rv, "ret": ret, "informative": informative}
        frames.append(pd.DataFrame({"date": pd.bdate_range("2010-01-04", periods=days), **columns}))
    return pd.concat(frames)


@pytest.mark.parametrize("settings", [{}, {"model.preset": "paper"}, {"model.network": "mlp"}], ids=str)
def test_the_selector_finds_the_informative_days(settings):
    frame = planted()
    run = volsel.backtest(
        frame, test_start="2015-01-01", refit="never", methods="soft-abstain", settings=settings
    )
    rows = run.forecasts.merge(frame.astype({"date": "datetime64[ms]"}), on=["symbol", "date"])
    assert rows.informative[rows.selected].mean() > 0.85
    assert rows.selected[rows.informative].mean() > 0.85
    assert run.metrics["methods"]["soft-abstain"]["risk"] < 0.08


def test_a_real_edge_shows_at_the_close_and_is_gone_a_day_late():
    frame = planted()
    rose = frame.groupby("symbol").rv.diff() > 0
    quiet = ~frame.informative
    frame["ret"] = np.where(quiet, np.where(rose, -0.005, 0.005), frame.ret)
    run = volsel.backtest(frame, test_start="2015-01-01", refit="never", methods="soft-abstain")
    trading = run.metrics["methods"]["soft-abstain"]["trading"]
    assert trading["direction"]["sharpe"] > 2
    assert trading["direction-random-days"]["better"] == 0
    assert "No profit" in run.findings[-1]
    assert trading["direction-late"]["gross_sharpe"] < 3 * trading["direction-late"]["sharpe_error"]
    assert any("Sharpe ratio above 2" in caution for caution in run.cautions)


@pytest.mark.parametrize(("start", "cautioned"), [("2015-07-01", True), ("2016-01-01", False)])
def test_a_run_says_when_it_tests_an_index_on_the_years_that_chose_the_defaults(start, cautioned):
    rows = panel([".SPX"], start="2014-01-02")
    result = volsel.backtest(rows, test_start=start, methods="confidence", refit="never", settings=TINY)
    assert any("defaults were chosen" in note for note in result.cautions) == cautioned
