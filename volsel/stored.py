"""A stored run, opened as the result that it was."""

import json
import os
import tomllib

import polars as pl

from volsel.backtest import folder
from volsel.config import build_config
from volsel.conventions import as_path
from volsel.errors import ConfigError
from volsel.loan_result import LoanResult
from volsel.report.run import Run
from volsel.result import TABLES, BacktestResult

# What was in force for a stored run whose configuration does not have these keys.
_UNLESS_STORED = {
    "model.linear_start": False,
    "features": {"calendar": False, "habits": False, "measures": False, "previous_date": False},
}


def load_run(path: str | os.PathLike[str]) -> BacktestResult:
    """Open a stored run."""
    files = folder.read_run(as_path(path))
    try:
        metrics = json.loads(files[folder.METRICS])
        config = build_config(
            {} if "loans" in metrics else _UNLESS_STORED,
            tomllib.loads(files[folder.CONFIG].decode("utf-8-sig")),
        )
        held = [folder.FORECASTS, *[folder.PNL] * ("always_long" in metrics)]
        if config.on_loans:
            held += [folder.PNL] * bool(metrics["loans"]["baselines"])
        elif metrics["format_version"] > 1:
            held += [folder.PORTFOLIO] * (folder.PNL in held) + [folder.VARIANCE] * (
                config.task.target != "label"
            )
        found = {TABLES[name]: pl.read_parquet(files[name]) for name in held}
        run = Run(metrics=metrics, config=config, **found)
        _check_is_one_run(run)
        return LoanResult(run) if config.on_loans else BacktestResult(run)
    except KeyError as error:
        raise ConfigError(f"{path}: the run has lost its {error.args[0]}.") from None
    except (ValueError, pl.exceptions.PolarsError) as error:
        raise ConfigError(f"{path}: a file of the run is damaged: {error}") from None


def _check_is_one_run(run: Run) -> None:
    methods, rows = list(run.metrics["methods"]), sum(fold["test_rows"] for fold in run.metrics["folds"])
    if run.config.methods != methods:
        raise ValueError(f"{folder.CONFIG} does not name the methods that were run: {', '.join(methods)}.")
    if dict(run.forecasts["method"].value_counts().rows()) != dict.fromkeys(methods, rows):
        raise ValueError(f"{folder.FORECASTS} and {folder.METRICS} are of different runs.")
    if run.portfolio is not None and set(run.portfolio.select("method", "strategy").unique().rows()) != {
        (method, name) for method in methods for name in run.metrics["methods"][method]["trading"]
    }:
        raise ValueError(f"{folder.PORTFOLIO} and {folder.METRICS} are of different runs.")
