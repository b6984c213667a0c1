"""Run the fits that are not yet stored. No fit depends on another, so they run in any order."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from volsel.errors import TrainingError
from volsel.features.samples import Samples
from volsel.models.base import Batched, Method
from volsel.walkforward.fit import FitKey, Job, Outcome, Outcomes
from volsel.walkforward.folds import Fold
from volsel.walkforward.keys import data_keys, fit_key
from volsel.walkforward.pool import Pool

Progress = Callable[[int, int], None]
"""Called with the number of fits done and their total: once before the first, then after each job."""
Cases = list[tuple[Fold, int]]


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
            jobs = _plan_jobs(left, methods, self.samples, self.pool.workers, self.rows_together)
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
        data = data_keys(self.samples, self.folds)
        identities = {name: method.identity for name, method in methods.items()}
        return {
            fit: fit_key(data[fit.fold], text, fit.seed) for fit in fits if (text := identities[fit.method])
        }


def _plan_jobs(
    fits: Sequence[FitKey], methods: Mapping[str, Method], samples: Samples, workers: int, rows_together: int
) -> list[Job]:
    """A core takes one fold and seed at a time. A GPU takes as many as hold `rows_together` rows.

    On the CPU, the grouping changes no bit of any result.
    """
    # Sharing saves work, but where it would leave a worker idle, it saves no time.
    share = len({(fit.fold, fit.seed) for fit in fits}) >= workers
    teams: dict[tuple[Fold, int, str], list[str]] = defaultdict(list)
    for fit in fits:
        method = methods[fit.method]
        team = method.team if share and isinstance(method, Batched) else None
        teams[fit.fold, fit.seed, team or fit.method].append(fit.method)
    cases: dict[tuple[str, ...], Cases] = defaultdict(list)
    for (fold, seed, _), names in teams.items():
        cases[tuple(names)].append((fold, seed))

    jobs: list[Job] = []
    for group, its_cases in cases.items():
        limit = rows_together if isinstance(methods[group[0]], Batched) else 0
        parts = list(_split(its_cases, samples, limit, -(-len(its_cases) // workers)))
        # The latest folds train longest. Starting with them keeps every worker busy to the end.
        jobs += [Job({name: methods[name] for name in group}, together) for together in reversed(parts)]
    return jobs


def _split(cases: Cases, samples: Samples, most_rows: int, most_cases: int) -> Iterator[Cases]:
    """Folds of like size go together, since each step is as long as its largest's."""
    together: Cases = []
    total = 0
    for fold, seed in sorted(cases, key=lambda case: case[0].start):
        rows = int(np.count_nonzero(samples.date < np.datetime64(fold.known_before)))
        if together and (total + rows > most_rows or len(together) == most_cases):
            yield together
            together, total = [], 0
        together.append((fold, seed))
        total += rows
    yield together
