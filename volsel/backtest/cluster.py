"""Jobs on a Dask cluster. Its scheduler gives the jobs of a worker that dies to another."""

import copy
import uuid
import warnings
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, version

from distributed import Client, Future, KilledWorker, wait

from volsel.backtest.fit import Job, Outcomes, run_job
from volsel.errors import ConfigError, TryLaterError
from volsel.tasks.samples import Samples

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 30  # that a cluster may go with no worker


@contextmanager
def connect(address: str, samples: Samples, most_jobs: int | None) -> Iterator["Cluster"]:
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError:
        raise TryLaterError(f"no Dask scheduler answers at {address}. Start one, or check that.") from None
    except (ValueError, TypeError, RuntimeError) as error:
        raise ConfigError(f"scheduler = {address!r}: {error}. Write one like tcp://host:8786.") from None
    try:
        yield Cluster(client, address, samples, most_jobs)
    finally:
        client.close()


class Cluster:
    def __init__(self, client: Client, address: str, samples: Samples, most_jobs: int | None) -> None:
        self.client, self.address, self.samples, self.most_jobs = client, address, samples, most_jobs
        self._sent: Future[Samples] | None = None
        with self._explained():
            self._wait_for_a_worker()
            client.run_on_scheduler(version, "volsel")
            client.run(version, "volsel")
            threads = list(client.nthreads().values())
        self.workers = max(1, min(len(threads), most_jobs or len(threads)))
        if max(threads, default=1) > 1:
            warnings.warn(
                "a Dask worker does one fit at a time, whatever its threads. To use every core, start "
                "them with --nthreads 1 --nworkers CORES.",
                stacklevel=1,
            )

    def run(self, jobs: Sequence[Job]) -> Generator[Outcomes]:
        waiting, running = list(reversed(jobs)), set[Future[Outcomes]]()
        with self._explained():
            samples = self._send_samples()
            while waiting or running:
                while waiting and len(running) < (self.most_jobs or len(jobs)):
                    job = waiting.pop()
                    running.add(
                        self.client.submit(run_job, job, samples, key=_key("fit"), priority=len(waiting))
                    )
                try:
                    with self.client.as_current():
                        done, running = wait(running, _WORKER_SECONDS, "FIRST_COMPLETED")
                except TimeoutError:
                    self._wait_for_a_worker()
                    continue
                yield from (future.result() for future in done)

    def _send_samples(self) -> "Future[Samples]":
        """Once, and as a task, which the scheduler keeps. What is scattered dies with its worker."""
        if self._sent is None:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._sent = self.client.submit(copy.copy, self.samples, key=_key("samples"))
        return self._sent

    def _wait_for_a_worker(self) -> None:
        try:
            self.client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise TryLaterError(f"the Dask scheduler at {self.address} has no worker. Start one.") from None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except PackageNotFoundError:
            raise ConfigError(
                f"volsel is not installed on the scheduler at {self.address}, or on one of its workers."
            ) from None
        except KilledWorker:
            raise TryLaterError(
                "Dask workers died again and again on one fit, probably for lack of memory. Raise their "
                "--memory-limit."
            ) from None
        except (CancelledError, OSError) as error:
            raise TryLaterError(f"the Dask cluster at {self.address} was lost. Run this again.") from error


def _key(kind: str) -> str:
    return f"volsel-{kind}-{uuid.uuid4().hex}"
