"""AdamW for a stack of networks, in which each has its own clipping, learning rate and number of steps."""

from collections.abc import Sequence

import torch
from torch import Tensor

_BETAS, _EPSILON = (0.9, 0.999), 1e-8
_LONGEST_GRADIENT = 1.0
_RISING_SHARE = 0.25  # of the learning rate's one cycle


class AdamW:
    """Every tensor has the network first. With the weights in one tensor, a step is a dozen operations."""

    def __init__(self, weights: Sequence[Tensor], learning_rate: float, weight_decay: float) -> None:
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        self.moments = [(torch.zeros_like(part), torch.zeros_like(part)) for part in weights]
        self.steps_done = torch.zeros(len(weights[0]), dtype=torch.float64)

    def schedule(self, steps: Tensor, epoch: int, epochs: int) -> Tensor:
        """The factors of the next epoch, (steps, 5, networks), on the host. `steps` is each network's.

        Past a network's last step they leave it as it is.
        """
        step = torch.arange(int(steps.max()), dtype=torch.float64)[:, None]
        active, progress = (step < steps).double(), (epoch + (step + 0.5) / steps) / epochs
        share = torch.minimum(progress / _RISING_SHARE, (1 - progress) / (1 - _RISING_SHARE))
        rate, count = self.learning_rate * share * active, self.steps_done + step + 1
        self.steps_done = self.steps_done + steps
        factors = (
            active * (1 - _BETAS[0]),
            active * (1 - _BETAS[1]),
            (1 - _BETAS[1] ** count).rsqrt(),
            rate / (1 - _BETAS[0] ** count),
            1 - rate * self.weight_decay,
        )
        return torch.stack(factors, dim=1).float()

    def step(self, weights: Sequence[Tensor], gradients: Sequence[Tensor], factors: Tensor) -> None:
        squares = torch.stack([part.square().reshape(len(part), -1).sum(1) for part in gradients]).sum(0)
        clip = (_LONGEST_GRADIENT / (squares.sqrt() + 1e-6)).clamp(max=1)
        factors = torch.cat([clip[None], factors])
        for part, gradient, (mean, square) in zip(weights, gradients, self.moments, strict=True):
            shape = 6, -1, *[1] * (part.dim() - 1)
            clip, to_mean, to_square, unbias, rate, decay = factors.to(part.dtype).view(shape)
            gradient = gradient * clip
            mean.lerp_(gradient, to_mean)
            square.lerp_(gradient.square(), to_square)
            part.mul_(decay).addcdiv_(mean * rate, square.sqrt().mul_(unbias).add_(_EPSILON), value=-1)
