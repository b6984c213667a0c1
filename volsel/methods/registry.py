"""Methods by name."""

from functools import partial

import torch

from volsel.config import Config
from volsel.learn.algorithms import confidence, soft_abstain
from volsel.learn.objectives import CrossEntropy, DeepGambler, SelectiveNet, SelfAdaptive
from volsel.learn.own_body import BUILT_IN, OwnBodies
from volsel.learn.predictor import Objective
from volsel.methods.har import HAR_TERMS, LEVERAGE_TERMS, Har
from volsel.methods.lending.rules import Grade, HazardAlone
from volsel.methods.mean_reversion import MeanReversion
from volsel.methods.neural import Neural
from volsel.methods.protocol import Method
from volsel.methods.rules import Logistic, Majority, Persistence
from volsel.methods.tabular import LightGBM

SIMPLE_RULES: dict[str, Method] = {
    "har": Har(HAR_TERMS),
    "har-leverage": Har(HAR_TERMS + LEVERAGE_TERMS),
    "mean-reversion": MeanReversion(),
    "persistence": Persistence(),
    "majority": Majority(),
    "logistic": Logistic(),
    "grade": Grade(),
    "hazard": HazardAlone(),
}


def objective_of(name: str, coverage: float, from_scratch: bool = False) -> Objective:
    """Of a neural method. `from_scratch`, with no linear start, SelectiveNet needs a warm-up too."""
    rivals: dict[str, Objective] = {
        "selectivenet": partial(SelectiveNet, coverage=coverage, warms_up=from_scratch),
        "deep-gambler": DeepGambler,
        "self-adaptive": SelfAdaptive,
    }
    return rivals.get(name, CrossEntropy)


def make_method(name: str, config: Config, device: torch.device, own: OwnBodies = BUILT_IN) -> Method:
    if name in SIMPLE_RULES:
        return SIMPLE_RULES[name]
    if name == "lightgbm":
        return LightGBM(config.lightgbm)
    bodies = own if name == "soft-abstain" else OwnBodies(own.predictor)
    text = f"{name} {config.model} on {device.type}"
    identity = text if bodies == BUILT_IN else None
    if name in ("soft-abstain", "confidence"):
        team = text.removeprefix(name) if own.predictor is None else None  # not every module can be copied
        algorithm = soft_abstain if name == "soft-abstain" else confidence
        return Neural(algorithm, config.model, device, bodies, identity, team)
    if identity and name == "selectivenet":
        identity += f" at {config.coverage}"
    algorithm = partial(confidence, objective=objective_of(name, config.coverage))
    return Neural(algorithm, config.model, device, bodies, identity, scores_are_odds=False)
