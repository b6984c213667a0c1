"""Every fit of a run, and the rows that each method then selects."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
import torch

from volsel.benchmarks.config import Point
from volsel.benchmarks.dataset import Dataset
from volsel.benchmarks.fits import FitKey, Job, Outcome, run_job
from volsel.calibration.thresholds import threshold_for
from volsel.registry import NETWORKS
from volsel.stats.arrays import Floats
from volsel.walkforward.processes import Processes
from volsel.walkforward.runner import Progress

_RIVALS = list(NETWORKS)[1:]  # they need to be told the informative share
_ABOVE_ZERO = math.nextafter(0, 1)
_LARGE_TIE = 0.01  # of the rows

Case = tuple[int, int, int]  # a point, a seed and a split


def threshold_for_share(scores: Floats, share: float) -> float:
    """Where many rows tie at it, as all the noise may, they stay out if that comes nearer to the share."""
    if not 0 < share < 1:
        return -math.inf if share else math.inf
    threshold = threshold_for(scores, share)
    too_many, too_few = np.mean(scores >= threshold) - share, share - np.mean(scores > threshold)
    return math.nextafter(threshold, math.inf) if too_many > max(too_few, _LARGE_TIE) else threshold


@dataclass(frozen=True)
class Runner:
    points: Sequence[Point]
    drawn: dict[tuple[int, int], Dataset]  # by point and seed; their features are not needed
    outcomes: dict[FitKey, Outcome] = field(default_factory=dict)

    def run(self, content: Any, device: torch.device, workers: int, advance: Progress) -> None:
        """In two waves: SelectiveNet trains for the share that `confidence` has estimated."""
        first = list(dict.fromkeys(fit for case in self._cases() for fit in self._first_fits(case)))
        later = [case for case in self._cases() if "selectivenet" in self.points[case[0]].methods]
        first.sort(key=lambda fit: fit.method != "soft-abstain")  # the longest
        second = (self._fit(case, "selectivenet", known=False) for case in later)
        done, total = 0, len(first) + len(later)
        advance(done, total)
        with ExitStack() as stack:
            processes = Processes(run_job, content, workers, stack)
            for wave in (first, second):
                for fit, outcome in processes.run([Job(x, self.points[x.point], device) for x in wave]):
                    self.outcomes[fit] = outcome
                    advance(done := done + 1, total)

    def _cases(self) -> list[Case]:
        return [(*key, split) for key, data in self.drawn.items() for split in range(len(data.splits))]

    def _first_fits(self, case: Case) -> Iterator[FitKey]:
        for method in self.points[case[0]].methods:
            if method in _RIVALS:
                yield self._estimator(case)
            if method != "selectivenet" or self.share(case, known=True) is not None:
                yield self._fit(case, method, known=True)

    def _estimator(self, case: Case) -> FitKey:
        options = self.points[case[0]].options
        stops_early = options.estimate_after < options.model.rounds
        return FitKey(*case, "confidence", rounds=options.estimate_after if stops_early else None)

    def _fit(self, case: Case, method: str, known: bool) -> FitKey:
        if method == "selectivenet":
            return FitKey(*case, method, self.share(case, known) or 0.0)
        return FitKey(*case, method)

    def share(self, case: Case, known: bool) -> float | None:
        """Of the training rows that are informative. None where it is not known, or nobody estimated it."""
        data = self.drawn[case[:2]]
        if known:
            rows = data.splits[case[2]].train
            return None if data.informative is None else float(data.informative[rows].mean())
        if (plain := self.outcomes.get(self._estimator(case))) is None:
            return None
        return self.points[case[0]].benchmark.estimated_share(plain.training_accuracy, data.classes)

    def selection(self, case: Case, method: str, known: bool) -> tuple[Outcome, float]:
        """A fit and its threshold, in which no test row has a say."""
        outcome = self.outcomes[self._fit(case, method, known)]
        if not (known or method in _RIVALS):
            return outcome, _ABOVE_ZERO
        return outcome, threshold_for_share(outcome.training_score, self.share(case, known) or 0)

    def forecasts(self, point: int) -> pl.DataFrame:
        """Every test row, for each method and seed, with the share unknown and, where it can be, known."""
        cases = [case for case in self._cases() if case[0] == point]
        return pl.concat(
            self._rows(case, method, known)
            for method in self.points[point].methods
            for known in (False, True)
            for case in cases
            if not known or self.share(case, known) is not None
        )

    def _rows(self, case: Case, method: str, known: bool) -> pl.DataFrame:
        data, (outcome, threshold) = self.drawn[case[:2]], self.selection(case, method, known)
        rows = data.splits[case[2]].test
        columns = {
            "method": method,
            "share_known": known,
            "seed": np.int64(case[1]),
            "fold": case[2],
            "row": rows.astype(np.int64),
            "informative": None if data.informative is None else data.informative[rows],
            "label": data.label[rows].astype(np.int64),
            "prediction": np.asarray(outcome.prediction, np.int64),
            "raw_score": np.asarray(outcome.score, np.float64),
            "threshold": threshold,
            "selected": outcome.score >= threshold,
        }
        return pl.DataFrame(columns).cast({"informative": pl.Boolean, "seed": pl.Int64, "fold": pl.Int64})
