"""Adam for a stack of networks, in which each has its own clipping, learning rate and number of steps."""

from collections.abc import Sequence

import torch
from torch import Tensor

from volsel.config.model import Settings

_BETAS, _EPSILON = (0.9, 0.999), 1e-8
_LONGEST_GRADIENT = 1.0
_RISING_SHARE = 0.25  # of the learning rate's one cycle


class Adam:
    """Every tensor has the network first. With the weights in one tensor, a step is a dozen operations.

    `adamw` clips the gradient, decays the weights apart from it, and takes the rate through one cycle.
    `adam` is the paper's: no clipping, the decay added to the gradient, and a rate that only halves.
    """

    def __init__(self, weights: Sequence[Tensor], settings: Settings) -> None:
        self.settings, self.is_plain = settings, settings.optimiser == "adam"
        self.moments = [(torch.zeros_like(part), torch.zeros_like(part)) for part in weights]
        self.steps_done = torch.zeros(len(weights[0]), dtype=torch.float64)

    def schedule(self, steps: Tensor, epoch: int) -> Tensor:
        """The factors of the next epoch, (steps, 5, networks), on the host. `steps` is each network's.

        Past a network's last step they leave it as it is.
        """
        step = torch.arange(int(steps.max()), dtype=torch.float64)[:, None]
        active, count = (step < steps).double(), self.steps_done + step + 1
        rate = self.settings.learning_rate * self._share(epoch, (step + 0.5) / steps) * active
        self.steps_done = self.steps_done + steps
        factors = (
            active * (1 - _BETAS[0]),
            active * (1 - _BETAS[1]),
            (1 - _BETAS[1] ** count).rsqrt(),
            rate / (1 - _BETAS[0] ** count),
            1 - rate * (0 if self.is_plain else self.settings.weight_decay),
        )
        return torch.stack(factors, dim=1).float()

    def _share(self, epoch: int, within: Tensor) -> Tensor | float:
        """Of the learning rate."""
        if self.is_plain:
            return 0.5 ** sum(epoch >= done for done in self.settings.halve_after)
        progress = (epoch + within) / self.settings.rounds
        return torch.minimum(progress / _RISING_SHARE, (1 - progress) / (1 - _RISING_SHARE))

    def _gradients(self, weights: Sequence[Tensor], raw: Sequence[Tensor]) -> list[Tensor]:
        if self.is_plain:
            return [
                x.add(part, alpha=self.settings.weight_decay) for x, part in zip(raw, weights, strict=True)
            ]
        squares = torch.stack([x.square().reshape(len(x), -1).sum(1) for x in raw]).sum(0)
        clip = (_LONGEST_GRADIENT / (squares.sqrt() + 1e-6)).clamp(max=1)
        return [x * clip.to(x.dtype).view(-1, *[1] * (x.dim() - 1)) for x in raw]

    def step(self, weights: Sequence[Tensor], gradients: Sequence[Tensor], factors: Tensor) -> None:
        gradients = self._gradients(weights, gradients)
        for part, gradient, (mean, square) in zip(weights, gradients, self.moments, strict=True):
            shape = 5, -1, *[1] * (part.dim() - 1)
            to_mean, to_square, unbias, rate, decay = factors.to(part.dtype).view(shape)
            mean.lerp_(gradient, to_mean)
            square.lerp_(gradient.square(), to_square)
            part.mul_(decay).addcdiv_(mean * rate, square.sqrt().mul_(unbias).add_(_EPSILON), value=-1)
