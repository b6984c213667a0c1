"""From logits of any scale to probabilities that mean what they say."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

_LOG_SLOPES = (-5.0, 3.0)


def fit_slope(logits: NDArray[np.float64], label: NDArray[np.int64], prior_weight: float = 0.0) -> float:
    """The factor on (rows, classes) logits that makes the labels likeliest: one over the temperature.

    It is positive, so it changes no prediction and no ranking. `prior_weight` · log(slope)² holds it
    near 1 where the rows are few.
    """
    rows = np.arange(len(label))

    def loss(log_slope: float) -> float:
        fit = log_softmax(np.exp(log_slope) * logits, axis=1)[rows, label].sum()
        return float(prior_weight * log_slope**2 - fit)

    return float(np.exp(minimize_scalar(loss, bounds=_LOG_SLOPES, method="bounded").x))


def as_logits(log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    """Two-class logits from the log odds of class 1."""
    return np.column_stack([np.zeros_like(log_odds), log_odds])
