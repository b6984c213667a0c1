"""Samples to tensors, through a training algorithm, and back to forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit, softmax

from volsel.calibration.forecast import Forecast
from volsel.calibration.held_out import held_out_rows, training_rows
from volsel.calibration.slopes import PRIOR_WITH_START, as_logits, fit_line, fit_slope
from volsel.errors import TrainingError
from volsel.features.samples import Samples
from volsel.learn.algorithms import Shared
from volsel.learn.classifier import SelectiveClassifier
from volsel.learn.device import HOST, working_on
from volsel.learn.networks import Networks
from volsel.learn.own_body import OwnBodies
from volsel.learn.rows import Inputs, Line, Targets
from volsel.learn.table import Problem, Table
from volsel.models.base import Case, FitResult, Model, Parts, refuse_code
from volsel.models.neural import Network
from volsel.models.scaler import Scaler
from volsel.stats.arrays import Floats, Indices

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
    """The task's base margin, on the scaled features."""
    if (start := samples.base_margin) is None:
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
        target: Floats,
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
        errors = target - size * (size_scale or 0)
        return cls(fit_slope(logits, label, prior), slope, shift, size_scale, float(errors.var() / 2))

    def __call__(self, raw: Raw, log_level: Floats) -> Forecast:
        logits, log_odds, size = raw
        level = np.exp(log_level + size * self.size_scale + self.level_shift) if self.size_scale else None
        score = expit(self.score_slope * log_odds + self.score_shift)
        return Forecast(softmax(self.class_slope * logits, axis=1), score, level)


@dataclass(frozen=True)
class NeuralModel(Model):
    """It holds nothing on a GPU: `device` only says where it forecasts, and may be replaced."""

    scaler: Scaler
    classifier: SelectiveClassifier
    calibration: Calibration
    device: torch.device

    def predict(self, samples: Samples, rows: Indices) -> Forecast:
        raw = _raw(self.classifier, _inputs(self.scaler, samples), rows, self.device)
        return self.calibration(raw, samples.log_level[rows])

    def parts(self) -> Parts:
        return {
            "scaler": self.scaler,
            "calibration": self.calibration,
            "classes": self.classifier.classes,
            "members": [_parts_of(networks) for networks in self.classifier.members],
            "selector": self.classifier.selector and _parts_of(self.classifier.selector),
        }

    @classmethod
    def load(cls, parts: Parts, method: Network) -> "NeuralModel":
        classes, settings = parts["classes"], method.settings
        score = method.objective(method.coverage)(torch.zeros(0, dtype=torch.long), classes, settings).score
        members = map(_networks, parts["members"])
        selector = parts["selector"] and _networks(parts["selector"])
        classifier = SelectiveClassifier(list(members), classes, settings, selector=selector, score=score)
        return cls(Scaler.load(parts["scaler"]), classifier, Calibration(**parts["calibration"]), HOST)


def _parts_of(networks: Networks) -> Parts:
    if networks.own_body is not None:
        refuse_code()
    return {
        key: {name: x.numpy() for name, x in getattr(networks, key).items()} for key in ("weights", "start")
    }


def _networks(parts: Parts) -> Networks:
    weights, start = (
        {name: torch.tensor(x) for name, x in parts[key].items()} for key in ("weights", "start")
    )
    return Networks(weights, start)


def _raw(classifier: SelectiveClassifier, inputs: Inputs, rows: Indices, device: torch.device) -> Raw:
    with working_on(device):
        scores = classifier.predict(inputs, torch.tensor(rows), device)
    return scores.logits.double().numpy(), scores.log_odds.double().numpy(), scores.size.double().numpy()


@dataclass(frozen=True)
class _Prepared:
    """No network takes a loss on the held-out rows, and they are scored just as test rows are."""

    samples: Samples
    held_out: Indices
    scaler: Scaler
    size_scale: float
    problem: Problem

    @classmethod
    def of(cls, samples: Samples, key: Sequence[int], members: int) -> "_Prepared":
        held_out = held_out_rows(samples)
        training = samples.with_outcomes(training_rows(samples))
        scaler, size_scale = Scaler.fit(training), float(np.nanstd(training.target)) or 1.0
        targets = Targets(
            label=torch.tensor(training.label),
            size=torch.tensor(np.nan_to_num(training.target) / size_scale, dtype=torch.float32),
            block=torch.tensor(_half_years(training, members)),
            label_is_sign=samples.label_is_sign,
            overlap=samples.overlap,
            start=_start(scaler, samples),
        )
        problem = Problem(_inputs(scaler, training), targets, key)
        return cls(samples, np.flatnonzero(held_out), scaler, size_scale, problem)


def fit_networks(team: Sequence[Network], cases: Sequence[Case]) -> list[list[FitResult]]:
    """For each method, its fit of each case. They have the same settings."""
    with working_on(device := torch.device(team[0].device)):
        prepared = [_Prepared.of(samples, key, team[0].settings.members) for samples, key in cases]
        table = Table([one.problem for one in prepared], cases[0][0].classes, device)
        shared = Shared() if len(team) > 1 else None
        # Algorithm 1 goes first: the others go on from what it leaves them.
        trained = {
            place: method.algorithm()(table, method.settings, OwnBodies(**method.bodies), shared)
            for place, method in sorted(enumerate(team), key=lambda pair: not pair[1].ablation)
        }
    return [_calibrated(method, trained[place], prepared) for place, method in enumerate(team)]


def _calibrated(
    method: Network, classifiers: list[SelectiveClassifier], cases: list[_Prepared]
) -> list[FitResult]:
    fits, settings, device = list[FitResult](), method.settings, torch.device(method.device)
    for classifier, case in zip(classifiers, cases, strict=True):
        samples, rows = case.samples, case.held_out
        try:
            raw = _raw(classifier, case.problem.inputs, rows, device)
        except TrainingError as error:
            raise TrainingError(str(error), len(fits)) from None
        size_scale = case.size_scale if settings.size_weight else None
        prior = PRIOR_WITH_START if samples.base_margin and settings.linear_start else method.slope_prior
        calibration = Calibration.fit(
            raw, samples.label[rows], samples.target[rows], size_scale, method.scores_are_odds, prior
        )
        model = NeuralModel(case.scaler, classifier, calibration, device)
        fits.append(FitResult(model, calibration(raw, samples.log_level[rows]), classifier.curves))
    return fits


def _half_years(samples: Samples, members: int) -> NDArray[np.int64]:
    """Number the blocks that members leave out. They shrink until each member has two."""
    units = np.unique(samples.unit[samples.labelled])
    length = max(1, min(_HALF_YEAR, len(units) // (2 * members)))
    return np.searchsorted(units, samples.unit).astype(np.int64) // length
