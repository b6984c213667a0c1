"""The general task: forecast a user's own label from their own features."""

import datetime as dt

import numpy as np
import polars as pl

from volsel.ingest.columns import OTHER
from volsel.sections import FeaturesConfig, TaskConfig
from volsel.tasks.giveaway import refuse_giveaways
from volsel.tasks.own_columns import as_known, own_features
from volsel.tasks.persistence import refuse_early_labels, vouched_features
from volsel.tasks.samples import LAST_LABEL, UNKNOWN, History, Samples, feature_table, signs_of

_FEWEST_DATES, _FEWEST_ROWS = 40, 200


def labelled_samples(
    rows: pl.DataFrame, classes: int, task: TaskConfig, config: FeaturesConfig, to_train: bool = True
) -> Samples:
    """From the rows of `read_labelled`. Beside the user's features stands the id's latest known label."""
    if "implied" in rows.columns:
        rows = rows.rename({"implied": f"{OTHER}implied"})
    names = [name.removeprefix(OTHER) for name in rows.columns if name.startswith(OTHER)]
    known = as_known(rows, {name: config.extra.get(name) for name in names})
    own, last = own_features(known, rows["date"], to_train), _last_label(rows)
    features = {f"{LAST_LABEL}_{one}": last.eq_missing(one) for one in range(classes)} | own
    label = rows["label"].fill_null(UNKNOWN).to_numpy()
    samples = Samples(
        symbol=rows["symbol"].to_numpy().astype(str),
        date=rows["date"].to_numpy(),
        position=rows.select(pl.int_range(pl.len()).over("symbol")).to_series().to_numpy(),
        features=feature_table(list(features.values())),
        log_level=np.zeros(rows.height),
        label=label,
        change=signs_of(label),
        known_at=rows["known_at"].to_numpy(),
        feature_names=tuple(features),
        shared_features=frozenset(),
        own_features=frozenset(own),
        classes=classes,
        label_is_sign=classes == 2,
        has_level=False,
        history=History(_FEWEST_DATES, _FEWEST_ROWS, 2 if task.classes else classes),
    )
    if to_train:
        refuse_giveaways(known, samples, vouched_features(task))
        refuse_early_labels(samples, task)
    return samples


def scored_until(rows: pl.DataFrame) -> dt.date | None:
    """Where labels take very different times, the last date by whose age nearly all are known.

    Of later rows only the quick ones have a label: with a tight target and a wide stop, the wins.
    """
    days = rows.select((pl.col("known_at") - pl.col("date")).dt.total_days()).to_series().drop_nulls()
    usual, long, longest = np.quantile(days.to_numpy(), [0.5, 0.95, 0.99], method="higher")
    end, last = rows.select(
        end=pl.max_horizontal(pl.max("known_at"), pl.max("date")), last=pl.max("date")
    ).row(0)
    until: dt.date = end - dt.timedelta(int(longest))
    return until if long > 2 * usual + 4 and until < last else None


def _last_label(rows: pl.DataFrame) -> pl.Series:
    """Known before the row's date, since nothing says at what hour of its own date a label came."""
    labels = (
        rows.drop_nulls("label").sort("symbol", "known_at", "date").select("symbol", "label", date="known_at")
    )
    joined = rows.select("symbol", "date").join_asof(
        labels, on="date", by="symbol", allow_exact_matches=False, check_sortedness=False
    )
    return joined["label"]
