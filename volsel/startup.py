"""For the processes that are volsel's own: the command, and its workers."""

import gc
from importlib import import_module


def import_for_good(module: str) -> None:
    """Without the garbage collector, which would walk torch's many objects again and again, for seconds."""
    gc.disable()
    try:
        import_module(module)
    finally:
        gc.freeze()
        gc.enable()
