"""The verbs of the Python API. The command line runs the same code."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl

from volsel.backtest.data import Data, load_data
from volsel.backtest.fit import Fit, Outcome
from volsel.backtest.folder import FORMAT_VERSION, check_writable
from volsel.backtest.folds import Fold
from volsel.backtest.forecasts import Thresholds, forecasts_of, har_forecasts, selections_of
from volsel.backtest.prepare import (
    cache_of,
    describe_fold,
    device_of,
    folds_of,
    make_methods,
    open_runner,
)
from volsel.choices import TUNING_FOLDS, TUNING_TRIALS
from volsel.config import Config, configure, held_keys, read_date, refuse_trading
from volsel.conventions import PathLike, as_path
from volsel.evaluate.level import level_figures
from volsel.evaluate.metrics import evaluate, figures_of
from volsel.extras import require_extra
from volsel.ingest.recognise import recognised
from volsel.ingest.result import DataLike, as_source
from volsel.ingest.sources import Frame
from volsel.learn.own_body import OwnBodies, OwnBody
from volsel.lending import with_returns
from volsel.live.model import SeriesModel
from volsel.loan_model import FittedModel
from volsel.loan_result import LoanResult
from volsel.methods.own import NOTHING, Own, name_methods
from volsel.methods.tabular import SklearnMethod
from volsel.model import load_model, run_fit
from volsel.report.progress import progress_bar
from volsel.report.run import Run
from volsel.result import BacktestResult
from volsel.stored import load_run
from volsel.tasks.persistence import label_persistence
from volsel.trades import has_level, name_strategies, no_level, open_desk, tested_rows
from volsel.trading.desk import Desk
from volsel.trading.opening import UnsettledError
from volsel.trading.strategies import Strategy
from volsel.versions import versions

if TYPE_CHECKING:
    from volsel.tuning.search import TuneResult

__all__ = [
    "BacktestResult",
    "FittedModel",
    "LoanResult",
    "SeriesModel",
    "SklearnMethod",
    "Strategy",
    "backtest",
    "configured",
    "fit",
    "load_model",
    "load_run",
    "run_backtest",
    "tune",
]


def backtest(
    source: DataLike | None = None,
    *,
    out: PathLike | None = None,
    test_start: str | dt.date | None = None,
    test_end: str | dt.date | None = None,
    refit: str | None = None,
    methods: str | Sequence[Any] | None = None,
    coverage: float | None = None,
    max_risk: float | None = None,
    confidence_level: float | None = None,
    select: str | None = None,
    strategies: str | Sequence[Any] | None = None,
    predictor: OwnBody | None = None,
    selector: OwnBody | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    device: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: PathLike | Literal[False] | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: bool = False,
) -> BacktestResult:
    """Backtest walk-forward whether the next trading day's variance is higher, or another `task.target`.

    A file or frame of Lending Club loans is recognised by its columns, and gives a `LoanResult`.

    `source` is a file, folder or frame that `ingest` would take, its result, or a TOML configuration that
    names a file. With none, the embedded S&P 500 and NASDAQ prices stand in. With `out`, the run folder
    is written.

    `methods` may mix names with scikit-learn classifiers. `predictor` and `selector` take a torch module
    from (batch, time, width) to (batch, time, any width), or a function that makes one from the width.

    Rows are selected for a `coverage`, for a `max_risk` that holds at `confidence_level`, or by the
    paper's rule with `select="beta"`.

    `strategies` may mix `direction`, `vol-target`, `instrument` and `variance-swap` with your own: a
    function from one symbol's rows to its positions, or a `Strategy` that holds one.

    `seeds` repeats the fits with the next seeds too, to show the spread. `scheduler` is the address of a
    Dask cluster. Finished fits are kept in `cache`, by default inside `out`, and are never trained twice.

    `config` is a TOML file for a source that is given apart. `settings` holds any key of the
    configuration, as `--set` does: `{"model.preset": "paper"}`. An argument wins over `settings`, and
    `settings` over a file. `progress` shows a bar on standard error.
    """
    own, named = _own_parts(methods, strategies, OwnBodies(predictor, selector))
    arguments = {
        "test_start": test_start,
        "test_end": test_end,
        "refit": refit,
        "coverage": coverage,
        "max_risk": max_risk,
        "confidence_level": confidence_level,
        "select": select,
        "seed": seed,
        "seeds": seeds,
    }
    machine = {"device": device, "jobs": jobs, "scheduler": scheduler, "cache": cache}
    checked, frame = configured(source, config, settings or {}, named | arguments | machine)
    return run_backtest(checked, frame, out, progress, own)


def fit(
    source: DataLike,
    *,
    until: str | dt.date,
    out: PathLike | None = None,
    if_due: bool = False,
    methods: str | Sequence[Any] | None = None,
    coverage: float | None = None,
    max_risk: float | None = None,
    confidence_level: float | None = None,
    select: str | None = None,
    strategies: str | Sequence[Any] | None = None,
    refit: str | None = None,
    predictor: OwnBody | None = None,
    selector: OwnBody | None = None,
    seed: int | None = None,
    device: str | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
) -> FittedModel | SeriesModel:
    """Fit the first method, as a backtest's fold that starts on `until` would.

    A model of a series is for `signal`, and one of loans has `score`. With `out`, the model's folder is
    written. `refit` says when the next fit is due. With `if_due`, a model in `out` stays unless a refit has
    fallen due by `until`, and the new one starts on that day. The other arguments are those of `backtest`.
    """
    own, named = _own_parts(methods, strategies, OwnBodies(predictor, selector))
    arguments = named | {"seed": seed, "device": device, "refit": refit}
    selection = {
        "coverage": coverage,
        "max_risk": max_risk,
        "confidence_level": confidence_level,
        "select": select,
    }
    date = read_date("until", until)
    return run_fit(*configured(source, config, settings or {}, arguments | selection), date, out, own, if_due)


def tune(
    source: DataLike | None = None,
    *,
    until: str | dt.date,
    out: PathLike,
    trials: int = TUNING_TRIALS,
    folds: int = TUNING_FOLDS,
    refit: str | None = None,
    methods: str | Sequence[str] | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    device: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: PathLike | Literal[False] | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: bool = False,
) -> "TuneResult":
    """Search the first method's settings for the lowest AURC, on the last `folds` folds before `until`.

    The best are written to `out`, a TOML configuration with which no backtest may test before `until`.
    The same call again resumes, up to `trials` in all. A key in `settings` is held, not searched.
    The other arguments are those of `backtest`.
    """
    require_extra("optuna", "tune")
    from volsel.tuning.search import run_tuning

    arguments = {"refit": refit, "methods": methods, "seed": seed, "seeds": seeds}
    machine = {"device": device, "jobs": jobs, "scheduler": scheduler, "cache": cache}
    checked, frame = configured(source, config, settings or {}, arguments, machine)
    date, fixed = read_date("until", until), held_keys(settings or {})
    return run_tuning(checked, frame, date, as_path(out), fixed, trials, folds, progress)


def _own_parts(methods: Any, strategies: Any, bodies: OwnBodies) -> tuple[Own, dict[str, Any]]:
    """The user's objects, and the settings that name them among the built-in ones."""
    names, classifiers = name_methods(methods)
    strategy_names, functions = name_strategies(strategies, taken=classifiers)
    own = Own(classifiers, bodies, functions)
    return own, {"methods": names, "own": list(own.describe()) or None, "trading.strategies": strategy_names}


