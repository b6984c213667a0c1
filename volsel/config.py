"""The configuration of a run: its keys, their checks, and TOML in and out. Imports no torch."""

import contextlib
import dataclasses
import datetime as dt
import difflib
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import tomli_w
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from volsel.choices import (
    DEFAULT_NETWORKS,
    LOAN_RULES,
    METHODS,
    NEURAL_METHODS,
    NEXT_DAY_RULES,
    RULES_OF,
    STRATEGIES,
)
from volsel.conventions import as_path
from volsel.errors import ConfigError, UsageError
from volsel.extras import require_extra
from volsel.learn.settings import FOR_LOANS, FOR_OWN_LABELS, PRESETS, Settings
from volsel.sections import (
    DataConfig,
    Date,
    FeaturesConfig,
    LightGBMConfig,
    LoansConfig,
    Section,
    SeriesConfig,
    TaskConfig,
    TradingConfig,
    kind_of,
    listed,
    lower,
)

EMBEDDED = "embedded"
"""The `source` that stands for the prices that the arch package ships."""

OWN_NETWORKS = ("predictor", "selector")
MACHINE_KEYS = ("device", "jobs", "gpu_rows")  # they change no result beyond rounding

_TOML_ADVICE = {
    **dict.fromkeys(("Invalid hex", "Unescaped"), "Write a path with /, or between single quotes."),
    "Cannot declare": "Write a table's keys either all with dots, or all under its [heading].",
}
# By every version. Nobody types all of these.
_ALWAYS_STORED = {
    "refit",
    "train_window",
    "embargo_days",
    "methods",
    "coverage",
    "seed",
    "device",
    "model.network",
    "model.hidden",
    "model.embedding",
}
_Table = TypeVar("_Table", bound=BaseModel)
FILE_KEY = re.compile(r"data\.returns_file|series\.[^.]+\.file")


def name_list(value: Any) -> Any:
    names = listed(value)
    return (
        list(dict.fromkeys(lower(str(name)) for name in names)) if isinstance(names, list | tuple) else names
    )


def _folder(value: Any) -> Any:
    if value is not False and not (isinstance(value, str | os.PathLike) and os.fspath(value)):
        raise ValueError("write a folder, or false for none")
    return value and os.fspath(value)


def _address(value: str) -> str:
    if not re.fullmatch(r"((tcp|tls)://)?[^/\s]+:\d{1,5}/?", address := value.strip().lower()):
        raise ValueError("write the scheduler's address with its port, such as tcp://host:8786")
    return address.removesuffix("/")


def _span(value: Any) -> Any:
    if value is not None and not re.fullmatch(r"[1-9]\d{0,2}(y|q|mo)|never|expanding", lower(str(value))):
        raise ValueError("write a number of years, quarters or months, such as 1y, 2q or 6mo")
    return lower(value)


def months_in(span: str) -> int:
    """The months in a span such as `5y`, `1q` or `6mo`."""
    unit = span.lstrip("0123456789")
    return int(span.removesuffix(unit)) * {"y": 12, "q": 3, "mo": 1}[unit]


def _as_typed(model: Any) -> Any:
    if isinstance(model, dict) and "halve_after" in model:
        return model | {"halve_after": listed(model["halve_after"])}
    return model


