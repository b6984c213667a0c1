"""Fit and forecast each fold of each method. No fit depends on another, so they run in any order."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from volsel.backtest.folds import Fold
from volsel.config import Config
from volsel.errors import TrainingError
from volsel.methods.protocol import Forecast, Method
from volsel.methods.thresholds import threshold_for
from volsel.tasks.samples import UNKNOWN, Samples

Progress = Callable[[int, int], None]
"""Called with the number of fits done and their total: once before the first, then after each."""


def run_folds(
    samples: Samples,
    folds: Sequence[Fold],
    methods: Mapping[str, Method],
    config: Config,
    jobs: int,
    progress: Progress,
) -> pl.DataFrame:
    """The rows of forecasts.parquet, in order of method, symbol and date."""
    # The latest folds train longest. Starting with them keeps every worker busy to the end.
    fits = [
        delayed(_run_fold)(name, method, samples, fold, config)
        for fold in reversed(folds)
        for name, method in methods.items()
    ]
    parts: list[pl.DataFrame] = []
    progress(0, len(fits))
    for part in Parallel(min(jobs, len(fits)), return_as="generator_unordered", batch_size=1)(fits):
        parts.append(part)
        progress(len(parts), len(fits))
    return pl.concat(parts).sort(pl.col("method").cast(pl.Enum(list(methods))), "symbol", "date")


def _run_fold(name: str, method: Method, samples: Samples, fold: Fold, config: Config) -> pl.DataFrame:
    visible = samples.before(fold.end).with_outcomes(False)
    try:
        with threadpool_limits(1):
            fitted = method.fit(fold.training(samples), (config.seed, fold.start.toordinal()))
            forecast = fitted.model.predict(visible, fold.tested(visible))
        _check_finite(forecast, fitted.held_out_scores)
    except TrainingError as error:
        raise TrainingError(f"{name}, in the fold that starts on {fold.start}: {error}") from None
    threshold = threshold_for(fitted.held_out_scores, config.coverage)
    rows = fold.tested(samples)
    return pl.select(
        method=pl.lit(name),
        symbol=pl.Series(samples.symbol[rows]),
        date=pl.Series(samples.date[rows]),
        known_at=pl.Series(samples.known_at[rows]),
        fold=pl.lit(fold.number, pl.Int64),
        label=pl.Series(samples.label[rows]).replace(UNKNOWN, None),
        prediction=pl.Series(forecast.probabilities.argmax(axis=1)),
        probability=pl.Series(forecast.probabilities.max(axis=1)),
        score=pl.Series(forecast.score),
        threshold=pl.lit(threshold, pl.Float64),
        selected=pl.Series(forecast.score >= threshold),
        level=pl.lit(None, pl.Float64) if forecast.level is None else pl.Series(forecast.level),
    )


def _check_finite(forecast: Forecast, held_out_scores: np.ndarray) -> None:
    """NaN compares false with everything, so it would pass for "lower" or for an abstention."""
    for name, values in {**vars(forecast), "held-out scores": held_out_scores}.items():
        if values is not None and not np.isfinite(values).all():
            raise TrainingError(
                f"not every value of its {name} is finite. Look for extreme values in the data."
            )
