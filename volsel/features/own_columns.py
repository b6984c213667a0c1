"""A user's own columns as features: each as it was known on the date, and with NaN where it was not."""

import datetime as dt
from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from volsel.config.fields import Days
from volsel.data.columns import OTHER
from volsel.data.dates import date_after
from volsel.data.series import OLDEST_DAYS
from volsel.errors import DataError, UsageError

MOST_CATEGORIES = 50
_CUTS = 8


def as_known(rows: pl.DataFrame, lags: Mapping[str, Days | None]) -> dict[str, pl.Series]:
    """The latest value of each column that was at least its lag old. With a lag of None, the row's own."""
    return {name: _lagged(rows, OTHER + name, lag) for name, lag in lags.items()}


def _lagged(rows: pl.DataFrame, column: str, lag: Days | None) -> pl.Series:
    if lag is None:
        return rows[column]
    values = rows.select("symbol", date=date_after(lag)).with_columns(value=rows[column]).drop_nulls()
    known = rows.select("symbol", "date").join_asof(
        values, on="date", by="symbol", tolerance=dt.timedelta(OLDEST_DAYS), check_sortedness=False
    )
    return known["value"]


def own_features(known: Mapping[str, pl.Series], dates: pl.Series, to_train: bool) -> dict[str, pl.Series]:
    """A number comes with a flag for where it is missing, and text as a flag for each of its values.

    Those are in order of first appearance, so a later value only adds a flag that earlier folds leave out.
    """
    features: dict[str, pl.Series] = {}
    for name, values in known.items():
        if to_train and not values.count():
            raise DataError(f"the feature {name!r} has no value on any row, once its lag is allowed for.")
        if values.dtype != pl.String:
            features |= {OTHER + name: values, f"{OTHER}{name} is missing": values.is_null()}
            continue
        seen = pl.DataFrame({"date": dates, "value": values.str.to_lowercase()})
        categories = seen.drop_nulls().sort("date", "value")["value"].unique(maintain_order=True)
        if len(categories) > MOST_CATEGORIES:
            raise DataError(
                f"the feature {name!r} is text, with {len(categories):,} different values, such as "
                f"{categories[0][:40]!r}. The limit is {MOST_CATEGORIES}: leave it out, or turn it into "
                "numbers."
            )
        features |= {f"{OTHER}{name} = {value}": seen["value"].eq_missing(value) for value in categories}
    return features


def task_features(
    make: Callable[[pl.DataFrame], pl.DataFrame], rows: pl.DataFrame, check: bool
) -> pl.DataFrame:
    """What a task makes of each symbol's rows. With `check`, fewer rows must give the same earlier values."""
    parts = []
    for its in rows.partition_by("symbol"):
        found = make(its)
        if (
            not isinstance(found, pl.DataFrame)
            or found.height != its.height
            or {*found.columns} & {*its.columns}
        ):
            raise UsageError(
                "a task's features must be a polars frame of new columns, with a row for each row."
            )
        found = found.cast(pl.Float64).fill_nan(None)
        for count in np.linspace(its.height // 2, its.height - 1, _CUTS).astype(int) if check else ():
            early = make(its.head(count)).cast(pl.Float64).to_numpy()
            if count and not np.allclose(early, found.head(count).to_numpy(), 1e-6, 1e-12, equal_nan=True):
                raise UsageError(
                    f"a task's features or reference see the future: those of {its['symbol'][0]} up to "
                    f"{its['date'][int(count) - 1]} change when later rows are left out."
                )
        parts.append(found)
    return pl.concat(parts)
