"""The progress bar, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn


@contextmanager
def progress_bar(
    shown: bool, doing: str = "Training", unit: str = "fits"
) -> Iterator[Callable[[int, int], None]]:
    """A log file, where no bar can redraw itself, gets a line for each tenth of the work."""
    console = Console(stderr=True)
    live = shown and (console.is_terminal or console.is_jupyter)
    columns = (doing, BarColumn(), MofNCompleteColumn(), unit, TimeElapsedColumn())
    bar = Progress(*columns, console=console, disable=not live, redirect_stdout=False)
    task = bar.add_task("", total=None)
    tenths: int | None = None

    def advance(done: int, total: int) -> None:
        nonlocal tenths
        if shown and tenths is None and done:
            console.print(f"{done} of {total} {unit} are stored from before.", highlight=False)
        bar.update(task, completed=done, total=total)
        if shown and not live and 10 * done // total != tenths:
            console.print(f"{doing}: {done}/{total} {unit}", highlight=False)
        tenths = 10 * done // total

    if live:
        with bar:
            yield advance
    else:
        yield advance
