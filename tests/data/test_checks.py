"""An impossible value is never used, by any verb, and a real extreme always is."""

import numpy as np
import pandas as pd
import pytest

import volsel
from tests.simulate import BAR, bars, panel

PRICES, ROWS = bars(), panel("A", days=600).assign(bv=lambda x: 0.9 * x.rv)


def scaled(frame, columns, rows, factor):
    return frame.assign(
        **{name: frame[name] * np.where(frame.index.isin(rows), factor, 1) for name in columns}
    )


def forecasts(frame, **settings):
    return volsel.backtest(
        frame, methods="har-leverage", test_start="2011-07-01", settings=settings
    ).forecasts


@pytest.mark.parametrize(
    ("columns", "factor"), [(["Low"], 0.01), (["High"], 10), (["High"], 1.6), (["Open", "Low"], 0.1)]
)
def test_a_wild_high_or_low_gives_no_variance(columns, factor):
    wild = scaled(PRICES, columns, [450], factor)
    assert volsel.ingest(wild).facts["quirks"]["wild_ranges"] == 1
    pd.testing.assert_frame_equal(forecasts(wild), forecasts(scaled(PRICES, ["High"], [450], np.nan)))


@pytest.mark.parametrize("columns", [["Close"], ["Close", "Low"]])
def test_a_wild_close_is_a_missing_one(columns):
    found = volsel.ingest(scaled(PRICES, columns, [450], 0.01))
    assert (found.facts["quirks"]["wild_closes"], found.panel.ret.abs().max() < 0.1) == (1, True)


@pytest.mark.parametrize(("columns", "factor", "volume"), [(["Low"], 0.42, 4), (["Low", "Close"], 0.17, 1)])
def test_a_flash_crash_and_a_real_one_stay(columns, factor, volume):
    crashed = scaled(scaled(PRICES[:451], columns, [450], factor), ["Volume"], [450], volume)
    last = volsel.ingest(crashed).panel.iloc[-1]
    assert last.rv == pytest.approx(np.log(crashed.High[450] / crashed.Low[450]) ** 2 / (4 * np.log(2)))
    assert last.ret == pytest.approx(np.log(crashed.Close[450] / crashed.Close[449]))


@pytest.mark.parametrize("factor", [100, 0.01])
@pytest.mark.parametrize("days", [1, 3, 40])
def test_days_in_another_currency_unit_change_no_figure(factor, days):
    clean = PRICES.assign(adj_close=PRICES.Close)
    block = scaled(clean, [*BAR, "adj_close"], range(450, 450 + days), factor)
    one, other = (
        volsel.backtest(x, methods="har-leverage", test_start="2011-07-01").trading().sharpe
        for x in (block, clean)
    )
    pd.testing.assert_series_equal(one, other)


def test_a_bar_that_was_left_unadjusted_is_no_feature_and_both_of_its_moves_are_in_doubt():
    spiked = scaled(PRICES.assign(adj_close=PRICES.Close), [*BAR, "adj_close"], [450], 5)
    assert volsel.ingest(spiked).panel.ret[450:452].isna().all()
    run = volsel.backtest(spiked.assign(symbol="A"), methods="har", test_start="2011-07-01")
    assert "split_dates=A:2011-09-26,A:2011-09-27" in run.metrics["data"]["pnl_withheld"]


@pytest.mark.parametrize("ratio", [4, 1.25, 0.1])
@pytest.mark.parametrize("early", [0, 3])
def test_a_listed_split_that_the_adjusted_close_still_holds_is_applied(ratio, early):
    raw = scaled(PRICES, BAR, range(450), ratio)
    raw = raw.assign(adj_close=raw.Close, stock_splits=ratio * (raw.index == 450 - early))
    pd.testing.assert_series_equal(volsel.ingest(raw).panel.ret, volsel.ingest(PRICES).panel.ret)
    assert volsel.backtest(raw, methods="har", test_start="2011-07-01").pnl is not None


def test_a_split_that_is_listed_too_late_is_refused_with_its_date():
    raw = scaled(PRICES, BAR, range(450), 4).assign(stock_splits=4.0 * (PRICES.index == 452))
    with pytest.raises(volsel.DataError, match=r"on 2011-09-26, by the ratio of a split.*data\.split_dates"):
        volsel.ingest(raw)
    settled = volsel.ingest(raw, settings={"data.split_dates": "2011-09-26"})
    pd.testing.assert_series_equal(settled.panel.ret, volsel.ingest(PRICES).panel.ret)


VERBS = [
    volsel.ingest,
    lambda frame: volsel.backtest(frame, methods="har"),
    lambda frame: volsel.fit(frame, until="2012-01-01", methods="har"),
]


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (
            PRICES.assign(**{x: PRICES[x] - PRICES.Close.quantile(0.2) for x in BAR}),
            "adjusted by subtraction",
        ),
        (PRICES[["Date", "Close"]].assign(Vol=PRICES.Volume.round()), "no variance"),
        (PRICES[["Date", "Close"]].assign(volatility=PRICES.Volume), "fits no unit"),
        (scaled(ROWS[["date", "rv"]], ["rv"], range(330, 600), 1e4), "its variance on 2011-04-11"),
    ],
)
def test_every_verb_refuses_alike(verb, frame, message):
    with pytest.raises(volsel.DataError, match=message):
        verb(frame)


