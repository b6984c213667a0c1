"""From a strategy, its forecasts and a selection of days to the positions held."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from volsel.registry import STRATEGIES
from volsel.stats.arrays import Floats, Mask
from volsel.trading.strategies import FROM_FORECASTS, Strategy, positions_of


class Offers(Protocol):
    offered: Mask  # whether a position can be taken
    restarts: Mask  # a symbol's first row, and the first after a hole


@dataclass(frozen=True)
class TargetPositions:
    """What a strategy would hold on each row if it were selected, and what it holds otherwise."""

    selected: Floats
    abstained: Floats | None  # None for the last selected position
    trailing: Floats | None = None  # what trailing variance alone would hold, where that is a baseline

    def on(self, days: Mask, offers: Offers) -> Floats:
        if self.abstained is not None:
            return np.asarray(np.where(days, self.selected, self.abstained) * offers.offered)
        latest = np.maximum.accumulate(np.where(days | offers.restarts, np.arange(len(days)), 0))
        return np.asarray((self.selected * days)[latest] * offers.offered)


def target_positions(
    strategy: Strategy, name: str, forecasts: pl.DataFrame, known: pl.DataFrame, sides: Sequence[float]
) -> TargetPositions | None:
    """`known` is of `known_at_the_close`. None where the strategy needs a level, and the method has none."""
    side = np.array(sides, np.float64)[forecasts["prediction"].to_numpy()]
    rows = forecasts.select(FROM_FORECASTS).hstack(known).with_columns(side=side)
    if (selected := positions_of(strategy, name, rows, check=name not in STRATEGIES.built_in)) is None:
        return None
    trailing = None
    if strategy.abstained == "trailing" or "level" in strategy.needs:
        trailing = positions_of(strategy, name, rows.with_columns(level="trailing"), False)
    abstained = {"trailing": trailing, "flat": np.zeros_like(selected), "last": None}[strategy.abstained]
    return TargetPositions(selected, abstained, trailing)
