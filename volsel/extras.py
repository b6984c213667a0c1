"""The packages that only some runs need."""

import sys
from importlib.metadata import requires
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