Model = Annotated[Settings, BeforeValidator(_as_typed)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Seeds = Annotated[int, Field(ge=1, le=100)]
Device = Annotated[Literal["auto", "cpu", "cuda"], BeforeValidator(lower)]
Jobs = Annotated[int, Field(ge=1, le=1024)]
_Date = Date | None
_Span = Annotated[str, BeforeValidator(_span)]


class Config(BaseModel):
    model_config = Section.model_config

    source: str | None = None
    test_start: _Date = None
    test_end: _Date = None
    refit: _Span = "1y"
    train_window: _Span = "expanding"
    embargo_days: int = Field(0, ge=0, le=3650)
    methods: Annotated[list[str], BeforeValidator(name_list), Field(min_length=1)] = [
        *DEFAULT_NETWORKS,
        *NEXT_DAY_RULES,
    ]
    own: Annotated[list[str], BeforeValidator(name_list)] = []
    select: Annotated[Literal["coverage", "beta", "risk"], BeforeValidator(lower)] = "coverage"
    coverage: float = Field(0.2, gt=0, le=1)
    max_risk: float | None = Field(None, gt=0, lt=1)
    confidence_level: float = Field(0.95, gt=0.5, lt=1)
    risk_over: Annotated[Literal["year", "long-run"], BeforeValidator(lower)] = "year"
    tuned_until: _Date = None
    seed: Seed = 0
    seeds: Seeds = 1
    device: Device = "auto"
    jobs: Jobs | None = None
    gpu_rows: int = Field(4_000_000, ge=1)
    # Never written: they change no result, and a file that is passed on must not send data anywhere.
    scheduler: Annotated[str, AfterValidator(_address)] | None = Field(None, exclude=True)
    cache: Annotated[str | Literal[False], BeforeValidator(_folder)] | None = Field(None, exclude=True)
    data: DataConfig = DataConfig()
    series: dict[str, SeriesConfig] = {}
    task: TaskConfig = TaskConfig()
    features: FeaturesConfig = FeaturesConfig()
    model: Model = Settings()
    lightgbm: LightGBMConfig = LightGBMConfig()
    trading: TradingConfig = TradingConfig()
    loans: LoansConfig = LoansConfig()

    @property
    def on_loans(self) -> bool:
        return self.task.target == "loans"

    @property
    def is_walk_forward(self) -> bool:
        return self.loans.preset != "paper"

    @model_validator(mode="after")
    def _check_together(self) -> "Config":
        if self.test_start and self.test_end and self.test_end < self.test_start:
            raise ValueError(f"test_end {self.test_end} is before test_start {self.test_start}")
        if self.refit == "expanding" or self.train_window == "never":
            raise ValueError("refit takes a span or never, and train_window takes a span or expanding")
        if unknown := [name for name in self.methods if name not in {*METHODS, *self.own} - {*OWN_NETWORKS}]:
            raise ValueError(
                f"methods names {unknown[0]!r}, and the methods are {', '.join(map(repr, METHODS))}"
            )
        if self.select == "risk" and self.max_risk is None:
            raise ValueError("select = risk needs the largest acceptable risk, such as --max-risk 0.15")
        first = self.test_start or self.test_end
        if self.tuned_until and first and first < self.tuned_until:
            raise ValueError(
                f"these settings were tuned on the data before {self.tuned_until}, so a test on {first} "
                "would flatter them. Test from that date on, or tune again with an earlier --until"
            )
        return self

    @model_validator(mode="after")
    def _check_task(self) -> "Config":
        task = self.task
        unfit = _unfit_rules(task)
        if named := [name for name in self.methods if name in unfit]:
            raise ValueError(
                f"{named[0]} is no rule for this target. Its rules are {', '.join(_rules(task))}"
            )
        if task.target == "label" and not (task.features or self.features.extra or self.series):
            raise ValueError(
                'task.features must list the columns that were known on each row\'s date, or be "*" for all'
            )
        if task.target in ("label", "loans") and (self.lightgbm.target == "size" or self.model.size_weight):
            raise ValueError("a label has no size: model.size_weight must be 0, and lightgbm.target label")
        for name, series in self.series.items():
            if series.lag is None and kind_of(name, series) is None:
                raise ValueError(
                    f"series.{name}.lag must say how long after its date a value is published, such as 1 or "
                    f'"45d". Or set series.{name}.kind to implied, rate or instrument'
                )
        return self

    @model_validator(mode="after")
    def _check_trading(self) -> "Config":
        strategies = self.trading.strategies
        if unknown := [name for name in strategies if name not in {*STRATEGIES, *self.own}]:
            raise ValueError(
                f"trading.strategies names {unknown[0]!r}, and the strategies are {', '.join(STRATEGIES)}. "
                "None pays the change in realized variance, which nobody can buy"
            )
        if self.task.target == "label" and strategies != TradingConfig().strategies:
            raise ValueError("trading.strategies needs a target about variance: your own label has no P&L")
        if self.task.target == "above-implied" and "vol-target" in strategies:
            raise ValueError("vol-target needs a forecast of the variance's level, which above-implied lacks")
        return self

    @model_validator(mode="after")
    def _check_loans(self) -> "Config":
        """No setting may be ignored in silence."""
        for key in self._idle_keys():
            if getattr(self, key) != Config.model_fields[key].default:
                raise ValueError(
                    _IDLE.get(key, f"{key} does not apply to loans.preset = paper, a random split")
                )
        return self

    def _idle_keys(self) -> set[str]:
        if not self.on_loans:
            return {"loans"}
        dates = ("test_start", "test_end", "refit", "train_window", "embargo_days", "tuned_until")
        return {"series", "features", "trading", *(() if self.is_walk_forward else dates)}

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(exclude_none=True, exclude=self._idle_keys()))


