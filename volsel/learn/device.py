"""Where training runs, and how it stays repeatable without touching the caller's state."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch

from volsel.errors import ConfigError


def resolve_device(name: str) -> torch.device:
    """`auto` is CUDA where there is one, else the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and not torch.cuda.is_available():
        raise ConfigError("device is cuda, but torch finds no CUDA device here. Use --device cpu or auto.")
    return torch.device(name)


@contextmanager
def random_stream(key: Sequence[int], device: torch.device) -> Iterator[None]:
    """Draw from a stream that depends on `key` alone, then give the caller's generators back."""
    seed = int(np.random.SeedSequence(list(key)).generate_state(1)[0])
    on_cuda = device.type == "cuda"
    with torch.random.fork_rng(devices=[device] if on_cuda else [], device_type="cuda"):
        torch.default_generator.manual_seed(seed)
        if on_cuda:
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    """Networks this small gain nothing from threads, and their number would change the sums."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
