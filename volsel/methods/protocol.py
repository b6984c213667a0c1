"""What the backtester knows of a method."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from volsel.tasks.samples import Samples

Curves = dict[str, list[float]]
"""How training went: by name, a value for each round."""


@dataclass(frozen=True)
class Forecast:
    probabilities: NDArray[np.float64]  # (rows, classes)
    score: NDArray[np.float64]  # the estimated probability that the likeliest class is right
    level: NDArray[np.float64] | None = None  # the forecast variance
    expected_return: NDArray[np.float64] | None = None  # of a loan, a year


@dataclass(frozen=True)
class HeldOut:
    """How a model did on rows that it did not train on. Any threshold follows from this."""

    score: NDArray[np.float64]
    wrong: NDArray[np.bool_]
    block: NDArray[np.intp]  # numbered from 0. Errors may depend on each other within one
    blocks_a_year: float = 50.0
    # Of loans too new to have a label, which are more like the coming ones than any that has.
    latest_score: NDArray[np.float64] | None = None
    latest_return: NDArray[np.float64] | None = None

    @property
    def coming_score(self) -> NDArray[np.float64]:
        """The best guide to how the coming rows will score."""
        return self.score if self.latest_score is None else self.latest_score

    @property
    def blocks(self) -> int:
        return int(self.block.max()) + 1

    def sizes(self, threshold: float) -> NDArray[np.float64]:
        """The rows that the threshold selects in each block."""
        return np.bincount(self.block, self.score >= threshold).astype(np.float64)


class Model(Protocol):
    def predict(self, samples: Samples, rows: NDArray[np.intp]) -> Forecast:
        """Forecast the rows with these indices. A row's forecast reads no row after it."""
        ...


@dataclass(frozen=True)
class Fitted:
    """A model, and its forecast of the `held_out_rows`, which it did not train on."""

    model: Model
    held_out: Forecast
    curves: Curves = field(default_factory=dict)
    record: HeldOut | None = None  # from a method that chose its own rows to hold out


class Method(Protocol):
    @property
    def identity(self) -> str | None:
        """Every setting that its fit depends on. None where text cannot say that: then no fit is stored."""
        ...

    def fit(self, samples: Samples, key: Sequence[int]) -> Fitted:
        """Learn from the labelled rows. `key` fixes every random draw."""
        ...


Case = tuple[Samples, Sequence[int]]
"""The arguments of one fit."""


@runtime_checkable
class Batched(Method, Protocol):
    """A method that can fit many cases at once, and share work with the others of its team."""

    @property
    def team(self) -> str | None:
        """Equal for the methods that share work, and None for one that shares with no other."""
        ...

    def fit_together(self, team: Sequence[Self], cases: Sequence[Case]) -> list[list[Fitted]]:
        """For each method of `team`, what its `fit` gives for each case."""
        ...


def two_classes(higher: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.column_stack([1 - higher, higher])
