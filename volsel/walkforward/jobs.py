"""Which fits a worker does together. On the CPU, the grouping changes no bit of any result."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from volsel.features.samples import Samples
from volsel.models.base import Batched, Method
from volsel.walkforward.fit import FitKey, Job
from volsel.walkforward.folds import Fold

Cases = list[tuple[Fold, int]]


def plan_jobs(
    fits: Sequence[FitKey], methods: Mapping[str, Method], samples: Samples, workers: int, rows_together: int
) -> list[Job]:
    """A core takes one fold and seed at a time. A GPU takes as many as hold `rows_together` rows."""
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
