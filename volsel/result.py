"""The result of a backtest, in memory and in its folder."""

import io
import json
import os
import tomllib
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import polars as pl
from matplotlib.axes import Axes

from volsel.backtest import folder
from volsel.config import Config, build_config
from volsel.errors import ConfigError, DataError, UsageError
from volsel.evaluate.metrics import BREAKDOWNS, evaluate
from volsel.report import findings, plots, tables
from volsel.report.page import render_page

# What was in force for a stored run whose configuration does not have these keys.
_UNLESS_STORED = {
    "model.linear_start": False,
    "features": {"calendar": False, "habits": False, "measures": False, "previous_date": False},
}


class BacktestResult:
    """Tables are pandas frames. `metrics` is what metrics.json holds, and `config` the settings as run."""

    def __init__(
        self, forecasts: pl.DataFrame, pnl: pl.DataFrame | None, metrics: dict[str, Any], config: Config
    ) -> None:
        self._forecasts, self._pnl, self.metrics, self.config = forecasts, pnl, metrics, config

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        """Every test row of every method, selected or not."""
        return self._forecasts.to_pandas().astype({"label": "Int64"})

    @cached_property
    def pnl(self) -> pd.DataFrame | None:
        """One row for each forecast and strategy, or None where the data has no returns."""
        return None if self._pnl is None else self._pnl.to_pandas()

    @cached_property
    def _figures(self) -> dict[str, Any]:
        """`metrics`, with the intervals and tests worked out where a stored run has none."""
        if "comparisons" in self.metrics:
            return self.metrics
        worked_out = evaluate(self._forecasts, self.config.methods)
        for name, figures in worked_out["methods"].items():
            figures |= {key: value for key, value in self.metrics["methods"][name].items() if key != "folds"}
        return self.metrics | worked_out

    @property
    def cautions(self) -> list[str]:
        """What to know before trusting the figures, such as a proxy variance or demeaned returns."""
        return findings.cautions(self._figures, self.config)

    def summary(self) -> pd.DataFrame:
        """Risk at each coverage, AURC, the risk and coverage really selected, net Sharpe ratios, AUGRC,
        the calibration error, and the ends of the 95% intervals of AURC and of the selected risk."""
        return tables.summary(self._figures)

    def intervals(self) -> pd.DataFrame:
        """Every risk, AURC and AUGRC with its 95% interval, from a block bootstrap over dates."""
        return tables.intervals(self._figures)

    def compare(self, method: str | None = None) -> pd.DataFrame:
        """Paired tests of the first method, or of the one named, against each other. Below zero is better."""
        return tables.comparisons(self._figures, self._method(method))

    def breakdown(self, by: str = "year") -> pd.DataFrame:
        """The figures and their intervals for each `year`, `symbol`, `prediction`, `fold` or `seed`."""
        if by not in (choices := [*BREAKDOWNS, "seed"]):
            raise UsageError(f"there is no breakdown by {by!r}. Choose from {', '.join(choices)}.")
        return tables.breakdown(self._figures, by, self.config.seed)

    def level_tests(self) -> pd.DataFrame:
        """QLIKE of each forecast variance, and Diebold-Mariano tests against the run's HAR methods."""
        return tables.level_tests(self._figures)

    def _method(self, name: str | None) -> str:
        if (name := name or self.config.methods[0]) not in self.config.methods:
            raise UsageError(f"this run has no method {name!r}. It has {', '.join(self.config.methods)}.")
        return name

    def plot_risk_coverage(self, ax: Axes | None = None) -> Axes:
        return plots.plot_risk_coverage(self._forecasts, self._figures, ax or _new_axes())

    def plot_equity(self, ax: Axes | None = None, method: str | None = None) -> Axes:
        """Of the first method, unless another is named."""
        if self._pnl is None:
            raise DataError("the test period has no returns, so there is no equity curve.")
        return plots.plot_equity(self._pnl, self.metrics, self._method(method), ax or _new_axes())

    def save(self, out: str | os.PathLike[str]) -> None:
        """Write the run folder. An earlier run there is replaced whole, or not at all."""
        files = {
            folder.FORECASTS: _parquet(self._forecasts),
            folder.CONFIG: self.config.to_toml().encode(),
            folder.REPORT: render_page(self._forecasts, self._pnl, self._figures, self.config).encode(),
            folder.METRICS: json.dumps(self.metrics, indent=2, allow_nan=False).encode(),
        }
        if self._pnl is not None:
            files[folder.PNL] = _parquet(self._pnl)
        folder.write_run(Path(out).expanduser(), files)

    def __repr__(self) -> str:
        return "\n".join([self.summary().round(3).to_string(), *self.cautions])


def load_run(path: str | os.PathLike[str]) -> BacktestResult:
    """Open a stored run."""
    files = folder.read_run(Path(path).expanduser())
    try:
        metrics = json.loads(files[folder.METRICS])
        pnl = pl.read_parquet(files[folder.PNL]) if "always_long" in metrics else None
        config = build_config(_UNLESS_STORED, tomllib.loads(files[folder.CONFIG].decode()))
        return BacktestResult(pl.read_parquet(files[folder.FORECASTS]), pnl, metrics, config)
    except KeyError as error:
        raise ConfigError(f"{path}: the run has lost its {error.args[0]}.") from None
    except (ValueError, pl.exceptions.PolarsError) as error:
        raise ConfigError(f"{path}: a file of the run is damaged: {error}") from None


def _parquet(table: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    table.write_parquet(buffer)
    return buffer.getvalue()


def _new_axes() -> Axes:
    import matplotlib.pyplot as plt  # it picks a backend, which only a plot for the user may do

    return plt.subplots(figsize=(8.5, 4.4), layout="constrained")[1]