_IDLE = {
    "loans": "the settings under loans apply only to a file of loans",
    "series": "side series do not apply to loans",
    "features": "the settings under features do not apply to loans. Name columns in loans.features",
    "trading": "strategies and the settings under trading do not apply to loans: every run funds the safest "
    "loans, and those with the best expected return",
}


def _rules(task: TaskConfig) -> tuple[str, ...]:
    return NEXT_DAY_RULES if task.is_next_day else RULES_OF[task.target]


def _unfit_rules(task: TaskConfig) -> set[str]:
    if task.target == "loans":
        return {*METHODS} - {*NEURAL_METHODS, "lightgbm", *LOAN_RULES}
    if task.target == "label":
        return {*NEXT_DAY_RULES, *LOAN_RULES}
    return {*LOAN_RULES, *("persistence",) * task.is_next_day}


_TASK_DEFAULTS = {"label": FOR_OWN_LABELS, "loans": FOR_LOANS}
_SECTIONS = {
    "data": list(DataConfig.model_fields),
    "series": [f"NAME.{key}" for key in SeriesConfig.model_fields],
    "task": list(TaskConfig.model_fields),
    "model": [field.name for field in dataclasses.fields(Settings)] + ["preset"],
    "features": list(FeaturesConfig.model_fields),
    "lightgbm": list(LightGBMConfig.model_fields),
    "trading": list(TradingConfig.model_fields),
    "loans": list(LoansConfig.model_fields),
}
KEYS = [key for key in Config.model_fields if key not in _SECTIONS] + [
    f"{section}.{key}" for section, keys in _SECTIONS.items() for key in keys
]
_TABLES = {
    "data.exchanges": 'a table of symbols, such as {AAPL = "XNYS"}',
    "features.extra": "a table from each column to its publication lag, such as {sentiment = 1}",
    "series": 'a table of side series, such as {implied = "VIX.csv"}',
}
"""The keys under which the user chooses the names."""


def configure(
    source: str | os.PathLike[str] | None,
    file: str | os.PathLike[str] | None,
    *overrides: Mapping[str, Any],
    from_frame: bool = False,
) -> Config:
    """The configuration for a data file, a TOML file, both or neither, under layers of overrides."""
    if source is not None and Path(source).suffix.lower() == ".toml":
        if file is not None:
            raise UsageError(f"two configurations were given, {source} and {file}. Give one.")
        source, file = None, source
    layers = [{} if file is None else _read_settings(as_path(file)), _merged(*overrides)]
    layers[1] = _with_files_from(Path.cwd(), layers[1])
    config = build_config(*layers, {"source": None if source is None else os.fspath(source)})
    for key in ("confidence_level", "risk_over"):
        if (
            key in layers[1]
            and config.select != "risk"
            and getattr(config, key) != Config.model_fields[key].default
        ):
            raise ConfigError(f"{key} applies only to a risk limit. Add one, such as --max-risk 0.15.")
    config = _with_trading_as_asked(config, *layers)
    if config.task.target == "label":
        refuse_trading(config, "your own label has no P&L")
    if config.on_loans and config.trading.model_fields_set:
        raise ConfigError(f"{_IDLE['trading']}.")
    if "lightgbm" in config.methods:
        require_extra("lightgbm", "lightgbm")
    if config.scheduler:
        require_extra("distributed", "dask")
    if from_frame:
        return config.model_copy(update={"source": None})
    if config.source is None and file is not None:
        raise ConfigError(f'{file}: names no data. Add source = "FILE" at its top, or --set source=FILE.')
    return config.model_copy(update={"source": _locate(config.source, Path.cwd())})


def _with_trading_as_asked(config: Config, file: Mapping[str, Any], overrides: Mapping[str, Any]) -> Config:
    """Its `trading.model_fields_set` is what the user asked for. A stored file lists every key, unasked."""
    keys = overrides.keys() if file.keys() >= _ALWAYS_STORED else {*file, *overrides}
    asked = {name for name in TradingConfig.model_fields if f"trading.{name}" in keys}
    return config.model_copy(update={"trading": TradingConfig.model_construct(asked, **dict(config.trading))})


def refuse_trading(config: Config, because: str) -> None:
    """For a run that can have no P&L."""
    if asked := sorted(config.trading.model_fields_set):
        raise ConfigError(f"trading.{asked[0]} would be ignored: {because}. Leave it out.")


