"""The simple rules for loans. Each is its own model, with nothing more to fit."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from scipy.special import softmax

from volsel.calibration.forecast import Forecast
from volsel.features.samples import Samples
from volsel.loans.samples import LoanSamples
from volsel.models.base import Method, Model, Parts
from volsel.stats.arrays import Indices

_BEST_RISK, _RISK_A_STEP, _WORST_STEP = 0.04, 0.01, 34  # a line through the vintages before 2011


class _Rule(Method, Model):
    needs = frozenset({"loans"})
    is_rule = True

    def train(self, samples: Samples, key: Sequence[int]) -> Model:
        return self

    def load(self, parts: Parts) -> Model:
        return self


class Grade(_Rule):
    """Lending Club's own sub-grade. Its scale is fixed: a refit would mix the grades of different folds."""

    def predict(self, samples: Samples, rows: Indices) -> Forecast:
        steps = np.nan_to_num(cast(LoanSamples, samples).grade[rows], nan=_WORST_STEP)
        return Forecast.of(_BEST_RISK + _RISK_A_STEP * steps)


class HazardAlone(_Rule):
    """The forecast that the other methods correct."""

    role = "the linear model that the networks correct"

    def predict(self, samples: Samples, rows: Indices) -> Forecast:
        return Forecast.of(softmax(samples.base_logits(rows), axis=1))
