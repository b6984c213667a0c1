"""The task: is the next trading day's variance higher than today's?"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from volsel.tasks.cross_market import cross_market_features
from volsel.tasks.samples import UNKNOWN, Samples

_SHARED_SIGNALS = ("above_5", "above_22", "last_change", "shock")
_SHOCK_LIMIT = 6.0


def volatility_samples(rows: pl.DataFrame, exchanges: Mapping[str, str | None]) -> Samples:
    """From a panel's rows. An equal variance is not a higher one."""
    rows = rows.with_columns(series=pl.col("after_hole").cum_sum(), log_rv=pl.col("rv").log())
    own = _own_features(rows)
    shared = cross_market_features(rows.hstack(own), _SHARED_SIGNALS, exchanges)
    features = own.with_columns(pl.Series(name, values) for name, values in shared.items())

    has_next = pl.col("consecutive").shift(-1, fill_value=False)
    table = rows.select(
        position=pl.int_range(pl.len()).over("series"),
        label=pl.when(has_next)
        .then((pl.col("rv").shift(-1) > pl.col("rv")).cast(pl.Int64))
        .otherwise(UNKNOWN),
        change=pl.when(has_next).then(pl.col("log_rv").shift(-1) - pl.col("log_rv")),
        known_at=pl.when(has_next).then(pl.col("date").shift(-1)),
    )
    return Samples(
        symbol=rows["symbol"].to_numpy().astype(str),
        date=rows["date"].to_numpy(),
        position=table["position"].to_numpy(),
        features=np.ascontiguousarray(features.cast(pl.Float32).to_numpy()),
        log_level=rows["log_rv"].to_numpy(),
        label=table["label"].to_numpy(),
        change=table["change"].to_numpy(),
        known_at=table["known_at"].to_numpy(),
        feature_names=tuple(features.columns),
        shared_features=frozenset(shared),
    )


def _mean(values: pl.Expr, days: int) -> pl.Expr:
    """Over the latest `days` rows, today's included, or all there are since the last hole."""
    return values.rolling_mean(days, min_samples=1)


def _own_features(rows: pl.DataFrame) -> pl.DataFrame:
    """None has a scale, so markets pool, and the unit of the variance does not matter."""
    log_rv, ret, date = pl.col("log_rv"), pl.col("ret"), pl.col("date")
    change = log_rv.diff()
    # Today's volatility in the returns' own unit: the ratio also takes in the overnight move.
    recent_volatility = (_mean(pl.col("rv"), 22) * _mean(ret**2, 250) / _mean(pl.col("rv"), 250)).sqrt()
    shock = (ret / recent_volatility).fill_nan(0).clip(-_SHOCK_LIMIT, _SHOCK_LIMIT).fill_null(0)
    features = {
        **{f"above_{days}": log_rv - _mean(log_rv, days) for days in (2, 5, 10, 22, 66, 250)},
        "last_change": change,
        "spread_22": _mean(change.abs(), 22),
        "spread_250": _mean(change.abs(), 250),
        "shock": shock,
        "shock_5": _mean(shock, 5),
        "shock_22": _mean(shock, 22),
        "fall": shock.clip(upper_bound=0),
        "fall_5": _mean(shock.clip(upper_bound=0), 5),
        "fall_22": _mean(shock.clip(upper_bound=0), 22),
        "days_since": date.diff().dt.total_days().log(),
        "history": (pl.int_range(pl.len()) / 22).clip(upper_bound=1),
    }
    weekdays = {f"weekday_{day}": date.dt.weekday() == day for day in range(1, 6)}
    columns = {name: feature.over("series") for name, feature in features.items()} | weekdays
    return rows.select(**columns).cast(pl.Float64).fill_null(0)
