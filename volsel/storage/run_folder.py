"""The run folder. An earlier run in it is replaced whole, or not at all.

A new run is written to a staging folder. Then the earlier run's files move aside, the new ones
move in, and the earlier ones go. `metrics.json` is the first out and the last in, so a folder that has
it holds one whole run. Whoever finds files left aside by a kill finishes or undoes the change.
Other files in the folder are never touched.
"""

import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from volsel.errors import ConfigError, TryLaterError, UsageError
from volsel.storage.atomic import check_can_write, locked, write_whole
from volsel.storage.comments import with_comments

FORMAT_VERSION = 2

FORECASTS, PNL, PORTFOLIO, VARIANCE, CONFIG, REPORT, METRICS = FILES = (
    "forecasts.parquet",
    "pnl.parquet",
    "portfolio_equity.parquet",
    "tested_variance.parquet",
    "config.toml",
    "report.html",
    "metrics.json",
)
_STAGING, _PREVIOUS = ".volsel-staging", ".volsel-previous"


def check_writable(folder: Path, benchmark: bool = False) -> None:
    """Refuse a folder that cannot take a run, before any time is spent on one. Creates nothing."""
    check_can_write(folder, "a run")
    _recover_if_needed(folder)
    _check_replaceable(folder)
    if _format_of(folder) and _holds_benchmark(folder) != benchmark:
        raise UsageError(
            f"{folder} holds a {'backtest' if benchmark else 'benchmark'}, and it would be lost. "
            "Choose another folder."
        )


def write_run(folder: Path, files: Mapping[str, bytes], benchmark: bool = False) -> None:
    check_writable(folder, benchmark)
    staging, previous = folder / _STAGING, folder / _PREVIOUS
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder, "run"):
            _recover(folder)
            if (folder / CONFIG).exists():
                old = (folder / CONFIG).read_text(encoding="utf-8-sig", errors="replace")
                files = {**files, CONFIG: with_comments(files[CONFIG].decode(), old).encode()}
            try:
                staging.mkdir()
                for name, content in files.items():
                    write_whole(staging / name, content)
                (staging / _PREVIOUS).mkdir()
                # Until this list is in place, nothing has moved. With it, any later step can be undone.
                earlier = [name for name in FILES if (folder / name).exists()]
                write_whole(staging / _PREVIOUS / "earlier.json", json.dumps(earlier).encode())
                (staging / _PREVIOUS).replace(previous)
                for name in reversed(earlier):
                    (folder / name).replace(previous / name)
                for name in (name for name in FILES if name in files):
                    (staging / name).replace(folder / name)
            finally:
                _recover(folder)
    except (OSError, UsageError) as error:
        cause = getattr(error.__context__ or error, "strerror", error)
        raise UsageError(f"cannot write a run to {folder}: {cause}. Any earlier run is kept.") from None


def read_run(folder: Path) -> dict[str, bytes]:
    """The files of the run, by name. Needs no write access, unless a change was cut short."""
    _recover_if_needed(folder)
    if (version := _format_of(folder)) is None:
        raise ConfigError(f"{folder} holds no run: it has no {METRICS} that volsel wrote.")
    _check_readable(folder, version)
    if _holds_benchmark(folder):
        raise ConfigError(
            f"{folder} holds a benchmark, not a backtest. Its figures are in {folder / REPORT}."
        )
    try:
        metrics = (folder / METRICS).read_bytes()
        paths = (folder / name for name in _files_of(version))
        files = {path.name: path.read_bytes() for path in paths if path.exists()}
    except OSError as error:
        raise ConfigError(f"{error.filename}: cannot be read: {error.strerror}.") from None
    if files.get(METRICS) != metrics:
        raise TryLaterError(f"{folder}: another run is being written to it. Try again.")
    return files


def _format_of(folder: Path) -> int | None:
    """None unless volsel wrote the metrics. Other programs have a `format_version` too."""
    try:
        metrics = json.loads((folder / METRICS).read_bytes())
        is_ours = "volsel" in metrics["versions"] and {"methods", "data", "device"} <= {*metrics}
        return int(metrics["format_version"]) if is_ours else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _holds_benchmark(folder: Path) -> bool:
    return "benchmark" in json.loads((folder / METRICS).read_bytes())


def _files_of(version: int | None) -> list[str]:
    return [name for name in FILES if version and (version > 1 or name not in (PORTFOLIO, VARIANCE))]


def _check_replaceable(folder: Path) -> None:
    version = _format_of(folder)
    if taken := [name for name in FILES if name not in _files_of(version) and os.path.lexists(folder / name)]:
        raise UsageError(
            f"{folder} holds a {taken[0]} that is no part of a run, and it would be overwritten. "
            "Choose another folder, or move that file."
        )
    _check_readable(folder, version)


def _check_readable(folder: Path, version: int | None) -> None:
    if version is not None and version > FORMAT_VERSION:
        raise ConfigError(f"{folder} holds a run of format {version}, from a newer volsel. Upgrade volsel.")


def _recover_if_needed(folder: Path) -> None:
    if (folder / _PREVIOUS).exists():
        with locked(folder, "run"):
            _recover(folder)


def _recover(folder: Path) -> None:
    """Leave one whole run, and no scraps. It can itself be cut short at any step and run again."""
    staging, previous = folder / _STAGING, folder / _PREVIOUS
    if previous.exists():
        if (staging / METRICS).exists():  # the new run never arrived in full
            earlier = json.loads((previous / "earlier.json").read_bytes())
            for name in FILES:
                if (previous / name).exists():
                    (previous / name).replace(folder / name)
                elif name not in earlier:
                    (folder / name).unlink(missing_ok=True)
        previous.replace(staging / _PREVIOUS)
    if staging.exists():
        shutil.rmtree(staging)
