"""The finished trials of a search, kept beside its output so that it can resume."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock, Timeout
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from sqlalchemy import URL
from sqlalchemy.exc import SQLAlchemyError

from volsel.errors import ConfigError, TryLaterError

Space = dict[str, BaseDistribution]


def distribution(values: Sequence[Any]) -> BaseDistribution:
    """One key of a method's search space, as optuna takes it."""
    if isinstance(values, list):
        return CategoricalDistribution(values)
    low, high, *log = values
    return (IntDistribution if isinstance(low, int) else FloatDistribution)(low, high, log=bool(log))


@dataclass(frozen=True)
class Trial:
    settings: dict[str, Any]  # empty for the first, which runs the configuration as it was given
    aurc: float  # infinite where training failed


class Journal:
    """A trial is stored only once it has finished, so an interruption leaves nothing half done."""

    def __init__(self, study: optuna.Study, space: Space) -> None:
        self._study, self._space = study, space

    @property
    def trials(self) -> list[Trial]:
        return [Trial(trial.params, trial.values[0]) for trial in self._study.get_trials()]

    def suggest(self, number: int, knowing: int, seed: int) -> dict[str, Any]:
        """From the first `knowing` trials and the seed alone, so a resumed search goes as an unbroken one."""
        if not number:
            return {}
        scratch = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=(seed + number) % 2**32))
        scratch.add_trials(trial for trial in self._study.get_trials()[:knowing] if trial.params)
        suggested = scratch.ask(self._space).params
        return {key: float(f"{x:.3g}") if isinstance(x, float) else x for key, x in suggested.items()}

    def add(self, settings: Mapping[str, Any], aurc: float | None) -> None:
        value, space = math.inf if aurc is None else aurc, self._space if settings else {}
        trial = optuna.trial.create_trial(params=dict(settings), distributions=space, value=value)
        self._study.add_trial(trial)


def journal_path(out: Path) -> Path:
    return out.with_name(f"{out.name}.trials.db")


@contextmanager
def open_journal(out: Path, name: str, space: Space) -> Iterator[Journal]:
    """Searches of other data or settings have another `name`, and lie untouched in the same file."""
    path = journal_path(out)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(out.with_name(f".{out.name}.lock"), timeout=0))
        except Timeout:
            raise TryLaterError(f"{out}: another search is writing to it. Try again.") from None
        stack.callback(optuna.logging.set_verbosity, optuna.logging.get_verbosity())
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        try:
            storage = optuna.storages.RDBStorage(URL.create("sqlite", database=str(path)).render_as_string())
            stack.callback(storage.engine.dispose)
            study = optuna.create_study(storage=storage, study_name=name, load_if_exists=True)
        except (SQLAlchemyError, optuna.exceptions.OptunaError, RuntimeError) as error:
            raise ConfigError(
                f"{path}: not a record of trials that this Optuna can open. Move it away to start afresh."
            ) from error
        yield Journal(study, space)