def for_new_data(config: Config, source: Path | None, settings: Mapping[str, Any]) -> Config:
    """A model's settings, with other files and ways to read them. A TOML `source` gives only those."""
    given = _with_files_from(Path.cwd(), flatten(settings))
    if fixed := sorted(key for key in given if not _is_about_files(key)):
        raise ConfigError(
            f"{fixed[0]} was fixed when the model was fitted. Only data.KEY and series.NAME.file can be set."
        )
    if source and source.suffix.lower() == ".toml":
        named = _read_settings(source)
        if "source" not in named:
            raise ConfigError(f'{source}: names no data. Add source = "FILE" at its top.')
        given = {key: x for key, x in named.items() if key == "source" or _is_about_files(key)} | given
    elif source:
        given["source"] = _locate(os.fspath(source), Path.cwd())
    series = {key.split(".")[1] for key in given if key.startswith("series.")}
    if strangers := sorted(series - config.series.keys()):
        raise ConfigError(f"the model was fitted without series.{strangers[0]}. Fit it again to add that.")
    return build_config(tomllib.loads(config.model_copy(update={"source": None}).to_toml()), given)


def _is_about_files(key: str) -> bool:
    return key.startswith("data.") or bool(FILE_KEY.fullmatch(key))


def _merged(*overrides: Mapping[str, Any]) -> dict[str, Any]:
    """What one call has set, by dotted key."""
    return {key: value for layer in overrides for key, value in flatten(layer).items()}


def held_keys(settings: Mapping[str, Any]) -> set[str]:
    """The keys that these settings fix, those that a preset stands for included."""
    flat = flatten(settings)
    return {*flat, *preset_of(flat.get("model.preset"))}


def read_date(name: str, value: Any, kind: Any = Date) -> dt.date:
    date: dt.date = checked(name, value, kind)
    return date


def checked(key: str, value: Any, kind: Any) -> Any:
    """One value, with an error that names its key."""
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        raise ConfigError(_explain(error.errors()[0] | {"loc": (key,)})) from None


def validated(kind: type[_Table], values: Mapping[str, Any]) -> _Table:
    """A table of them, with an error that names every fault."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise ConfigError(" ".join(map(_explain, error.errors()))) from None


def _locate(source: str | None, folder: Path) -> str:
    if source is None or source == EMBEDDED:
        return EMBEDDED
    return str((folder / as_path(source)).resolve())


def _with_files_from(folder: Path, flat: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: str((folder / as_path(value)).resolve())
        if FILE_KEY.fullmatch(key) and isinstance(value, str | os.PathLike)
        else value
        for key, value in flat.items()
    }


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: not valid TOML, which must be saved as UTF-8.") from None
    except ValueError as error:
        advice = "".join(f" {text}" for sign, text in _TOML_ADVICE.items() if sign in str(error))
        raise ConfigError(f"{path}: not valid TOML: {error}.{advice}") from None


def _read_settings(path: Path) -> dict[str, Any]:
    """A relative path counts from the file's own folder."""
    if "benchmark" in (nested := read_toml(path)):
        raise ConfigError(f"{path} is the configuration of a benchmark. Give it to volsel benchmark.")
    try:
        settings = _with_files_from(path.parent, flatten(nested))
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
    if isinstance(settings.get("source"), str):
        settings["source"] = _locate(settings["source"], path.parent)
    if isinstance(settings.get("cache"), str) and settings["cache"]:
        settings["cache"] = str(path.parent / as_path(settings["cache"]))
    return settings


def build_config(*layers: Mapping[str, Any]) -> Config:
    """Merge layers of settings, nested or with dotted keys. A later layer wins."""
    flat, given = dict[str, Any](), set[str]()
    for layer in map(flatten, layers):
        given |= layer.keys() - {"model.size_weight"}
        flat |= (
            preset_of(layer.pop("model.preset", None))
            | _implied_selection(layer)
            | layer
            | _kept(flat, layer)
        )
    if lower(flat.get("select")) != "risk":
        flat.pop("max_risk", None)  # a later layer chose another way
    if "model.network" in flat:
        flat["model.network"] = lower(flat["model.network"])
    if defaults := _TASK_DEFAULTS.get(target := _implied_target(flat)):
        for key in defaults:  # a preset restates the defaults of volatility
            if f"model.{key}" not in given and flat.get(f"model.{key}") == getattr(Settings, key):
                del flat[f"model.{key}"]
        flat = {"task.target": target, **{f"model.{key}": x for key, x in defaults.items()}} | flat
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        *parents, name = key.split(".", 2)  # a symbol or a column may hold dots itself
        section = nested
        for parent in parents:
            section = section.setdefault(parent, {})
        section[name] = value
    task = Config.model_fields["task"].default
    with contextlib.suppress(ValidationError):  # it is reported below, under its key
        task = TaskConfig.model_validate(nested.get("task", {}))
    return validated(Config, {"methods": [*DEFAULT_NETWORKS, *_rules(task)]} | nested)


