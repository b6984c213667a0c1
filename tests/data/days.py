"""Seeded rows on the dates that a test chooses."""

import exchange_calendars
import numpy as np
import pandas as pd

from tests.simulate import panel


def bars_on(dates):
    close = 100 * np.exp(np.random.default_rng(0).normal(scale=0.01, size=len(dates)).cumsum())
    before = np.r_[100, close[:-1]]
    high, low = np.maximum(before, close) * 1.002, np.minimum(before, close) / 1.002
    return pd.DataFrame({"date": dates, "open": before, "high": high, "low": low, "close": close})


def rows_of(exchange, symbol="X", start="2016-01-04", end="2018-12-28"):
    dates = exchange_calendars.get_calendar(exchange, start=start, end=end).sessions
    return panel([symbol], days=len(dates)).assign(date=dates)
