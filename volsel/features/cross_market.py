"""Means over other markets, of only what had closed by the time of each decision."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from volsel.data.markets import Exchanges, closes_on, rows_on
from volsel.stats.arrays import Floats

_OLDEST = np.timedelta64(7, "D")


def cross_market_features(
    rows: pl.DataFrame, signals: Sequence[str], exchanges: Exchanges
) -> dict[str, Floats]:
    """For each signal, its mean over the other symbols that are known to close no later on that date.

    `peers` are those in the symbol's own region, and `earlier` the rest. Each has a flag: not empty.
    """
    dates, day = np.unique(rows["date"].to_numpy(), return_inverse=True)
    codes = sorted(set(exchanges.values()), key=str)
    market = rows["symbol"].replace_strict({s: codes.index(code) for s, code in exchanges.items()}).to_numpy()
    closes = [closes_on(code, dates) for code in codes]

    own = np.column_stack([rows.select(signals).to_numpy(), np.ones(rows.height)])  # the ones count symbols
    totals = np.zeros((len(closes), len(dates), own.shape[1]))
    np.add.at(totals, (market, day), own)

    sums = {"peers": np.zeros_like(own), "earlier": np.zeros_like(own)}
    for index, home in enumerate(closes):
        mine = market == index
        days = day[mine]
        for other, total in zip(closes, totals, strict=True):
            known = (other.latest <= home.earliest)[days, None]  # false wherever either close is NaT
            others = total[days] - own[mine] if other is home else total[days]
            sums["peers" if other.region == home.region else "earlier"][mine] += others * known

    features = {}
    for name, total in sums.items():
        count = total[:, -1]
        for place, signal in enumerate(signals):
            features[f"{name}_{signal}"] = np.where(count > 0, total[:, place] / np.maximum(count, 1), 0)
        features[f"{name}_present"] = (count > 0).astype(np.float64)
    return features


def previous_date_features(
    rows: pl.DataFrame, signals: Sequence[str], exchanges: Exchanges
) -> dict[str, Floats]:
    """For the symbols with no known exchange: each signal's mean over them all, on an earlier date.

    They may close in any order, but one date's sessions are over by any close of the next.
    """
    unknown = rows_on(None, rows, exchanges)
    dates = rows["date"].to_numpy()
    days, day, counts = np.unique(dates[unknown], return_inverse=True, return_counts=True)
    several = np.flatnonzero(counts > 1)
    latest = np.searchsorted(days[several], dates)  # from 1, with 0 for none
    recent = dates - np.r_[np.datetime64("NaT", "D"), days[several]][latest] <= _OLDEST
    features = {}
    for signal in signals:
        means = np.bincount(day, rows[signal].to_numpy()[unknown])[several] / counts[several]
        features[f"previous_{signal}"] = np.where(unknown & recent, np.r_[0, means][latest], 0)
    return features
