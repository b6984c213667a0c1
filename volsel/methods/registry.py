"""Methods by name."""

import torch

from volsel.learn.algorithms import confidence, soft_abstain
from volsel.learn.settings import Settings
from volsel.methods.har import HAR_TERMS, LEVERAGE_TERMS, Har
from volsel.methods.mean_reversion import MeanReversion
from volsel.methods.neural import Algorithm, Neural
from volsel.methods.protocol import Method

NEURAL: dict[str, Algorithm] = {"soft-abstain": soft_abstain, "confidence": confidence}
SIMPLE_RULES: dict[str, Method] = {
    "har": Har(HAR_TERMS),
    "har-leverage": Har(HAR_TERMS + LEVERAGE_TERMS),
    "mean-reversion": MeanReversion(),
}


def make_method(name: str, settings: Settings, device: torch.device) -> Method:
    return Neural(NEURAL[name], settings, device) if name in NEURAL else SIMPLE_RULES[name]
