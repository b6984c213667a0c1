"""The list of benchmarks, and one's results, on standard output."""

from pathlib import Path

from volsel.benchmarks.discovery import summaries
from volsel.reporting import benchmark_tables as tables
from volsel.reporting.console import empty_table, new_console, print_ending
from volsel.reporting.figures import Metrics


def print_benchmarks() -> None:
    console, table = new_console(), empty_table("benchmark")
    table.add_column("what it is", overflow="fold")
    for name, summary in summaries().items():
        table.add_row(name, str(summary), style=None if isinstance(summary, str) else "yellow")
    console.print(table)
    console.print("\nRun one with: volsel benchmark NAME --out DIR")


def print_benchmark(metrics: Metrics, page: Path) -> None:
    console = new_console()
    console.print("\n".join(tables.opening(metrics)))
    for grid in (*tables.grids(metrics), *tables.sweep_grids(metrics)):
        console.print(f"\n{grid.title}. {grid.note}".rstrip())
        table = empty_table("method", *grid.columns)
        for name, cells, is_papers in grid.rows:
            table.add_row("  " * is_papers + name, *cells, style="dim" if is_papers else None)
        console.print(table)
    print_ending(console, (), tables.cautions(metrics), page)
