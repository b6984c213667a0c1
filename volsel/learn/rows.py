"""Rows that stay on the device, and the windows and stretches that are cut from them by index."""

from dataclasses import dataclass, fields
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class _OnDevice:
    def to(self, device: torch.device) -> Self:
        return type(self)(**{field.name: getattr(self, field.name).to(device) for field in fields(self)})


@dataclass(frozen=True)
class Inputs(_OnDevice):
    """Series laid end to end, each in order of time. Rows with no order are series of length one."""

    features: Tensor  # (rows, features), standardised
    entity: Tensor  # (rows,), which embedding the row takes; 0 is "never seen"
    position: Tensor  # (rows,), how many rows of its series come before it
    noisy: Tensor  # (features,), true where training adds noise

    def windows(self, ends: Tensor, length: int) -> tuple[Tensor, Tensor]:
        """Indices of the `length` rows up to each of `ends`, and which of them are in its series."""
        back = torch.arange(length - 1, -1, -1, device=ends.device)
        return (ends[:, None] - back).clamp(min=0), back <= self.position[ends, None]


@dataclass(frozen=True)
class Targets(_OnDevice):
    """What there is to learn about each row of an `Inputs`."""

    label: Tensor  # (rows,), the class, or -1 where the row is context and takes no loss
    size: Tensor  # (rows,), the second head's target, near unit scale
    block: Tensor  # (rows,), rows of one block are left out of a member together

    @property
    def known(self) -> Tensor:
        return self.label >= 0


@dataclass(frozen=True)
class Stretches:
    """Runs of consecutive rows, all (stretches, length). Each wanted row is `scored` in exactly one."""

    index: Tensor
    present: Tensor
    scored: Tensor

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, which: Tensor | slice) -> "Stretches":
        return Stretches(self.index[which], self.present[which], self.scored[which])


def cut_stretches(inputs: Inputs, wanted: Tensor, length: int, burn_in: int, shift: int = 0) -> Stretches:
    """Cover the `wanted` rows with stretches of `length` rows, each led by `burn_in` rows of context.

    One pass over a stretch does the work of `length` overlapping windows. `shift` moves the cuts.
    """
    row = torch.arange(len(wanted), device=wanted.device)
    first_row = row - ((inputs.position + shift) % length).minimum(inputs.position)
    rows = row[wanted]
    starts, counts = first_row[rows].unique_consecutive(return_counts=True)
    index, present = inputs.windows(rows[counts.cumsum(0) - 1], burn_in + length)
    return Stretches(index, present, present & wanted[index] & (index >= starts[:, None]))
