"""RiskMetrics' forecast: a mean of past variances, each weighted `DECAY` times the next."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from volsel.calibration.forecast import Forecast
from volsel.features.samples import Samples
from volsel.models.base import Method, Model, Parts
from volsel.stats.arrays import Floats, Indices

DECAY = 0.94
_ROWS = 100  # older ones would have 0.2% of the weight


@dataclass(frozen=True)
class EwmaModel(Model):
    """`bias` and `error` are the mean and spread of the log of the outcome over the forecast."""

    bias: float
    error: float

    def predict(self, samples: Samples, rows: Indices) -> Forecast:
        level = _weighted_mean(samples, rows)
        return Forecast.of(ndtr((np.log(level) - samples.log_level[rows] + self.bias) / self.error), level)


class Ewma(Method):
    """The level is not fitted. Its past errors say how likely the outcome is to exceed the reference."""

    features = ()
    history = _ROWS
    needs = frozenset({"variance"})
    is_rule = gives_level = True

    def train(self, samples: Samples, key: Sequence[int]) -> Model:
        rows = np.flatnonzero(samples.labelled)
        errors = samples.log_level[rows] + samples.target[rows] - np.log(_weighted_mean(samples, rows))
        return EwmaModel(float(errors.mean()), max(float(errors.std()), 1e-8))

    def load(self, parts: Parts) -> Model:
        return EwmaModel(**parts)


def _weighted_mean(samples: Samples, rows: Indices) -> Floats:
    """It starts afresh after a hole."""
    assert samples.variance is not None
    total, weights, position = np.zeros(len(rows)), np.zeros(len(rows)), samples.position[rows]
    for lag in range(_ROWS):
        weight = DECAY**lag * (lag <= position)
        total += weight * samples.variance[rows - np.minimum(lag, position)]
        weights += weight
    return total / weights
