"""How good the forecast variance is, and whether it beats HAR's by more than chance."""

import math
from collections.abc import Sequence
from typing import Any

import polars as pl
from scipy.special import stdtr

from volsel.stats.arrays import Floats
from volsel.stats.blocks import FEWEST_BLOCKS, block_length
from volsel.stats.overlap import overlap


def level_figures(
    forecasts: pl.DataFrame, realized: pl.DataFrame, benchmarks: Sequence[str]
) -> dict[str, dict[str, Any]]:
    """For each method with a `level`, over all labelled rows: its QLIKE, and a test against each benchmark.

    `realized` has the `rv` that came after each `symbol` and `date`.
    QLIKE is r − log r − 1, for r the realized variance over the forecast (Patton 2011).
    """
    ratio = pl.col("rv") / pl.col("level")
    rows = forecasts.drop_nulls(["label", "level"])
    reach = overlap(rows["date"].to_numpy(), rows["known_at"].to_numpy())
    losses = (
        rows.join(realized, on=["symbol", "date"], maintain_order="left")
        .group_by("method", "date", maintain_order=True)
        .agg(loss=(ratio - ratio.log() - 1).sum(), rows=pl.len())
        .sort("date", maintain_order=True)
        .partition_by("method", as_dict=True)
    )
    # A date is one observation, scaled so that the mean over dates is the mean over rows.
    daily = {str(name): (days["loss"] / days["rows"].mean()).to_numpy() for (name,), days in losses.items()}
    return {
        name: {
            "qlike": float(loss.mean()),
            "against": {
                rival: diebold_mariano(loss - daily[rival], reach)
                for rival in benchmarks
                if rival in daily and rival != name
            },
        }
        for name, loss in daily.items()
    }


def diebold_mariano(differences: Floats, overlap: int = 1) -> dict[str, float | None]:
    """The mean difference in loss over its Newey-West standard error. Below zero favours the first."""
    dates, mean = len(differences), float(differences.mean())
    lags, centred = block_length(dates, overlap), differences - mean
    covariances = [centred[lag:] @ centred[:-lag] * (1 - lag / (lags + 1)) for lag in range(1, lags + 1)]
    error = math.sqrt(max(0, float(centred @ centred + 2 * sum(covariances)))) / dates
    if dates / lags < FEWEST_BLOCKS or error < 1e-12:
        return {"difference": mean, "statistic": None, "p_value": None}
    statistic = mean / error
    p_value = float(2 * stdtr(dates / lags - 1, -abs(statistic)))
    return {"difference": mean, "statistic": statistic, "p_value": p_value}
