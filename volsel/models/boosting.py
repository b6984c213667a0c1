"""Gradient boosting, by LightGBM."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

import numpy as np
from numpy.typing import NDArray

from volsel.calibration.held_out import held_out_rows, training_rows
from volsel.calibration.slopes import PRIOR_WITH_START, as_logits
from volsel.config.schema import Config
from volsel.config.sections import LightGBMConfig
from volsel.environment import require_extra
from volsel.features.samples import Samples
from volsel.models.base import FitResult, Method, Model, Parts
from volsel.models.scaler import Scaler
from volsel.models.tabular import TabularModel, signed_seed
from volsel.stats.arrays import Floats, Indices, Mask

_PATIENCE = 100  # trees


@dataclass(frozen=True)
class LightGBM(Method):
    """Gradient boosting on the networks' features and the symbol.

    A first fit finds the number of trees, by early stopping on blocks of the training dates.
    A second grows that many on all of them.
    """

    config: LightGBMConfig = field(default_factory=LightGBMConfig)

    extra = "lightgbm"
    role = "gradient boosting on the same features"
    space = {
        "lightgbm.leaves": (4, 127, "log"),
        "lightgbm.learning_rate": (0.01, 0.2, "log"),
        "lightgbm.leaf_rows": (10, 1000, "log"),
        "lightgbm.feature_share": (0.1, 1.0),
        "lightgbm.extra_trees": [True, False],
    }

    def configured(self, config: Config, device: str) -> Method:
        return LightGBM(config.lightgbm)

    def load(self, parts: Parts) -> Model:
        require_extra("lightgbm", "lightgbm")
        import lightgbm

        booster = lightgbm.Booster(model_str=parts["trees"].tobytes().decode())
        return Boosted(Scaler.load(parts["scaler"]), booster, slope=parts["slope"])

    @property
    def identity(self) -> str:
        return f"{self} with {version('lightgbm')}"

    def fit(self, samples: Samples, key: Sequence[int]) -> FitResult:
        import lightgbm  # an extra

        training = samples.with_outcomes(training_rows(samples))
        scaler, watched = Scaler.fit(training), held_out_rows(training)
        on_size = self.config.target == "size"
        target = training.target / (np.nanstd(training.target) or 1) if on_size else training.label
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
            "seed": signed_seed(key),
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": 1,
            "verbosity": -1,
        }

        def data(rows: Mask) -> lightgbm.Dataset:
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
        return Boosted(scaler, booster).calibrated(samples, PRIOR_WITH_START if samples.base_margin else 1.0)


def _with_symbol(scaler: Scaler, samples: Samples, rows: Indices) -> NDArray[np.float32]:
    symbol = scaler.number(samples.symbol[rows]).astype(np.float32)
    features = samples.features[rows]
    # A category that first appears later must not even take up a column, since the columns are drawn by lot.
    own = np.isin(samples.feature_names, list(samples.own_features))
    return np.column_stack([features[:, ~own | scaler.varying] if own.any() else features, symbol])


def _start_scores(samples: Samples, rows: Indices) -> Floats | None:
    """The trees correct the same base margin as the networks do."""
    if samples.base_margin is None:
        return None
    logits = samples.base_logits(rows)
    return logits[:, 1] - logits[:, 0] if samples.classes == 2 else logits


@dataclass(frozen=True)
class Boosted(TabularModel):
    booster: Any

    def parts(self) -> Parts:
        trees = np.frombuffer(self.booster.model_to_string().encode(), np.uint8)
        return {"scaler": self.scaler, "slope": self.slope, "trees": trees}

    def logits(self, samples: Samples, rows: Indices) -> Floats:
        scores = self.booster.predict(_with_symbol(self.scaler, samples, rows), raw_score=True, num_threads=1)
        if (start := _start_scores(samples, rows)) is not None:
            scores += start
        return as_logits(scores) if scores.ndim == 1 else np.asarray(scores)
