"""A circular block bootstrap over dates.

All symbols of a date are drawn together, and so are runs of dates: errors cluster in both ways. The draws
depend only on the dates, so those of two methods on the same rows are paired.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import stdtr, stdtrit

from volsel.proportions import effective_rows, lower_limit, upper_limit

LEVEL = 0.95
DRAWS = 500
COVERAGES = (0.02, 0.05, 0.1, 0.2, 0.5, 1.0)

_ONE_SIDED = (1 + LEVEL) / 2
FEWEST_BLOCKS = 5
_RANKS = 200  # a draw's curve steps through this many groups of scores, which keeps it quick

Floats = NDArray[np.float64]
Interval = list[float] | None


def block_length(dates: int, overlap: int = 1) -> int:
    """Twice the usual cube root, since spells of hard days last for weeks: 13 for a year, 28 for ten.

    Labels that reach `overlap` dates ahead share their outcomes, and lengthen it.
    """
    return math.ceil(2 * math.cbrt(dates)) + 3 * (overlap - 1)


@lru_cache(maxsize=64)
def date_counts(dates: int, length: int) -> NDArray[np.uint8]:
    """(dates, DRAWS): how often each draw takes each date."""
    starts = np.random.default_rng(dates).integers(dates, size=(DRAWS, -(-dates // length), 1))
    taken = (starts + np.arange(length)).reshape(DRAWS, -1)[:, :dates] % dates
    cells = taken * DRAWS + np.arange(DRAWS)[:, None]
    return np.bincount(cells.ravel(), minlength=dates * DRAWS).reshape(dates, DRAWS).astype(np.uint8)


@dataclass(frozen=True)
class Draws:
    """Each figure in every draw. `risk` is that of the selected rows, and NaN in a draw that has none."""

    aurc: Floats
    augrc: Floats
    risk: Floats
    risk_at: dict[float, Floats]
    blocks: float
    selected_blocks: float

    @classmethod
    def of(
        cls,
        date: NDArray[np.datetime64],
        score: Floats,
        wrong: NDArray[np.bool_],
        selected: NDArray[np.bool_],
        overlap: int = 1,
    ) -> "Draws | None":
        """None where the dates are too few."""
        dates, day = np.unique(date, return_inverse=True)
        length = block_length(len(dates), overlap)
        if not len(dates) or (blocks := len(dates) / length) < FEWEST_BLOCKS:
            return None
        counts = date_counts(len(dates), length).astype(np.float32)

        def totals(rows: NDArray[np.bool_], group: NDArray[np.intp]) -> Floats:
            ones = np.ones(rows.sum(), np.float32)
            table = csr_array((ones, (group[rows], day[rows])), shape=(group.max() + 1, len(dates)))
            return np.asarray((table @ counts).cumsum(axis=0, dtype=np.float64))

        edges = np.unique(np.quantile(-score, np.arange(1, _RANKS) / _RANKS, method="lower"))
        rank, together = np.searchsorted(edges, -score), np.zeros_like(day)
        kept, errors = totals(np.ones_like(wrong), rank), totals(wrong, rank)
        coverage, loss = (np.vstack([np.zeros(DRAWS), sums / kept[-1]]) for sums in (kept, errors))
        with np.errstate(invalid="ignore"):
            curve, risk = (
                loss / coverage,
                totals(wrong & selected, together)[0] / totals(selected, together)[0],
            )
        flat_to_zero = curve[(coverage > 0).argmax(axis=0), np.arange(DRAWS)]
        return cls(
            aurc=np.asarray(np.trapezoid(np.where(coverage > 0, curve, flat_to_zero), coverage, axis=0)),
            augrc=np.asarray(np.trapezoid(loss, coverage, axis=0)),
            risk=risk,
            risk_at={share: _interpolate(coverage, loss, share) / share for share in COVERAGES},
            blocks=blocks,
            selected_blocks=min(blocks, len(np.unique(day[selected] // length))),
        )


def _interpolate(x: Floats, y: Floats, at: float) -> Floats:
    """In each column."""
    after, column = (x >= at).argmax(axis=0), np.arange(x.shape[1])
    x0, x1, y0, y1 = x[after - 1, column], x[after, column], y[after - 1, column], y[after, column]
    return np.asarray(y0 + (y1 - y0) * (at - x0) / (x1 - x0))


def _variance(draws: Floats, blocks: float) -> float:
    return float(np.nanvar(draws) * blocks / (blocks - 1))


def t_interval(estimate: float, draws: Floats, blocks: float) -> list[float]:
    margin = float(stdtrit(blocks - 1, _ONE_SIDED)) * math.sqrt(_variance(draws, blocks))
    return [estimate - margin, estimate + margin]


def p_value(estimate: float, draws: Floats, blocks: float) -> float:
    """Two-sided, that the true value is zero."""
    error = math.sqrt(_variance(draws, blocks))
    return float(2 * stdtr(blocks - 1, -abs(estimate) / error)) if error else float(estimate == 0)


def design_effect(rate: float, rows: float, draws: Floats, blocks: float) -> float:
    return _variance(draws, blocks) * rows / (rate * (1 - rate)) if 0 < rate < 1 else 1.0


def risk_interval(rate: float, rows: float, draws: Floats, blocks: float, least_effect: float) -> Interval:
    """A few errors may hide how they cluster, so the design effect counts as at least `least_effect`."""
    if blocks < 2:
        return None
    effect = max(least_effect, design_effect(rate, rows, draws, blocks))
    independent = effective_rows(rows, effect, blocks, _ONE_SIDED)
    return [lower_limit(rate, independent, _ONE_SIDED), upper_limit(rate, independent, _ONE_SIDED)]
