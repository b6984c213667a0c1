"""Where training runs, and how it stays repeatable without touching the caller's state."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import torch

from volsel.errors import ConfigError, TryLaterError
from volsel.learn.seeds import seed_of

HOST = torch.device("cpu")

_WARM_STEPS = 3  # that run as usual before a capture, so that cuBLAS has set itself up
_FEWEST_REPLAYS = 10  # a capture costs about as much as a few steps
# torch has a class for the failures of its own CUDA allocator alone.
_NO_MEMORY = ("out of memory", "can't allocate memory", "not enough memory", "CUBLAS_STATUS_ALLOC_FAILED")


def resolve_device(name: str) -> torch.device:
    """`auto` is CUDA where there is one, else the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and not torch.cuda.is_available():
        raise ConfigError("device is cuda, but torch finds no CUDA device here. Use --device cpu or auto.")
    return torch.device(name)


def rows_at_once(device: torch.device) -> int:
    """For a pass with no gradient, over all networks: what a core's cache holds, or what fills a GPU."""
    return 4608 if device == HOST else 294_912


@contextmanager
def random_stream(key: Sequence[int], device: torch.device = HOST) -> Iterator[None]:
    """Draw from a stream that depends on `key` alone, then give the caller's generators back."""
    on_cuda = device.type == "cuda"
    with torch.random.fork_rng(devices=[device] if on_cuda else [], device_type="cuda"):
        torch.default_generator.manual_seed(seed_of(key))
        if on_cuda:
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed_of(key))
        yield


@contextmanager
def working_on(device: torch.device) -> Iterator[None]:
    """With one thread: networks this small gain nothing from more, and their number would change the sums."""
    resolve_device(device.type)  # a cluster's worker may lack what was asked for
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    except RuntimeError as error:
        if not isinstance(error, torch.OutOfMemoryError) and not any(x in str(error) for x in _NO_MEMORY):
            raise
        on_gpu = device != HOST and "CPUAllocator" not in str(error)
        raise TryLaterError(
            f"{'the GPU' if on_gpu else 'this machine'} ran out of memory. Free some, lower "
            f"{'--jobs' if device == HOST else 'a backtest’s gpu_rows'}, model.batch_rows or model.hidden"
            f"{', or use --device cpu' * on_gpu}."
        ) from None
    finally:
        torch.set_num_threads(before)


def repeat(step: Callable[[], None], times: int, device: torch.device, graphs: bool) -> None:
    """Run `step` so many times. With `graphs`, all that differs between its calls must be in tensors."""
    if graphs and device.type == "cuda" and times >= _WARM_STEPS + _FEWEST_REPLAYS:
        replay(step, times)
    else:
        for _ in range(times):
            step()


@cache
def _side_stream(device: int) -> torch.cuda.Stream:
    """One for good, since cuBLAS keeps a workspace for each stream that it has seen."""
    return torch.cuda.Stream(device)


def replay(step: Callable[[], None], times: int) -> None:
    """Record a step's few hundred small kernels as one CUDA graph, which launches with no Python between."""
    stream, graph = _side_stream(torch.cuda.current_device()), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(_WARM_STEPS):
            step()
    torch.cuda.current_stream().wait_stream(stream)
    with torch.cuda.graph(graph, stream=stream):
        step()  # recorded, and not run
    for _ in range(times - _WARM_STEPS):
        graph.replay()
    torch.cuda.synchronize()  # before the graph, and its memory, go
