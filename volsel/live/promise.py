"""What a model's held-out rows promise of its signals."""

import math
from typing import Any, TypedDict

import numpy as np
import polars as pl

from volsel.calibration.forecast import HeldOut
from volsel.conventions import Figures
from volsel.live.decay import Bar
from volsel.stats.blocks import FEWEST_BLOCKS

_QUANTILES = (np.arange(200) + 0.5) / 200


class Promise(TypedDict):
    """With no row selected there is no `risk` and no `bar`."""

    block_dates: int
    rows: int
    selected: int
    coverage: float
    risk: float | None
    scores: list[float]  # evenly spaced quantiles
    bar: dict[str, Any] | None
    returns: Figures  # by strategy, its `mean_return`


def promise_of(
    held_out: HeldOut, threshold: float, block_dates: int, classes: int, returns: Figures
) -> Promise:
    selected = held_out.score >= threshold
    return {
        "block_dates": block_dates,
        "rows": len(selected),
        "selected": int(selected.sum()),
        "coverage": float(selected.mean()),
        "risk": float(held_out.wrong[selected].mean()) if selected.any() else None,
        "scores": np.quantile(held_out.score, _QUANTILES, method="nearest").tolist(),
        "bar": vars(Bar.of(held_out, threshold, block_dates, classes)) if selected.any() else None,
        "returns": returns,
    }


def mean_return(rows: pl.DataFrame) -> dict[str, Any]:
    """Of the `gross` of each position. Its standard error takes each month's `date`s together."""
    mean = rows.select(pl.mean("gross")).item()
    months = rows.group_by(pl.col("date").dt.truncate("1mo")).agg((pl.col("gross") - mean).sum())
    count, squares = months.height, float((months["gross"].sort() ** 2).sum())
    error = math.sqrt(squares * count / (count - 1)) / rows.height if count >= FEWEST_BLOCKS else None
    return {"mean": mean, "error": error, "positions": rows.height}
