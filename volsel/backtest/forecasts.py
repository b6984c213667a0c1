"""From finished fits to the rows of forecasts.parquet."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from volsel.backtest.fit import Fit, Job, Outcome, run_job
from volsel.backtest.folds import Fold
from volsel.config import Config
from volsel.ingest.lending_club.values import GRADES
from volsel.methods.har import HAR_TERMS, Har
from volsel.methods.protocol import Forecast
from volsel.methods.thresholds import Threshold, choose_threshold, threshold_for, threshold_for_return
from volsel.tasks.loans import LoanSamples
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
            rows = fit.fold.tested(samples)
            table = forecast_rows(
                fit.method, fit.fold.number, outcome.forecast, threshold.value, samples, rows
            )
            if isinstance(samples, LoanSamples):
                by_return = threshold_for_return(outcome.held_out, config.coverage)
                counts = samples.labelled & (samples.mature | (not config.is_walk_forward))
                table = table.with_columns(
                    **loan_columns(outcome.forecast, by_return, samples, rows), judged=counts[rows]
                )
            tables.append(table)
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


def loan_columns(
    forecast: Forecast, by_return: float, loans: LoanSamples, rows: NDArray[np.intp]
) -> dict[str, pl.Series]:
    expected = pl.Series(forecast.expected_return).fill_nan(None)
    letter = pl.Series(loans.grade[rows] // 5).cast(pl.Int64, strict=False)
    return {
        "expected_return": expected,
        "selected_by_return": (expected >= by_return).fill_null(False),
        "grade": letter.replace_strict(dict(enumerate(GRADES)), default="none", return_dtype=pl.String),
        "term": pl.Series(loans.term[rows]),
    }


def forecast_rows(
    method: str, fold: int, forecast: Forecast, threshold: float, samples: Samples, rows: NDArray[np.intp]
) -> pl.DataFrame:
    return pl.select(
        method=pl.lit(method),
        symbol=pl.Series(samples.symbol[rows]),
        date=pl.Series(samples.date[rows]),
        known_at=pl.Series(samples.known_at[rows]),
        fold=pl.lit(fold, pl.Int64),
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
