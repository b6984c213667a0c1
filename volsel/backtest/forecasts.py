"""From finished fits to the rows of forecasts.parquet."""

from collections.abc import Mapping

import polars as pl

from volsel.backtest.fit import Fit, Outcome
from volsel.config import Config
from volsel.methods.protocol import Forecast
from volsel.methods.thresholds import Threshold, choose_threshold
from volsel.tasks.samples import UNKNOWN, Samples

Thresholds = dict[tuple[str, int], Threshold]
"""By method and fold."""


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
