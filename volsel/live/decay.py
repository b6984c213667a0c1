"""Whether a model errs more than it promised: a CUSUM (Page 1954), which may be looked at every day.

Each outcome adds its log likelihood ratio, of a doubled error rate against a tolerated one. The sum never
falls below zero, so good years do not hide a bad one. Errors cluster, so an outcome counts for less the
more signals share its week.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from volsel.blocks import Floats
from volsel.methods.protocol import HeldOut
from volsel.methods.risk_limit import USUAL_CORRELATION, crowd_of, design_effect_of
from volsel.proportions import upper_limit

_TOLERATED, _DECAYED = 1.3, 2.0  # times the promised risk. Real years stray from it without any decay
_APART = 1.4  # the two rates at least
_UNSURE = 0.8  # the confidence limit that is tolerated too, where few rows were held out
_MARGIN = 1.8  # over the log of a year's fresh starts
_MOST_IN_A_DAY = 1 / 3  # of the limit: on one shock, every market is wrong at once


@dataclass(frozen=True)
class Bar:
    """What one model's signals are held to. It is fixed at the fit."""

    tolerated: float
    decayed: float
    correlation: float  # between the errors of two signals within `block_dates`
    block_dates: int
    limit: float  # of the sum

    @classmethod
    def of(cls, held_out: HeldOut, threshold: float, block_dates: int) -> "Bar":
        sizes = held_out.sizes(threshold)
        risk, crowd = float(held_out.wrong[held_out.score >= threshold].mean()), crowd_of(sizes)
        correlation = (design_effect_of(held_out, threshold) - 1) / crowd if crowd else 0.0
        correlation = min(max(correlation, USUAL_CORRELATION), 1.0)
        rows = sizes.sum() / (1 + correlation * crowd)
        tolerated = min(max(_TOLERATED * risk, upper_limit(risk, rows, _UNSURE)), 0.9)
        decayed = min(max(_DECAYED * risk, _APART * tolerated), (1 + tolerated) / 2)
        # The further a sound model's sum drifts down in a year, the more often it starts afresh from zero.
        drift = -float(_ratio(np.array(tolerated), tolerated, decayed))
        limit = _MARGIN + math.log1p(drift * rows * held_out.blocks_a_year / held_out.blocks)
        return cls(tolerated, decayed, correlation, block_dates, limit)


def _ratio(wrong: Floats, tolerated: Floats | float, decayed: Floats | float) -> Floats:
    return np.asarray(
        wrong * np.log(decayed / tolerated) + (1 - wrong) * np.log((1 - decayed) / (1 - tolerated))
    )


def weights_of(day: NDArray[np.intp], model: NDArray[np.intp], bars: Sequence[Bar]) -> Floats:
    """For each selected signal, by the `day` of its outcome: how much of an independent one it is worth."""
    correlation, block = (
        np.array([getattr(x, key) for x in bars])[model] for key in ("correlation", "block_dates")
    )
    so_far = np.r_[0, np.bincount(day).cumsum()]
    return np.asarray(1 / (1 + correlation * (so_far[day + 1] - so_far[(day + 1 - block).clip(0)] - 1)))


def evidence_of(
    day: NDArray[np.intp], model: NDArray[np.intp], wrong: NDArray[np.bool_], bars: Sequence[Bar], days: int
) -> tuple[Floats, NDArray[np.intp]]:
    """On each of the `days`, the sum as a share of its limit, and the latest model to have added to it.

    Models are numbered in order of time. The sum runs on through a refit, or frequent ones would never be
    judged. A refit after an alarm starts from zero.
    """
    tolerated, decayed, limit = (
        np.array([getattr(x, key) for x in bars])[model] for key in ("tolerated", "decayed", "limit")
    )
    each = _ratio(wrong.astype(np.float64), tolerated, decayed) * weights_of(day, model, bars) / limit
    steps, latest = np.bincount(day, each, days).clip(max=_MOST_IN_A_DAY), np.zeros(days, np.intp)
    np.maximum.at(latest, day, model)
    latest, evidence, total, alarmed = np.maximum.accumulate(latest), np.zeros(days), 0.0, False
    for today, step in enumerate(steps):
        if alarmed and latest[today] != latest[today - 1]:
            total, alarmed = 0.0, False
        evidence[today] = total = max(total + step, 0.0)
        alarmed |= bool(total >= 1)
    return evidence, latest
