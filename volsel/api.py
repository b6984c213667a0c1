"""The verbs of the Python API. The command line runs the same code."""

import datetime as dt
import os
import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
import polars as pl

from volsel.backtest.folder import FORMAT_VERSION, check_writable
from volsel.backtest.folds import check_history, walk_forward
from volsel.backtest.runner import run_folds
from volsel.config import EMBEDDED, Config, configure
from volsel.errors import UsageError
from volsel.evaluate.metrics import method_metrics
from volsel.ingest.embedded import embedded_panel
from volsel.ingest.panel import Panel, read_panel
from volsel.learn.device import resolve_device
from volsel.methods.protocol import Method
from volsel.methods.registry import NEURAL, make_method
from volsel.report.progress import progress_bar
from volsel.result import BacktestResult, load_run
from volsel.tasks.markets import exchanges_of
from volsel.tasks.volatility import volatility_samples
from volsel.trading.ledger import STRATEGIES, ledger
from volsel.trading.performance import always_long, performance

__all__ = ["BacktestResult", "backtest", "load_run", "run_backtest"]

Frame = pd.DataFrame | pl.DataFrame | pl.LazyFrame
PathLike = str | os.PathLike[str]

_MOST_DEFAULT_JOBS = 8
_LIBRARIES = ("volsel", "torch", "numpy", "scipy", "polars", "pandas", "exchange-calendars")


def backtest(
    source: PathLike | Frame | None = None,
    *,
    out: PathLike | None = None,
    test_start: str | dt.date | None = None,
    test_end: str | dt.date | None = None,
    refit: str | None = None,
    methods: str | Sequence[str] | None = None,
    coverage: float | None = None,
    seed: int | None = None,
    device: str | None = None,
    jobs: int | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: bool = False,
) -> BacktestResult:
    """Backtest walk-forward whether the next trading day's variance is higher than today's.

    `source` is a CSV or Parquet file, a pandas or polars frame, or a TOML configuration that names a
    file. With none, the embedded S&P 500 and NASDAQ prices stand in. With `out`, the run folder is written.

    `config` is a TOML file for a source that is given apart. `settings` holds any key of the
    configuration, as `--set` does: `{"model.preset": "paper"}`. An argument wins over `settings`, and
    `settings` over a file. `progress` shows a bar on standard error.
    """
    arguments = {
        "test_start": test_start,
        "test_end": test_end,
        "refit": refit,
        "methods": methods,
        "coverage": coverage,
        "seed": seed,
        "device": device,
        "jobs": jobs,
    }
    if isinstance(source, Frame):
        frame, path = source, None
    elif isinstance(source, str | os.PathLike | None):
        frame, path = None, source
    else:
        raise UsageError(f"source must be a path, or a pandas or polars frame, not {type(source).__name__}.")
    checked = configure(path, config, settings or {}, arguments, from_frame=frame is not None)
    return run_backtest(checked, frame, out, progress)


def run_backtest(config: Config, frame: Frame | None, out: PathLike | None, progress: bool) -> BacktestResult:
    """Run a checked configuration. All that can be refused is refused before training starts."""
    if out is not None:
        check_writable(Path(out).expanduser())
    device = resolve_device(config.device)
    panel = _read(config, frame)
    exchanges = exchanges_of(panel.rows["symbol"].unique(), config.data)
    samples = volatility_samples(panel.rows, exchanges)
    folds = walk_forward(samples, config)
    fold_facts = [check_history(fold, samples) for fold in folds]

    methods: dict[str, Method] = {name: make_method(name, config.model, device) for name in config.methods}
    workers_pay = device.type == "cpu" and not NEURAL.keys().isdisjoint(methods)
    jobs = config.jobs or (min(joblib.cpu_count(), _MOST_DEFAULT_JOBS) if workers_pay else 1)
    with progress_bar(progress) as advance:
        forecasts = run_folds(samples, folds, methods, config, jobs, advance)

    metrics: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "methods": {name: method_metrics(forecasts.filter(method=name)) for name in methods},
        "folds": fold_facts,
        "data": _data_facts(panel, exchanges),
        "device": device.type,
        "versions": {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
    }
    pnl = None
    tested = panel.rows.filter(pl.col("date") >= folds[0].start, pl.col("date") < folds[-1].end)
    if tested["ret"].is_not_null().any():
        pnl = ledger(forecasts, panel.rows, config.trading.cost_bps)
        metrics["always_long"] = performance(always_long(pnl))
        for name, figures in metrics["methods"].items():
            figures["trading"] = {
                key: performance(pnl.filter(method=name, strategy=key)) for key in STRATEGIES
            }

    as_run = config.model_copy(update={"test_start": config.test_start or folds[0].start})
    result = BacktestResult(forecasts, pnl, metrics, as_run)
    if out is not None:
        result.save(out)
    return result


def _read(config: Config, frame: Frame | None) -> Panel:
    if frame is not None:
        return read_panel(frame, config.data)
    return (
        embedded_panel() if config.source == EMBEDDED else read_panel(Path(str(config.source)), config.data)
    )


def _data_facts(panel: Panel, exchanges: Mapping[str, str | None]) -> dict[str, Any]:
    return panel.facts | {
        "quirks": panel.facts["quirks"] | {"unknown_exchange": list(exchanges.values()).count(None)},
        "symbols": [row | {"exchange": exchanges[row["symbol"]]} for row in panel.facts["symbols"]],
    }
