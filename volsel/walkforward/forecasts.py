"""From finished fits to the rows of forecasts.parquet."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from volsel.calibration.forecast import Forecast
from volsel.calibration.thresholds import Threshold, choose_threshold, threshold_for
from volsel.config.schema import Config
from volsel.features.samples import UNKNOWN, Samples
from volsel.stats.arrays import Indices, Mask
from volsel.walkforward.fit import FitKey, Job, Outcome, run_job
from volsel.walkforward.folds import Fold

Thresholds = dict[tuple[str, int], Threshold]
"""By method and fold."""

_OTHER_COVERAGES = (0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)


def tabulate_forecasts(
    outcomes: Mapping[FitKey, Outcome], seed: int, samples: Samples, config: Config
) -> tuple[pl.DataFrame, Thresholds]:
    """That seed's rows, in order of method, symbol and date, and the thresholds behind them."""
    tables, thresholds, task = [], {}, config.find_task()
    for fit, outcome in outcomes.items():
        if fit.seed == seed:
            threshold = thresholds[fit.method, fit.fold.number] = choose_threshold(outcome.held_out, config)
            rows = fit.fold.tested(samples)
            table = forecast_rows(
                fit.method, fit.fold.number, outcome.forecast, threshold.value, samples, rows
            )
            more = task.forecast_columns(outcome, samples, rows, config)
            tables.append(table.with_columns(**more))
    order = pl.col("method").cast(pl.Enum(config.methods))
    return pl.concat(tables).sort(order, "symbol", "date"), thresholds


def select_by_coverage(
    outcomes: Mapping[FitKey, Outcome], seed: int, forecasts: pl.DataFrame
) -> dict[str, dict[float, Mask]]:
    """For each method, the rows that a run with each other coverage would have selected."""
    fits = (fit for fit in outcomes if fit.seed == seed)
    scores = {(fit.method, fit.fold.number): outcomes[fit].held_out.score for fit in fits}
    selections: dict[str, dict[float, Mask]] = {}
    for (name,), rows in forecasts.partition_by("method", as_dict=True).items():
        folds, fold = np.unique(rows["fold"].to_numpy(), return_inverse=True)
        for target in _OTHER_COVERAGES:
            thresholds = np.array([threshold_for(scores[name, number], target) for number in folds])
            selections.setdefault(name, {})[target] = rows["score"].to_numpy() >= thresholds[fold]
    return selections


def rule_forecasts(name: str, samples: Samples, folds: Sequence[Fold], config: Config) -> pl.DataFrame | None:
    """What a simple rule gives in this run, which does not hold it. None where a fit fails."""
    alone, outcomes = config.model_copy(update={"methods": [name]}), {}
    rule = alone.find_methods()
    few = samples.with_only([x for x in samples.feature_names if x.startswith(rule[name].features or "")])
    for fold in folds:
        for fit, outcome in run_job(Job(rule, [(fold, config.seed)]), few).items():
            if not isinstance(outcome, Outcome):
                return None
            outcomes[fit] = outcome
    return tabulate_forecasts(outcomes, config.seed, few, alone)[0]


def forecast_rows(
    method: str, fold: int, forecast: Forecast, threshold: float, samples: Samples, rows: Indices
) -> pl.DataFrame:
    has_level = forecast.level is not None and samples.has_level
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
        level=pl.Series(forecast.level) if has_level else pl.lit(None, pl.Float64),
    )
