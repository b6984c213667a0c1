"""Settings of the networks, Algorithm 1 and its rivals. Imports no torch, so checking them is quick."""

import math
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Settings:
    """The defaults are the recipe for daily volatility; docs/configuration.md explains each."""

    network: Literal["lstm", "mlp"] = "lstm"
    hidden: int = 32
    embedding: int = 8
    dropout: float = 0.0
    input_noise: float = 0.0
    members: int = 3
    rounds: int = 4
    optimiser: Literal["adamw", "adam"] = "adamw"
    learning_rate: float = 1e-2
    halve_after: tuple[int, ...] = ()
    weight_decay: float = 3.0
    batch_rows: int = 1024
    stretch: int = 12
    burn_in: int = 2
    window: int = 8
    size_weight: float = 2.0
    linear_start: bool = True
    beta: float = 2.0
    eta: float = 2.0
    warm_up: int = 1
    max_weight_ratio: float = 4.0
    selector_hidden: int = 8
    selector_learning_rate: float = 1e-2
    selector_sees_margin: bool = True
    selectivenet_penalty: float = 32.0
    selectivenet_share: float = 0.5
    gambler_reward: float = 1.6
    adaptive_momentum: float = 0.1
    cuda_graphs: bool = True
    mixed_precision: bool = False

    @property
    def recurrent(self) -> bool:
        return self.network == "lstm"

    @property
    def stretch_shape(self) -> tuple[int, int]:
        """The days of a training stretch that take a loss, and the days of context before them."""
        return (self.stretch, self.burn_in) if self.recurrent else (1, 0)

    @property
    def warm_up_rounds(self) -> int:
        """Short enough that step 4, or a rival's own loss, reaches even a short training."""
        return min(self.warm_up, self.rounds - 2)

    @property
    def unweighted_rounds(self) -> int:
        """The first rounds, in which step 4 has not yet changed the predictor's weights γ."""
        if self.eta == 0 or self.max_weight_ratio == 1:
            return self.rounds
        return max(self.warm_up_rounds, 0) + 1

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            if not low <= getattr(self, name) <= high:
                raise ValueError(f"{name} must be between {low} and {high}, not {getattr(self, name)}")
        if self.halve_after and (self.optimiser != "adam" or min(self.halve_after) < 1):
            raise ValueError("halve_after takes rounds from 1 on, and applies only to the optimiser adam")


_RANGES: dict[str, tuple[float, float]] = {
    "hidden": (2, 1024),
    "embedding": (0, 64),
    "dropout": (0, 0.9),
    "input_noise": (0, 10),
    "members": (1, 32),
    "rounds": (1, 1000),
    "learning_rate": (1e-8, 1e30),
    "weight_decay": (0, 10),
    "batch_rows": (1, 1_000_000),
    "stretch": (1, 1000),
    "burn_in": (0, 1000),
    "window": (1, 1000),
    "size_weight": (0, 100),
    "beta": (0.01, 100),
    "eta": (0, 100),
    "warm_up": (0, 1000),
    "max_weight_ratio": (1, math.inf),
    "selector_hidden": (2, 1024),
    "selector_learning_rate": (1e-8, 1e30),
    "selectivenet_penalty": (0, 1000),
    "selectivenet_share": (0.01, 1),
    "gambler_reward": (1, 1000),
    "adaptive_momentum": (0, 0.999),
}

PRESETS: dict[str, dict[str, Any]] = {
    # Algorithm 1 as printed: one predictor that is judged on its own training rows, a selector of the
    # same size that sees only the inputs, no second head or linear start, and step 4 from the first
    # round with no bound.
    "paper": {
        "members": 1,
        "size_weight": 0.0,
        "linear_start": False,
        "beta": 2.0,
        "eta": 2.0,
        "warm_up": 0,
        "max_weight_ratio": math.inf,
        "selector_hidden": Settings.hidden,
        "selector_learning_rate": Settings.learning_rate,
        "selector_sees_margin": False,
    },
}
FOR_OWN_LABELS: dict[str, Any] = {"size_weight": 0.0, "rounds": 12}
"""The defaults that differ for a user's own label. It has no size to learn from, and need not be linear."""

FOR_LOANS: dict[str, Any] = {
    "network": "mlp",
    "size_weight": 0.0,
    "embedding": 1,
    "learning_rate": 2e-3,
    "selector_learning_rate": 2e-3,
}
"""A loan has no sequence, size or symbol. On a few hundred bad loans, faster networks grow overconfident."""

FOR_ANY_ROWS: dict[str, Any] = {
    "network": "mlp",
    "size_weight": 0.0,
    "embedding": 0,
    "selector_hidden": 32,
    "warm_up": 6,
}
"""For the scikit-learn classifier. Its rows may be few, and its selector may have shapes to learn."""

PRESETS["default"] = {name: getattr(Settings(), name) for name in PRESETS["paper"]}
