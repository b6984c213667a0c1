"""The plots of a run on loans."""

import numpy as np
from matplotlib.axes import Axes

from volsel.loans.evaluation import ALL_LOANS, BY_RETURN, GRADE_A, SAFEST
from volsel.loans.tables import TITLES, portfolios
from volsel.reporting.figures import Metrics, bounds
from volsel.reporting.plots import plot_groups
from volsel.reporting.style import BLUE, GREEN, GREY, ORANGE, finish, say
from volsel.storage.run import Run

_COLOURS = {SAFEST: BLUE, BY_RETURN: ORANGE, ALL_LOANS: GREY, GRADE_A: GREEN}
_NO_RETURNS = "No test loan has a return that counts."
_FEWEST_LOANS = 20  # for a point of its own


def plot_by_grade(run: Run, method: str, ax: Axes) -> Axes:
    grades = run.metrics["methods"][method]["grades"]
    return plot_groups(grades, [row["grade"] for row in grades], "By grade", ax)


def plot_returns(run: Run, method: str, ax: Axes) -> Axes:
    if not (held := portfolios(run.metrics, method)):
        return say(ax, "Returns", _NO_RETURNS)
    key, unit = _measure(held[ALL_LOANS]["irr"])
    for place, (name, figures) in enumerate(held.items()):
        if figures[key] is None:
            ax.annotate("no loans", (0, place), (4, -3), textcoords="offset points", color=GREY)
            continue
        colour = _COLOURS[name.removesuffix("-random")]
        ax.barh(place, figures[key], 0.65, color=colour, alpha=0.4 if name.endswith("-random") else 0.9)
        if interval := figures[f"{key}_interval"]:
            ax.hlines(place, *interval, color="black", linewidth=1.2)
    ax.set_yticks(range(len(held)), [TITLES[name].replace(", ", ",\n") for name in held], fontsize=9)
    ax.set(xlabel=f"{unit},\nwith its 95% interval", ylim=(len(held) - 0.5, -0.5))
    return finish(ax, "Returns", percent="x")


def plot_returns_by(run: Run, method: str, by: str, ax: Axes) -> Axes:
    title = f"Returns by {'vintage' if by == 'year' else by}"
    if not (held := portfolios(run.metrics, method)):
        return say(ax, title, _NO_RETURNS)
    (key, unit), names = _measure(held[ALL_LOANS]["irr"]), [str(x[by]) for x in held[ALL_LOANS][f"{by}s"]]
    shown = [name for name in _COLOURS if name != GRADE_A or by == "year"]
    for place, name in enumerate(shown):
        parts: list[Metrics] = [x if x["loans"] >= _FEWEST_LOANS else {} for x in held[name][f"{by}s"]]
        values = np.array([x.get(key) for x in parts], float)
        low, high = bounds(x.get(f"{key}_interval") for x in parts)
        at = np.arange(len(names)) + 0.18 * (place - (len(shown) - 1) / 2)
        ax.vlines(at, low, high, color=_COLOURS[name], linewidth=1.1)
        ax.plot(at, values, "o", color=_COLOURS[name], markersize=4, label=TITLES[name])
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.set_xticks(range(len(names)), names, fontsize=8 if len(names) > 8 else 10)
    ax.set(ylabel=unit, xlim=(-0.6, len(names) - 0.4))
    return finish(ax, title, percent="y")


def _measure(irr: float | None) -> tuple[str, str]:
    return ("net_return", "Return in all, after fees") if irr is None else ("irr", "IRR a year, after fees")
