"""The configuration of a benchmark's run: its keys, their checks, and TOML in and out."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
import tomli_w
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from volsel.benchmarks.dataset import Dataset
from volsel.benchmarks.discovery import find
from volsel.benchmarks.options import Options
from volsel.benchmarks.protocol import Benchmark, Mixture
from volsel.choices import NEURAL_METHODS, SWEEPS
from volsel.config import explain, name_list, preset_of, read_toml, suggest
from volsel.errors import ConfigError
from volsel.learn.settings import Settings
from volsel.sections import keyword, lower

_Model = TypeVar("_Model", bound=BaseModel)

SIZES = ("informative", "uninformative")
_OF_MIXTURES = ("share", "noise_gap")
_SYMBOLS = {"alpha": "share", "lambda": "noise_gap", "α": "share", "λ": "noise_gap", "β": "beta", "η": "eta"}
_FIXED = {"model.size_weight": 0.0, "model.linear_start": False, "model.embedding": 1}  # no size, no symbol
_OF_SERIES = ("model.network", "model.stretch", "model.burn_in", "model.window")
_OF_BACKBONES = "model.mixed_precision"
_DEFAULTS = {"model.members": 1, "model.rounds": 12, "model.weight_decay": 0.1, "model.batch_rows": 128}


@dataclass(frozen=True)
class Point:
    """One setting of the data and the model: the run's own, or one of a sweep."""

    benchmark: Benchmark
    options: Options

    @property
    def model(self) -> Settings:
        return self.options.model

    @property
    def methods(self) -> list[str]:
        return self.options.methods

    def draw(self, content: Any, seed: int) -> Dataset:
        return self.benchmark.draw(content, np.random.default_rng(seed))


@dataclass(frozen=True)
class BenchmarkConfig:
    name: str
    benchmark: Benchmark
    options: Options

    @property
    def seeds(self) -> range:
        return range(self.options.seed, self.options.seed + self.options.seeds)

    @property
    def point(self) -> Point:
        return Point(self.benchmark, self.options)

    def swept(self, name: str, value: float) -> Point:
        """Only the methods that read β or η are trained again for one."""
        with at(f"at {name} = {value:g} of the sweep"):
            if name in _OF_MIXTURES:
                values = _with_share(self.benchmark.model_dump(), {name: value})
                return Point(_validated(type(self.benchmark), values), self.options)
            readers = ("soft-abstain", *(self.benchmark.rules if name == "beta" else ()))
            if not (methods := [method for method in self.options.methods if method in readers]):
                raise ConfigError(f"it needs {' or '.join(readers)} among the methods.")
            changes = {"methods": methods, "model": asdict(self.options.model) | {name: value}}
            return Point(self.benchmark, _validated(Options, dict(self.options) | changes))

    def to_toml(self) -> str:
        options = self.options.model_dump(exclude_none=True)
        keys = keys_of(type(self.benchmark))
        options["model"] = {key: x for key, x in options["model"].items() if f"model.{key}" in keys}
        options |= {"data": str(self.options.data)} if self.options.data else {}
        own = self.benchmark.model_dump(mode="json", exclude_none=True)
        return tomli_w.dumps({"benchmark": self.name} | own | options)


def keys_of(kind: type[Benchmark]) -> list[str]:
    """All that it can be given. No other would have an effect."""
    is_mixture, idle = issubclass(kind, Mixture), {*_FIXED, *(() if kind.series else _OF_SERIES)}
    idle |= {_OF_BACKBONES} if kind.backbone is Benchmark.backbone else set()
    keys = [
        *kind.model_fields,
        *["share"] * is_mixture,
        *(key for key in Options.model_fields if key not in ("model", "sweep")),
        *(f"model.{name}" for name in ("preset", *(field.name for field in fields(Settings)))),
        *(f"sweep.{name}" for name in SWEEPS if is_mixture or name not in _OF_MIXTURES),
    ]
    return [key for key in keys if key not in idle]


def configure(name: str | os.PathLike[str], *overrides: Mapping[str, Any]) -> BenchmarkConfig:
    """For a benchmark's name, or a TOML file that gives one. A later layer of overrides wins."""
    stored: dict[str, Any] = {}
    if (file := Path(name).expanduser()).suffix.lower() == ".toml":
        stored = read_toml(file)
        if not isinstance(name := stored.pop("benchmark", None), str):
            raise ConfigError(f'{file}: names no benchmark. Add benchmark = "NAME" at its top.')
        if isinstance(stored.get("data"), str):
            stored["data"] = file.parent / Path(stored["data"]).expanduser()
    name = keyword(os.fspath(name))
    kind = find(name)
    flat = _defaults(kind, name)
    for layer in (stored, *overrides):
        given = _flat(layer, name, keys_of(kind))
        if preset := given.pop("model.preset", None):
            flat |= _preset(kind, name, preset)
        if isinstance(layer.get("sweep"), str | list | tuple):  # it replaces earlier ones
            flat = {key: value for key, value in flat.items() if not key.startswith("sweep.")}
        flat = _with_share(flat, given)
    if lower(flat["model.optimiser"]) != "adam" and not any("model.halve_after" in x for x in overrides):
        flat["model.halve_after"] = ()  # a preset's, for an optimiser that has since been changed
    flat |= _FIXED | {"model.network": lower(flat["model.network"])}

    nested: dict[str, Any] = {}
    for key, value in flat.items():
        section, _, leaf = key.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[leaf] = value
    if missing := [key for key in kind.model_fields if key not in nested]:
        raise ConfigError(f"{name} needs --set {missing[0]}=VALUE.")
    benchmark = _validated(kind, {key: nested.pop(key) for key in kind.model_fields})
    options = _validated(Options, nested)
    methods = (*NEURAL_METHODS, *kind.rules)
    if unknown := [method for method in options.methods if method not in methods]:
        raise ConfigError(f"methods names {unknown[0]!r}, and those of {name} are {', '.join(methods)}.")
    sweeps = {key: sorted(set(values)) for key, values in options.sweep.items()}
    tidied = {"data": options.data and options.data.expanduser().resolve(), "sweep": sweeps}
    config = BenchmarkConfig(name, benchmark, options.model_copy(update=tidied))
    # Of the values that nobody typed, those that these sizes or methods rule out are left out.
    usual = {key: _possible(config, key) for key in sweeps if flat[f"sweep.{key}"] is SWEEPS[key]}
    possible = {key: values for key, values in (sweeps | usual).items() if values}
    return replace(config, options=config.options.model_copy(update={"sweep": possible or sweeps}))


