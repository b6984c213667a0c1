import numpy as np
import pandas as pd
import pytest

import volsel
from tests.simulate import panel, simulator_of, trade

DAYS = pd.bdate_range("2012-01-09", periods=10)  # New York is closed on the 16th
FUND = pd.DataFrame({"Date": DAYS, "Close": 300.0 * 1.1 ** np.arange(10) + np.arange(10) ** 2}).drop(5)


def simulator(tmp_path, names=(".SPX",), fund=FUND, name="fund.csv", days=9, trading=None, **series):
    fund.to_csv(tmp_path / name, index=False)
    frame = panel(names, days=days, start="2012-01-10")
    frame = frame[(frame.date != DAYS[5]) | (frame.symbol != ".SPX")]
    settings = {"series.instrument": {"file": str(tmp_path / name), "tradable": True} | series}
    return simulator_of(frame, settings | {"trading": {"strategies": "instrument"} | (trading or {})})


def ledger(found, signal=1):
    signals = [signal] * len(found.known)
    return trade(found, signals).pnl.filter(strategy="instrument").to_pandas()


def test_it_is_long_for_higher_variance_and_a_short_pays_to_borrow(tmp_path):
    long, short = (ledger(simulator(tmp_path, trading={"borrow_rate": 0.365}), signal) for signal in (1, -1))
    assert long.gross[:-1].tolist() == pytest.approx(FUND.Close.pct_change()[2:].tolist())
    assert (long.cost[0], long.borrow.sum(), set(long.fill)) == (5e-4, 0, {"close"})
    assert short.borrow.tolist() == pytest.approx([0.001, 0.001, 0.001, 0.004, 0.001, 0.001, 0.001, 0])
    assert short.net.tolist() == pytest.approx((-long.gross - short.cost - short.borrow).tolist())
    assert ledger(simulator(tmp_path, inverse=True)).position.eq(-1).all()


@pytest.mark.parametrize(("trading", "bps"), [({"cost_bps": 20}, 20), ({"instrument_cost_bps": 0}, 0)])
def test_its_cost_is_never_below_the_underlyings_unless_given(tmp_path, trading, bps):
    assert ledger(simulator(tmp_path, trading=trading)).cost[0] == pytest.approx(bps / 1e4)


def test_no_fill_comes_before_its_decision(tmp_path):
    moves = FUND.Close.pct_change().tolist()
    tokyo = ledger(simulator(tmp_path, [".N225"]))
    assert set(tokyo.fill) == {"next close"}
    assert tokyo.ret[:6].tolist() == pytest.approx([*moves[2:6], 0, moves[6]])  # both fill on the 17th
    in_frankfurt = ledger(simulator(tmp_path, exchange="XETR"))
    assert in_frankfurt.ret[:3].tolist() == pytest.approx(moves[3:6])


def test_a_fund_with_opens_is_filled_at_the_next(tmp_path):
    opens = FUND.Close * np.resize([0.99, 1.02], 9)
    rows = ledger(simulator(tmp_path, fund=FUND.assign(Open=opens)))
    assert set(rows.fill) == {"next open"}
    assert rows.ret[:6].tolist() == pytest.approx(opens.pct_change()[3:].tolist())


def test_a_funds_open_outside_its_range_is_not_filled_at(tmp_path):
    fund = FUND.assign(Open=FUND.Close * 0.99, High=FUND.Close * 1.02, Low=FUND.Close * 0.98)
    fund.loc[3, "Open"] *= 0.7
    rows = ledger(simulator(tmp_path, fund=fund, trading={"fill": "open"}))
    assert (rows.fill[1], rows.ret[1]) == ("next close", pytest.approx(fund.Open[4] / fund.Close[3] - 1))


def test_only_its_own_symbols_trade_it_and_only_while_it_has_prices(tmp_path):
    late = FUND[2:]
    rows = ledger(simulator(tmp_path, [".FTSE", ".SPX"], late, days=40, symbols=".SPX"))
    assert not rows.query("symbol == '.FTSE'")[["position", "weight"]].any(axis=None)
    held = rows.query("position != 0")
    assert (str(held.date.min().date()), str(held.date.max().date())) == ("2012-01-12", "2012-02-03")
    assert held.gross.add(1).prod() == pytest.approx(late.Close.iloc[-1] / late.Close.iloc[1])


def volatility(days=2000):
    level = np.zeros(days)
    for day, shock in enumerate(np.random.default_rng(0).normal(0, 0.06, days - 1), 1):
        level[day] = 0.97 * level[day - 1] + shock
    return pd.DataFrame({"Date": pd.bdate_range("2008-01-01", periods=days), "Close": 18 * np.exp(level)})


CHEAP = FUND.assign(Close=FUND.Close / 20)


@pytest.mark.parametrize(
    ("name", "fund", "message"),
    [
        ("VIX_History.csv", CHEAP, "Nobody can hold a volatility index"),
        ("vix2019.csv", CHEAP.rename(columns={"Close": "adjusted_close"}), "Nobody can hold"),
        ("decimals.csv", volatility().assign(Close=lambda x: x.Close / 100), "Nobody can hold"),
        ("VIX.csv", volatility().assign(Close=lambda x: x.Close.mask(x.index == 9, 4)), "Nobody can hold"),
        ("^vix.csv", CHEAP, "Nobody can hold"),
        ("fred.csv", CHEAP.rename(columns={"Close": "VIXCLS"}), "Nobody can hold"),
        ("renamed.csv", volatility(), "Nobody can hold"),
        ("fund.csv", FUND.assign(Open=["about 300", *FUND.Close[1:]]), "'about 300' is not a number"),
        ("CHRIS-CBOE_VX2.csv", CHEAP, "no roll adjustment"),
        ("fund.csv", FUND.assign(Close=FUND.Close * np.where(FUND.index > 3, 4, 1)), "adjusted for splits"),
    ],
)
def test_what_nobody_could_hold_is_refused_even_when_declared_tradable(tmp_path, name, fund, message):
    with pytest.raises(volsel.DataError, match=message):
        simulator(tmp_path, fund=fund, name=name)


@pytest.mark.parametrize("name", ["VIXY.csv", "vix_etf.csv", "VX1_roll_adjusted.csv"])
def test_a_fund_named_for_the_index_is_taken(tmp_path, name):
    assert ledger(simulator(tmp_path, fund=CHEAP, name=name)).gross.sum() > 0


def test_it_must_be_given_and_declared_tradable(tmp_path):
    with pytest.raises(volsel.ConfigError, match="not declared tradable"):
        simulator(tmp_path, tradable=False)
    with pytest.raises(volsel.ConfigError, match="there is none"):
        volsel.backtest(panel(), strategies="instrument")


def test_of_the_real_series_only_the_funds_pass(market):
    def passes(path):
        settings = {
            "series.instrument": {"file": str(path), "tradable": True},
            "trading.strategies": "instrument",
        }
        try:
            return bool(simulator_of(panel("A", days=1500, start="2013-01-02"), settings))
        except volsel.DataError:
            return False

    files = sorted([*market.glob("tradable/*"), *market.glob("implied/*")])
    assert [path.stem for path in files if passes(path)] == ["SVXY_close", "VIXY_close", "VXX_close"]