@pytest.mark.parametrize(
    ("factor", "days", "shows"), [(1e4, 1, 0), (1e-4, 30, 0), (252, 30, 2), (1 / 400, 30, 4)]
)
def test_variances_in_another_unit_are_set_aside_from_the_day_that_shows_it(factor, days, shows):
    steady = ROWS.assign(rv=1e-4 * (ROWS.rv / 1e-4) ** 0.3)
    found = volsel.ingest(block := scaled(steady, ["rv"], range(450, 450 + days), factor))
    assert set(ROWS.date) - set(found.panel.date) == set(ROWS.date[450 + shows : 450 + days])
    assert found.facts["quirks"]["unit_jumps"] == days - shows
    assert len(volsel.ingest(block, settings={"data.vouch": "a"}).panel) == 600


def test_a_shock_that_its_return_bears_out_stays():
    """As the Swiss franc's, in January 2015."""
    shocked = scaled(ROWS, ["rv", "bv"], [450], 1500)
    shocked.loc[450, "ret"] = -0.14
    assert volsel.ingest(shocked).panel.rv[450] == shocked.rv[450]


def test_a_hundredfold_price_in_a_column_of_returns_is_no_feature_and_no_profit():
    wild = ROWS.assign(ret=ROWS.ret.mask(ROWS.index == 450, 4.6))
    pd.testing.assert_frame_equal(forecasts(wild), forecasts(scaled(ROWS, ["ret"], [450], np.nan)))
    run = volsel.backtest(wild, methods="har", test_start="2011-07-01")
    assert "on 2011-09-26" in run.metrics["data"]["pnl_withheld"]


def test_a_further_measure_or_implied_volatility_in_another_unit_is_a_missing_one():
    wild = scaled(scaled(ROWS.assign(iv=20.0), ["bv"], [400], 1e4), ["iv"], range(450, 500), 0.01)
    found = volsel.ingest(wild, settings={"data.implied": "iv"})
    missing = found.panel[["bv", "implied", "implied_close"]].isna()
    assert [list(missing.index[missing[name]]) for name in missing] == [[400], *[list(range(450, 500))] * 2]
    assert found.facts["quirks"]["values_set_aside"] == 51


def test_a_variance_that_was_carried_forward_is_no_day():
    rows = ROWS[["date", "rv"]]
    found = volsel.ingest(rows.assign(rv=rows.rv.mask(rows.index.isin([300, 450, 451])).ffill()))
    assert (found.facts["quirks"]["filled"], found.facts["quirks"]["ties"]) == (3, 0)


def test_crsps_returns_are_simple_and_its_codes_are_missing_ones():
    simple = np.expm1(ROWS.ret).astype(object)
    simple[[100, 200]] = "C", -99.0
    found = volsel.ingest(ROWS[["date", "rv"]].assign(PERMNO=10001, RET=simple)).panel
    np.testing.assert_allclose(found.ret[1:], ROWS.ret.mask(ROWS.index.isin([100, 200]))[1:])


def test_returns_that_are_spelt_as_crsps_beside_a_ticker_alone_need_their_unit():
    frame = ROWS[["date", "rv"]].assign(TICKER="A", RET=np.expm1(ROWS.ret))
    with pytest.raises(volsel.DataError, match=r"data\.return_unit=simple"):
        volsel.ingest(frame)
    found = volsel.ingest(frame, settings={"data.return_unit": "simple"}).panel
    np.testing.assert_allclose(found.ret[1:], ROWS.ret[1:])


@pytest.mark.parametrize("last", [449, 450, 451, 453, 470])
def test_later_rows_change_no_check_of_an_earlier_one(last):
    prices = scaled(scaled(PRICES, BAR, range(450, 453), 0.01), BAR, [460], 5)
    prices = scaled(scaled(prices, ["Close"], [451], 20), ["Low"], [448], 0.1)
    for frame in (prices, scaled(ROWS, ["rv"], range(450, 460), 300)):
        whole, early = (volsel.ingest(x).panel[["date", "rv", "ret"]] for x in (frame, frame[: last + 1]))
        pd.testing.assert_frame_equal(whole[whole.date <= ROWS.date[last]], early, check_exact=True)


def test_real_stocks_lose_no_day_to_the_checks(stocks):
    found = volsel.ingest(
        pd.read_parquet(stocks / "us_stocks.parquet").query("symbol in ('PCG', 'STT', 'KKR')")
    )
    assert not {"wild_ranges", "unit_jumps"} & {key for key, count in found.facts["quirks"].items() if count}
    bankrupt = found.panel.set_index(["symbol", "date"]).loc["PCG", pd.Timestamp("2019-01-14")]
    assert np.expm1(bankrupt.ret) == pytest.approx(-0.52, abs=0.01)
    assert "doubt" not in repr(found)
