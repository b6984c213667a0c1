"""Problems that train together, such as the folds and seeds of a backtest, with their rows on the device."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from volsel.learn.device import HOST
from volsel.learn.rows import Inputs, Targets


@dataclass(frozen=True)
class Problem:
    inputs: Inputs
    targets: Targets
    key: Sequence[int]  # non-negative integers that fix every random draw


class Table:
    """The problems' rows, end to end. No network reads a row of another's problem.

    `label` and `size`, and whatever else has an entry for each row, hold the labelled rows alone.
    """

    def __init__(self, problems: Sequence[Problem], classes: int, device: torch.device = HOST) -> None:
        self.problems, self.classes, self.device = problems, classes, device
        known = [problem.targets.known for problem in problems]
        self.labelled = [int(rows.sum()) for rows in known]
        self.first_row = list(itertools.accumulate(map(len, known), initial=0))
        self.place = (torch.cat(known).cumsum(0) - 1).clamp(min=0)  # of each row among the labelled ones
        self.label, self.size = (
            torch.cat([getattr(problem.targets, name) for problem in problems])[torch.cat(known)].to(device)
            for name in ("label", "size")
        )
        self.features = self._features()

    def _features(self) -> Tensor:
        parts = [problem.inputs.features for problem in self.problems]
        if len(parts) == 1:
            return parts[0].to(self.device)  # on the host, this spares a copy
        features = parts[0].new_zeros(
            self.first_row[-1], max(part.shape[1] for part in parts), device=self.device
        )
        for first, part in zip(self.first_row, parts, strict=False):
            features[first : first + len(part), : part.shape[1]] = part.to(self.device)
        return features

    def means(self, values: Tensor) -> list[float]:
        """Over each problem's labelled rows."""
        return torch.stack([part.mean() for part in values.float().split(self.labelled)]).to(HOST).tolist()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Nothing writes to it, so a copy of a predictor shares it."""
        return self
