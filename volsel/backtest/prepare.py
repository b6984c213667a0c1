"""From a configuration to what a walk-forward needs: its samples, its methods and its workers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import polars as pl
import torch

from volsel.backtest.cache import IN_RUN_FOLDER, Cache
from volsel.backtest.folder import check_can_write
from volsel.backtest.folds import Fold, check_history, walk_forward
from volsel.backtest.loan_folds import check_loan_history, loan_folds
from volsel.backtest.pool import open_pool
from volsel.backtest.runner import Runner
from volsel.choices import NEURAL_METHODS
from volsel.config import EMBEDDED, Config
from volsel.errors import DataError, UsageError
from volsel.ingest.columns import OTHER, misses_nights
from volsel.ingest.embedded import embedded_panel
from volsel.ingest.labelled import read_labelled
from volsel.ingest.lending_club.columns import feature_columns
from volsel.ingest.lending_club.table import read_loans
from volsel.ingest.panel import Needs, read_panel
from volsel.ingest.sources import Frame, Source
from volsel.ingest.untradable import untradable_symbols
from volsel.learn.device import resolve_device
from volsel.methods.lending.method import on_loans
from volsel.methods.own import NOTHING, Own
from volsel.methods.protocol import Method
from volsel.methods.registry import SIMPLE_RULES, make_method
from volsel.sections import kind_of
from volsel.tasks.loans import CLASS_NAMES, LoanSamples, loan_ledger, loan_outcomes, loan_samples
from volsel.tasks.own_label import labelled_samples, scored_until
from volsel.tasks.samples import Samples
from volsel.tasks.targets import class_names
from volsel.tasks.volatility import volatility_samples

_MOST_DEFAULT_JOBS = 8


@dataclass(frozen=True)
class Data:
    rows: pl.DataFrame | None  # the panel's, of the symbols that are forecast. None for labels and loans
    samples: Samples
    facts: dict[str, Any]
    exchanges: Mapping[str, str | None]
    ledger: pl.DataFrame | None = None  # of loans: what each one paid


def load_data(config: Config, frame: Frame | None) -> Data:
    task, source = config.task, Path(str(config.source)) if frame is None else frame
    columns = [name for name in config.features.extra if name not in config.series]
    needs, is_embedded = Needs(columns, config.series), frame is None and config.source == EMBEDDED
    if config.on_loans:
        if is_embedded:
            raise UsageError("the settings and methods of loans need a source: a Lending Club file.")
        return _load_loans(source, config)
    if task.target == "label":
        if is_embedded:
            raise UsageError("task.label needs a source: the file that has that column.")
        panel = read_labelled(source, config.data, task, needs)
        samples = labelled_samples(panel.rows, len(panel.facts["classes"]), task, config.features)
        features = [name.removeprefix(OTHER) for name in panel.rows.columns if name.startswith(OTHER)]
        until = scored_until(panel.rows) if task.known_at else None
        facts = panel.facts | {"features": features, "scored_until": until and str(until)}
        return Data(None, samples, facts, panel.exchanges)
    panel = embedded_panel(needs) if is_embedded else read_panel(source, config.data, needs)
    if not (panel.facts["is_variance"] or task.is_next_day):
        raise DataError(
            f"{panel.facts['source']}: nothing shows whether it holds variances or volatilities, and this "
            "target depends on which. Add --set data.variance_unit=variance, or volatility."
        )
    if task.target == "above-implied":
        check_has_nights(panel.facts, "above-implied")
    series = [name for name, one in config.series.items() if kind_of(name, one) is None]
    samples = volatility_samples(panel.rows, panel.exchanges, config.features, task, series)
    rows = panel.rows.filter(pl.col("symbol").is_in(np.unique(samples.symbol).tolist()))
    features = list(dict.fromkeys([*series, *config.features.extra]))
    facts = {"features": features, "classes": class_names(task), "untradable": untradable_symbols(rows)}
    return Data(rows, samples, panel.facts | facts, panel.exchanges)


def _load_loans(source: Source, config: Config) -> Data:
    asked = feature_columns(config.loans.features)
    loans = read_loans([source], config.data, config.loans.as_of)
    rows, origin = loans.rows, loans.facts["source"]
    columns = [name for name in asked if name in rows.columns and rows[name].count()]
    if config.loans.features and (absent := [name for name in asked if name not in rows.columns]):
        raise DataError(f"{origin}: loans.features names {absent[0]!r}, and it has no such column.")
    outcomes = loan_outcomes(rows)
    samples = loan_samples(rows, outcomes, columns, config.loans.classes)
    if "grade" in config.methods and np.isnan(samples.grade).all():
        raise DataError(
            f"{origin}: the method grade needs a sub_grade or grade column. Name the others, as in "
            "--methods soft-abstain,confidence,hazard."
        )
    facts = {
        "features": columns,
        "classes": CLASS_NAMES[config.loans.classes],
        "undated": int(np.count_nonzero(samples.first_horizon)),
        "young": int((~samples.mature).sum()),
        "ended_only": int(outcomes["ended_only"].sum()),
    }
    return Data(None, samples, loans.facts | facts, {}, loan_ledger(rows, outcomes, samples))


def folds_of(samples: Samples, config: Config) -> list[Fold]:
    return loan_folds(samples, config) if isinstance(samples, LoanSamples) else walk_forward(samples, config)


def describe_fold(fold: Fold, samples: Samples) -> dict[str, Any]:
    """Refuses one that has too little to learn from."""
    return (
        check_loan_history(fold, samples)
        if isinstance(samples, LoanSamples)
        else check_history(fold, samples)
    )


def check_has_nights(facts: Mapping[str, Any], what: str) -> None:
    if misses_nights(facts["columns"]):
        raise DataError(f"{what} needs close-to-close returns: those from the open miss the nights.")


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
        check_can_write(folder := Path(config.cache).expanduser(), "the cache")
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
        jobs = min(joblib.cpu_count(), _MOST_DEFAULT_JOBS)
    with open_pool(samples, jobs, config.scheduler, gpu) as pool:
        seeds = range(config.seed, config.seed + config.seeds)
        yield Runner(samples, folds, seeds, pool, cache, rows_together(config, device))
