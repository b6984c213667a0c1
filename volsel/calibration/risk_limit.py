"""An upper confidence bound on selective risk, from held-out errors that cluster in blocks of dates.

It assumes that the blocks, which lie weeks apart, are independent, and that the future is like them.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from volsel.calibration.forecast import HeldOut
from volsel.stats.arrays import Floats
from volsel.stats.proportions import effective_rows, upper_limit

_ADJOINING = 2.0  # a year's blocks adjoin, so its errors are taken to cluster this many times as much
_USUAL_CORRELATION = 0.03  # of errors within a block; it only decides where a search starts


@dataclass(frozen=True)
class RiskLimit:
    max_risk: float
    level: float
    over_a_year: bool  # the risk that the coming year will show, which varies about the long-run one

    def bound(self, held_out: HeldOut, threshold: float) -> float:
        sizes, risk = held_out.sizes(threshold), held_out.wrong[held_out.score >= threshold].mean()
        rows, blocks = sizes.sum(), int(np.count_nonzero(sizes))
        design_effect = self._ahead(held_out, design_effect_of(held_out, threshold))
        return upper_limit(risk, effective_rows(rows, design_effect, blocks, self.level), self.level)

    def promise(self, held_out: HeldOut, threshold: float) -> float:
        """By the scores alone, how far the risk is below the limit, over the margin that a pass needs."""
        sizes = held_out.sizes(threshold)
        expected = 1 - held_out.score[held_out.score >= threshold].mean()
        rows = sizes.sum() / self._ahead(held_out, 1 + _USUAL_CORRELATION * crowd_of(sizes))
        margin = ndtri(self.level) * math.sqrt(self.max_risk * (1 - self.max_risk) / rows) + 1 / rows
        return float((self.max_risk - expected) / margin)

    def _ahead(self, held_out: HeldOut, design_effect: float) -> float:
        """The variance of the coming year's risk adds to that of the held-out one."""
        of_a_year = (1 + _ADJOINING * (design_effect - 1)) * held_out.blocks / held_out.blocks_a_year
        return design_effect + of_a_year * self.over_a_year


def design_effect_of(held_out: HeldOut, threshold: float) -> float:
    """A few errors may hide how they cluster, so they count as no less clustered than all errors are."""
    sizes = held_out.sizes(threshold)
    errors = np.bincount(held_out.block, held_out.wrong & (held_out.score >= threshold))
    rows, blocks = sizes.sum(), int(np.count_nonzero(sizes))
    risk = errors.sum() / rows
    surprise, binomial = errors - risk * sizes, rows * risk * (1 - risk)
    seen = surprise @ surprise * blocks / (blocks - 1) / binomial if binomial and blocks > 1 else 1
    return float(max(1, seen, 1 + _correlation(held_out) * crowd_of(sizes)))


def crowd_of(sizes: Floats) -> float:
    """How many other rows share a row's block, on average."""
    return float(sizes @ sizes / sizes.sum() - 1)


def _correlation(held_out: HeldOut) -> float:
    """Between the errors of two rows of one block, over all held-out rows."""
    surprise = held_out.wrong - held_out.wrong.mean()
    sums, crowd, squares = (
        np.bincount(held_out.block, surprise),
        crowd_of(held_out.sizes(0)),
        surprise @ surprise,
    )
    return float((sums @ sums / squares - 1) / crowd) if squares and crowd else 0.0
