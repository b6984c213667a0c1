"""Jobs on a Dask cluster. Its scheduler gives the jobs of a worker that dies to another."""

import asyncio
import copy
import logging
import uuid
import warnings
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import closing, contextmanager
from importlib.metadata import PackageNotFoundError, version

from distributed import Client, Future, KilledWorker, Security, rpc, wait
from distributed.protocol.pickle import dumps, loads

from volsel.errors import ConfigError, TryLaterError
from volsel.features.samples import Samples
from volsel.walkforward.fit import Job, Outcomes, run_job

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 30  # that a cluster may go with no worker


@contextmanager
def connect(address: str, samples: Samples, most_jobs: int | None) -> Iterator["Cluster"]:
    with ThreadPoolExecutor(1) as thread:  # a notebook's own event loop is running in this one
        thread.submit(asyncio.run, _probe(address)).result()
    log = logging.getLogger("distributed.client")
    log.addFilter(quiet := lambda record: not record.exc_info)  # a lost cluster gets one error, from here
    try:
        with closing(Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)) as client:
            yield Cluster(client, address, samples, most_jobs)
    finally:
        log.removeFilter(quiet)


async def _probe(address: str) -> None:
    """A `Client` would wait for ever on a port that listens and is no scheduler's, like the dashboard's."""
    try:
        async with (
            asyncio.timeout(_CONNECT_SECONDS),
            rpc(address, connection_args=Security().get_connection_args("client")) as server,
        ):
            answers = (await server.identity())["type"] == "Scheduler"
    except (OSError, MemoryError):  # another protocol's first bytes pass for a huge length
        answers = False
    except (ValueError, TypeError, RuntimeError) as error:
        raise ConfigError(f"scheduler = {address!r}: {error}") from None
    if not answers:
        raise TryLaterError(f"no Dask scheduler answers at {address}. Start one, or check the port.")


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
                        self.client.submit(_run, dumps(job), samples, key=_key("fit"), priority=len(waiting))
                    )
                try:
                    with self.client.as_current():
                        done, running = wait(running, 1, "FIRST_COMPLETED")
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


def _run(job: bytes, samples: Samples) -> Outcomes:
    """The job comes as bytes, so that a worker which cannot read it can say so."""
    try:
        unpacked = loads(job)
    except (ImportError, AttributeError) as error:
        raise ConfigError(
            f"a Dask worker cannot load the method: {error}. Install the same code on every machine."
        ) from None
    return run_job(unpacked, samples)


def _key(kind: str) -> str:
    return f"volsel-{kind}-{uuid.uuid4().hex}"
