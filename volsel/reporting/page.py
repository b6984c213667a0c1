"""The pages: each is one file that needs no network."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from volsel.reporting import findings, plots, tables
from volsel.storage.run import Run

_INCHES = 5.2, 4.1  # half a laptop's page, and still legible on a phone


def render(template: str, package: str = __package__, **values: Any) -> str:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(__package__)]),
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


def render_run(template: str, run: Run, **values: Any) -> str:
    """With what the shared parts of a run's page read."""
    metrics, config = run.metrics, run.config
    trained = [name for name, method in metrics["methods"].items() if "training" in method["folds"][0]]
    return render(
        template,
        run=run,
        metrics=metrics,
        config=config,
        task=config.find_task(),
        classes=dict(enumerate(metrics["data"]["classes"])),
        findings=findings,
        grouped=tables.grouped,
        comparisons=tables.comparisons_of(metrics, config.methods[0]),
        risk_columns=tables.RISK_COLUMNS,
        plots=plots,
        curves=run.curves(),
        trained=trained[:1],
        **values,
    )


def _picture(plot: Callable[..., Axes], *arguments: Any) -> dict[str, str]:
    """The image as a data address, and its title."""
    figure, buffer = Figure(figsize=_INCHES, layout="constrained"), io.BytesIO()
    ax = plot(*arguments, figure.add_subplot())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # the tables spell such a name out
        figure.savefig(buffer, format="png", dpi=200, metadata={"Software": None})
    address = "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
    return {"address": address, "title": ax.get_title("left")}
