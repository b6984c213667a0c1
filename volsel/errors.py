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
    """A failure whose message names the cause and what to do about it.

    Attributes
    ----------
    exit_code : int
        The command's exit code: 1, unless a subclass has its own.
    """

    exit_code = 1


class UsageError(VolselError):
    """The command or call itself is wrong, or a folder cannot take the output.

    Attributes
    ----------
    exit_code : int
        2.
    """

    exit_code = 2


class DataError(VolselError):
    """The data cannot be used as it is.

    Attributes
    ----------
    exit_code : int
        65.
    by_symbol : mapping of str to str
        Where only some symbols are at fault, what is wrong with each. Otherwise empty.
    """

    exit_code = 65
    by_symbol: Mapping[str, str] = MappingProxyType({})

    @classmethod
    def about(cls, by_symbol: dict[str, str], message: str | None = None) -> "DataError":
        """An error for which only some symbols are at fault.

        Parameters
        ----------
        by_symbol : dict of str to str
            What is wrong with each.
        message : str, optional
            By default, that of the first symbol.

        Returns
        -------
        DataError
        """
        error = cls(message or next(iter(by_symbol.values())))
        error.by_symbol = by_symbol
        return error


class TryLaterError(VolselError):
    """A failure that may pass: a held lock, too little memory, a lost worker or a failed download.

    Attributes
    ----------
    exit_code : int
        75.
    """

    exit_code = 75


class ConfigError(VolselError):
    """A setting, a stored run or a model is not valid, or an extra is not installed.

    Attributes
    ----------
    exit_code : int
        78.
    """

    exit_code = 78


class TrainingError(VolselError):
    """A model gave a loss or a forecast that is not finite.

    Parameters
    ----------
    message : str
        The cause, and what to do.
    problem : int, default 0
        Which of the folds that were trained together failed.

    Attributes
    ----------
    exit_code : int
        78.
    problem : int
        As given.
    """

    exit_code = 78

    def __init__(self, message: str, problem: int = 0) -> None:
        super().__init__(message)
        self.problem = problem  # which of the folds that were trained together
