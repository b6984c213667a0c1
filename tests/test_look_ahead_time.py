"""Cutting later rows changes no earlier date, day or exchange."""

import numpy as np
import pandas as pd
import pytest

import volsel
from tests.data.days import rows_of
from tests.data.test_trading_days import PRICES, stamped, with_sundays
from tests.simulate import samples_of

TEST = {"test_start": "2018-01-01"}
MARKETS = pd.concat(
    [
        rows_of("XNYS", "SPY"),
        rows_of("XTKS", "TOKYO"),
        rows_of("XLON", "YOUNG", start="2016-06-01"),
        rows_of("XNYS", "LATE", start="2017-09-01"),
        rows_of("24/7", "COIN", start="2018-01-15"),
    ]
)


def features(source, until):
    samples = samples_of(source, TEST)
    return samples.features[samples.date <= np.datetime64(until)]


@pytest.mark.parametrize("cut", ["2018-01-31", "2018-06-29"])
def test_no_exchange_is_inferred_from_rows_that_are_tested(cut):
    np.testing.assert_array_equal(features(MARKETS[MARKETS.date <= cut], cut), features(MARKETS, cut))


def test_an_ingested_panel_gets_the_exchanges_that_its_files_get():
    ingested = volsel.ingest(MARKETS).panel
    np.testing.assert_array_equal(features(ingested, "2019-01-01"), features(MARKETS, "2019-01-01"))


@pytest.mark.parametrize(
    "prices",
    [with_sundays(), PRICES.assign(date=stamped("America/New_York", -7, "Europe/Athens"))],
    ids=["short Sundays", "bars from 23:00"],
)
def test_each_day_is_the_same_whatever_follows_it(prices):
    """The last row's price path also holds the prices that have no row of their own yet."""
    whole = volsel.ingest(prices).panel
    for rows in (*range(5, 9), *range(29, 33), 42):
        cut = volsel.ingest(prices[:rows]).panel
        cut.loc[len(cut) - 1, "price_path"] = whole.price_path[len(cut) - 1]
        pd.testing.assert_frame_equal(cut, whole[: len(cut)])
