"""The result of a benchmark, in memory and in its folder."""

import json
import os
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from matplotlib.axes import Axes
from numpy.typing import NDArray

from volsel.benchmarks.config import BenchmarkConfig
from volsel.benchmarks.dataset import Dataset
from volsel.benchmarks.figures import curve_of
from volsel.benchmarks.fits import plane_of
from volsel.conventions import as_path
from volsel.errors import UsageError
from volsel.reporting import benchmark_plots as plots, benchmark_tables as tables
from volsel.reporting.notebook import as_html
from volsel.reporting.page import render
from volsel.reporting.style import literal, new_axes
from volsel.storage import run_folder as folder
from volsel.storage.atomic import parquet_of

Planes = Mapping[str, tuple[NDArray[Any], NDArray[np.bool_]]]
"""By method: the class that it predicts at each point of `plane_of`, and whether it selects the point."""


class BenchmarkResult:
    """What `benchmark` gives. Tables are pandas frames.

    A plot of rows is of the first seed, with the share unknown.

    Parameters
    ----------
    config, metrics, forecasts, data, planes
        Supplied by volsel.

    Attributes
    ----------
    config : BenchmarkConfig
        The settings as run.
    metrics : dict
        What metrics.json holds.
    """

    def __init__(
        self,
        config: BenchmarkConfig,
        metrics: dict[str, Any],
        forecasts: pl.DataFrame,
        data: Dataset,
        planes: Planes,
    ) -> None:
        self.config, self.metrics = config, metrics
        self._forecasts, self._data, self._planes = forecasts, data, planes

    def _repr_html_(self) -> str:
        return as_html(self.summary()[list(tables.SELECTED)], tables.opening(self.metrics), self.cautions)

    def __repr__(self) -> str:
        return "\n".join([self.summary()[list(tables.SELECTED)].round(3).to_string(), *self.cautions])

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        """Every test row, selected or not, for each method and seed, with the share unknown and known."""
        return self._forecasts.to_pandas()

    @property
    def cautions(self) -> list[str]:
        """What to know before trusting the figures, such as a seed that selected nothing."""
        return tables.cautions(self.metrics)

    def summary(self, view: str = "share_unknown") -> pd.DataFrame:
        """Each method's means over the seeds, their spreads, and the paper's figures.

        Of two tables in the paper, it has the lower risk.

        Parameters
        ----------
        view : {"share_unknown", "own_rule", "share_known"}, default "share_unknown"
            How rows are selected: as in the paper, with the rivals told an estimate of the informative share;
            by each method's own rule; or at the true share, where that is known.

        Returns
        -------
        pandas.DataFrame
            A row for each method.
        """
        _check("view", view, tables.VIEWS[: 2 if self.metrics["benchmark"]["share"] is None else 3])
        rows = {}
        for method, figures in self.metrics["methods"].items():
            its = figures.get(view, figures)
            rows[method] = {name: its[name] for name in (*tables.SELECTED, *tables.RANKED)}
            rows[method] |= {f"{name}_spread": its["spread"][name] for name in tables.SELECTED}
            papers = (one["figures"] for one in tables.published(self.metrics, method, view))
            for paper in sorted(papers, key=lambda figures: -(figures.get("risk") or 1)):
                rows[method] |= {f"paper_{name}": value for name, value in paper.items()}
        return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="method"), dtype=float)

    def plot_risk_coverage(self, ax: Axes | None = None) -> Axes:
        """Plot each method's risk against its coverage, and what it selected.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        unknown = self._forecasts.filter(share_known=False)
        curves = {
            method: list(map(curve_of, unknown.filter(method=method).partition_by("seed")))
            for method in self.metrics["methods"]
        }
        return plots.plot_risk_coverage(curves, self.metrics, ax or new_axes())

    def plot_weights(self, ax: Axes | None = None) -> Axes:
        """Plot the share of Algorithm 1's weights γ that lies on informative rows, by round.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return plots.plot_weights(self.metrics, ax or new_axes())

    def plot_sweep(self, name: str, figure: str = "risk", ax: Axes | None = None) -> Axes:
        """Plot a figure against what was swept.

        Parameters
        ----------
        name : {"share", "noise_gap", "beta", "eta"}
            One of the run's sweeps.
        figure : str, default "risk"
            Or "precision", "recall", "coverage", "aurc", or a risk at a coverage, such as "risk@20%".
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        _check("sweep", name, self.metrics["sweeps"])
        _check("figure", figure, (*tables.SELECTED, *tables.RANKED))
        return plots.plot_sweep(self.metrics, name, figure, ax or new_axes())

    def plot_regions(self, method: str | None = None, ax: Axes | None = None) -> Axes:
        """Plot where in the plane of two features a method predicts each class, and where it abstains.

        Parameters
        ----------
        method : str, optional
            By default, the run's first.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        method, rows = self._first_seed(method, "regions")
        features = self._data.features
        tested = features[rows["row"]], rows["label"].to_numpy()
        return plots.plot_regions(method, plane_of(features), self._planes[method], tested, ax or new_axes())

    def plot_days(self, method: str | None = None, ax: Axes | None = None) -> Axes:
        """Plot the last test days of a series, with its regimes and the days that a method selected.

        Parameters
        ----------
        method : str, optional
            By default, the run's first.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        method, rows = self._first_seed(method, "days")
        row, selected, right = (rows.sort("row")[name].to_numpy() for name in ("row", "selected", "right"))
        informative = None if self._data.informative is None else self._data.informative[row]
        return plots.plot_days(
            method, row, self._data.features[row, 0], informative, selected, right, ax or new_axes()
        )

    def plot_images(self, method: str | None = None, accepted: bool = True, ax: Axes | None = None) -> Axes:
        """Plot a random sample of the test images that a method accepted or rejected.

        Parameters
        ----------
        method : str, optional
            By default, the run's first.
        accepted : bool, default True
            False shows the rejected ones.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        method, rows = self._first_seed(method, "images")
        rows, title = (
            rows.filter(selected=accepted),
            f"{'Accepted' if accepted else 'Rejected'} by {literal(method)}",
        )
        return plots.plot_images(
            title, self._data.features[rows["row"]], rows["right"].to_numpy(), ax or new_axes()
        )

    @property
    def _view(self) -> str | None:
        """The plot that can show this benchmark's rows."""
        if self.config.benchmark.series:
            return "days"
        return "images" if self._data.features.ndim == 4 else "regions" if self._planes else None

    def _first_seed(self, method: str | None, view: str) -> tuple[str, pl.DataFrame]:
        if view != self._view:
            instead = f" Use plot_{self._view}." * bool(self._view)
            raise UsageError(f"{self.config.name} has no {view} to plot.{instead}")
        _check("method", method := method or self.config.options.methods[0], self.metrics["methods"])
        rows = self._forecasts.filter(method=method, seed=self.config.options.seed, share_known=False)
        return method, rows.with_columns(right=pl.col("prediction") == pl.col("label"))

    def save(self, out: str | os.PathLike[str]) -> None:
        """Write the run folder.

        Parameters
        ----------
        out : path
            An earlier benchmark there is replaced whole, or not at all.
        """
        files = {
            folder.FORECASTS: parquet_of(self._forecasts),
            folder.CONFIG: self.config.to_toml().encode(),
            folder.REPORT: self._page().encode(),
            folder.METRICS: json.dumps(self.metrics, indent=2, allow_nan=False).encode(),
        }
        folder.write_run(as_path(out), files, benchmark=True)

    def _page(self) -> str:
        def draw(name: str, *arguments: Any) -> Callable[[Axes], Axes]:
            return lambda ax: getattr(self, f"plot_{name}")(*arguments, ax=ax)

        methods = self.config.options.methods
        views: dict[str | None, list[tuple[Any, ...]]] = {
            "images": [("images", method, accepted) for method in methods[:2] for accepted in (True, False)],
            "regions": [("regions", method) for method in methods],
            "days": [("days", method) for method in methods[:2]],
        }
        return render(
            "benchmark",
            result=self,
            metrics=self.metrics,
            facts=self.metrics["benchmark"],
            tables=tables,
            draw=draw,
            views=views.get(self._view),
            sweeps=list(zip(self.metrics["sweeps"], tables.sweep_grids(self.metrics), strict=True)),
        )


def _check(what: str, name: str, names: Collection[str]) -> None:
    if name not in names:
        raise UsageError(f"this run has no {what} {name!r}. It has {', '.join(names) or 'none'}.")
