"""The simple rules for loans. Each is its own model, with nothing more to fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from volsel.methods.held_out import held_out_rows
from volsel.methods.protocol import Fitted, Forecast
from volsel.tasks.loans import LoanSamples
from volsel.tasks.samples import Samples

_BEST_RISK, _RISK_A_STEP, _WORST_STEP = 0.04, 0.01, 34  # a line through the vintages before 2011


@dataclass(frozen=True)
class _Rule:
    @property
    def identity(self) -> str:
        return type(self).__name__

    def fit(self, samples: Samples, key: Sequence[int]) -> Fitted:
        return Fitted(self, self.predict(samples, np.flatnonzero(held_out_rows(samples))))

    def predict(self, samples: Samples, rows: NDArray[np.intp]) -> Forecast:
        probabilities = self._probabilities(samples, rows)
        return Forecast(probabilities, probabilities.max(axis=1))

    def _probabilities(self, samples: Samples, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        raise NotImplementedError


class Grade(_Rule):
    """Lending Club's own sub-grade. Its scale is fixed: a refit would mix the grades of different folds."""

    def _probabilities(self, samples: Samples, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        steps = np.nan_to_num(cast(LoanSamples, samples).grade[rows], nan=_WORST_STEP)
        risk = _BEST_RISK + _RISK_A_STEP * steps
        return np.column_stack([1 - risk, risk])


class HazardAlone(_Rule):
    """The forecast that the other methods correct."""

    def _probabilities(self, samples: Samples, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        return np.asarray(softmax(samples.start_logits(rows), axis=1))
