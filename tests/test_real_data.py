"""Short backtests on the Oxford-Man files. They end before 2016, the years on which choices are made."""

import pandas as pd
import pytest

import volsel
from volsel.data.panel import read_panel


@pytest.mark.parametrize(
    ("name", "variance", "rows", "demeaned", "quirks"),
    [
        ("rv5_31_indices.parquet", "rv5", 149_703, True, {"weekend_rows": 52, "non_positive": 0}),
        ("rv5_6_indices.csv", "rv5", 33_772, False, {"ties": 11, "holes": 1}),
        ("kernel_31_indices.parquet", "rk_th2", 160_030, False, {"non_positive": 4, "early_stops": 1}),
    ],
)
def test_each_long_file_is_read_with_no_options(oxford_man, name, variance, rows, demeaned, quirks):
    facts = read_panel(oxford_man / name).facts
    assert (facts["columns"]["variance"], facts["rows_kept"]) == (variance, rows)
    assert facts["returns_demeaned"] == demeaned
    assert quirks.items() <= facts["quirks"].items()


def test_algorithm_1_beats_lightgbm_and_the_simple_rules_on_31_indices(oxford_man, tmp_path):
    path = oxford_man / "rv5_31_indices.parquet"
    methods = "soft-abstain,lightgbm,har-leverage,har,mean-reversion"
    run = volsel.backtest(
        path, test_start="2014-01-01", test_end="2015-12-31", refit="never", methods=methods, out=tmp_path
    )
    summary = run.summary()
    assert summary.aurc["soft-abstain"] < summary.aurc["lightgbm"] < summary.aurc["har-leverage"] - 0.01
    assert run.compare().high["har-leverage", "aurc"] < 0
    assert summary.ece["soft-abstain"] < 0.02
    assert summary.aurc["har-leverage"] < summary.aurc["har"] < summary.aurc["mean-reversion"]
    assert 0.17 < summary.coverage["soft-abstain"] < 0.23
    test_rows = pd.to_datetime(pd.read_parquet(path).date).between("2014-01-01", "2015-12-31").sum()
    assert (run.forecasts.groupby("method").size() == test_rows).all()
    assert "Not valid: the returns are demeaned" in (tmp_path / "report.html").read_text()


def test_a_file_with_no_returns_gives_risk_and_no_pnl(oxford_man):
    path = oxford_man / "kernel_31_indices.parquet"
    run = volsel.backtest(
        path, test_start="2003-01-01", test_end="2003-12-31", methods="soft-abstain,har", jobs=1
    )
    assert run.pnl is None
    assert (run.summary().risk < run.summary()["risk@100%"] - 0.05).all()


@pytest.mark.parametrize(("symbols", "years"), [([".SPX"], 16), ([".FTSE"], 16), (None, 5)])
def test_algorithm_1_beats_har_leverage_on_little_data(oxford_man, symbols, years):
    frame = pd.read_csv(oxford_man / "rv5_6_indices.csv", parse_dates=["date"])
    frame = frame[frame.date.dt.year.between(2016 - years, 2015) & frame.symbol.isin(symbols or frame.symbol)]
    run = volsel.backtest(frame, refit="never", methods="soft-abstain,har-leverage", jobs=1)
    assert run.metrics["data"]["measures"] == ["rk_parzen", "bv"]
    assert run.compare().difference["har-leverage", "aurc"] < 0


def test_22_days_ahead_algorithm_1_beats_its_simple_rules_and_keeps_its_promise(oxford_man):
    options = {"test_start": "2010-01-01", "test_end": "2015-12-31", "refit": "never"}
    run = volsel.backtest(oxford_man / "rv5_31_indices.parquet", settings={"task.horizon": 22}, **options)
    aurc, figures = run.summary().aurc, run.metrics["methods"]["soft-abstain"]
    assert aurc["soft-abstain"] < aurc["har-leverage"] < aurc["persistence"]
    assert figures["risk"] == pytest.approx(figures["expected_risk"], abs=0.06)


def test_realized_variance_is_seldom_above_the_vix(market):
    settings = {"task.target": "above-implied", "series.implied": market / "implied/VIX_cboe_download.csv"}
    prices = market / "ohlc/yfinance_multiheader_GSPC.csv"
    run = volsel.backtest(prices, test_end="2015-12-31", methods="majority", settings=settings)
    labels = run.forecasts.set_index("date").label
    assert 0.1 < labels.mean() < 0.2
    assert (labels["2008-09-02":"2008-09-26"] == 1).all()
