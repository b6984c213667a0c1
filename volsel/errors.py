"""Errors that a user can act on. Each carries the exit code of the command line."""

import os
import shlex
import subprocess
from collections.abc import Mapping
from types import MappingProxyType


def as_argument(text: object) -> str:
    """Quoted for the user's shell, in a command that a message tells them to run."""
    return subprocess.list2cmdline([str(text)]) if os.name == "nt" else shlex.quote(str(text))


class VolselError(Exception):
    """A failure whose message names the cause and what to do about it."""

    exit_code = 1


class UsageError(VolselError):
    """The command or call itself is wrong."""

    exit_code = 2


class DataError(VolselError):
    """The data cannot be used as it is. Where only some symbols are at fault, `by_symbol` says how."""

    exit_code = 65
    by_symbol: Mapping[str, str] = MappingProxyType({})

    @classmethod
    def about(cls, by_symbol: dict[str, str], message: str | None = None) -> "DataError":
        """Its message is by default that of the first symbol."""
        error = cls(message or next(iter(by_symbol.values())))
        error.by_symbol = by_symbol
        return error


class TryLaterError(VolselError):
    """Another process holds a lock, or the machine ran short of memory."""

    exit_code = 75


class ConfigError(VolselError):
    """A setting, or a stored run, is not valid."""

    exit_code = 78


class TrainingError(VolselError):
    """A model gave a loss or a forecast that is not finite."""

    exit_code = 78

    def __init__(self, message: str, problem: int = 0) -> None:
        super().__init__(message)
        self.problem = problem  # which of the folds that were trained together
