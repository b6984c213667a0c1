"""Where jobs run: in this process, in processes beside it, or on a Dask cluster."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Protocol

from volsel.features.samples import Samples
from volsel.walkforward.fit import Job, Outcomes, run_job
from volsel.walkforward.processes import Processes


class Pool(Protocol):
    @property
    def workers(self) -> int:
        """How many of them can train networks."""
        ...

    def run(self, jobs: Sequence[Job]) -> Generator[Outcomes]:
        """Each job's outcomes, as it finishes."""
        ...


@contextmanager
def open_pool(
    samples: Samples, workers: int | None, scheduler: str | None, gpu: bool = False
) -> Iterator[Pool]:
    """Leaving it stops whatever has not finished."""
    with ExitStack() as stack:
        if scheduler is None:
            yield _Local(samples, workers or 1, gpu, stack)
        else:
            from volsel.walkforward.cluster import connect  # needs an extra

            yield stack.enter_context(connect(scheduler, samples, workers))


class _Local:
    """With a GPU, this process alone trains the networks."""

    def __init__(self, samples: Samples, most: int, gpu: bool, stack: ExitStack) -> None:
        self.processes, self.gpu = Processes(run_job, samples, most, stack), gpu
        self.workers = 1 if gpu else self.processes.most

    def run(self, jobs: Sequence[Job]) -> Generator[Outcomes]:
        return self.processes.run(jobs, stays=lambda job: self.gpu and job.batched)
