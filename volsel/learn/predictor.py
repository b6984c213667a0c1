"""The predictor f: an ensemble whose members each leave out some blocks of rows."""

from collections.abc import Sequence

import torch
from torch import Tensor

from volsel.learn.losses import student_t_loss, weighted_cross_entropy
from volsel.learn.networks import Network
from volsel.learn.rows import Inputs, Targets
from volsel.learn.settings import Settings
from volsel.learn.trainer import Trainer

SIZE_OUTPUTS = 2  # after the class logits: the location and the log scale of the size


class Predictor:
    """Member m leaves out the blocks that equal m, modulo the members. A lone member leaves out none."""

    def __init__(
        self, inputs: Inputs, targets: Targets, classes: int, settings: Settings, key: Sequence[int]
    ) -> None:
        self.inputs, self.targets, self.classes, self.settings = inputs, targets, classes, settings
        count, known = settings.members, targets.known
        self.members = [Trainer(inputs, classes + SIZE_OUTPUTS, settings, (*key, m)) for m in range(count)]
        self.judges = [known & (targets.block % count == m) for m in range(count)]
        self.trains_on = [known & ~rows for rows in self.judges] if count > 1 else [known]
        if not all(rows.any() for rows in self.judges):
            raise ValueError(f"each of the {count} members needs a block of labelled rows to leave out")

    @property
    def networks(self) -> list[Network]:
        return [member.network for member in self.members]

    def train_epoch(self, weights: Tensor) -> float:
        """Step 1. `weights` is γ, one for each labelled row; the size head is not weighted by it."""
        known = self.targets.known
        around_one = (weights * len(weights)).to(self.targets.size.dtype)
        row_weight = torch.zeros_like(self.targets.size).masked_scatter(known, around_one)
        label, size = self.targets.label.clamp(min=0), torch.where(known, self.targets.size, 0)

        def row_loss(outputs: Tensor, index: Tensor) -> Tensor:
            loss = weighted_cross_entropy(outputs[..., : self.classes], label[index], row_weight[index])
            if self.settings.size_weight:
                size_loss = student_t_loss(outputs[..., -2], outputs[..., -1], size[index])
                loss = loss + self.settings.size_weight * size_loss
            return loss

        pairs = zip(self.members, self.trains_on, strict=True)
        return sum(member.train_epoch(self.inputs, rows, row_loss) for member, rows in pairs) / len(
            self.members
        )

    def held_out_logits(self) -> Tensor:
        """Class logits for each labelled row, from the member that did not train on it."""
        logits = self.inputs.features.new_zeros(len(self.targets.label), self.classes)
        for member, rows in zip(self.members, self.judges, strict=True):
            logits[rows] = member.outputs(self.inputs, rows)[:, : self.classes]
        return logits[self.targets.known]
