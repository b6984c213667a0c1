"""The neural methods: samples to tensors, through a training algorithm, and back to forecasts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit, softmax

from volsel.blocks import Floats
from volsel.errors import TrainingError
from volsel.learn.algorithms import Shared, soft_abstain
from volsel.learn.classifier import SelectiveClassifier
from volsel.learn.device import working_on
from volsel.learn.own_body import OwnBodies
from volsel.learn.rows import Inputs, Line, Targets
from volsel.learn.settings import Settings
from volsel.learn.table import Problem, Table
from volsel.methods.calibration import PRIOR_WITH_START, as_logits, fit_line, fit_slope
from volsel.methods.held_out import held_out_rows, training_rows
from volsel.methods.protocol import Case, Fitted, Forecast
from volsel.methods.scaler import Scaler
from volsel.tasks.samples import Samples

Algorithm = Callable[[Table, Settings, OwnBodies, Shared | None], list[SelectiveClassifier]]
Raw = tuple[Floats, Floats, Floats]  # the fields of `Scores`, on the host

_HALF_YEAR = 126  # dates


def _inputs(scaler: Scaler, samples: Samples) -> Inputs:
    shared = np.array([name in samples.shared_features for name in samples.feature_names])
    return Inputs(
        features=torch.from_numpy(scaler.scale(samples.features)),
        entity=torch.tensor(scaler.number(samples.symbol)),
        position=torch.tensor(samples.position),
        noisy=torch.tensor(shared[scaler.varying]),
    )


def _start(scaler: Scaler, samples: Samples) -> Line | None:
    """The task's own start, on the scaled features."""
    if (start := samples.start) is None:
        return None
    is_start = (np.array(samples.feature_names) == start.feature)[scaler.varying]
    weights = np.r_[scaler.mean @ is_start, scaler.spread * is_start]
    return Line(*(torch.tensor(x, dtype=torch.float32) for x in (weights, start.slopes, start.levels)))


@dataclass(frozen=True)
class Calibration:
    """From the networks' raw outputs to a forecast. Ensembles that train to the end are overconfident."""

    class_slope: float
    score_slope: float
    score_shift: float
    size_scale: float | None  # None where the second head is not trained
    level_shift: float  # from a forecast of log variance to the log of the expected variance

    @classmethod
    def fit(
        cls,
        raw: Raw,
        label: NDArray[np.int64],
        change: Floats,
        size_scale: float | None,
        scores_are_odds: bool,
        prior: float,
    ) -> "Calibration":
        logits, log_odds, size = raw
        was_right = (logits.argmax(1) == label).astype(np.int64)
        if scores_are_odds:
            slope, shift = fit_slope(as_logits(log_odds), was_right, prior), 0.0
        else:
            slope, shift = fit_line(log_odds, was_right)
        errors = change - size * (size_scale or 0)
        return cls(fit_slope(logits, label, prior), slope, shift, size_scale, float(errors.var() / 2))

    def __call__(self, raw: Raw, log_level: Floats) -> Forecast:
        logits, log_odds, size = raw
        level = np.exp(log_level + size * self.size_scale + self.level_shift) if self.size_scale else None
        score = expit(self.score_slope * log_odds + self.score_shift)
        return Forecast(softmax(self.class_slope * logits, axis=1), score, level)


@dataclass(frozen=True)
class NeuralModel:
    """It holds nothing on a GPU: `device` only says where it forecasts, and may be replaced."""

    scaler: Scaler
    classifier: SelectiveClassifier
    calibration: Calibration
    device: torch.device

    def predict(self, samples: Samples, rows: NDArray[np.intp]) -> Forecast:
        raw = _raw(self.classifier, _inputs(self.scaler, samples), rows, self.device)
        return self.calibration(raw, samples.log_level[rows])


def _raw(
    classifier: SelectiveClassifier, inputs: Inputs, rows: NDArray[np.intp], device: torch.device
) -> Raw:
    with working_on(device):
        scores = classifier.predict(inputs, torch.tensor(rows), device)
    return scores.logits.double().numpy(), scores.log_odds.double().numpy(), scores.size.double().numpy()


@dataclass(frozen=True)
class _Prepared:
    """No network takes a loss on the held-out rows, and they are scored just as test rows are."""

    samples: Samples
    held_out: NDArray[np.intp]
    scaler: Scaler
    size_scale: float
    problem: Problem

    @classmethod
    def of(cls, samples: Samples, key: Sequence[int], members: int) -> "_Prepared":
        held_out = held_out_rows(samples)
        training = samples.with_outcomes(training_rows(samples))
        scaler, size_scale = Scaler.fit(training), float(np.nanstd(training.change)) or 1.0
        targets = Targets(
            label=torch.tensor(training.label),
            size=torch.tensor(np.nan_to_num(training.change) / size_scale, dtype=torch.float32),
            block=torch.tensor(_half_years(training, members)),
            label_is_sign=samples.label_is_sign,
            overlap=samples.overlap,
            start=_start(scaler, samples),
        )
        problem = Problem(_inputs(scaler, training), targets, key)
        return cls(samples, np.flatnonzero(held_out), scaler, size_scale, problem)


@dataclass(frozen=True)
class Neural:
    algorithm: Algorithm
    settings: Settings
    device: torch.device
    own: OwnBodies
    identity: str | None
    team: str | None = None
    scores_are_odds: bool = True  # of being right. A rival's score only ranks, so it needs a shift too
    slope_prior: float = 10.0  # how hard calibration holds to the networks' own confidence

    def fit(self, samples: Samples, key: Sequence[int]) -> Fitted:
        return self.fit_together([self], [(samples, key)])[0][0]

    def fit_together(self, team: Sequence["Neural"], cases: Sequence[Case]) -> list[list[Fitted]]:
        with working_on(self.device):
            prepared = [_Prepared.of(samples, key, self.settings.members) for samples, key in cases]
            table = Table([one.problem for one in prepared], cases[0][0].classes, self.device)
            shared = Shared() if len(team) > 1 else None
            # Algorithm 1 goes first: the others go on from what it leaves them.
            trained = {
                place: method.algorithm(table, method.settings, method.own, shared)
                for place, method in sorted(
                    enumerate(team), key=lambda pair: pair[1].algorithm is not soft_abstain
                )
            }
        return [method._calibrated(trained[place], prepared) for place, method in enumerate(team)]

    def _calibrated(self, classifiers: list[SelectiveClassifier], cases: list[_Prepared]) -> list[Fitted]:
        fits: list[Fitted] = []
        for classifier, case in zip(classifiers, cases, strict=True):
            samples, rows = case.samples, case.held_out
            try:
                raw = _raw(classifier, case.problem.inputs, rows, self.device)
            except TrainingError as error:
                raise TrainingError(str(error), len(fits)) from None
            size_scale = case.size_scale if self.settings.size_weight else None
            prior = PRIOR_WITH_START if samples.start and self.settings.linear_start else self.slope_prior
            calibration = Calibration.fit(
                raw, samples.label[rows], samples.change[rows], size_scale, self.scores_are_odds, prior
            )
            model = NeuralModel(case.scaler, classifier, calibration, self.device)
            fits.append(Fitted(model, calibration(raw, samples.log_level[rows]), classifier.curves))
        return fits


def _half_years(samples: Samples, members: int) -> NDArray[np.int64]:
    """Number the blocks that members leave out. They shrink until each member has two."""
    units = np.unique(samples.unit[samples.labelled])
    length = max(1, min(_HALF_YEAR, len(units) // (2 * members)))
    return np.searchsorted(units, samples.unit).astype(np.int64) // length
