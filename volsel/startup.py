"""For the processes that are volsel's own: the command, and its workers."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module


@contextmanager
def without_collector() -> Iterator[None]:
    """The garbage collector would walk torch's many objects again and again, for seconds."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def import_for_good(module: str) -> None:
    with without_collector():
        import_module(module)
