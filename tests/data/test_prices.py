import numpy as np
import pandas as pd
import pytest

import volsel
from data import simulate

PRICES = [*simulate.FIELDS]


@pytest.fixture
def prices():
    return simulate.days()[:40][["date", *PRICES, "Volume"]].copy()


def read(frame, **data):
    return volsel.ingest(frame, settings={"data": data})


@pytest.mark.parametrize(
    ("name", "variance"),
    [("parkinson", 0.00775182), ("Garman-Klass", 0.01059478), ("rogers_satchell", 0.01084336)],
)
def test_each_estimator_follows_its_formula(name, variance):
    """h = log 1.1, l = log 0.95 and c = log 1.02."""
    day = pd.DataFrame({"date": ["2020-01-02"], "open": 100, "high": 110, "low": 95, "close": 102})
    assert read(day, variance=name).panel.rv[0] == pytest.approx(variance, rel=1e-4)


@pytest.mark.parametrize("opens", ["zero", "stale", "absent"])
def test_the_default_takes_nothing_from_the_open(prices, opens):
    spoilt = prices.assign(Open=0 if opens == "zero" else prices.Close.shift())
    found = read(spoilt.drop(columns="Open") if opens == "absent" else spoilt)
    pd.testing.assert_frame_equal(found.panel[["rv", "ret"]], read(prices).panel[["rv", "ret"]])
    assert found.facts["quirks"]["stale_opens"] == (39 if opens == "stale" else 0)
    assert "Open" not in found.panel or (found.panel.Open != 0).all()


@pytest.mark.parametrize(
    ("columns", "value", "variance", "quirk"),
    [
        (["High", "Low"], 1200, "parkinson", "flat_days"),
        (["Low"], 0, "parkinson", "bad_ranges"),
        (["High"], 1, "parkinson", "bad_ranges"),
        (["Open"], 0, "garman_klass", "bad_opens"),
        (["Open"], 5000, "rogers_satchell", "bad_opens"),
    ],
)
def test_a_day_with_no_range_variance_is_dropped_and_counted_and_its_return_kept(
    prices, columns, value, variance, quirk
):
    prices.loc[10, columns] = value
    found = read(prices, variance=variance)
    assert (found.facts["quirks"][quirk], len(found.panel)) == (1, 39)
    assert found.panel.ret[10] == pytest.approx(np.log(prices.Close[11] / prices.Close[9]))
    assert not found.panel.follows_previous[10]


def test_a_zero_close_gives_no_return_that_holds_a_day_already_seen(prices):
    prices.loc[10, "Close"] = 0
    assert read(prices).panel.ret.isna().to_numpy().nonzero()[0].tolist() == [0, 10, 11]


@pytest.mark.parametrize("ratio", [2, 7, 0.1])
@pytest.mark.parametrize(
    "evidence", ["adjusted close", "split column", "inverse", "running", "none", "not even volume"]
)
def test_a_split_is_no_return(prices, ratio, evidence):
    raw = prices.astype({"Volume": float})
    raw.loc[:29, PRICES] *= ratio
    raw.loc[:29, "Volume"] /= ratio
    raw = {
        "adjusted close": raw.assign(adj_close=prices.Close),
        "split column": raw.assign(split_factor=np.where(raw.index == 30, ratio, 1)),
        "inverse": raw.assign(split_factor=np.where(raw.index == 30, 1 / ratio, 1)),
        "running": raw.assign(split_factor=np.where(raw.index < 30, ratio, 1)),
        "none": raw,
        "not even volume": raw.drop(columns="Volume"),
    }[evidence]
    found = read(raw)
    pd.testing.assert_frame_equal(found.panel[["rv", "ret"]], read(prices).panel[["rv", "ret"]])
    assert ("taken as a split" in repr(found)) == (evidence != "adjusted close")


def test_three_for_two_is_a_split_only_where_the_volume_shows_it(prices):
    raw = prices.copy()
    raw.loc[:29, PRICES] *= 1.5
    assert read(raw).panel.ret[30] == pytest.approx(read(prices).panel.ret[30])
    assert read(raw.drop(columns="Volume")).panel.ret[30] < -0.4


def test_two_downloads_that_were_adjusted_to_different_days_meet_with_no_false_return(prices):
    early, late = prices[:25].assign(adj_close=prices.Close), prices[20:].assign(adj_close=0.9 * prices.Close)
    for files in ([early, late], [late, early], [late, prices[:20]], [early, late, prices[:0]]):
        np.testing.assert_allclose(read(files).panel.ret, read(prices).panel.ret)


def test_weekly_prices_are_refused(prices):
    with pytest.raises(volsel.DataError, match="needs daily prices"):
        read(prices[::5])


def test_unix_times_wait_for_their_time_zone(prices):
    stamps = prices.date.dt.tz_localize("Asia/Tokyo").dt.as_unit("s").astype("int64")
    with pytest.raises(volsel.DataError, match=r"Unix time.*data\.timezone"):
        read(prices.assign(date=stamps))
    pd.testing.assert_frame_equal(
        read(prices.assign(date=stamps), timezone="Asia/Tokyo").panel, read(prices).panel
    )


@pytest.mark.parametrize("ratio", [4, 1.05])
def test_a_split_that_is_listed_beside_adjusted_prices_is_not_applied_twice(prices, ratio):
    prices.loc[30:, PRICES] *= 0.93
    listed = prices.assign(**{"Stock Splits": ratio * (prices.index == 30)})
    pd.testing.assert_series_equal(read(listed).panel.ret, read(prices).panel.ret)


@pytest.mark.parametrize("sign", ["volume", "volume in millions", "range", "setting"])
def test_a_crash_to_half_is_no_split(prices, sign):
    prices.loc[30:, PRICES] /= 2
    prices.loc[30, "Volume"] *= 12 if sign.startswith("volume") else 1
    if sign == "volume in millions":
        prices["Volume"] = (prices.Volume / 1e6).map("{:.2f}M".format)
    prices.loc[30, "High"] *= 1.1 if sign == "range" else 1
    found = read(prices, splits=sign != "setting")
    assert found.panel.ret[30] == pytest.approx(np.log(prices.Close[30] / prices.Close[29]))
    assert "taken as real: 1" in repr(found)


def test_a_holiday_that_copies_the_day_before_is_dropped_but_not_a_day_that_traded_alike(prices):
    prices.loc[10, PRICES] = prices.loc[9, PRICES]
    assert len(read(prices).panel) == 40
    prices.loc[10, "Volume"] = 0
    assert read(prices).facts["quirks"]["filled"] == 1
