"""Where jobs run: in this process, in processes beside it, or on a Dask cluster."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from joblib import Parallel, delayed
from joblib.externals.loky import BrokenProcessPool, get_reusable_executor

from volsel.backtest.fit import Job, Outcomes, run_job
from volsel.errors import TryLaterError
from volsel.startup import import_for_good
from volsel.tasks.samples import Samples


class Pool(Protocol):
    @property
    def workers(self) -> int: ...

    def run(self, jobs: Sequence[Job]) -> Generator[Outcomes]:
        """Each job's outcomes, as it finishes. Closing the generator stops the rest."""
        ...


@contextmanager
def open_pool(samples: Samples, workers: int | None, scheduler: str | None) -> Iterator[Pool]:
    if scheduler is not None:
        from volsel.backtest.cluster import connect  # needs an extra

        with connect(scheduler, samples, workers) as cluster:
            yield cluster
        return
    processes = _Processes(samples, workers or 1)
    yield processes
    if processes.started:
        get_reusable_executor(reuse=True).shutdown()  # idle workers would hold 400 MB each


class _Processes:
    """Processes, whatever backend the caller has set: threads would share torch's random generator."""

    def __init__(self, samples: Samples, workers: int) -> None:
        self.samples, self.workers, self.started = samples, workers, False

    def run(self, jobs: Sequence[Job]) -> Generator[Outcomes]:
        workers = min(self.workers, len(jobs))
        self.started |= workers > 1
        parallel = Parallel(
            workers,
            backend="loky",
            return_as="generator_unordered",
            batch_size=1,
            initializer=_start_worker,
            initargs=(os.getpid(),),
        )
        try:
            with warnings.catch_warnings():
                # loky replaces a worker that has grown, as one does by importing a library. No fit is lost.
                warnings.filterwarnings("ignore", "A worker stopped while some jobs")
                warnings.filterwarnings("ignore", r"\d+ tasks .* (not used|cancelled)")
                yield from parallel(delayed(run_job)(job, self.samples) for job in jobs)
        except BrokenProcessPool as error:
            raise TryLaterError(
                "a worker process died, probably for lack of memory. Try --jobs 1."
            ) from error


def _start_worker(parent: int) -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive one that is killed."""

    def watch(first: int) -> None:
        while os.getppid() == first:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # On Windows a launcher may stand between the two.
    threading.Thread(target=watch, args=(os.getppid() if os.name == "nt" else parent,), daemon=True).start()
    import_for_good("volsel.methods.registry")
