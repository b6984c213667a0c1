"""The simple rules of targets whose classes need not be equally common."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version

import numpy as np
from numpy.typing import NDArray

from volsel.methods.calibration import as_logits
from volsel.methods.held_out import held_out_rows, training_rows
from volsel.methods.protocol import Fitted, Forecast, Model
from volsel.methods.scaler import Scaler
from volsel.methods.tabular import calibrated
from volsel.tasks.samples import LAST_LABEL, Samples

_UNSEEN = -20.0  # the logit of a class that training never showed


@dataclass(frozen=True)
class MajorityModel:
    shares: NDArray[np.float64]

    def predict(self, samples: Samples, rows: NDArray[np.intp]) -> Forecast:
        """The score is cut to a tenth, or its drift from fold to fold would rank whole years by luck."""
        score = max(np.floor(10 * self.shares.max()) / 10, 1 / len(self.shares))
        return Forecast(np.tile(self.shares, (len(rows), 1)), np.full(len(rows), score))


class Majority:
    """Always the commonest class: for implied variance, always sell. Its scores tie."""

    @property
    def identity(self) -> str:
        return "majority"

    def fit(self, samples: Samples, key: Sequence[int]) -> Fitted:
        counts = np.bincount(samples.label[training_rows(samples)], minlength=samples.classes)
        model = MajorityModel(counts / counts.sum())
        return Fitted(model, model.predict(samples, np.flatnonzero(held_out_rows(samples))))


class Logistic:
    """A logistic regression on all the features."""

    @property
    def identity(self) -> str:
        return f"{type(self).__name__} with {version('scikit-learn')}"

    def fit(self, samples: Samples, key: Sequence[int]) -> Fitted:
        from sklearn.linear_model import LogisticRegression  # slow to import, and only these rules need it

        training = samples.with_outcomes(rows := training_rows(samples))
        scaler = Scaler.fit(training)
        features = scaler.scale(samples.features[rows]).astype(np.float64)
        regression = LogisticRegression(max_iter=1000).fit(features, samples.label[rows])
        return calibrated(
            Linear(scaler, regression.coef_, regression.intercept_, regression.classes_), samples
        )


@dataclass(frozen=True)
class Linear:
    scaler: Scaler
    weights: NDArray[np.float64]
    intercepts: NDArray[np.float64]
    seen: NDArray[np.int64]  # the classes that training showed

    def __call__(self, samples: Samples, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        """Summed row by row: a matrix product would round a row differently for the rows that follow it."""
        features = self.scaler.scale(samples.features[rows])
        lines = np.column_stack([(features * x).sum(axis=1) for x in self.weights]) + self.intercepts
        logits = np.full((len(rows), samples.classes), _UNSEEN)
        logits[:, self.seen] = as_logits(lines[:, 0]) if lines.shape[1] == 1 else lines
        return logits


class Persistence(Logistic):
    """Things stay as they are: a logistic regression on how the question would be answered today."""

    def fit(self, samples: Samples, key: Sequence[int]) -> Fitted:
        state = _state(samples)
        if not np.ptp(state.features[training_rows(samples)], axis=0).any():  # no id has an earlier label
            return Majority().fit(samples, key)
        fitted = super().fit(state, key)
        return replace(fitted, model=PersistenceModel(fitted.model))


@dataclass(frozen=True)
class PersistenceModel:
    regression: Model

    def predict(self, samples: Samples, rows: NDArray[np.intp]) -> Forecast:
        return self.regression.predict(_state(samples), rows)


def _state(samples: Samples) -> Samples:
    """The last known label; or a month's squared returns, else today's variance, over the reference."""
    names = [name for name in samples.feature_names if name.startswith(LAST_LABEL)]
    names = names or [
        "returns_over_reference" if "returns_over_reference" in samples.feature_names else "above_reference"
    ]
    return replace(samples, features=samples.columns(*names).astype(np.float32), feature_names=tuple(names))
