"""Models to plain values and arrays, and back. Nothing in them is code."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from volsel.errors import UsageError
from volsel.extras import require_extra
from volsel.learn.classifier import SelectiveClassifier
from volsel.learn.device import HOST
from volsel.learn.networks import Networks
from volsel.learn.settings import Settings
from volsel.methods.har import HarModel, Regression
from volsel.methods.lending.encoder import Encoder
from volsel.methods.lending.hazard import Hazard
from volsel.methods.lending.method import LoanModel
from volsel.methods.lending.rules import Grade, HazardAlone
from volsel.methods.lending.seasoning import Seasoning
from volsel.methods.mean_reversion import MeanReversionModel
from volsel.methods.neural import Calibration, NeuralModel
from volsel.methods.protocol import Model
from volsel.methods.registry import objective_of
from volsel.methods.rules import Linear, MajorityModel, PersistenceModel
from volsel.methods.scaler import Scaler
from volsel.methods.tabular import Boosted, TabularModel
from volsel.tasks.samples import Start

Parts = Mapping[str, Any]
"""Nested tables and lists, of what JSON holds and of numeric arrays."""

_RULES: dict[str, Model] = {"grade": Grade(), "hazard": HazardAlone()}
_OWN = "a model with your own classifier or torch module holds code, so it cannot be saved. It still scores."


def parts_of(model: Model) -> Parts:
    match model:
        case LoanModel(hazard=hazard):
            return {
                "encoder": vars(hazard.encoder),
                "seasoning": vars(hazard.seasoning),
                "weights": hazard.weights,
                "start": vars(model.start),
                "service_fee": model.service_fee,
                "capped_months": model.capped_months,
                "inner": parts_of(model.inner),
            }
        case NeuralModel(classifier=classifier):
            return {
                "scaler": _scaler_parts(model.scaler),
                "calibration": asdict(model.calibration),
                "classes": classifier.classes,
                "members": [_network_parts(networks) for networks in classifier.members],
                "selector": classifier.selector and _network_parts(classifier.selector),
            }
        case TabularModel(logits=Boosted() as boosted):
            trees = np.frombuffer(boosted.booster.model_to_string().encode(), np.uint8)
            return {"scaler": _scaler_parts(boosted.scaler), "slope": model.slope, "trees": trees}
        case TabularModel(logits=Linear() as linear):
            return vars(linear) | {"scaler": _scaler_parts(linear.scaler), "slope": model.slope}
        case HarModel():
            own = [[symbol, vars(regression)] for symbol, regression in model.own.items()]
            return {"terms": model.terms, "own": own, "pooled": vars(model.pooled)}
        case PersistenceModel():
            return {"regression": parts_of(model.regression)}
        case MeanReversionModel() | MajorityModel() | Grade() | HazardAlone():
            return vars(model)
    raise UsageError(_OWN)


def model_from(parts: Parts, method: str, settings: Settings) -> Model:
    """Each kind of model has a part that no other has."""
    match parts:
        case {"encoder": given, "start": start}:
            words = tuple((name, word) for name, word in given["words"])
            numbers, gaps = tuple(given["numbers"]), tuple(given["gaps"])
            encoder = Encoder(numbers, given["mean"], given["spread"], gaps, words)
            return LoanModel(
                Hazard(encoder, Seasoning(**parts["seasoning"]), parts["weights"]),
                Start(start["feature"], tuple(start["slopes"]), tuple(start["levels"])),
                _RULES.get(method) or model_from(parts["inner"], method, settings),
                parts["service_fee"],
                parts.get("capped_months", 0),
            )
        case {"members": _}:
            return _neural_from(parts, method, settings)
        case {"trees": trees}:
            require_extra("lightgbm", "lightgbm")
            import lightgbm

            booster = lightgbm.Booster(model_str=trees.tobytes().decode())
            return TabularModel(Boosted(booster, _scaler_from(parts)), parts["slope"])
        case {"intercepts": intercepts}:
            linear = Linear(_scaler_from(parts), parts["weights"], intercepts, parts["seen"])
            return TabularModel(linear, parts["slope"])
        case {"pooled": pooled}:
            own = {symbol: Regression(**regression) for symbol, regression in parts["own"]}
            return HarModel(tuple(parts["terms"]), own, Regression(**pooled))
        case {"regression": regression}:
            return PersistenceModel(model_from(regression, method, settings))
        case {"shares": shares}:
            return MajorityModel(shares)
    return MeanReversionModel(parts["slope"])


def _neural_from(parts: Parts, method: str, settings: Settings) -> NeuralModel:
    # The coverage shapes SelectiveNet's loss, and not its score.
    objective = objective_of(method, coverage=1.0)(
        torch.zeros(0, dtype=torch.long), parts["classes"], settings
    )
    classifier = SelectiveClassifier(
        [_networks_from(member) for member in parts["members"]],
        parts["classes"],
        settings,
        selector=parts["selector"] and _networks_from(parts["selector"]),
        score=objective.score,
    )
    return NeuralModel(_scaler_from(parts), classifier, Calibration(**parts["calibration"]), HOST)


def _scaler_parts(scaler: Scaler) -> Parts:
    return vars(scaler) | {"symbols": scaler.symbols.tolist()}


def _scaler_from(parts: Parts) -> Scaler:
    return Scaler(**parts["scaler"] | {"symbols": np.array(parts["scaler"]["symbols"], str)})


def _network_parts(networks: Networks) -> Parts:
    if networks.own_body is not None:
        raise UsageError(_OWN)
    return {
        key: {name: x.numpy() for name, x in getattr(networks, key).items()} for key in ("weights", "start")
    }


def _networks_from(parts: Parts) -> Networks:
    weights, start = (
        {name: torch.tensor(x) for name, x in parts[key].items()} for key in ("weights", "start")
    )
    return Networks(weights, start)
