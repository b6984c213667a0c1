"""The formulas of Algorithm 1. Each loss is one value a row."""

import math

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

_DEGREES_OF_FREEDOM = 5.0


def weighted_cross_entropy(logits: Tensor, label: Tensor, weight: Tensor) -> Tensor:
    """Step 1: −γ log f(x)[y]."""
    return -weight * logits.log_softmax(-1).gather(-1, label[..., None])[..., 0]


def selector_loss(logit: Tensor, was_right: Tensor, beta: float) -> Tensor:
    """Step 3: −[z log g + β (1 − z) log(1 − g)], with g the sigmoid of `logit`."""
    return -torch.where(was_right, logsigmoid(logit), beta * logsigmoid(-logit))


def upweight(weights: Tensor, accepted: Tensor, eta: float, max_ratio: float = math.inf) -> Tensor:
    """Step 4: multiply γ by 1 + η where g > ½, and normalise to a sum of one.

    No weight falls more than `max_ratio` behind the largest, or rejected rows would starve.
    """
    weights = weights * (1 + eta * accepted)
    weights = weights.clamp(min=weights.max() / max_ratio)
    return weights / weights.sum()


def student_t_loss(location: Tensor, log_scale: Tensor, size: Tensor) -> Tensor:
    """log σ + (ν + 1) / 2 · log(1 + ((size − μ) / σ)² / ν): minus the log density, less its constant."""
    residual = (size - location) * torch.exp(-log_scale)
    return log_scale + (_DEGREES_OF_FREEDOM + 1) / 2 * torch.log1p(residual**2 / _DEGREES_OF_FREEDOM)
