"""Algorithm 1 of "Learning to Abstain From Uninformative Data", and the same training without it.

`key` is a sequence of non-negative integers that fixes every random draw. Both functions give the
predictor the same draws, so with η = 0 they train the very same predictor.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from volsel.learn.classifier import SelectiveClassifier
from volsel.learn.losses import upweight
from volsel.learn.predictor import Predictor
from volsel.learn.rows import Inputs, Targets
from volsel.learn.selector import Selector
from volsel.learn.settings import Settings

_PREDICTOR, _SELECTOR = 1, 2


def soft_abstain(
    inputs: Inputs, targets: Targets, classes: int, settings: Settings, key: Sequence[int]
) -> SelectiveClassifier:
    """Iterative Soft Abstain: train the predictor f and the selector g in turns."""
    predictor = Predictor(inputs, targets, classes, settings, (*key, _PREDICTOR))
    selector = Selector(inputs, targets, classes, settings, (*key, _SELECTOR))
    labels = targets.label[targets.known]
    weights = _equal_weights(labels)
    warm_up = min(settings.warm_up, settings.rounds - 2)  # so that step 4 reaches even a short training

    for rounds_done in range(settings.rounds):
        predictor.train_epoch(weights)  # step 1
        logits = predictor.held_out_logits()
        was_right = logits.argmax(-1) == labels  # step 2
        selector.train_epoch(logits, was_right)  # step 3
        if rounds_done >= warm_up:  # step 4
            weights = upweight(weights, selector.accepts(logits), settings.eta, settings.max_weight_ratio)

    return SelectiveClassifier(predictor.networks, selector.trainer.network, settings)


def confidence(
    inputs: Inputs, targets: Targets, classes: int, settings: Settings, key: Sequence[int]
) -> SelectiveClassifier:
    """The same predictor on equal weights, scored by its largest class probability."""
    predictor = Predictor(inputs, targets, classes, settings, (*key, _PREDICTOR))
    weights = _equal_weights(targets.label[targets.known])
    for _ in range(settings.rounds):
        predictor.train_epoch(weights)
    return SelectiveClassifier(predictor.networks, None, settings)


def _equal_weights(labels: Tensor) -> Tensor:
    """In double precision: unbounded weights grow apart by 1 + η in every round."""
    return torch.full(labels.shape, 1 / len(labels), dtype=torch.float64, device=labels.device)
