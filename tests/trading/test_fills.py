import numpy as np
import pandas as pd
import polars as pl
import pytest

import volsel
from tests.simulate import SAMPLES, panel, simulator_of, with_prices

PRICES = with_prices(panel("A", days=400))


def rows_of(source, start="2011-01-03", **settings):
    return simulator_of(source, settings, start).books["underlying"].traded.market.rows.to_pandas()


def open_to_open(prices):
    return (prices.open.shift(-2) / prices.open.shift(-1) - 1)[prices.date >= "2011-01-03"].tolist()[:-2]


def ranges(prices):
    ends = prices[["open", "close"]]
    return prices.drop(columns=["rv", "ret"]).assign(
        high=1.004 * ends.max(axis=1), low=ends.min(axis=1) / 1.004
    )


@pytest.mark.parametrize(
    "source",
    [PRICES, PRICES.drop(columns="ret"), ranges(PRICES), volsel.ingest(ranges(PRICES)).table],
    ids=["returns", "closes", "ranges", "ingested"],
)
def test_true_opens_are_filled_at_and_held_to_the_next(source):
    rows = rows_of(source)
    assert set(rows.fill) == {"next open"}
    assert rows.ret.tolist()[:-2] == pytest.approx(open_to_open(PRICES))
    assert rows.ret.tolist()[-2:] == pytest.approx([PRICES.close.iloc[-1] / PRICES.open.iloc[-1] - 1, 0])


def test_opens_come_with_the_returns_of_another_file(tmp_path):
    ranges(PRICES).to_csv(tmp_path / "prices.csv", index=False)
    rows = rows_of(PRICES[["date", "symbol", "rv"]], **{"data.returns_file": str(tmp_path / "prices.csv")})
    assert rows.ret.tolist()[:-2] == pytest.approx(open_to_open(PRICES))


def test_a_split_or_dividend_in_the_night_is_no_loss():
    prices = ranges(PRICES).assign(adj_close=PRICES.close)
    prices.loc[:330, ["open", "high", "low", "close"]] *= 4
    assert rows_of(prices).ret.tolist()[:-2] == pytest.approx(open_to_open(PRICES))


def test_intraday_bars_give_the_sessions_open():
    bars, found = pd.read_csv(SAMPLES / "bars_5m.csv"), volsel.ingest(SAMPLES / "bars_5m.csv").panel
    stamps = pd.to_datetime(bars.iloc[:, 0], utc=True).dt.tz_convert("America/New_York")
    days = bars.set_index(stamps).between_time("09:30", "15:55").rename(columns=str.lower)
    days = days.groupby(days.index.date)
    assert found.since_open[:2].tolist() == pytest.approx(
        np.log(days.close.last() / days.open.first()).tolist()[:2]
    )


BEFORE = PRICES.close.shift()
STALE = {
    "repeats": PRICES.assign(open=BEFORE),
    "often repeats": PRICES.assign(open=PRICES.open.where(PRICES.index % 3 > 0, BEFORE)),
    "moves part of the way": PRICES.assign(open=BEFORE * np.exp(PRICES.ret / 4)),
    "an index": PRICES.assign(symbol="^GSPC"),
    "another scale": PRICES.assign(open=PRICES.open * 3),
    "zeros": PRICES.assign(open=0),
}


@pytest.mark.parametrize("kind", STALE)
def test_opens_that_nobody_could_trade_are_not_filled_at(kind):
    simulator = simulator_of(STALE[kind], start="2011-01-03")
    assert simulator.books["underlying"].traded.market.describe()["upper_bound"]
    closes = (PRICES.close.shift(-1) / PRICES.close - 1)[PRICES.date >= "2011-01-03"].fillna(0)
    assert simulator.books["underlying"].traded.ret == pytest.approx(closes)


def test_the_user_can_state_the_fill():
    assert set(rows_of(STALE["an index"], **{"trading.fill": "open"}).fill) == {"next open"}
    assert set(rows_of(PRICES, **{"trading.fill": "Close"}).fill) == {"close"}
    with pytest.raises(volsel.DataError, match="no opens"):
        rows_of(panel(), **{"trading.fill": "open"})


