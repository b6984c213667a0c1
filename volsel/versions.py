"""The versions that a run or a model records."""

import platform
from collections.abc import Collection
from importlib.metadata import version

_ALWAYS = ("volsel", "torch", "numpy", "scipy", "scikit-learn", "polars", "pandas", "exchange-calendars")


def versions(methods: Collection[str]) -> dict[str, str]:
    libraries = (*_ALWAYS, *["lightgbm"] * ("lightgbm" in methods))
    return {"python": platform.python_version()} | {name: version(name) for name in libraries}
