"""The installed benchmarks. A plugin is imported only when it is asked for."""

import inspect
from typing import cast

from volsel.benchmarks.protocol import Benchmark
from volsel.conventions import keyword
from volsel.errors import ConfigError, UsageError
from volsel.registry import BENCHMARKS


def summaries() -> dict[str, str | ConfigError]:
    """For each name, what it is, or why it cannot run."""
    found: dict[str, str | ConfigError] = {}
    for name in BENCHMARKS.names():
        try:
            found[name] = summary_of(find(name))
        except ConfigError as error:
            found[name] = error
    return found


def summary_of(kind: type[Benchmark]) -> str:
    return (kind.__doc__ or "").strip().partition("\n")[0]


def find(name: str) -> type[Benchmark]:
    if keyword(name) not in BENCHMARKS:
        names = BENCHMARKS.names()
        known = f"There are {', '.join(names)}" if names else "None is registered: install volsel again"
        raise UsageError(f"no benchmark is named {name!r}. {known}. Or give a run's config.toml.")
    if not inspect.isclass(kind := BENCHMARKS.load(keyword(name))):
        raise ConfigError(f"the benchmark {name} is broken: it must be registered as a class.")
    return cast(type[Benchmark], kind)
