"""The README's picture, from the runs `indices` and `direction` that backtests.results wrote to OUT.

python -m backtests.picture OUT
"""

import sys
from pathlib import Path

from matplotlib.figure import Figure

import volsel
from volsel.reporting.plots import plot_risk_coverage

PICTURE = Path(__file__).parent.parent / "docs" / "result.png"
SHOWN = ("soft-abstain", "lightgbm", "har-leverage", "mean-reversion")


def main(out: str) -> None:
    figure = Figure(figsize=(11, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    curves = volsel.load_run(Path(out, "indices")).completed.curves()
    plot_risk_coverage({name: curves[name] for name in SHOWN}, left)
    volsel.load_run(Path(out, "direction")).plot_equity(right)
    for ax, title in (
        (left, "Forecasting 31 indices, from 2016"),
        (right, "Trading six of them, after costs"),
    ):
        ax.set_title(title, loc="left", fontsize=11, fontweight="bold")
    figure.savefig(PICTURE, dpi=110)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
