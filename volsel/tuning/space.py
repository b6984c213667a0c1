"""A method's search space, as optuna takes it."""

from collections.abc import Sequence
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

Space = dict[str, BaseDistribution]


def distribution(values: Sequence[Any]) -> BaseDistribution:
    if isinstance(values, list):
        return CategoricalDistribution(values)
    low, high, *log = values
    return (IntDistribution if isinstance(low, int) else FloatDistribution)(low, high, log=bool(log))
