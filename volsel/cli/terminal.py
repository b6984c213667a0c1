"""A run's results on standard output."""

from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from volsel.backtest.folder import REPORT
from volsel.report.tables import RISK_COLUMNS, number
from volsel.result import BacktestResult


def print_result(result: BacktestResult, out: Path) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = max(console.width, 80)  # a narrower table would cut digits off
    summary, folds = result.summary(), result.metrics["folds"]
    console.print(f"Tested from {folds[0]['start']} to {folds[-1]['end']}. Folds: {len(folds)}.\n")

    console.print("Risk at each coverage, ranked in hindsight")
    ranked = {column: (column.removeprefix("risk@"), ".3f") for column in RISK_COLUMNS} | {
        "aurc": ("AURC", ".4f")
    }
    selected = {"coverage": ("coverage", ".1%"), "risk": ("risk", ".3f")}
    if "sharpe_day_late" in summary:
        selected["sharpe_upper_bound"] = ("net Sharpe (upper bound)", ".2f")
        selected["sharpe_day_late"] = ("a day late", ".2f")
    console.print(_table(summary, ranked))
    console.print("\nReally selected, by thresholds fixed before each fold")
    console.print(_table(summary, selected))

    for caution in result.cautions:
        console.print(f"\n{caution}", style="yellow")
    console.print(f"\nReport: {out / REPORT}", soft_wrap=True)


def _table(summary: pd.DataFrame, columns: dict[str, tuple[str, str]]) -> Table:
    table = Table("method", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title, _ in columns.values():
        table.add_column(title, justify="right")
    for name, row in summary.iterrows():
        table.add_row(str(name), *(number(row[column], spec) for column, (_, spec) in columns.items()))
    return table
