"""The plots of a run. Each draws on the axes that it is given, and sets no global style."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import PercentFormatter

from volsel.evaluate.metrics import risk_coverage
from volsel.report.tables import FILLS, Metrics
from volsel.trading.ledger import A_DAY_LATE
from volsel.trading.performance import always_long, daily_returns, equity

_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9")  # Okabe and Ito's
_DASHES = ("solid", "dashed", "dotted")  # for each further round of the colours
_CURVE = np.linspace(0.01, 1, 199)


def plot_risk_coverage(forecasts: pl.DataFrame, metrics: Metrics, ax: Axes) -> Axes:
    """Each method's curve, with a dot and an interval for what its thresholds really gave."""
    for place, (name, method) in enumerate(metrics["methods"].items()):
        if (curve := risk_coverage(forecasts.filter(method=name))) is None:
            continue
        colour, risks = _COLOURS[place % len(_COLOURS)], [curve.risk_at(coverage) for coverage in _CURVE]
        label = f"{name} (AURC {method['aurc']:.3f})"
        dashes = _DASHES[place // len(_COLOURS) % len(_DASHES)]
        ax.plot(
            _CURVE, risks, color=colour, label=label, linestyle=dashes, linewidth=2.6 if place == 0 else 1.3
        )
        if interval := method["intervals"]["risk"]:
            ax.vlines(method["coverage"], *interval, color=colour, linewidth=1.3)
        if method["risk"] is not None:
            ax.scatter(method["coverage"], method["risk"], color=colour, edgecolor="black", zorder=3)
    ax.scatter([], [], color="white", edgecolor="black", label="really selected, with its 95% interval")
    ax.set(
        xlabel="Coverage: share of rows kept",
        ylabel="Selective risk: error rate",
        xlim=(0, 1),
        ylim=(0, None),
    )
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return _finish(ax)


def plot_equity(pnl: pl.DataFrame, metrics: Metrics, method: str, ax: Axes) -> Axes:
    """One method's equity after costs under both fills, beside holding every symbol."""
    colour = _COLOURS[list(metrics["methods"]).index(method) % len(_COLOURS)]
    daily = daily_returns(always_long(pnl))
    ax.plot(daily["date"], equity(daily), color="0.7", linewidth=1, label="always long, no costs")
    for strategy, fill in FILLS.items():
        daily = daily_returns(pnl.filter(method=method, strategy=strategy))
        shade = "black" if strategy == A_DAY_LATE else colour
        ax.plot(daily["date"], equity(daily), color=shade, linewidth=1.3, label=f"{method}, {fill}")
    ax.set(ylabel="Equity after costs, from 1")
    ax.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))
    if metrics["data"]["returns_demeaned"]:
        ax.set_title("Not valid: the returns are demeaned", color="#B3261E")
    return _finish(ax)


def _finish(ax: Axes) -> Axes:
    ax.grid(alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="best", frameon=False)
    return ax
