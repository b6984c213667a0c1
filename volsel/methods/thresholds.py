"""Thresholds that are fixed before a fold begins, on rows that are kept out of training."""

import math

import numpy as np
from numpy.typing import NDArray

from volsel.tasks.samples import Samples

_BLOCK_DATES = 5
_ENOUGH_ROWS = 10_000  # from which a tenth gives a steady threshold


def held_out_rows(samples: Samples) -> NDArray[np.bool_]:
    """Every tenth block of five dates, counted back from the latest; every fifth where rows are few.

    Whole dates go together because markets move together: a row is not unseen if its neighbours are.
    """
    labelled = samples.labelled
    dates = np.unique(samples.date[labelled])[::-1]
    every = 10 if labelled.sum() >= _ENOUGH_ROWS else 5
    return labelled & np.isin(samples.date, dates[np.arange(len(dates)) // _BLOCK_DATES % every == 0])


def threshold_for(held_out_scores: NDArray[np.float64], coverage: float) -> float:
    """The highest score that at least `coverage` of the held-out rows reach. Select at or above it."""
    if coverage >= 1:
        return 0.0
    count = max(1, math.ceil(round(coverage * len(held_out_scores), 9)))
    return float(np.sort(held_out_scores)[-count])
