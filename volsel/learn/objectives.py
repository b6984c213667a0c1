"""What a predictor's class outputs are trained on, and the score that they give.

`outputs` is (..., classes + extra outputs). `label` has an entry for each labelled row.
"""

import torch
from torch import Tensor

from volsel.config.model import Settings
from volsel.errors import ConfigError
from volsel.learn.batches import Batch
from volsel.learn.losses import cross_entropy, gambler_loss, margin, selectivenet_loss, self_adaptive_loss


class CrossEntropy:
    """Step 1 of Algorithm 1. Its score is the predictor's confidence."""

    def __init__(self, label: Tensor, classes: int, settings: Settings) -> None:
        self.label, self.classes, self.settings = label, classes, settings

    @property
    def outputs(self) -> int:
        return self.classes

    @property
    def class_heads(self) -> list[int]:
        """Where each run of class logits begins."""
        return [0]

    def loss(self, outputs: Tensor, batch: Batch, warming_up: bool) -> Tensor:
        return cross_entropy(outputs[..., : self.classes], self.label.take(batch.row))

    def score(self, outputs: Tensor) -> Tensor:
        """As log odds."""
        return margin(outputs)


class SelectiveNet(CrossEntropy):
    """Geifman and El-Yaniv (2019). After the classes come g's logit and an auxiliary head's classes."""

    def __init__(
        self, label: Tensor, classes: int, settings: Settings, coverage: float, warms_up: bool = False
    ) -> None:
        super().__init__(label, classes, settings)
        self.coverage, self.warms_up = coverage, warms_up

    @property
    def outputs(self) -> int:
        return 2 * self.classes + 1

    @property
    def class_heads(self) -> list[int]:
        return [0, self.classes + 1]

    def loss(self, outputs: Tensor, batch: Batch, warming_up: bool) -> Tensor:
        if warming_up and self.warms_up:
            return super().loss(outputs, batch, warming_up)
        auxiliary = cross_entropy(outputs[..., self.classes + 1 :], self.label.take(batch.row))
        selective = selectivenet_loss(
            super().loss(outputs, batch, warming_up),
            self.score(outputs).sigmoid(),
            batch.scored,
            self.coverage,
            self.settings.selectivenet_penalty,
        )
        return torch.lerp(auxiliary, selective, self.settings.selectivenet_share)

    def score(self, outputs: Tensor) -> Tensor:
        """g's logit. It gets the head start that Algorithm 1's selector has."""
        start = margin(outputs[..., : self.classes]).detach() if self.settings.selector_sees_margin else 0
        return outputs[..., self.classes] + start


class _AbstainClass(CrossEntropy):
    """One more class, which means "abstain". The score is one less its probability."""

    @property
    def outputs(self) -> int:
        return self.classes + 1

    def score(self, outputs: Tensor) -> Tensor:
        return outputs[..., : self.classes].logsumexp(-1) - outputs[..., self.classes]


def check_gambler_reward(settings: Settings, classes: int) -> None:
    if not 1 < settings.gambler_reward < classes:
        raise ConfigError(
            f"model.gambler_reward must lie between 1 and the {classes} classes, and is "
            f"{settings.gambler_reward}: deep-gambler would always abstain, or never."
        )


class DeepGambler(_AbstainClass):
    """Liu et al. (2019), after a warm-up on cross-entropy."""

    def __init__(self, label: Tensor, classes: int, settings: Settings) -> None:
        super().__init__(label, classes, settings)
        check_gambler_reward(settings, classes)

    def loss(self, outputs: Tensor, batch: Batch, warming_up: bool) -> Tensor:
        if warming_up:
            return super().loss(outputs, batch, warming_up)
        return gambler_loss(outputs, self.label.take(batch.row), self.settings.gambler_reward)


class SelfAdaptive(_AbstainClass):
    """Huang et al. (2020). A row's trust in its label is a running mean of the probability given to it."""

    def __init__(self, label: Tensor, classes: int, settings: Settings) -> None:
        super().__init__(label, classes, settings)
        # Each member has its own. The last column takes what is written for rows that are only context.
        self.trust = label.new_ones(settings.members, len(label) + 1, dtype=torch.float32)

    def loss(self, outputs: Tensor, batch: Batch, warming_up: bool) -> Tensor:
        plain = super().loss(outputs, batch, warming_up)
        if warming_up:
            return plain
        place = batch.member, torch.where(batch.scored, batch.row, len(self.label))
        trust = torch.lerp(torch.exp(-plain.detach()), self.trust[place], self.settings.adaptive_momentum)
        self.trust[place] = trust
        return self_adaptive_loss(outputs, self.label.take(batch.row), trust)
