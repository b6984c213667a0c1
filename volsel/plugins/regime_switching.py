"""A financial series whose informative days are known, because they are simulated."""

import itertools
from typing import ClassVar

import numpy as np
from pydantic import Field, model_validator

from volsel.benchmarks import Dataset, Mixture, Split
from volsel.benchmarks.protocol import MOST_ROWS
from volsel.stats.arrays import Floats, Mask

_FEWEST_DAYS = 500
_FAR = 3.0  # daily shocks, beyond which the spread's feature levels off


class RegimeSwitching(Mixture):
    """A spread that reverts to its mean in some regimes and walks at random in others. An LSTM, in folds.

    The label is whether tomorrow's spread is higher. λ is as in Definition 1, for the step and not for the
    label: a day's step is pulled to the mean with a chance of ½ + λ in one regime, and ½ − λ in the other.
    """

    informative: int = Field(5000, ge=0, le=MOST_ROWS)
    uninformative: int = Field(5000, ge=0, le=MOST_ROWS)
    reversion: float = Field(0.9, gt=0, le=1)  # the share of the gap to the mean that a pull closes
    regime_days: int = Field(100, ge=2)  # on average, over both kinds
    folds: int = Field(3, ge=1, le=50)  # which share the later half of the days

    series: ClassVar[bool] = True
    defaults = {
        "model.hidden": 16,
        "model.selector_hidden": 16,
        "model.batch_rows": 256,
        "model.burn_in": 15,
        "model.window": 20,
        "model.gambler_reward": 1.9,
    }

    @model_validator(mode="after")
    def _check_days(self) -> "RegimeSwitching":
        if self.informative + self.uninformative < _FEWEST_DAYS:
            raise ValueError(f"informative and uninformative must add up to at least {_FEWEST_DAYS} days")
        return self

    def draw(self, content: None, rng: np.random.Generator) -> Dataset:
        reverting = self._regimes(rng)
        days = len(reverting)
        kept = 1 - self.reversion * (rng.random(days) < self.faithful(reverting))
        steps = zip(kept, rng.normal(size=days), strict=True)
        spread = np.fromiter(itertools.accumulate(steps, lambda x, s: s[0] * x + s[1], initial=0.0), float)
        # A day's label is known on the next, so the eve of a fold is neither trained on nor tested in it.
        folds = itertools.pairwise(np.linspace(days // 2, days, self.folds + 1).astype(int))
        splits = [Split(np.arange(start - 1), np.arange(start, end)) for start, end in folds]
        return Dataset(features_of(spread[:-1]), (np.diff(spread) > 0).astype(np.int64), 2, splits, reverting)

    def _regimes(self, rng: np.random.Generator) -> Mask:
        """The two take turns, in spells of random length that add up to just the days that were asked for."""
        sizes = self.informative, self.uninformative
        pairs = max(1, round(sum(sizes) / (2 * self.regime_days)))
        cuts = [np.sort(rng.integers(size + 1, size=pairs - 1)) for size in sizes]
        spells = [np.diff(its, prepend=0, append=size) for its, size in zip(cuts, sizes, strict=True)]
        return np.repeat(np.tile([True, False], pairs), np.column_stack(spells).ravel().astype(np.intp))


def features_of(spread: Floats) -> Floats:
    """The spread and its last change, both squashed, since a random walk strays without limit."""
    return np.column_stack([np.tanh(x / _FAR) for x in (spread, np.diff(spread, prepend=spread[0]))])
