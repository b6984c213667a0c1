"""From a configuration and its source to samples. Imports no torch."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from volsel.backtest.folds import default_test_start
from volsel.config import EMBEDDED, Config
from volsel.errors import DataError, UsageError
from volsel.ingest.columns import OTHER, misses_nights
from volsel.ingest.embedded import embedded_panel
from volsel.ingest.labelled import read_labelled
from volsel.ingest.lending_club.columns import feature_columns
from volsel.ingest.lending_club.table import read_loans
from volsel.ingest.needs import Needs
from volsel.ingest.panel import Panel, read_panel
from volsel.ingest.scope import WHOLE, Scope
from volsel.ingest.sources import Frame, Source
from volsel.ingest.untradable import untradable_symbols
from volsel.sections import kind_of
from volsel.tasks.loans import CLASS_NAMES, loan_ledger, loan_outcomes, loan_samples
from volsel.tasks.own_label import labelled_samples, scored_until
from volsel.tasks.samples import Samples
from volsel.tasks.targets import class_names
from volsel.tasks.volatility import volatility_samples


@dataclass(frozen=True)
class Data:
    rows: pl.DataFrame | None  # the panel's, of the symbols that are forecast. None for labels and loans
    samples: Samples
    facts: dict[str, Any]
    exchanges: Mapping[str, str | None]
    ledger: pl.DataFrame | None = None  # of loans: what each one paid


def load_data(config: Config, frame: Frame | None) -> Data:
    if not config.on_loans:
        return data_of(load_panel(config, frame), config)
    if frame is None and config.source == EMBEDDED:
        raise UsageError("the settings and methods of loans need a source: a Lending Club file.")
    return _load_loans(Path(str(config.source)) if frame is None else frame, config)


def load_panel(
    config: Config,
    frame: Frame | None,
    scope: Scope = WHOLE,
    until: dt.date | None = None,
    fitted: Mapping[str, str | None] | None = None,
) -> Panel:
    """A fit gives the date that it trains `until`, and the daily job the exchanges that were `fitted`."""

    def first_forecast(first: dt.date, last: dt.date) -> dt.date:
        usual = until or default_test_start(first, min(config.test_end or last, last))
        return min(config.test_start or config.tuned_until or usual, until or dt.date.max)

    task, source = config.task, Path(str(config.source)) if frame is None else frame
    columns = [name for name in config.features.extra if name not in config.series]
    needs = Needs(columns, config.series, scope=scope, first_forecast=first_forecast, fitted=fitted)
    is_embedded = frame is None and config.source == EMBEDDED
    if task.target == "label":
        if is_embedded:
            raise UsageError("task.label needs a source: the file that has that column.")
        return read_labelled(source, config.data, task, needs)
    panel = embedded_panel(needs) if is_embedded else read_panel(source, config.data, needs)
    if not (panel.facts["is_variance"] or task.is_next_day):
        raise DataError(
            f"{panel.facts['source']}: nothing shows whether it holds variances or volatilities, and this "
            "target depends on which. Add --set data.variance_unit=variance, or volatility."
        )
    if task.target == "above-implied":
        check_has_nights(panel.facts, "above-implied")
    return panel


def data_of(panel: Panel, config: Config, since: dt.date | None = None) -> Data:
    """To train on, or with `since` only to forecast from: then earlier rows may have no sample."""
    task = config.task
    if task.target == "label":
        samples = labelled_samples(panel.rows, len(panel.facts["classes"]), task, config.features, not since)
        features = [name.removeprefix(OTHER) for name in panel.rows.columns if name.startswith(OTHER)]
        until = scored_until(panel.rows) if task.known_at else None
        facts = panel.facts | {"features": features, "scored_until": until and str(until)}
        return Data(None, samples, facts, panel.exchanges)
    series = [name for name, one in config.series.items() if kind_of(name, one) is None]
    samples = volatility_samples(panel.rows, panel.exchanges, config.features, task, series, since)
    rows = panel.rows.filter(pl.col("symbol").is_in(np.unique(samples.symbol).tolist()))
    features = list(dict.fromkeys([*series, *config.features.extra]))
    facts = {"features": features, "classes": class_names(task), "untradable": untradable_symbols(rows)}
    return Data(rows, samples, panel.facts | facts, panel.exchanges)


def check_has_nights(facts: Mapping[str, Any], what: str) -> None:
    if misses_nights(facts["columns"]):
        raise DataError(f"{what} needs close-to-close returns: those from the open miss the nights.")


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