@contextmanager
def at(where: str) -> Iterator[None]:
    """For an error about a value that follows from another."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{where}: {error}" if where else str(error)) from error.__cause__


def _possible(config: BenchmarkConfig, name: str) -> list[float]:
    values = []
    for value in SWEEPS[name]:
        with suppress(ConfigError):
            config.swept(name, value)
            values.append(value)
    return values


def _defaults(kind: type[Benchmark], name: str) -> dict[str, Any]:
    fields = {**Options.model_fields, **kind.model_fields}
    flat = {key: x.get_default(call_default_factory=True) for key, x in fields.items() if not x.is_required()}
    flat |= {f"model.{key}": value for key, value in vars(Settings()).items()} | _DEFAULTS
    flat |= {"methods": [*NEURAL_METHODS, *kind.rules], "model.network": "lstm" if kind.series else "mlp"}
    del flat["sweep"]
    return _with_share(flat, _flat(kind.defaults, name, keys_of(kind)))


def _preset(kind: type[Benchmark], name: str, preset: Any) -> dict[str, Any]:
    """`default` undoes `paper`."""
    preset_of(preset)  # refuses any other
    defaults = _defaults(kind, name)
    same_size = {f"model.selector_{key}": defaults[f"model.{key}"] for key in ("hidden", "learning_rate")}
    paper = preset_of("paper") | same_size | _flat(kind.paper, name, keys_of(kind))
    return paper if lower(preset) == "paper" else {key: defaults[key] for key in paper if key in defaults}


def _flat(layer: Mapping[str, Any], name: str, keys: list[str]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in layer.items():
        if key == "sweep" and isinstance(value, str | list | tuple):
            value = _sweeps(value, keys)
        if key in ("model", "sweep") and isinstance(value, Mapping):
            flat |= _flat({f"{key}.{leaf}": x for leaf, x in value.items()}, name, keys)
        elif key in keys:
            flat |= {} if value is None else {key: value}
        elif value is not None:
            section, dot, leaf = key.rpartition(".")
            meant = section + dot + _SYMBOLS.get(lower(leaf), leaf)
            if meant not in keys and (
                meant in (*_FIXED, *_OF_SERIES, _OF_BACKBONES) or meant.endswith((*SIZES, *_OF_MIXTURES))
            ):
                raise ConfigError(f"{key} does not apply to {name}.")
            raise ConfigError(f"{name} has no setting {key!r}. {suggest(meant, keys)}")
    return flat


def _sweeps(asked: Any, keys: list[str]) -> dict[str, Any]:
    """From `all`, names, or a name with its values, such as `eta=0,1,2`."""
    sweeps: dict[str, Any] = {}
    for text in [asked] if isinstance(asked, str) else map(str, asked):
        names, equals, values = text.partition("=")
        for name in (x.replace("-", "_") for x in name_list(names)):
            if name == "all":
                sweeps |= {key: x for key, x in SWEEPS.items() if f"sweep.{key}" in keys}
            elif name != "none":
                name = _SYMBOLS.get(name, name).removeprefix("model.")
                sweeps[name] = values.strip("[] ") if equals else SWEEPS.get(name, ())
    return sweeps


def _with_share(earlier: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A share keeps the total. Given beside one size, it sets the other."""
    merged = {key: value for key, value in {**earlier, **given}.items() if key != "share"}
    if "share" not in given:
        return merged
    share = _checked("share", given["share"], Annotated[float, Field(ge=0.01, le=0.99)])
    informative, uninformative = (_checked(key, merged[key], int) for key in SIZES)
    if all(key in given for key in SIZES):
        raise ConfigError("share, informative and uninformative were all given. Give at most two.")
    if "informative" in given:
        return merged | {"uninformative": round(informative * (1 - share) / share)}
    if "uninformative" in given:
        return merged | {"informative": round(uninformative * share / (1 - share))}
    total = informative + uninformative
    return merged | {"informative": round(total * share), "uninformative": total - round(total * share)}


def _checked(key: str, value: Any, kind: Any) -> Any:
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        raise ConfigError(explain(error.errors()[0] | {"loc": (key,)})) from None


def _validated(kind: type[_Model], values: Mapping[str, Any]) -> _Model:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise ConfigError(" ".join(map(explain, error.errors()))) from None
