"""The installed benchmarks. A plugin is imported only when it is asked for."""

import inspect
import sys
from contextlib import redirect_stdout
from importlib.metadata import EntryPoint, entry_points

from volsel.benchmarks.protocol import Benchmark
from volsel.errors import ConfigError, UsageError
from volsel.sections import keyword

GROUP = "volsel.benchmarks"


def summaries() -> dict[str, str | ConfigError]:
    """For each name, what it is, or why it cannot run."""
    found: dict[str, str | ConfigError] = {}
    for name in _installed():
        try:
            found[name] = summary_of(find(name))
        except ConfigError as error:
            found[name] = error
    return found


def summary_of(kind: type[Benchmark]) -> str:
    return (kind.__doc__ or "").strip().partition("\n")[0]


def find(name: str) -> type[Benchmark]:
    installed = _installed()
    if keyword(name) not in installed:
        known = (
            f"There are {', '.join(installed)}" if installed else "None is registered: install volsel again"
        )
        raise UsageError(f"no benchmark is named {name!r}. {known}. Or give a run's config.toml.")
    point, *others = installed[keyword(name)]
    if others:
        packages = " and ".join(map(_package, (point, *others)))
        raise ConfigError(f"{packages} each register a benchmark named {point.name}. Uninstall one.")
    broken = f"the benchmark {point.name}, of {_package(point)}, is broken"
    try:
        with redirect_stdout(sys.stderr):  # standard output is for results
            kind = point.load()
    except (Exception, SystemExit) as error:
        raise ConfigError(f"{broken}: importing {point.value} raised {error!r}.") from error
    if not (inspect.isclass(kind) and issubclass(kind, Benchmark)) or inspect.isabstract(kind):
        raise ConfigError(
            f"{broken}: {point.value} is no subclass of volsel.benchmarks.Benchmark with a draw."
        )
    return kind


def _installed() -> dict[str, list[EntryPoint]]:
    points: dict[str, list[EntryPoint]] = {}
    for point in sorted(entry_points(group=GROUP), key=lambda point: point.name):
        points.setdefault(keyword(point.name), []).append(point)
    return points


def _package(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.module
