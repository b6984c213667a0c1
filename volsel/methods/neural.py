"""The neural methods: samples to tensors, through a training algorithm, and back to forecasts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit, softmax

from volsel.learn.classifier import SelectiveClassifier
from volsel.learn.device import one_thread
from volsel.learn.rows import Inputs, Targets
from volsel.learn.settings import Settings
from volsel.methods.calibration import as_logits, fit_slope
from volsel.methods.protocol import Fitted, Forecast
from volsel.methods.thresholds import held_out_rows
from volsel.tasks.samples import Samples

Algorithm = Callable[[Inputs, Targets, int, Settings, Sequence[int]], SelectiveClassifier]
Floats = NDArray[np.float64]
Raw = tuple[Floats, Floats, Floats]  # the fields of `Scores`, on the host

_SLOPE_PRIOR = 10.0
_HALF_YEAR = 126  # dates
_FEATURE_LIMIT = 6.0  # standard deviations


@dataclass(frozen=True)
class Encoder:
    """The scaler and the vocabulary of symbols, both fitted on training rows alone."""

    varying: NDArray[np.bool_]
    mean: NDArray[np.float32]
    spread: NDArray[np.float32]
    symbols: NDArray[np.str_]

    @classmethod
    def fit(cls, samples: Samples) -> "Encoder":
        features = samples.features[samples.labelled]
        mean, spread = features.mean(0, dtype=np.float64), features.std(0, dtype=np.float64)
        varying = spread > 1e-6
        symbols = np.unique(samples.symbol[samples.labelled])
        return cls(varying, mean[varying].astype(np.float32), spread[varying].astype(np.float32), symbols)

    def __call__(self, samples: Samples) -> Inputs:
        features = (samples.features.compress(self.varying, axis=1) - self.mean) / self.spread
        place = np.searchsorted(self.symbols, samples.symbol).clip(max=len(self.symbols) - 1)
        shared = np.array([name in samples.shared_features for name in samples.feature_names])
        return Inputs(
            features=torch.from_numpy(features).clamp_(-_FEATURE_LIMIT, _FEATURE_LIMIT),
            entity=torch.tensor(np.where(self.symbols[place] == samples.symbol, place + 1, 0)),
            position=torch.tensor(samples.position),
            noisy=torch.tensor(shared[self.varying]),
        )


@dataclass(frozen=True)
class Calibration:
    """From the networks' raw outputs to a forecast. Ensembles that train to the end are overconfident."""

    class_slope: float
    score_slope: float
    size_scale: float | None  # None where the second head is not trained
    level_shift: float  # from a forecast of log variance to the log of the expected variance

    @classmethod
    def fit(
        cls, raw: Raw, label: NDArray[np.int64], change: Floats, size_scale: float | None
    ) -> "Calibration":
        logits, log_odds, size = raw
        was_right = (logits.argmax(1) == label).astype(np.int64)
        errors = change - size * (size_scale or 0)
        return cls(
            fit_slope(logits, label, _SLOPE_PRIOR),
            fit_slope(as_logits(log_odds), was_right, _SLOPE_PRIOR),
            size_scale,
            float(errors.var() / 2),
        )

    def __call__(self, raw: Raw, log_level: Floats) -> Forecast:
        logits, log_odds, size = raw
        level = np.exp(log_level + size * self.size_scale + self.level_shift) if self.size_scale else None
        return Forecast(softmax(self.class_slope * logits, axis=1), expit(self.score_slope * log_odds), level)


@dataclass(frozen=True)
class NeuralModel:
    encoder: Encoder
    classifier: SelectiveClassifier
    calibration: Calibration
    device: torch.device

    def predict(self, samples: Samples, rows: NDArray[np.intp]) -> Forecast:
        raw = _raw(self.classifier, self.encoder(samples).to(self.device), rows)
        return self.calibration(raw, samples.log_level[rows])


def _raw(classifier: SelectiveClassifier, inputs: Inputs, rows: NDArray[np.intp]) -> Raw:
    with one_thread():
        scores = classifier.predict(inputs, torch.tensor(rows, device=inputs.features.device))
    logits, log_odds, size = (
        part.cpu().double().numpy() for part in (scores.logits, scores.log_odds, scores.size)
    )
    return logits, log_odds, size


@dataclass(frozen=True)
class Neural:
    algorithm: Algorithm
    settings: Settings
    device: torch.device

    def fit(self, samples: Samples, key: Sequence[int]) -> Fitted:
        """No network takes a loss on the held-out rows, and they are scored just as test rows are."""
        held_out = held_out_rows(samples)
        training = samples.with_outcomes(~held_out)
        encoder, size_scale = Encoder.fit(training), float(np.nanstd(training.change)) or 1.0
        targets = Targets(
            label=torch.tensor(training.label),
            size=torch.tensor(np.nan_to_num(training.change) / size_scale, dtype=torch.float32),
            block=torch.tensor(_half_years(training, self.settings.members)),
        )
        inputs = encoder(training).to(self.device)
        with one_thread():
            classifier = self.algorithm(inputs, targets.to(self.device), samples.classes, self.settings, key)

        rows = np.flatnonzero(held_out)
        raw = _raw(classifier, inputs, rows)
        calibration = Calibration.fit(
            raw, samples.label[rows], samples.change[rows], size_scale if self.settings.size_weight else None
        )
        model = NeuralModel(encoder, classifier, calibration, self.device)
        return Fitted(model, calibration(raw, samples.log_level[rows]).score)


def _half_years(samples: Samples, members: int) -> NDArray[np.int64]:
    """Number the blocks that members leave out. They shrink until each member has two."""
    dates = np.unique(samples.date[samples.labelled])
    length = max(1, min(_HALF_YEAR, len(dates) // (2 * members)))
    return np.searchsorted(dates, samples.date).astype(np.int64) // length
