"""The progress bar, on standard error or in a notebook's cell."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn


@contextmanager
def progress_bar(
    shown: bool, doing: str = "Training", unit: str = "fits"
) -> Iterator[Callable[[int, int], None]]:
    """A log file, where no bar can redraw itself, gets a line for each tenth of the work."""
    console = Console(stderr=True)
    columns = (doing, BarColumn(), MofNCompleteColumn(), unit, TimeElapsedColumn())
    animated = shown and console.is_terminal and not console.is_jupyter
    bar = Progress(*columns, console=console, redirect_stdout=False)
    task = bar.add_task("", total=None)
    cell = _in_notebook(bar) if shown and console.is_jupyter else None
    tenths: int | None = None

    def advance(done: int, total: int) -> None:
        nonlocal tenths
        if shown and tenths is None and done:
            console.print(f"{done} of {total} {unit} are stored from before.", highlight=False)
        bar.update(task, completed=done, total=total)
        if cell:
            cell.update(bar)
        elif shown and not animated and 10 * done // total != tenths:
            console.print(f"{doing}: {done}/{total} {unit}", highlight=False)
        tenths = 10 * done // total

    with bar if animated else nullcontext():
        yield advance


def _in_notebook(bar: Progress) -> Any:
    """One output that is drawn again in place. rich's own way needs ipywidgets, and warns without it."""
    from IPython.display import display

    return display(bar, display_id=True)
