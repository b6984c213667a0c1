"""Errors that a user can act on. Each carries the exit code of the command line."""


class VolselError(Exception):
    """A failure whose message names the cause and what to do about it."""

    exit_code = 1


class UsageError(VolselError):
    """The command or call itself is wrong."""

    exit_code = 2


class DataError(VolselError):
    """The data cannot be used as it is."""

    exit_code = 65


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
