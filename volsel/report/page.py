"""The pages: each is one file that needs no network."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from volsel.evaluate.level import BENCHMARKS
from volsel.ingest.lending_club.table import QUIRKS as LOAN_QUIRKS
from volsel.ingest.quirks import DROPPED, DROPPED_BARS, KEPT
from volsel.report import (
    findings,
    loan_findings,
    loan_plots,
    loan_tables,
    plots,
    tables,
    trading_findings,
    trading_plots,
)
from volsel.report.run import Run
from volsel.report.trading_tables import leading
from volsel.tasks.loans import DELAY
from volsel.tasks.targets import class_names, question
from volsel.trading import variants
from volsel.trading.loan_flows import RECOVERY_MONTHS

_INCHES = 5.2, 4.1  # half a laptop's page, and still legible on a phone
_LATEST_DAYS = 250


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("volsel.report"),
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
    environment.globals["picture"] = _picture
    return environment.get_template(f"{template}.html.jinja").render(values)


def render_page(run: Run) -> str:
    """Of a completed run."""
    metrics, config, first = run.metrics, run.config, run.config.methods[0]
    trained = [name for name, method in metrics["methods"].items() if "training" in method["folds"][0]]
    return render(
        "loans" if config.on_loans else "report",
        run=run,
        metrics=metrics,
        config=config,
        question=question(config.task),
        classes=dict(enumerate(metrics["data"].get("classes", class_names(config.task)))),
        findings=findings,
        grouped=tables.grouped,
        comparisons=tables.comparisons_of(metrics, first),
        risk_columns=tables.RISK_COLUMNS,
        plots=plots,
        curves=run.curves(),
        trained=trained[:1],
        **(_of_loans() if config.on_loans else _of_series(run)),
    )


def _of_series(run: Run) -> dict[str, Any]:
    symbol = run.forecasts["symbol"].value_counts().sort("count", "symbol", descending=[True, False])[0, 0]
    return {
        "benchmarks": [name for name in BENCHMARKS if name in run.config.methods],
        "quirks": {"What was dropped": DROPPED_BARS | DROPPED, "Kept, and worth knowing": KEPT},
        "strategies": leading(run.metrics),
        "variants": variants,
        "rules": trading_findings.rules,
        "trading_plots": trading_plots,
        "close_up": (symbol, _LATEST_DAYS),
    }


def _of_loans() -> dict[str, Any]:
    return {
        "loan_findings": loan_findings,
        "loan_plots": loan_plots,
        "loan_tables": loan_tables,
        "quirks": LOAN_QUIRKS,
        "recovery_months": RECOVERY_MONTHS,
        "delay": DELAY,
    }


def _picture(plot: Callable[..., Axes], *arguments: Any) -> dict[str, str]:
    """The image as a data address, and its title."""
    figure, buffer = Figure(figsize=_INCHES, layout="constrained"), io.BytesIO()
    ax = plot(*arguments, figure.add_subplot())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # the tables spell such a name out
        figure.savefig(buffer, format="png", dpi=200, metadata={"Software": None})
    address = "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
    return {"address": address, "title": ax.get_title("left")}