def configured(
    source: DataLike | None, file: PathLike | None, *overrides: Mapping[str, Any]
) -> tuple[Config, Frame | None]:
    """The checked settings for that source, and the source itself where it is a frame."""
    given = None if source is None else as_source(source)
    if isinstance(given, Frame):
        return recognised(partial(configure, None, file, *overrides, from_frame=True), [given]), given
    return recognised(partial(configure, given, file, *overrides)), None


def run_backtest(
    config: Config, frame: Frame | None, out: PathLike | None, progress: bool, own: Own = NOTHING
) -> BacktestResult:
    """Run a checked configuration. All that can be refused is refused before training starts."""
    folder = None if out is None else as_path(out)
    if folder:
        check_writable(folder)
    device, cache = device_of(config), cache_of(config, folder)
    methods = make_methods(config, device, own)
    data = load_data(config, frame)
    folds = folds_of(data.samples, config)
    fold_facts = [describe_fold(fold, data.samples) for fold in folds]
    desk, variance = None, None
    if data.rows is not None:
        tested = tested_rows(data.rows, data.samples, folds)
        variance = data.rows.filter(tested).select("symbol", "date", "rv")
        try:
            desk = open_desk(data, tested, config, own.strategies)
        except UnsettledError as error:
            data = replace(data, facts=data.facts | {"pnl_withheld": str(error)})
        if desk is None and "pnl_withheld" not in data.facts:
            refuse_trading(config, "the test period has no returns that could be traded, so there is no P&L")
    har = _rehearse(desk, data, folds, config, own) if desk else None

    with open_runner(data.samples, folds, config, device, cache) as runner, progress_bar(progress) as advance:
        outcomes = runner.run(methods, advance)
    forecasts, thresholds = _forecasts(outcomes, config.seed, data, config)

    metrics: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        **evaluate(forecasts, config.methods, [row["symbol"] for row in data.facts.get("symbols", ())]),
        "folds": fold_facts,
        "data": data.facts,
        "own": own.describe(),
        "device": device.type,
        "versions": versions(methods),
    }
    if config.task.target == "label":
        metrics["label_persistence"] = label_persistence(data.samples)
    _add_thresholds(metrics, thresholds)
    for seed in runner.seeds if config.seeds > 1 else ():
        rows = forecasts if seed == config.seed else _forecasts(outcomes, seed, data, config)[0]
        for name, figures in metrics["methods"].items():
            figures.setdefault("seeds", []).append({"seed": seed, **figures_of(rows.filter(method=name))[0]})
    for name, figures in _level_figures(forecasts, data).items():
        metrics["methods"][name]["level"] = figures
    _add_curves(metrics, outcomes, config.seed)

    start = config.test_start or (folds[0].start if config.is_walk_forward else None)
    as_run = config.model_copy(update={"test_start": start, "scheduler": None, "cache": None})
    run = Run(forecasts, metrics, as_run, variance=variance)
    if desk:
        selections = selections_of(outcomes, config.seed, forecasts)
        run = run.with_trades(desk.trade(forecasts, selections, config.seed, har))
    result = BacktestResult(run) if data.ledger is None else LoanResult(with_returns(run, data.ledger))
    if out is not None:
        result.save(out)
    return result


