"""The task: is the next trading day's variance higher than today's?"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from volsel.config import FeaturesConfig
from volsel.ingest.columns import MEASURE
from volsel.tasks.cross_market import cross_market_features, previous_date_features
from volsel.tasks.samples import UNKNOWN, Samples
from volsel.tasks.schedule import calendar_features, expected_sessions

_SHARED_SIGNALS = ("above_5", "above_22", "last_change", "shock")
_PREVIOUS_SIGNALS = ("above_2", "above_5", "above_22", "above_250", "shock")
_SHOCK_LIMIT = 6.0
_HABIT_WEEKS, _HABIT_PRIOR_WEEKS = 100, 20
_EVERY_FEATURE = FeaturesConfig()


def volatility_samples(
    rows: pl.DataFrame, exchanges: Mapping[str, str | None], config: FeaturesConfig = _EVERY_FEATURE
) -> Samples:
    """From a panel's rows. An equal variance is not a higher one."""
    rows = rows.with_columns(series=pl.col("after_hole").cum_sum(), log_rv=pl.col("rv").log())
    own = _own_features(rows)
    shared = cross_market_features(rows.hstack(own), _SHARED_SIGNALS, exchanges)
    if config.previous_date:
        shared |= previous_date_features(rows.hstack(own), _PREVIOUS_SIGNALS, exchanges)
    groups = [own, pl.DataFrame(shared)]
    if config.calendar:
        groups.append(pl.DataFrame(calendar_features(rows, exchanges)))
    if config.habits:
        groups += [_habits(rows), _weekday_habits(rows.with_columns(due=expected_sessions(rows, exchanges)))]
    if config.measures:
        groups.append(_measures(rows.hstack(own)))
    columns = [column for group in groups for column in group]
    features = np.empty((rows.height, len(columns)), np.float32)  # filled in place, to spare a second copy
    for place, column in enumerate(columns):
        features[:, place] = column.to_numpy()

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
        features=features,
        log_level=rows["log_rv"].to_numpy(),
        label=table["label"].to_numpy(),
        change=table["change"].to_numpy(),
        known_at=table["known_at"].to_numpy(),
        feature_names=tuple(column.name for column in columns),
        shared_features=frozenset(shared),
        label_is_sign=True,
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
    return _within_series(rows, features).hstack(rows.select(**weekdays))


def _habits(rows: pl.DataFrame) -> pl.DataFrame:
    """How this symbol has behaved: its long-run level, and how much of a change it tends to give back."""
    log_rv = pl.col("log_rv")
    change = log_rv.diff()
    features = {
        "above_1250": log_rv - _mean(log_rv, 1250),
        "reversal": _mean(change * change.shift(), 250) / _mean(change**2, 250),
        "stretch": ((log_rv - log_rv.ewm_mean(half_life=3)) / _mean(change.abs(), 66)).clip(-10, 10),
    }
    return _within_series(rows, features)


def _weekday_habits(rows: pl.DataFrame) -> pl.DataFrame:
    """The symbol's usual surprise on today's weekday, and on that of the session that is `due` next."""
    log_rv, weekday = pl.col("log_rv"), pl.col("date").dt.weekday()
    surprise = (log_rv - log_rv.ewm_mean(half_life=3).shift()).over("series").fill_null(0).clip(-1.5, 1.5)
    weeks = (pl.int_range(pl.len()) + 1).clip(upper_bound=_HABIT_WEEKS) + _HABIT_PRIOR_WEEKS
    habit = pl.col("surprise").rolling_sum(_HABIT_WEEKS, min_samples=1) / weeks
    rows = rows.with_columns(surprise=surprise, day=weekday).with_columns(habit=habit.over("series", "day"))
    latest = [
        pl.when(pl.col("due").dt.weekday() == day).then(pl.when(weekday == day).then("habit").forward_fill())
        for day in range(1, 8)
    ]
    return _within_series(rows, {"today_habit": pl.col("habit"), "next_habit": pl.coalesce(latest)})


def _measures(rows: pl.DataFrame) -> pl.DataFrame:
    """Other readings of the same day's variance, against the one that is forecast: the squared return,
    and any other realized measure. Where they disagree, the reading is noise or a jump, and fades."""
    rv, ret = pl.col("rv"), pl.col("ret")
    move = ret / (rv * _mean(ret**2, 250) / _mean(rv, 250)).sqrt()
    features = {
        "move": move.clip(-_SHOCK_LIMIT, _SHOCK_LIMIT),
        "move_size": (move**2 + 0.1).log() + 0.5,  # about zero on a usual day, as where it is missing
        "shock_size": pl.col("shock").abs(),
    }
    for name in (name for name in rows.columns if name.startswith(MEASURE)):
        ratio = (pl.col(name) / rv).log()
        features[name] = (ratio - _mean(ratio, 66)).clip(-3, 3)
        features[f"{name}_5"] = (_mean(ratio, 5) - _mean(ratio, 66)).clip(-3, 3)
    return _within_series(rows, features)


def _within_series(rows: pl.DataFrame, features: Mapping[str, pl.Expr]) -> pl.DataFrame:
    """Zero where there is nothing to go on."""
    columns = {name: feature.over("series") for name, feature in features.items()}
    return rows.select(**columns).cast(pl.Float32).fill_nan(0).fill_null(0)
