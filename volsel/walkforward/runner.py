"""Run the fits that are not yet stored. No fit depends on another, so they run in any order."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Protocol

from volsel.errors import TrainingError
from volsel.features.samples import Samples
from volsel.models.base import Method
from volsel.walkforward.fit import FitKey, Outcome, Outcomes
from volsel.walkforward.folds import Fold
from volsel.walkforward.jobs import plan_jobs
from volsel.walkforward.keys import data_keys, fit_key
from volsel.walkforward.pool import Pool

Progress = Callable[[int, int], None]
"""Called with the number of fits done and their total: once before the first, then after each job."""


class FitCache(Protocol):
    def get(self, key: str) -> Outcome | None: ...
    def put(self, key: str, outcome: Outcome) -> None: ...
    def prune(self) -> None: ...


@dataclass(frozen=True)
class Runner:
    samples: Samples
    folds: Sequence[Fold]
    seeds: Sequence[int]
    pool: Pool
    cache: FitCache | None
    rows_together: int  # 0 on the CPU, where each fold and seed trains alone

    def run(self, methods: Mapping[str, Method], progress: Progress) -> dict[FitKey, Outcome]:
        """Every fit, or the first error."""
        done: dict[FitKey, Outcome] = {}
        with closing(self.as_they_finish(methods)) as finished:
            for outcomes in finished:
                for fit, outcome in outcomes.items():
                    if isinstance(outcome, TrainingError):
                        raise outcome
                    done[fit] = outcome
                progress(len(done), len(methods) * len(self.folds) * len(self.seeds))
        return done

    def as_they_finish(self, methods: Mapping[str, Method]) -> Generator[Outcomes]:
        """First the stored fits, which may be none, and then each job's."""
        fits = [FitKey(name, fold, seed) for name in methods for fold in self.folds for seed in self.seeds]
        cache, keys = self.cache, self._keys(fits, methods)
        stored: Outcomes = {fit: found for fit, key in keys.items() if cache and (found := cache.get(key))}
        yield stored
        if left := [fit for fit in fits if fit not in stored]:
            jobs = plan_jobs(left, methods, self.samples, self.pool.workers, self.rows_together)
            with closing(self.pool.run(jobs)) as finished:
                for outcomes in finished:
                    for fit, outcome in outcomes.items():
                        if cache and fit in keys and isinstance(outcome, Outcome):
                            cache.put(keys[fit], outcome)
                    yield outcomes
            if cache:
                cache.prune()

    def _keys(self, fits: list[FitKey], methods: Mapping[str, Method]) -> dict[FitKey, str]:
        if self.cache is None:
            return {}
        data, identities = (
            data_keys(self.samples, self.folds),
            {name: x.identity for name, x in methods.items()},
        )
        return {
            fit: fit_key(data[fit.fold], text, fit.seed) for fit in fits if (text := identities[fit.method])
        }
