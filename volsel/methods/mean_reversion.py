"""Forecast a move toward the mean of log variance: of 22 days, or of 250 for a longer horizon."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from volsel.methods.calibration import as_logits, fit_slope
from volsel.methods.held_out import held_out_rows, training_rows
from volsel.methods.protocol import Fitted, Forecast, two_classes
from volsel.tasks.samples import Samples


@dataclass(frozen=True)
class MeanReversionModel:
    slope: float

    def predict(self, samples: Samples, rows: NDArray[np.intp]) -> Forecast:
        probabilities = two_classes(expit(self.slope * _below_mean(samples)[rows]))
        return Forecast(probabilities, probabilities.max(axis=1))


class MeanReversion:
    """The rule learns nothing. One slope turns its distance from the mean into a probability."""

    @property
    def identity(self) -> str:
        return "mean-reversion"

    def fit(self, samples: Samples, key: Sequence[int]) -> Fitted:
        held_out, rows = held_out_rows(samples), training_rows(samples)
        model = MeanReversionModel(fit_slope(as_logits(_below_mean(samples)[rows]), samples.label[rows]))
        return Fitted(model, model.predict(samples, np.flatnonzero(held_out)))


def _below_mean(samples: Samples) -> NDArray[np.float64]:
    name = "reference_above_mean" if "reference_above_mean" in samples.feature_names else "above_22"
    return -samples.columns(name)[:, 0]
