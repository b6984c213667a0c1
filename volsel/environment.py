"""The installed packages: optional ones, their versions, and importing them quickly."""

import gc
import platform
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import requires, version
from importlib.util import find_spec

from volsel.errors import ConfigError, as_argument


def require_extra(module: str, extra: str) -> None:
    """The command names the extra's own packages, so it works however volsel was installed."""
    if find_spec(module) is None:
        listed = (line.partition(";") for line in requires("volsel") or ())
        packages = " ".join(f'"{name}"' for name, _, marker in listed if f'"{extra}"' in marker)
        raise ConfigError(
            f"{module} is not installed: it comes with volsel's extra {extra}. Run: "
            f"{as_argument(sys.executable)} -m pip install {packages}"
        )


_ALWAYS = ("volsel", "torch", "numpy", "scipy", "scikit-learn", "polars", "pandas", "exchange-calendars")


def versions(extras: Collection[str] = ()) -> dict[str, str]:
    """Those that a run or a model records."""
    return {"python": platform.python_version()} | {name: version(name) for name in (*_ALWAYS, *extras)}


@contextmanager
def without_collector() -> Iterator[None]:
    """The garbage collector would walk torch's many objects again and again. For volsel's own processes."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def import_for_good(*modules: str) -> None:
    with without_collector():
        for module in modules:
            import_module(module)
