"""The paper's Figure 1, small enough to watch: a plane, in some parts of which the label is a coin toss."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from sklearn.svm import SVC

from volsel.benchmarks import Dataset, Mixture, Split
from volsel.benchmarks.protocol import Scorer
from volsel.config.model import Settings
from volsel.errors import TrainingError

# Four clouds of each kind take turns around a ring. The true class is the side of the vertical axis.
_CLOUDS, _RADIUS, _SPREAD = 8, 4.0, 0.55
_TEST_ROWS = 4000
_MOST_ROWS = 30_000  # of each kind: an SVM's time grows with the square of its rows


def hinge_svms(features: NDArray[np.float32], label: NDArray[Any], settings: Settings) -> Scorer:
    """f and then g, each by the hinge loss. A row that f gets wrong costs g β times as much."""
    if len(np.unique(label)) < 2:
        raise TrainingError("every training label is the same.")
    predictor = SVC(kernel="linear").fit(features, label)
    was_right = predictor.predict(features) == label
    if was_right.all():
        return lambda rows: (predictor.predict(rows), np.ones(len(rows)))
    selector = SVC(gamma=2.0, class_weight={False: settings.beta, True: 1.0}).fit(features, was_right)
    return lambda rows: (predictor.predict(rows), selector.decision_function(rows))


class GaussianMixture(Mixture):
    """Eight clouds in a plane, four of them with random labels. An MLP, and the paper's two SVMs."""

    informative: int = Field(1000, ge=0, le=_MOST_ROWS)
    uninformative: int = Field(1000, ge=0, le=_MOST_ROWS)

    rules = {"svm": hinge_svms}
    defaults = {
        "model.rounds": 40,
        "model.selector_hidden": 32,
        "model.beta": 4.0,
        "model.warm_up": 12,
        "model.gambler_reward": 1.8,
    }

    def draw(self, content: None, rng: np.random.Generator) -> Dataset:
        rows = self.informative + self.uninformative
        tested = np.arange(_TEST_ROWS) < round(_TEST_ROWS * self.informative / rows)
        informative = np.r_[rng.permutation(rows) < self.informative, rng.permutation(tested)]
        cloud = 2 * rng.integers(_CLOUDS // 2, size=len(informative)) + informative
        angle = 2 * np.pi * (cloud + 0.5) / _CLOUDS
        points = rng.normal(_RADIUS * np.c_[np.cos(angle), np.sin(angle)], _SPREAD)
        label = self.noisy_labels(points[:, 0] > 0, informative, 2, rng)
        return Dataset(points, label, 2, [Split(np.arange(rows), np.arange(rows, len(label)))], informative)
