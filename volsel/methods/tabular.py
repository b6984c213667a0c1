"""Classifiers that take one row at a time: LightGBM, and any of scikit-learn's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from volsel.errors import TrainingError
from volsel.learn.seeds import seed_of
from volsel.methods.calibration import PRIOR_WITH_START, as_logits, fit_slope
from volsel.methods.held_out import held_out_rows, training_rows
from volsel.methods.protocol import Fitted, Forecast
from volsel.methods.scaler import Scaler
from volsel.sections import LightGBMConfig
from volsel.tasks.samples import Samples

Logits = Callable[[Samples, NDArray[np.intp]], NDArray[np.float64]]

_SMALLEST_PROBABILITY = 1e-6
_PATIENCE = 100  # trees


@dataclass(frozen=True)
class TabularModel:
    """The score is the largest class probability, after one temperature."""

    logits: Logits
    slope: float

    def predict(self, samples: Samples, rows: NDArray[np.intp]) -> Forecast:
        return self.forecast(self.logits(samples, rows))

    def forecast(self, logits: NDArray[np.float64]) -> Forecast:
        probabilities = softmax(self.slope * logits, axis=1)
        return Forecast(probabilities, probabilities.max(axis=1))


def calibrated(logits: Logits, samples: Samples, prior: float = 1.0) -> Fitted:
    rows = np.flatnonzero(held_out_rows(samples))
    held_out = logits(samples, rows)
    model = TabularModel(logits, fit_slope(held_out, samples.label[rows], prior))
    return Fitted(model, model.forecast(held_out))


def _seed(key: Sequence[int]) -> int:
    return seed_of(key) >> 1  # LightGBM takes a signed one


@dataclass(frozen=True)
class SklearnMethod:
    """Any scikit-learn classifier or pipeline as a method, on the networks' standardised features.

    Each fold fits a fresh clone. A `random_state` that was left at None follows the run's seed.
    """

    estimator: Any
    name: str | None = None

    @property
    def identity(self) -> None:
        """Its class may have been edited since the last run."""

    def fit(self, samples: Samples, key: Sequence[int]) -> Fitted:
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
        estimator.set_params(**dict.fromkeys(unseeded, _seed(key)))
        try:
            estimator.fit(scaler.scale(training.features[rows]), training.label[rows])
        except (TypeError, ValueError) as error:
            raise TrainingError(f"{type(estimator).__name__} could not be fitted: {error}") from error
        return calibrated(partial(_estimator_logits, estimator, scaler), samples)


def _estimator_logits(estimator: Any, scaler: Scaler, samples: Samples, rows: NDArray[np.intp]) -> Any:
    try:
        return _logits_of(estimator, scaler.scale(samples.features[rows]), samples.classes)
    except (TypeError, ValueError) as error:
        raise TrainingError(f"{type(estimator).__name__} could not forecast: {error}") from error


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


@dataclass(frozen=True)
class LightGBM:
    """Gradient boosting on the networks' features and the symbol.

    A first fit finds the number of trees, by early stopping on blocks of the training dates.
    A second grows that many on all of them.
    """

    config: LightGBMConfig

    @property
    def identity(self) -> str:
        return f"{self} with {version('lightgbm')}"

    def fit(self, samples: Samples, key: Sequence[int]) -> Fitted:
        import lightgbm  # an extra

        training = samples.with_outcomes(training_rows(samples))
        scaler, watched = Scaler.fit(training), held_out_rows(training)
        on_size = self.config.target == "size"
        target = training.change / (np.nanstd(training.change) or 1) if on_size else training.label
        parameters = {
            "objective": "huber" if on_size else "binary" if samples.classes == 2 else "multiclass",
            "num_class": 1 if samples.classes == 2 else samples.classes,
            "num_leaves": self.config.leaves,
            "learning_rate": self.config.learning_rate,
            "min_data_in_leaf": min(self.config.leaf_rows, max(5, int(training.labelled.sum()) // 50)),
            "feature_fraction": self.config.feature_share,
            "extra_trees": self.config.extra_trees,
            "bagging_fraction": 0.8,
            "bagging_freq": 1,
            "seed": _seed(key),
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": 1,
            "verbosity": -1,
        }

        def data(rows: NDArray[np.bool_]) -> lightgbm.Dataset:
            index = np.flatnonzero(rows)
            features, start = _with_symbol(scaler, training, index), _start_scores(training, index)
            return lightgbm.Dataset(features, target[rows], init_score=start)

        trees = lightgbm.train(
            parameters,
            data(training_rows(training)),
            self.config.trees,
            valid_sets=[data(watched)],
            callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False)],
        ).best_iteration
        booster = lightgbm.train(parameters, data(training.labelled), trees)
        return calibrated(Boosted(booster, scaler), samples, PRIOR_WITH_START if samples.start else 1.0)


def _with_symbol(scaler: Scaler, samples: Samples, rows: NDArray[np.intp]) -> NDArray[np.float32]:
    symbol = scaler.number(samples.symbol[rows]).astype(np.float32)
    features = samples.features[rows]
    # A category that first appears later must not even take up a column, since the columns are drawn by lot.
    own = np.isin(samples.feature_names, list(samples.own_features))
    return np.column_stack([features[:, ~own | scaler.varying] if own.any() else features, symbol])


def _start_scores(samples: Samples, rows: NDArray[np.intp]) -> NDArray[np.float64] | None:
    """The trees correct the same start as the networks do."""
    if samples.start is None:
        return None
    logits = samples.start_logits(rows)
    return logits[:, 1] - logits[:, 0] if samples.classes == 2 else logits


@dataclass(frozen=True)
class Boosted:
    booster: Any
    scaler: Scaler

    def __call__(self, samples: Samples, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        scores = self.booster.predict(_with_symbol(self.scaler, samples, rows), raw_score=True, num_threads=1)
        if (start := _start_scores(samples, rows)) is not None:
            scores += start
        return as_logits(scores) if scores.ndim == 1 else np.asarray(scores)
