"""How far labels reach ahead. Rows that are closer together than that share part of their outcome."""

import numpy as np
from numpy.typing import NDArray


def overlap(date: NDArray[np.datetime64], known_at: NDArray[np.datetime64]) -> int:
    """Of labelled rows: the mean number of their dates that pass until a label is known, and at least 1."""
    if not len(date):
        return 1
    dates, day = np.unique(date, return_inverse=True)
    return max(1, round(float(np.mean(np.searchsorted(dates, known_at, "right") - 1 - day))))
