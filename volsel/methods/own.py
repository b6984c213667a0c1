"""What a user brings as Python objects: scikit-learn classifiers, torch modules and strategies."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from volsel.choices import METHODS, NEURAL_METHODS
from volsel.config import OWN_NETWORKS, Config
from volsel.errors import ConfigError, UsageError
from volsel.learn.own_body import BUILT_IN, OwnBodies
from volsel.methods.tabular import SklearnMethod


@dataclass(frozen=True)
class Own:
    methods: Mapping[str, SklearnMethod] = field(default_factory=dict)
    bodies: OwnBodies = BUILT_IN
    strategies: Mapping[str, Any] = field(default_factory=dict)  # each with a function for its `positions`

    def describe(self) -> dict[str, str]:
        """By name, for the run's record. A configuration can hold only the names."""
        bodies = {role: body for role in OWN_NETWORKS if (body := getattr(self.bodies, role)) is not None}
        objects = {name: method.estimator for name, method in self.methods.items()} | bodies
        objects |= {name: strategy.positions for name, strategy in self.strategies.items()}
        return {name: getattr(thing, "__qualname__", None) or repr(thing) for name, thing in objects.items()}

    def check(self, config: Config) -> None:
        """Neither a configuration's object nor a passed one may be left out in silence."""
        needed = [
            name
            for name in config.own
            if name in (*OWN_NETWORKS, *config.methods, *config.trading.strategies)
        ]
        if missing := [name for name in needed if name not in self.describe()]:
            raise ConfigError(
                f"this configuration was run with your own {missing[0]}, which a file cannot hold. Pass it "
                "to volsel.backtest again, or delete it from the file's `own`, and its `methods` or "
                "`strategies`."
            )
        if self.bodies.predictor is not None and set(config.methods).isdisjoint(NEURAL_METHODS):
            raise UsageError(f"a predictor was given, and only these use one: {', '.join(NEURAL_METHODS)}.")
        if self.bodies.selector is not None and "soft-abstain" not in config.methods:
            raise UsageError("a selector was given, and only soft-abstain uses one. Add it to the methods.")


NOTHING = Own()


def name_methods(methods: Any) -> tuple[str | list[str] | None, dict[str, SklearnMethod]]:
    """From a mix of names and classifiers to the names of all, and the classifiers by name."""
    if methods is None or isinstance(methods, str):
        return methods, {}
    names: list[str] = []
    own: dict[str, SklearnMethod] = {}
    is_one = hasattr(methods, "fit") or not isinstance(methods, Iterable)  # an ensemble is iterable too
    for method in [methods] if is_one else methods:
        if isinstance(method, str):
            names.append(method)
            continue
        wrapped = method if isinstance(method, SklearnMethod) else SklearnMethod(method)
        name = _checked_name(wrapped)
        if name in (*METHODS, *OWN_NETWORKS, *own):
            raise UsageError(
                f'the name {name!r} is taken. Use volsel.SklearnMethod(estimator, name="another").'
            )
        names.append(name)
        own[name] = wrapped
    return names, own


def _checked_name(method: SklearnMethod) -> str:
    from sklearn.base import is_classifier  # slow to import, and only such a method needs it

    estimator = method.estimator
    if (
        isinstance(estimator, type)
        or not hasattr(estimator, "__sklearn_tags__")
        or not is_classifier(estimator)
    ):
        raise UsageError(
            f"a method is a name or a scikit-learn classifier, such as SVC(), not {estimator!r}."
        )
    name = type(estimator).__name__.lstrip("_")[:40] if method.name is None else method.name
    if not re.fullmatch(r"[a-z0-9][a-z0-9 ._-]{0,39}", name := str(name).strip().lower()):
        raise UsageError(
            f"{name!r} cannot name a method: use up to 40 letters, digits, spaces, dots and dashes."
        )
    return name
