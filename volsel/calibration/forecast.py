"""Forecasts, and the record of those that were held out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from volsel.stats.blocks import Floats


@dataclass(frozen=True)
class Forecast:
    """What a model says of some rows.

    Parameters
    ----------
    probabilities : ndarray of shape (rows, classes)
    score : ndarray
        The estimated probability that the likeliest class is right. Rows are selected by it.
    level : ndarray, optional
        The forecast variance, in the unit of the data.
    expected_return : ndarray, optional
        A year, of the row's own trade.
    """

    probabilities: NDArray[np.float64]
    score: NDArray[np.float64]
    level: NDArray[np.float64] | None = None
    expected_return: NDArray[np.float64] | None = None

    @classmethod
    def of(cls, probabilities: Floats, level: Floats | None = None) -> "Forecast":
        """A forecast whose score is the largest probability.

        Parameters
        ----------
        probabilities : ndarray
            Of each class, or for two classes that of class 1 alone.
        level : ndarray, optional
            The forecast variance.

        Returns
        -------
        Forecast
        """
        if probabilities.ndim == 1:
            probabilities = np.column_stack([1 - probabilities, probabilities])
        return cls(probabilities, probabilities.max(axis=1), level)


@dataclass(frozen=True)
class HeldOut:
    """How a model did on rows that it did not train on. Any threshold follows from this."""

    score: NDArray[np.float64]
    wrong: NDArray[np.bool_]
    block: NDArray[np.intp]  # numbered from 0. Errors may depend on each other within one
    blocks_a_year: float = 50.0
    # Of rows too new to have a label, which are more like the coming ones than any that has.
    latest_score: NDArray[np.float64] | None = None
    latest_return: NDArray[np.float64] | None = None

    @property
    def coming_score(self) -> NDArray[np.float64]:
        """The best guide to how the coming rows will score."""
        return self.score if self.latest_score is None else self.latest_score

    @property
    def blocks(self) -> int:
        return int(self.block.max()) + 1

    def sizes(self, threshold: float) -> NDArray[np.float64]:
        """The rows that the threshold selects in each block."""
        return np.bincount(self.block, self.score >= threshold).astype(np.float64)