@pytest.mark.parametrize("bad", [np.nan, 0, 5])
def test_a_missing_open_waits_for_that_days_close(bad):
    prices = ranges(PRICES)
    prices.loc[300, "open"] = bad
    row = rows_of(prices, start=prices.date[299]).iloc[0]
    assert (row.fill, row.ret) == ("next close", pytest.approx(prices.open[301] / prices.close[300] - 1))


def test_opens_that_turn_stale_are_not_claimed_as_fills():
    prices = PRICES.assign(open=PRICES.open.where(PRICES.index < 300, BEFORE))
    assert rows_of(prices, start=prices.date[300]).fill.drop_duplicates().tolist() == ["next close", "close"]


def test_a_rate_is_taken_as_known_at_the_decision_and_survives_ingest(tmp_path):
    days = pd.bdate_range("2009-12-01", "2011-12-31")
    pd.DataFrame({"date": days, "DFF": np.where(days < "2011-03-01", 3.65, 7.3)}).to_csv(tmp_path / "r.csv")
    frame, series = panel([".SPX"], days=400), {"series.rate": str(tmp_path / "r.csv")}
    direct = rows_of(frame, "2011-03-01", **series)
    assert direct.cash[:4].tolist() == pytest.approx([1e-4, 1e-4, 2e-4, 6e-4])
    assert rows_of(volsel.ingest(frame, settings=series).table, "2011-03-01").cash.equals(direct.cash)
    assert not rows_of(frame, **series, **{"trading.cash_rate": 0}).cash.any()
    assert not rows_of(volsel.ingest(frame.assign(rate=5.0)).table).cash.any()


def test_a_rate_that_has_ended_is_not_carried_on(tmp_path):
    pd.DataFrame({"date": pd.bdate_range("2009-12-01", "2012-03-30"), "DTB3": 5.0}).to_csv(tmp_path / "r.csv")
    run = volsel.backtest(panel([".SPX"]), methods="har", settings={"series.rate": tmp_path / "r.csv"})
    rows = run.pnl.query("strategy == 'direction' and position == 0")
    assert str(rows.date[rows.interest > 0].max())[:7] == "2012-04"
    assert any("the rate is not known" in note for note in run.cautions)
    assert any("series.rate ends on 2012-03-30" in note for note in run.cautions)


def test_returns_from_open_to_close_pay_to_enter_and_to_leave_on_each_day():
    settings = {"data.returns": "open_to_close", "data.return_unit": "log"}
    pnl = volsel.backtest(
        panel("A").rename(columns={"ret": "open_to_close"}), methods="har", settings=settings
    ).pnl
    assert pnl.cost.tolist() == pytest.approx((4e-4 * pnl.position.abs()).tolist())


def test_a_volatility_index_among_the_symbols_is_forecast_and_not_traded():
    run = volsel.backtest(panel(["A", "^VIX"]), methods="har")
    by_symbol = pl.from_pandas(run.pnl).group_by("symbol").agg(pl.col("position", "weight").abs().max())
    assert sorted(by_symbol.rows()) == [("A", 1, 1), ("^VIX", 0, 0)]
    assert any("^VIX can be forecast, and not traded" in note for note in run.cautions)
    alone = volsel.backtest(
        panel(["vix-daily"]).assign(ret=lambda x: 6 * x.ret, rv=lambda x: 36 * x.rv), methods="har"
    )
    assert (alone.pnl, "Nobody can hold" in alone.cautions[0]) == (None, True)
    assert volsel.backtest(panel(["spx_with_vix"]), methods="har").pnl is not None
    with pytest.raises(volsel.DataError, match="Nobody can hold a volatility index"):
        volsel.backtest(panel(["VIX"]), methods="har", strategies="vol-target")


@pytest.mark.parametrize(
    ("name", "is_true"),
    [
        ("yfinance_flat_adjclose_SPY", True),
        ("nasdaq_com_AAPL", True),
        ("stooq_polish_SPX", False),
        ("yahoo_classic_GSPC", False),
    ],
)
def test_real_stocks_have_true_opens_and_the_index_has_none(market, name, is_true):
    rows = rows_of(market / "ohlc" / f"{name}.csv", start="2000-01-01")
    assert (rows.fill != "close").all() if is_true else (rows.fill == "close").mean() > 0.95
