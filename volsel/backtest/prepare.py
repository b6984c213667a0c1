"""From a configuration to what a walk-forward needs: its folds, its methods and its workers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from volsel.backtest.cache import IN_RUN_FOLDER, Cache
from volsel.backtest.folder import check_can_write
from volsel.backtest.folds import Fold, check_history, walk_forward
from volsel.backtest.loan_folds import check_loan_history, loan_folds
from volsel.backtest.pool import open_pool
from volsel.backtest.processes import default_workers
from volsel.backtest.runner import Runner
from volsel.choices import NEURAL_METHODS
from volsel.config import Config
from volsel.conventions import as_path
from volsel.learn.device import resolve_device
from volsel.methods.lending.method import on_loans
from volsel.methods.own import NOTHING, Own
from volsel.methods.protocol import Method
from volsel.methods.registry import SIMPLE_RULES, make_method
from volsel.tasks.loans import LoanSamples
from volsel.tasks.samples import Samples


def folds_of(samples: Samples, config: Config) -> list[Fold]:
    return loan_folds(samples, config) if isinstance(samples, LoanSamples) else walk_forward(samples, config)


def describe_fold(fold: Fold, samples: Samples) -> dict[str, Any]:
    """Refuses one that has too little to learn from."""
    return (
        check_loan_history(fold, samples)
        if isinstance(samples, LoanSamples)
        else check_history(fold, samples)
    )


def make_methods(config: Config, device: torch.device, own: Own = NOTHING) -> dict[str, Method]:
    own.check(config)
    methods = {
        name: own.methods.get(name) or make_method(name, config, device, own.bodies)
        for name in config.methods
    }
    return {name: on_loans(x, config.loans) for name, x in methods.items()} if config.on_loans else methods


def device_of(config: Config) -> torch.device:
    """This machine cannot tell what a cluster's workers have, so there `auto` is the CPU."""
    if config.scheduler:
        return torch.device("cuda" if config.device == "cuda" else "cpu")
    return resolve_device(config.device)


def cache_of(config: Config, run_folder: Path | None = None) -> Cache | None:
    if config.cache:
        check_can_write(folder := as_path(config.cache), "the cache")
        return Cache(folder)
    return Cache(run_folder / IN_RUN_FOLDER) if run_folder and config.cache is None else None


def rows_together(config: Config, device: torch.device) -> int:
    """One small network cannot fill a GPU. A core gains nothing from more than one fold's."""
    return 0 if device.type == "cpu" else config.gpu_rows


@contextmanager
def open_runner(
    samples: Samples, folds: Sequence[Fold], config: Config, device: torch.device, cache: Cache | None
) -> Iterator[Runner]:
    gpu, jobs = device.type != "cpu", config.jobs
    slow = set(config.methods) - SIMPLE_RULES.keys() - set(NEURAL_METHODS if gpu else ())
    if slow and not (jobs or config.scheduler):
        jobs = default_workers()
    with open_pool(samples, jobs, config.scheduler, gpu) as pool:
        seeds = range(config.seed, config.seed + config.seeds)
        yield Runner(samples, folds, seeds, pool, cache, rows_together(config, device))
