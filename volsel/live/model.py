"""A fitted model of a series, as its folder holds it. Torch is imported only for a forecast."""

import datetime as dt
import math
import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from volsel.backtest.forecasts import forecast_rows
from volsel.backtest.model_folder import Packed, read_model, write_model
from volsel.config import Config, build_config, flatten
from volsel.conventions import PathLike, as_path
from volsel.errors import ConfigError, DataError
from volsel.ingest.columns import OTHER
from volsel.ingest.markets import NO_ALMANAC, Almanac, Rules, Sessions
from volsel.live.columns import not_given
from volsel.methods.protocol import Model
from volsel.sections import listed
from volsel.tasks.samples import Samples

_CALENDARS = "exchange-calendars"


class Record:
    """What a model says of itself. A store keeps this of every model that has issued a signal.

    `facts` says what it was trained on, and holds its threshold and its `promise`. `config` is as fitted.
    """

    def __init__(self, sha256: str, settings: str, facts: Mapping[str, Any]) -> None:
        self.sha256, self.settings, self.facts = sha256, settings, facts
        self.config: Config = build_config(tomllib.loads(settings))
        self.until = dt.date.fromisoformat(facts["until"])
        self.refit_on = facts["refit_on"] and dt.date.fromisoformat(facts["refit_on"])
        self.symbols: dict[str, Mapping[str, Any]] = {row["symbol"]: row for row in facts["symbols"]}

    def __repr__(self) -> str:
        facts, promise, count = self.facts, self.facts["promise"], len(self.symbols)
        selects = (
            f"It held out {promise['rows']:,} of those, selected {promise['coverage']:.1%}, and was wrong "
            f"on {promise['risk']:.1%} of what it selected."
            if promise["selected"]
            else f"It selects nothing: {facts['abstains_because'] or 'no held-out score was high enough.'}"
        )
        return (
            f"{self.config.methods[0]}, for dates from {self.until}: trained on {facts['train_rows']:,} rows"
            f"{f' of {count} symbols' * (count > 1)}, from {facts['train_first']} to "
            f"{facts['train_last_known']}.\n{selects}"
            + f"\nA refit is due on {self.refit_on}." * bool(self.refit_on)
            + "".join(f"\n{caution}" for caution in facts["cautions"])
        )


class SeriesModel(Record):
    """What `volsel.fit` gives for a series, and `volsel.signal` runs."""

    def __init__(self, packed: Packed, content: Mapping[str, Any]) -> None:
        super().__init__(content["sha256"], content["config"], content["facts"])
        self._packed, self._content = packed, content

    def save(self, out: PathLike) -> None:
        """Write the model's folder. An earlier model there is replaced whole or not at all, and kept."""
        write_model(as_path(out), self._packed)

    @cached_property
    def almanac(self) -> Almanac:
        """Another release of the calendars may know of other holidays, so then they are worked out anew."""
        stored = self._content["calendars"]
        if stored["version"] != version(_CALENDARS):
            return NO_ALMANAC
        return Almanac(
            range(*stored["years"]),
            {code: _sessions_from(parts) for code, parts in stored["sessions"].items()},
            {code: _rules_from(parts) for code, parts in stored["rules"].items()},
        )

    @cached_property
    def _predictor(self) -> Model:
        from volsel.methods.saving import model_from

        return model_from(self._content["model"], self.config.methods[0], self.config.model)

    def forecast(self, samples: Samples, rows: NDArray[np.intp]) -> pl.DataFrame:
        """As a backtest's fold does. Beside its columns, `features` has the bytes of each row's own."""
        samples, predictor = self._as_trained(samples.with_outcomes(False)), self._predictor
        with threadpool_limits(1):
            forecast = predictor.predict(samples, rows)
        threshold = math.inf if self.facts["threshold"] is None else self.facts["threshold"]
        table = forecast_rows(self.config.methods[0], 0, forecast, threshold, samples, rows)
        return table.with_columns(features=pl.Series([row.tobytes() for row in samples.features[rows]]))

    def _as_trained(self, samples: Samples) -> Samples:
        """The features in the order of training. The data may since have gained a column or a category."""
        names, given = self._content["features"], {name: at for at, name in enumerate(samples.feature_names)}
        features = np.zeros((len(samples), len(names["all"])), np.float32)
        for place, name in enumerate(names["all"]):
            if name in given:
                features[:, place] = samples.features[:, given[name]]
            elif not (name.startswith(OTHER) and " = " in name):
                raise DataError(not_given(name))
        return replace(
            samples,
            features=features,
            feature_names=tuple(names["all"]),
            own_features=frozenset(names["own"]),
        )


def open_model(model: PathLike | SeriesModel) -> SeriesModel:
    if isinstance(model, SeriesModel):
        return model
    if isinstance(model, str | os.PathLike):
        content = (packed := read_model(as_path(model))).content()
        if is_of_series(content):
            return SeriesModel(packed, content)
    raise ConfigError("signal takes a model of a series, or its folder. For one of loans, use volsel score.")


def vouching(
    settings: Mapping[str, Any] | None, symbols: str | Sequence[str], model: Record
) -> dict[str, Any]:
    """The settings, with these symbols among those that are vouched for."""
    flat = flatten(settings or {})
    return flat | {"data.vouch": [*listed(flat.get("data.vouch", model.config.data.vouch)), *listed(symbols)]}


def is_of_series(content: Mapping[str, Any]) -> bool:
    return "calendars" in content


def almanac_parts(almanac: Almanac) -> dict[str, Any]:
    """Times are whole days or minutes since 1970."""

    def plain(fields: object) -> dict[str, Any]:
        return {
            key: x.astype(np.int64) if isinstance(x, np.ndarray) else x for key, x in vars(fields).items()
        }

    return {
        "version": version(_CALENDARS),
        "years": [almanac.years.start, almanac.years.stop],
        "sessions": {code: plain(sessions) for code, sessions in almanac.sessions.items()},
        "rules": {
            code: plain(rules) | {"former_weeks": [[str(last), mask] for last, mask in rules.former_weeks]}
            for code, rules in almanac.rules.items()
        },
    }


def _sessions_from(parts: Mapping[str, Any]) -> Sessions:
    days, span = (parts[key].astype("datetime64[D]") for key in ("days", "span"))
    return Sessions(days, parts["closes"].astype("datetime64[m]"), span, parts["region"])


def _rules_from(parts: Mapping[str, Any]) -> Rules:
    holidays, half_days = (parts[key].astype("datetime64[D]") for key in ("holidays", "half_days"))
    former = tuple((np.datetime64(last), mask) for last, mask in parts["former_weeks"])
    return Rules(parts["weekmask"], holidays, half_days, parts["region"], former)
