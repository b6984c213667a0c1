"""Vendors' own files, where they are present. The counts are those that their sources state."""

import numpy as np
import pandas as pd
import pytest

import volsel


@pytest.mark.parametrize(
    ("name", "read", "first", "quirks"),
    [
        ("oxford_man_layouts/v03_long_SPX", 5052, "2000-01-03", {"weekend_rows": 0}),
        ("oxford_man_layouts/v02_wide_SPX", 4380, "2000-01-03", {"empty": 191}),
        ("ohlc/yfinance_multiheader_SPY", 8327, "1993-01-29", {"filled": 0}),
        ("ohlc/yfinance_multiheader_GSPC", 9099, "1990-01-18", {}),
        ("ohlc/yfinance_flat_tz_GSPC", 24_193, "1962-01-02", {"flat_days": 8547, "weekend_rows": 0}),
        ("ohlc/yfinance_flat_adjclose_SPY", 8396, "1993-01-29", {}),
        ("ohlc/yahoo_classic_GSPC", 23_315, "1962-01-02", {"flat_days": 8547}),
        ("ohlc/stooq_polish_SPX", 8692, "1991-04-01", {}),
        ("ohlc/investing_com_SPX", 2265, "2015-09-01", {}),
        ("ohlc/nasdaq_com_AAPL", 2518, "2010-03-01", {}),
        (
            "intraday/yfinance_SPY_5m_extended_hours_utc",
            60,
            "2025-06-04",
            {"bars_outside": 11_301 - 59 * 78 - 40},
        ),
    ],
)
def test_each_file_is_read_with_no_settings(market, name, read, first, quirks):
    found = volsel.ingest(market / f"{name}.csv")
    symbol = found.summary().iloc[0]
    assert (found.facts["rows_read"], symbol["first"]) == (read, first)
    assert quirks.items() <= found.facts["quirks"].items()
    assert 0.07 < symbol.volatility < symbol.of_returns < 0.27
    assert "split" not in repr(found)


@pytest.mark.parametrize(
    "names",
    [
        ("yfinance_multiheader_SPY", "yfinance_flat_adjclose_SPY"),
        (
            "yfinance_multiheader_GSPC",
            "yfinance_flat_tz_GSPC",
            "yahoo_classic_GSPC",
            "stooq_polish_SPX",
            "investing_com_SPX",
        ),
    ],
)
def test_vendors_agree_on_one_instrument(market, names):
    first, *others = (volsel.ingest(market / f"ohlc/{name}.csv").panel.set_index("date") for name in names)
    for other in others:
        assert (first.ret - other.ret).abs().quantile(0.99) < 1e-4
        assert np.log(first.rv / other.rv).abs().median() < 0.01


def test_the_wide_files_volatilities_are_asked_about_and_then_match_the_long_files(oxford_man):
    with pytest.raises(volsel.DataError, match="volatility gives"):
        volsel.ingest(oxford_man / "sqrt_rv5_24_wide.csv")
    wide = volsel.ingest(
        oxford_man / "sqrt_rv5_24_wide.csv", settings={"data.variance_unit": "volatility"}
    ).panel
    both = wide.merge(volsel.ingest(oxford_man / "rv5_6_indices.csv").panel, on=["date", "symbol"])
    assert np.log(both.rv_x / both.rv_y).abs().median() < 1e-3
    assert 0.1 < 1 - wide.follows_previous.mean() < 0.3


@pytest.mark.parametrize(
    ("kind", "name", "date", "value"),
    [
        ("implied", "implied/VIX_cboe_download", "2008-10-27", 0.7913),
        ("implied", "implied/VIX_daily_iso_dates", "2008-10-27", 0.7913),
        ("implied", "implied/VXN_cboe_download", "2009-09-15", 0.2493),
        ("rate", "rates/DTB3_fred", "2012-11-02", 0.0011),
        ("rate", "rates/DTB3_fred_old_layout_dots", "2012-11-02", 0.0011),
        ("instrument", "tradable/VIXY_close", "2011-01-04", 633_840),
        ("instrument", "tradable/VXX_close", "2018-01-29", 1893.12),
        ("instrument", "tradable/SVXY_close", "2011-10-04", 10.525),
        ("instrument", "tradable/VX1_front_month_quandl", "2016-10-06", 15.125),
        ("instrument", "tradable/VX2_second_month_quandl", "2016-10-06", 16.675),
    ],
)
def test_each_side_series_joins_as_it_was_known(market, kind, name, date, value):
    rows = pd.DataFrame({"date": [date], "symbol": ".SPX", "rv": 1e-4})
    assert volsel.ingest(rows, series={kind: market / f"{name}.csv"}).panel[kind][0] == pytest.approx(value)


def test_world_indices_under_other_names_are_refused_as_new_yorks(oxford_man):
    rows = pd.read_csv(oxford_man / "rv5_6_indices.csv").assign(symbol=lambda x: x.symbol.str[1:])
    with pytest.raises(volsel.DataError, match="contradict its exchange"):
        volsel.ingest(rows, settings={"data.exchange": "XNYS"})


@pytest.mark.parametrize("name", ["nasdaq_com_AAPL", "yfinance_multiheader_SPY"])
def test_the_vix_passes_with_its_own_dates_and_no_others(market, name):
    prices, vix = market / f"ohlc/{name}.csv", pd.read_csv(market / "implied/VIX_daily_iso_dates.csv")
    assert list(volsel.ingest(prices, series={"implied": vix}).summary().exchange) == ["XNYS"]
    with pytest.raises(volsel.DataError, match="a day early"):
        volsel.ingest(prices, series={"implied": vix.assign(CLOSE=vix.CLOSE.shift(-1))})
