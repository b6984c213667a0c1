"""Classifiers that take one row at a time, and any of scikit-learn's as a method."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from volsel.calibration.forecast import Forecast
from volsel.calibration.held_out import held_out_rows, training_rows
from volsel.calibration.slopes import as_logits, fit_slope
from volsel.errors import TrainingError
from volsel.features.samples import Samples
from volsel.learn.seeds import seed_of
from volsel.models.base import FitResult, Method, Model, Parts, refuse_code
from volsel.models.scaler import Scaler
from volsel.stats.arrays import Floats, Indices

_SMALLEST_PROBABILITY = 1e-6


@dataclass(frozen=True)
class TabularModel(Model):
    """The score is the largest class probability, after one temperature."""

    scaler: Scaler
    slope: float = field(default=1.0, kw_only=True)

    @abstractmethod
    def logits(self, samples: Samples, rows: Indices) -> Floats: ...

    def predict(self, samples: Samples, rows: Indices) -> Forecast:
        return Forecast.of(softmax(self.slope * self.logits(samples, rows), axis=1))

    def calibrated(self, samples: Samples, prior: float = 1.0) -> FitResult:
        rows = np.flatnonzero(held_out_rows(samples))
        logits = self.logits(samples, rows)
        slope = fit_slope(logits, samples.label[rows], prior)
        return FitResult(replace(self, slope=slope), Forecast.of(softmax(slope * logits, axis=1)))


def signed_seed(key: Sequence[int]) -> int:
    return seed_of(key) >> 1  # LightGBM takes a signed one


@dataclass(frozen=True)
class SklearnMethod(Method):
    """Any scikit-learn classifier or pipeline as a method, on the networks' standardised features.

    Parameters
    ----------
    estimator : classifier
        Each fold fits a fresh clone. A `random_state` that was left at None follows the run's seed.
    name : str, optional
        By default, that of the estimator's class, in lower case. `Method` has the other attributes.
    """

    estimator: Any
    name: str | None = None

    @property
    def identity(self) -> None:
        """None, so that no fit is cached: the estimator's class may have been edited since the last run."""

    def fit(self, samples: Samples, key: Sequence[int]) -> FitResult:
        """Fit a clone, and calibrate its probabilities on the held-out rows.

        Parameters
        ----------
        samples : Samples
            The past, with every outcome that was known.
        key : sequence of int
            The seed of every random draw.

        Returns
        -------
        FitResult
            The `model`, and its forecast of the `held_out` rows.
        """
        from sklearn.base import clone  # slow to import, and only this method needs it

        training = samples.with_outcomes(training_rows(samples))
        rows = np.flatnonzero(training.labelled)
        rows = rows[np.argsort(training.date[rows], kind="stable")]  # as a splitter inside it would expect
        scaler, estimator = Scaler.fit(training), clone(self.estimator)
        unseeded = [
            name
            for name, value in estimator.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        estimator.set_params(**dict.fromkeys(unseeded, signed_seed(key)))
        try:
            estimator.fit(scaler.scale(training.features[rows]), training.label[rows])
        except (TypeError, ValueError) as error:
            raise TrainingError(f"{type(estimator).__name__} could not be fitted: {error}") from error
        return _EstimatorModel(scaler, estimator).calibrated(samples)


@dataclass(frozen=True)
class _EstimatorModel(TabularModel):
    estimator: Any

    def logits(self, samples: Samples, rows: Indices) -> Any:
        try:
            return _logits_of(self.estimator, self.scaler.scale(samples.features[rows]), samples.classes)
        except (TypeError, ValueError) as error:
            raise TrainingError(f"{type(self.estimator).__name__} could not forecast: {error}") from error

    def parts(self) -> Parts:
        refuse_code()


def _logits_of(estimator: Any, features: NDArray[np.float32], classes: int) -> Any:
    logits = np.full((len(features), classes), np.log(_SMALLEST_PROBABILITY))
    if hasattr(estimator, "predict_proba"):
        probabilities = np.asarray(estimator.predict_proba(features), np.float64)
        logits[:, estimator.classes_] = np.log(probabilities + _SMALLEST_PROBABILITY)
    elif hasattr(estimator, "decision_function"):
        margins = np.asarray(estimator.decision_function(features), np.float64)
        logits[:, estimator.classes_] = as_logits(margins) if margins.ndim == 1 else margins
    else:
        logits = np.eye(classes)[estimator.predict(features)]
    return logits
