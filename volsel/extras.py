"""The packages that only some runs need."""

from importlib.util import find_spec

from volsel.errors import ConfigError


def require_extra(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise ConfigError(f'{module} is not installed. In your clone of volsel: pip install ".[{extra}]"')