def _rehearse(desk: Desk, data: Data, folds: Sequence[Fold], config: Config, own: Own) -> pl.DataFrame | None:
    """HAR's forecasts, where the run needs them beside its own. A user's faulty strategy fails on these."""
    if "har" in config.methods and not own.strategies:
        return None
    if (har := har_forecasts(data.samples, folds, config)) is not None:
        for name in own.strategies:
            desk.wishes(name, har)
            if (
                not has_level(config)
                and desk.wishes(name, har.with_columns(level=pl.lit(None, pl.Float64))) is None
            ):
                raise no_level(name)
    return har


def _forecasts(
    outcomes: Mapping[Fit, Outcome], seed: int, data: Data, config: Config
) -> tuple[pl.DataFrame, Thresholds]:
    forecasts, thresholds = forecasts_of(outcomes, seed, data.samples, config)
    if until := data.facts.get("scored_until"):
        forecasts = forecasts.with_columns(
            pl.when(pl.col("date") <= dt.date.fromisoformat(until)).then(pl.col("label", "known_at"))
        )
    return forecasts, thresholds


def _level_figures(forecasts: pl.DataFrame, data: Data) -> dict[str, dict[str, Any]]:
    """None of a column that may hold volatilities, on which QLIKE would be four times too good."""
    samples = data.samples
    if not (samples.has_level and data.facts["is_variance"]):
        return {}
    realized = {
        "symbol": samples.symbol,
        "date": samples.date,
        "rv": np.exp(samples.log_level + samples.change),
    }
    return level_figures(forecasts, pl.DataFrame(realized))


def _add_curves(metrics: dict[str, Any], outcomes: Mapping[Fit, Outcome], seed: int) -> None:
    for fit, outcome in outcomes.items():
        if fit.seed == seed and outcome.curves:
            metrics["methods"][fit.method]["folds"][fit.fold.number]["training"] = outcome.curves


def _add_thresholds(metrics: dict[str, Any], thresholds: Thresholds) -> None:
    for (name, fold), threshold in thresholds.items():
        metrics["methods"][name]["folds"][fold] |= {
            "threshold": threshold.stored,
            "risk_bound": threshold.risk_bound,
            "abstains_because": threshold.abstains_because,
        }