def _implied_target(flat: Mapping[str, Any]) -> str:
    if "task.label" in flat:
        return "label"
    methods = name_list(flat.get("methods", []))
    has_rule = isinstance(methods, list) and any(name in LOAN_RULES for name in methods)
    of_loans = has_rule or any(key.startswith("loans.") for key in flat)
    return str(lower(flat.get("task.target", "loans" if of_loans else "")))


def _implied_selection(layer: Mapping[str, Any]) -> dict[str, str]:
    """Giving a coverage or a largest risk chooses that way to select."""
    ways = [way for key, way in (("coverage", "coverage"), ("max_risk", "risk")) if key in layer]
    if len(ways) > 1 and "select" not in layer:
        raise ConfigError("both coverage and max_risk were given. Give one, or add select = risk.")
    if "max_risk" in layer and lower(layer.get("select", "risk")) != "risk":
        raise ConfigError(
            f"max_risk would be ignored beside select = {layer['select']}. Leave one of them out."
        )
    return {"select": ways[0]} if ways else {}


def _kept(earlier: Mapping[str, Any], layer: Mapping[str, Any]) -> dict[str, Any]:
    """Two keys record where the other settings came from, so a later layer cannot erase them."""
    dates = [read_date("tuned_until", one["tuned_until"]) for one in (earlier, layer) if "tuned_until" in one]
    if dates and dates[-1] < dates[0]:
        raise ConfigError(
            f"these settings were tuned on the data before {dates[0]}: that cannot be moved back."
        )
    lists = [name_list(one["own"]) for one in (earlier, layer) if "own" in one]
    return (
        {"own": [name for names in lists for name in names]}
        if all(isinstance(x, list) for x in lists)
        else {}
    )


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """By dotted key. An unknown one is refused."""
    if not isinstance(settings, Mapping):
        raise UsageError('settings must be a dictionary, such as {"task.horizon": 5}.')
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        key = f"{prefix}{name}"
        if re.fullmatch(r"series\.[^.]+", key) and not isinstance(value, Mapping):
            key += ".file"
        if isinstance(value, Mapping) and (key in {*_SECTIONS, *_TABLES} or key.startswith("series.")):
            flat |= flatten(value, f"{key}.")
        elif key in _TABLES:
            raise ConfigError(f"{key} takes {_TABLES[key]}.")
        elif not (
            key.startswith(("data.exchanges.", "features.extra."))
            or re.sub(r"^series\.[^.]+", "series.NAME", key) in KEYS
        ):
            if prefix and (name in KEYS or name in _SECTIONS):
                raise ConfigError(
                    f"unknown setting {key!r}: {name} stands under [{prefix[:-1]}]. Move it above the first "
                    "table."
                )
            raise ConfigError(f"unknown setting {key!r}. {suggest(key, KEYS)}")
        elif value is not None:
            flat[key] = value
    return flat


def suggest(key: str, keys: Sequence[str]) -> str:
    same_name = [known for known in keys if known.rpartition(".")[2] == key.rpartition(".")[2].lower()]
    close = same_name or difflib.get_close_matches(key.lower(), keys, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"The settings are: {', '.join(keys)}."


def preset_of(name: Any) -> dict[str, Any]:
    if name is None:
        return {}
    if (values := PRESETS.get(lower(str(name)))) is None:
        raise ConfigError(f"model.preset = {name!r}: the presets are {' and '.join(sorted(PRESETS))}.")
    return {f"model.{key}": value for key, value in values.items()}


def _explain(problem: Mapping[str, Any]) -> str:
    key = ".".join(part for part in problem["loc"] if isinstance(part, str))
    message = problem["msg"].removeprefix("Value error, ")
    if isinstance(problem["input"], dict) and problem["type"] == "value_error":
        return f"{key}.{message}." if key else f"{message}."
    return f"{key} = {problem['input']!r}: {message[0].lower()}{message[1:]}."
