"""report.html: one file that needs no network."""

import base64
import io
from collections.abc import Callable
from functools import partial

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from volsel.config import Config
from volsel.evaluate.level import BENCHMARKS
from volsel.ingest.quirks import QUIRKS
from volsel.report import findings, tables
from volsel.report.plots import plot_equity, plot_risk_coverage
from volsel.tasks.targets import class_names, question


def render_page(
    forecasts: pl.DataFrame, pnl: pl.DataFrame | None, metrics: tables.Metrics, config: Config
) -> str:
    environment = Environment(
        loader=PackageLoader("volsel.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": tables.number,
        "span": tables.span,
        "chance": tables.chance,
        "verdict": findings.verdict,
    }
    return environment.get_template("report.html.jinja").render(
        metrics=metrics,
        config=config,
        question=question(config.task),
        classes=dict(enumerate(metrics["data"].get("classes", class_names(config.task)))),
        headline=findings.headline(metrics),
        cautions=findings.cautions(metrics, config),
        selection_rule=findings.selection_rule(config),
        comparisons=tables.comparisons_of(metrics, config.methods[0]),
        benchmarks=[name for name in BENCHMARKS if name in config.methods],
        risk_columns=tables.RISK_COLUMNS,
        trading_rows=tables.trading_rows(metrics),
        quirks=QUIRKS,
        risk_plot=_picture(partial(plot_risk_coverage, forecasts, metrics)),
        equity_plot=None if pnl is None else _picture(partial(plot_equity, pnl, metrics, config.methods[0])),
    )


def _picture(draw: Callable[[Axes], Axes]) -> str:
    figure, buffer = Figure(figsize=(8.5, 4.4), layout="constrained"), io.BytesIO()
    draw(figure.add_subplot())
    figure.savefig(buffer, format="png", dpi=180, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
