"""How the commands' tables look."""

from collections.abc import Iterable
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table


def new_console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = max(console.width, 80)  # a narrower table would cut digits off
    return console


def print_ending(console: Console, sentences: Iterable[str], cautions: Iterable[str], page: Path) -> None:
    for sentence in sentences:
        console.print(f"\n{sentence}")
    for caution in cautions:
        console.print(f"\n{caution}", style="yellow")
    console.print(f"\nReport: {page}", soft_wrap=True)


def empty_table(first: str, *titles: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=len(titles) > 6)
    table.add_column(first, overflow="fold")
    for title in titles:
        table.add_column(title, justify="right")
    return table
