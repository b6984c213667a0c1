"""From finished fits to the rows of forecasts.parquet."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from volsel.backtest.fit import Fit, Job, Outcome, run_job
from volsel.backtest.folds import Fold
from volsel.config import Config
from volsel.methods.har import HAR_TERMS, Har
from volsel.methods.protocol import Forecast
from volsel.methods.thresholds import Threshold, choose_threshold, threshold_for
from volsel.tasks.samples import UNKNOWN, Samples

Thresholds = dict[tuple[str, int], Threshold]
"""By method and fold."""

_OTHER_COVERAGES = (0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)


def forecasts_of(
    outcomes: Mapping[Fit, Outcome], seed: int, samples: Samples, config: Config
) -> tuple[pl.DataFrame, Thresholds]:
    """That seed's rows, in order of method, symbol and date, and the thresholds behind them."""
    tables, thresholds = [], {}
    for fit, outcome in outcomes.items():
        if fit.seed == seed:
            threshold = thresholds[fit.method, fit.fold.number] = choose_threshold(outcome.held_out, config)
            tables.append(_rows(fit, outcome.forecast, threshold.value, samples))
    order = pl.col("method").cast(pl.Enum(config.methods))
    return pl.concat(tables).sort(order, "symbol", "date"), thresholds


def selections_of(
    outcomes: Mapping[Fit, Outcome], seed: int, forecasts: pl.DataFrame
) -> dict[str, dict[float, NDArray[np.bool_]]]:
    """For each method, the rows that a run with each other coverage would have selected."""
    scores = {
        (fit.method, fit.fold.number): x.held_out.score for fit, x in outcomes.items() if fit.seed == seed
    }
    selections: dict[str, dict[float, NDArray[np.bool_]]] = {}
    for (name,), rows in forecasts.partition_by("method", as_dict=True).items():
        folds, fold = np.unique(rows["fold"].to_numpy(), return_inverse=True)
        for target in _OTHER_COVERAGES:
            thresholds = np.array([threshold_for(scores[name, number], target) for number in folds])
            selections.setdefault(name, {})[target] = rows["score"].to_numpy() >= thresholds[fold]
    return selections


def har_forecasts(samples: Samples, folds: Sequence[Fold], config: Config) -> pl.DataFrame | None:
    """What `har` gives in this run, whether or not that holds it. None where a fit fails."""
    names = [name for name in (*HAR_TERMS, "above_reference") if name in samples.feature_names]
    few = replace(samples, features=samples.columns(*names).astype(np.float32), feature_names=tuple(names))
    outcomes = {}
    for fold in folds:
        for fit, outcome in run_job(Job({"har": Har(HAR_TERMS)}, [(fold, config.seed)]), few).items():
            if not isinstance(outcome, Outcome):
                return None
            outcomes[fit] = outcome
    return forecasts_of(outcomes, config.seed, few, config.model_copy(update={"methods": ["har"]}))[0]


def _rows(fit: Fit, forecast: Forecast, threshold: float, samples: Samples) -> pl.DataFrame:
    rows = fit.fold.tested(samples)
    return pl.select(
        method=pl.lit(fit.method),
        symbol=pl.Series(samples.symbol[rows]),
        date=pl.Series(samples.date[rows]),
        known_at=pl.Series(samples.known_at[rows]),
        fold=pl.lit(fit.fold.number, pl.Int64),
        label=pl.Series(samples.label[rows]).replace(UNKNOWN, None),
        prediction=pl.Series(forecast.probabilities.argmax(axis=1)),
        probability=pl.Series(forecast.probabilities.max(axis=1)),
        score=pl.Series(forecast.score),
        threshold=pl.lit(threshold, pl.Float64),
        selected=pl.Series(forecast.score >= threshold),
        level=pl.Series(forecast.level)
        if forecast.level is not None and samples.has_level
        else pl.lit(None, pl.Float64),
    )
