"""No day that cannot be forecast takes its move out of the accounts."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import volsel
from tests.simulate import BAR, bars, panel, samples_of, simulator_of, trade

MISHAPS = {
    "halt": lambda rows, before: rows.assign(**dict.fromkeys(BAR, before), Volume=0),
    "locked": lambda rows, _: rows.assign(**dict.fromkeys(BAR, rows.Close)),
    "no close": lambda rows, _: rows.assign(Close=np.nan),
    "no range": lambda rows, _: rows.assign(High=np.nan),
    "no open": lambda rows, _: rows.assign(Open=0),
    "wild low": lambda rows, _: rows.assign(Low=rows.Low / 100),
    "wild close": lambda rows, _: rows.assign(Close=rows.Close * 30),
    "pounds": lambda rows, _: rows.assign(**{name: rows[name] / 100 for name in BAR}),
    "empty": lambda rows, _: rows.assign(**dict.fromkeys(BAR, np.nan)),
    "absent": lambda rows, _: rows[:0],
}


def spoilt(prices, mishap, first, count):
    middle = MISHAPS[mishap](prices[first : first + count], prices.Close[first - 1])
    return pd.concat([prices[:first], middle, prices[first + count :]])


def falling(prices, first, factor):
    return prices.assign(**{name: prices[name] * np.where(prices.index >= first, factor, 1) for name in BAR})


def held(source, fill="close", start="1900-01-01", **settings):
    book = simulator_of(source, {"trading.fill": fill} | settings, start).books["underlying"].held
    return book.equity(1.0 * book.offered, costs=False)


@given(
    seed=st.integers(0, 1000),
    mishaps=st.tuples(*[st.tuples(st.sampled_from(sorted(MISHAPS)), st.integers(1, 20))] * 2),
    locked_at_the_end=st.integers(0, 12),
    at_open=st.booleans(),
    ingested=st.booleans(),
)
def test_buy_and_hold_ends_where_the_price_does(seed, mishaps, locked_at_the_end, at_open, ingested):
    prices = bars(120, seed)
    rows = spoilt(prices, "locked", 120 - locked_at_the_end, 12) if locked_at_the_end else prices
    for first, (mishap, count) in zip((70, 30), mishaps, strict=True):
        rows = spoilt(rows, mishap, first, 1 if mishap == "wild close" else count)
    equity = held(volsel.ingest(rows).panel if ingested else rows, "open" if at_open else "close")
    bought = prices.Open[1] if at_open else prices.Close[0]
    assert equity[-1] == pytest.approx(prices.Close[119] / bought, rel=1e-9)


@pytest.mark.parametrize(
    ("mishap", "days", "factor"),
    [("halt", 15, 0.2), ("halt", 3, 0.5), ("absent", 30, 0.2), ("no close", 1, 0.7)],
)
def test_a_fall_while_nothing_can_be_forecast_is_booked(mishap, days, factor):
    prices = falling(bars(), 450, factor)
    run = volsel.backtest(
        spoilt(prices, mishap, 450, days), methods="har", test_start=str(prices.Date[400].date())
    )
    equity = run.equity.query("strategy == 'direction-buy-and-hold'").equity
    assert equity.iloc[-1] == pytest.approx(prices.Close.iloc[-1] / prices.Open[401])


def test_days_locked_at_the_limit_are_booked_one_by_one_up_to_the_last_price():
    prices = bars(60)
    prices.loc[50:, BAR] = np.outer(prices.Close[49] * 0.9 ** np.arange(1, 11), np.ones(4))
    equity = held(prices)
    assert equity[-11:] / equity[-11] == pytest.approx(0.9 ** np.arange(11))


def test_an_order_on_a_day_with_no_close_waits_and_earns_none_of_the_move_that_it_saw():
    prices = falling(bars(40), 30, 0.7)
    simulator = simulator_of(spoilt(prices, "no close", 30, 1), {"trading.fill": "close"})
    pnl = trade(simulator, np.select([prices.index < 30, prices.index == 30], [-1, 1], 0)).pnl
    gross = pnl.filter(strategy="direction")["gross"]
    assert (gross[29], gross[30]) == pytest.approx((prices.Close[31] / prices.Close[29] - 1, 0))


def test_a_position_in_an_instrument_earns_the_move_over_its_hole(tmp_path):
    fund = falling(bars(120), 60, 0.6)
    spoilt(fund, "absent", 50, 25)[["Date", "Close"]].to_csv(path := tmp_path / "fund.csv", index=False)
    settings = {
        "trading.strategies": "instrument",
        "series.instrument": {"file": str(path), "tradable": True},
    }
    book = simulator_of(panel([".SPX"], days=120), settings).books["instrument"].held
    equity = book.equity(1.0 * book.offered, costs=False)
    assert equity[-1] == pytest.approx(fund.Close[119] / fund.Close[1])


IMPLIED = {"task.target": "above-implied", "data.implied": "iv", "data.implied_days": 7}


def crash_and_rebound():
    """Two moves that cancel, and whose squares do not."""
    frame = panel("A", days=60).assign(iv=40.0)
    frame.loc[[30, 31], "ret"] = -0.2, 0.2
    return frame, frame.assign(rv=frame.rv.mask(frame.index == 30))


def test_a_dropped_day_hides_no_crash_from_a_swap():
    worth = []
    for frame in crash_and_rebound():
        rows = (
            simulator_of(frame, IMPLIED | {"trading.strategies": "variance-swap"})
            .books["variance-swap"]
            .traded
        )
        worth.append(rows.ret[25:30])
    realized = (frame.ret[29:34] ** 2).sum() * 365 / 7
    assert worth[1] == pytest.approx(worth[0])
    assert worth[1][3] == pytest.approx(0.25 / (7 * 252 / 365) * (realized - 0.16) / 0.8)


def test_a_dropped_day_hides_no_crash_from_the_label():
    whole, dropped = (samples_of(frame, IMPLIED) for frame in crash_and_rebound())
    assert dropped.label[25:30].tolist() == [1] * 5
    np.testing.assert_allclose(dropped.target[:30], whole.target[:30])


def test_a_swap_and_a_label_that_end_in_a_hole_hold_the_move_at_its_end():
    frame = panel("A", days=90).assign(iv=40.0)
    frame.loc[60, "ret"] = -0.5
    frame = frame.drop(range(30, 60))
    samples = samples_of(frame, IMPLIED)
    assert samples.label[24:30].tolist() == [0, 1, 1, 1, 1, 1]
    assert set(samples.known_at[25:30]) == {np.datetime64(frame.date[60].date())}
    book = (
        simulator_of(frame, IMPLIED | {"trading.strategies": "variance-swap"}).books["variance-swap"].traded
    )
    assert book.ret[29] == pytest.approx(0.25 / (7 * 252 / 365) * (0.25 * 365 / 7 - 0.16) / 0.8)


def run(source, **settings):
    return volsel.backtest(source, methods="har", test_start="2011-07-01", settings=settings)


def final(result):
    return result.equity.query("strategy == 'direction-buy-and-hold'").equity.iloc[-1]


@pytest.mark.parametrize("factor", [0.5, 0.8, 0.75, 10, 0.01])
@pytest.mark.parametrize("ingested", [False, True])
def test_a_guess_moves_no_money_until_it_is_settled(factor, ingested):
    clean, other = bars().assign(symbol="A"), bars(seed=1).assign(symbol="B")
    prices, day = falling(clean, 450, factor), str(clean.Date[450].date())
    read = volsel.ingest if ingested else lambda frame: frame
    doubted = run(read(pd.concat([prices, other])))
    assert (doubted.pnl, set(doubted.forecasts.symbol)) == (None, {"A", "B"})
    assert f"--set data.split_dates=A:{day}" in doubted.metrics["data"]["pnl_withheld"]

    as_split, plain = run(read(prices), **{"data.split_dates": f"a:{day}"}), run(clean)
    pd.testing.assert_series_equal(as_split.forecasts.score, plain.forecasts.score, atol=1e-6)
    assert final(as_split) == pytest.approx(final(plain))
    for real in ({"data.real_moves": day}, {"data.splits": False}):
        assert final(run(read(prices), **real)) == pytest.approx(factor * final(plain))


def test_a_guess_outside_the_test_period_withholds_nothing():
    prices = falling(falling(bars(), 100, 0.5), 590, 0.5)
    assert (
        volsel.backtest(prices, methods="har", test_start="2011-07-01", test_end="2011-12-31").pnl is not None
    )


def test_a_close_below_zero_gives_no_pnl_until_it_is_called_real():
    prices = bars()
    prices.loc[450, ["Low", "Close"]] = -40, -37
    assert "closes below zero on 2011-09-26" in run(prices).metrics["data"]["pnl_withheld"]
    assert final(run(prices, **{"data.real_moves": "all"})) == pytest.approx(final(run(bars())))


def test_a_split_in_an_instrument_is_a_guess_unless_the_underlying_crashed(tmp_path):
    falling(bars(), 450, 0.5)[["Date", "Close"]].to_csv(path := tmp_path / "fund.csv", index=False)
    settings = {"trading.strategies": "instrument", "series.instrument": {"file": path, "tradable": True}}
    calm = panel([".SPX"], days=600)
    assert "data.split_dates=instrument:2011-09-26" in run(calm, **settings).metrics["data"]["pnl_withheld"]
    assert run(calm, **settings, **{"data.split_dates": "instrument:2011-09-26"}).pnl.ret.min() > -0.1
    storm = calm.assign(rv=calm.rv.mask(calm.index == 450, 3e-3))
    assert run(storm, **settings).pnl is None  # a storm would lift this fund
    assert run(storm, **settings, **{"series.instrument.inverse": True}).pnl.ret.abs().max() > 0.45


@pytest.mark.parametrize("factor", [0.001, 2 / 3])
def test_any_large_move_of_an_instrument_on_a_calm_day_is_in_doubt(tmp_path, factor):
    falling(bars(), 450, factor)[["Date", "Close"]].to_csv(path := tmp_path / "fund.csv", index=False)
    settings = {"trading.strategies": "instrument", "series.instrument": {"file": path, "tradable": True}}
    assert "2011-09-26" in run(panel([".SPX"], days=600), **settings).metrics["data"]["pnl_withheld"]


def heavy(prices, row):
    return prices.assign(Volume=prices.Volume * np.where(prices.index == row, 30, 1))


def listing(prices, row, ratio):
    return prices.assign(stock_splits=ratio * (prices.index == row))


def with_returns(prices):
    return pd.DataFrame(
        {"date": prices.Date, "rv": panel("A", days=600).rv, "ret": np.log(prices.Close).diff()}
    ).assign(close=prices.Close)


BARS = bars()
FALLEN = falling(BARS, 450, 0.75)


@pytest.mark.parametrize(
    ("prices", "factor"),
    [
        (heavy(listing(falling(BARS, 450, 0.5), 445, 2), 450), 0.5),
        (heavy(falling(listing(falling(BARS, 446, 0.5), 446, 2), 450, 0.5), 450), 0.5),
        (listing(falling(BARS, 450, 2), 450, 0.5).assign(Close=lambda x: x.Close.mask(x.index == 450)), 1),
        (heavy(FALLEN, 450).assign(adj_close=FALLEN.Close[:450]), 0.75),
        (with_returns(FALLEN).assign(ret=lambda x: x.ret.mask(x.index == 450)), 0.75),
        (with_returns(FALLEN).drop(range(445, 460)), 0.75),
        (with_returns(FALLEN).drop(450), 0.75),
    ],
    ids=["split applied", "split seen", "split on no close", "no adjusted close", "no return", "hole", "day"],
)
def test_buy_and_hold_earns_a_fall_beside_a_listed_split_and_one_that_only_raw_closes_show(prices, factor):
    assert held(prices)[-1] == pytest.approx(factor * held(BARS)[-1])


@pytest.mark.parametrize(
    "prices",
    [
        *(falling(BARS, 450, factor) for factor in (2.14, 0.46, 0.6, 1 / 9, 1.5)),
        *(heavy(falling(BARS, 450, factor), 450) for factor in (1000, 10, 0.001, 0.25, 0.1)),
        falling(BARS, 450, 2).drop(range(438, 450)),
        heavy(listing(falling(BARS, 450, 0.35), 450, 0.2), 450),
        with_returns(falling(BARS, 450, 10)).drop(columns="close"),
        with_returns(falling(BARS, 450, 0.5)).assign(ret=lambda x: x.ret.mask(x.index == 450)),
    ],
)
def test_a_large_move_that_nothing_bears_out_is_in_doubt(prices):
    assert "2011-09-26" in run(prices).metrics["data"]["pnl_withheld"]


def test_raw_closes_take_no_dividend_out_of_total_returns():
    paying = with_returns(BARS).drop(450)
    paying["ret"] = np.log(paying.close).diff() + 0.01 * paying.index.isin([100, 451])
    assert held(paying)[-1] == pytest.approx(np.exp(0.02) * held(BARS)[-1])


def test_a_move_that_is_named_with_its_symbol_is_settled_though_in_no_doubt():
    clean, name = final(run(BARS)), ["Foo, Inc:2011-09-26"]
    halved = falling(BARS, 450, 0.5).assign(symbol="Foo, Inc")
    assert 'data.split_dates=["Foo, Inc:2011-09-26"]' in run(halved).metrics["data"]["pnl_withheld"]
    assert final(run(heavy(halved, 450), **{"data.split_dates": name})) == pytest.approx(clean)
    adjusted = halved.assign(adj_close=halved.Close)
    assert final(run(adjusted, **{"data.split_dates": name})) == pytest.approx(clean)
    assert final(run(listing(halved, 450, 2), **{"data.real_moves": name})) == pytest.approx(clean / 2)
