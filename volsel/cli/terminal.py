"""Comparisons and searches on standard output."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from volsel.errors import as_argument
from volsel.reporting.comparison import Comparison, by_strategy
from volsel.reporting.console import empty_table, new_console, print_ending
from volsel.reporting.terminal import sharpe_cells, summary_table

if TYPE_CHECKING:
    from volsel.tuning.search import TuneResult


def print_comparison(comparison: Comparison, page: Path) -> None:
    console = new_console()
    summary = pd.DataFrame({name: x.summary().iloc[0] for name, x in comparison.results.items()}).T
    columns = {"aurc": ("AURC", ".4f"), "coverage": ("coverage", ".1%"), "risk": ("risk", ".3f")}
    console.print("The first method of each run")
    console.print(summary_table(summary, columns, "run"))
    for strategy, of_runs in by_strategy(comparison.traded()).items():
        console.print(f"\nP&L of {strategy} after costs, filled after the decision")
        table = empty_table("run", "method", "filled", "Sharpe", "95% interval")
        for name, its in of_runs.items():
            figures = sharpe_cells(its.figures(fill=its.claimed))
            table.add_row(name, its.method, its.fills[its.claimed], *figures)
        console.print(table)
    print_ending(console, comparison.sentences(), comparison.cautions, page)


def print_tuning(result: "TuneResult", out: Path) -> None:
    console, trials = new_console(), result.trials
    given, best = trials.iloc[0], trials.iloc[int(trials["aurc"].argmin())]
    console.print(
        f"Trials of {result.config.methods[0]}: {len(trials)}, each tested from "
        f"{result.first_test} to {result.last_test}.\n"
    )
    table = empty_table("", "as given", "best")
    for key in trials.columns:
        spec = ".4f" if key == "aurc" else "g"
        table.add_row(key, format(given[key], spec), format(best[key], spec))
    console.print(table)
    console.print("\nThe best AURC was chosen on those dates, so it flatters. For a test on later ones:")
    console.print(f"volsel backtest {as_argument(out)} --out run", soft_wrap=True)
