"""`volsel fit`, and opening what it wrote: a model of a series, or one of loans."""

import datetime as dt
import os
from functools import partial
from pathlib import Path

from volsel.backtest.folds import fold_starts
from volsel.backtest.model_folder import MODEL, check_model_writable, read_model
from volsel.backtest.prepare import make_methods
from volsel.config import OWN_NETWORKS, Config
from volsel.errors import ConfigError, UsageError
from volsel.ingest.result import PathLike
from volsel.ingest.sources import Frame
from volsel.learn.device import resolve_device
from volsel.live.fitting import fit_series
from volsel.live.model import SeriesModel, is_of_series
from volsel.loan_model import FittedModel, fit_loans, loan_model_from
from volsel.methods.own import NOTHING, Own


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
        check_model_writable(Path(out).expanduser())
    if if_due and out is None:
        raise UsageError("if_due needs out: the folder of the model that may be due.")
    if if_due and out is not None and os.path.lexists(Path(out).expanduser() / MODEL):
        in_use = load_model(out)
        if (due := _latest_due(dt.date.fromisoformat(in_use.facts["until"]), until, config)) is None:
            return in_use
        until = due
    config = config.model_copy(update={"methods": config.methods[:1], "scheduler": None, "cache": None})
    used = {*config.methods, *config.trading.strategies, *OWN_NETWORKS}
    if not config.on_loans and (code := [name for name in config.own if name in used]):
        raise UsageError(
            f"your own {code[0]} is code, and a model for the daily job holds none. Fit a built-in one."
        )
    (method,) = make_methods(config, resolve_device(config.device), own).values()
    fit = fit_loans if config.on_loans else partial(fit_series, unattended=if_due)
    model = fit(config, method, frame, until)
    if out is not None:
        model.save(out)
    return model


def _latest_due(fitted: dt.date, today: dt.date, config: Config) -> dt.date | None:
    """The start of the latest fold, in a backtest that began with that model."""
    return next(reversed(fold_starts(fitted, today + dt.timedelta(1), config)[1:]), None)


def load_model(path: PathLike) -> FittedModel | SeriesModel:
    """Open a model's folder. It runs no code from there, and forecasts on the CPU."""
    content = (packed := read_model(Path(path).expanduser())).content()
    return SeriesModel(packed, content) if is_of_series(content) else loan_model_from(content)
