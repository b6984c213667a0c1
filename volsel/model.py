"""`volsel fit`, and opening what it wrote: a model of a series, or one of loans."""

import datetime as dt
from functools import partial

from volsel.backtest.folds import fold_starts
from volsel.backtest.model_folder import check_model_writable, read_model, whole_model
from volsel.backtest.prepare import make_methods
from volsel.config import MACHINE_KEYS, OWN_NETWORKS, Config
from volsel.conventions import PathLike, as_path
from volsel.errors import ConfigError, DataError, UsageError
from volsel.ingest.sources import Frame
from volsel.learn.device import resolve_device
from volsel.live.fitting import fit_series
from volsel.live.model import SeriesModel, is_of_series
from volsel.loan_model import FittedModel, fit_loans, loan_model_from
from volsel.methods.own import NOTHING, Own

_MAY_CHANGE = {"source", "data", "series", "test_start", "test_end", "seeds", *MACHINE_KEYS}


def run_fit(
    config: Config,
    frame: Frame | None,
    until: dt.date,
    out: PathLike | None,
    own: Own = NOTHING,
    if_due: bool = False,
) -> FittedModel | SeriesModel:
    """Of the first method."""
    if not config.is_walk_forward:
        raise ConfigError("loans.preset = paper is for comparing with the paper. Fit without it.")
    if config.tuned_until and until < config.tuned_until:
        raise ConfigError(
            f"these settings were tuned on the data before {config.tuned_until}, after {until}."
        )
    if out is not None:
        check_model_writable(as_path(out))
    config = config.model_copy(update={"methods": config.methods[:1], "scheduler": None, "cache": None})
    used = {*config.methods, *config.trading.strategies, *OWN_NETWORKS}
    if not config.on_loans and (code := [name for name in config.own if name in used]):
        raise UsageError(
            f"your own {code[0]} is code, and a model for the daily job holds none. Fit a built-in one."
        )
    if if_due and out is None:
        raise UsageError("if_due needs out: the folder of the model that may be due.")
    in_use, first = None, until if if_due else None
    if if_due and out is not None and whole_model(as_path(out)):
        _check_same_settings(in_use := load_model(out), config)
        fitted = in_use.facts["until"]
        first = dt.date.fromisoformat(in_use.facts.get("schedule_from", fitted))
        if str(until := fold_starts(first, until + dt.timedelta(1), config)[-1]) <= fitted:
            return in_use
    (method,) = make_methods(config, resolve_device(config.device), own).values()
    fit = fit_loans if config.on_loans else partial(fit_series, schedule_from=first)
    model = fit(config, method, frame, until)
    if in_use and config.train_window == "expanding":
        _check_whole_history(in_use, model)
    if out is not None:
        model.save(out)
    return model


def _check_same_settings(in_use: FittedModel | SeriesModel, config: Config) -> None:
    old, new = (x.model_dump(exclude=_MAY_CHANGE) for x in (in_use.config, config))
    if changed := [key for key in new if new[key] != old[key]]:
        raise ConfigError(
            f"the model in use was fitted with another {changed[0]}. Give --if-due the same settings, or fit "
            "once without it to change them."
        )


def _check_whole_history(in_use: FittedModel | SeriesModel, model: FittedModel | SeriesModel) -> None:
    old, new = (x.facts["train_first"] for x in (in_use, model))
    if new > old:
        raise DataError(
            f"the data now starts on {new}, and the model in use was trained from {old}. No model was "
            "written. Give the whole history, or set a train_window."
        )


def load_model(path: PathLike) -> FittedModel | SeriesModel:
    """Open a model's folder. It runs no code from there, and forecasts on the CPU."""
    content = (packed := read_model(as_path(path))).content()
    return SeriesModel(packed, content) if is_of_series(content) else loan_model_from(content)
