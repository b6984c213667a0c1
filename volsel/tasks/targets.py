"""The questions about variance: each sets a coming one against a reference, with its own `known_at`."""

import numpy as np
import polars as pl

from volsel.conventions import DAYS_A_YEAR, KEY
from volsel.errors import DataError
from volsel.ingest.price_path import follows_hole, price_path, term_ends
from volsel.sections import TaskConfig

_MOST_ZERO_RETURNS = 0.5  # of a window's. Beyond that, zero marks a missing return


def outcomes(rows: pl.DataFrame, task: TaskConfig) -> pl.DataFrame:
    """For a panel's rows, numbered by `series`: the `reference` as known on the date, and the outcome.

    The label is whether `realized` is above `hurdle`, which is the reference for all but implied variance.
    Those two and `known_at` are null where there is no label.
    """
    if task.target == "above-implied":
        return _against_implied(rows)
    ahead, behind = task.days, task.trailing if task.target == "above-mean" else task.days
    # Every day of the horizon must be there, and a mean must have all its days behind it.
    breaks = (~pl.col("consecutive")).cum_sum()
    whole = (breaks.shift(-ahead) == breaks) & (pl.int_range(pl.len()).over("series") >= behind - 1)
    return rows.select(
        reference=_mean_variance(behind),
        hurdle=pl.when(whole).then(_mean_variance(behind)),
        realized=pl.when(whole).then(_mean_variance(ahead).shift(-ahead)),
        known_at=pl.when(whole).then(pl.col("date").shift(-ahead)),
    )


def _mean_variance(days: int) -> pl.Expr:
    return pl.col("rv") if days == 1 else pl.col("rv").rolling_mean(days, min_samples=1).over("series")


def _against_implied(rows: pl.DataFrame) -> pl.DataFrame:
    """As a variance swap settles: the sum of squared close-to-close log returns, nights included, over the
    index's calendar days, against the index's own close on the date. Both are given for a trading day."""
    if "implied_close" not in rows.columns or not rows["implied_close"].count():
        raise DataError(
            "the target above-implied needs a symbol's own implied volatility. Give it with --set "
            "series.implied=FILE, and with several symbols say whose it is, as in --set "
            "series.implied.symbols=.SPX."
        )
    if not rows.filter(pl.col("implied_close").is_not_null())["ret"].count():
        raise DataError(
            "the target above-implied needs returns or closes: only they hold the overnight variance."
        )
    starts = rows.select(*KEY, "implied_days", row=pl.int_range(pl.len()))
    path = price_path(rows).join(starts, KEY, "left", maintain_order="left")
    ret, date, term = pl.col("ret"), path["date"].to_numpy(), path["implied_days"].fill_null(1).to_numpy()
    last, closing, is_over = term_ends(path, date.astype(np.int64), term.astype(np.int64))

    def within(values: pl.Expr) -> np.ndarray:
        each = path.select("symbol", values=values.cast(pl.Float64).fill_null(0))
        sums = each.select(pl.col("values").cum_sum().over("symbol")).to_series().to_numpy()
        return np.asarray(sums[last] - sums)

    days = last - np.arange(path.height)
    has_gaps = within((ret.is_null() & pl.col("priced")) | follows_hole()) > 0
    terms = path.with_columns(
        is_over=pl.Series(is_over & (days > 0)) & pl.col("priced"),
        is_whole=~has_gaps & (within(ret == 0) <= _MOST_ZERO_RETURNS * days),
        realized=within(ret**2) / (term / 365) / DAYS_A_YEAR,
        known_at=date[closing],
    ).drop_nulls("row")
    hurdle = pl.col("implied_close") ** 2 / DAYS_A_YEAR
    # Days that the data lacks could only add to the sum, so they hide no crash that has settled the label.
    labelled = terms["is_over"] & (terms["is_whole"] | (terms["realized"] > hurdle)) & hurdle.is_not_null()
    return rows.select(
        reference=pl.when(pl.col("implied_days").is_not_null()).then(pl.col("implied") ** 2 / DAYS_A_YEAR),
        hurdle=pl.when(labelled).then(hurdle),
        realized=pl.when(labelled).then(terms["realized"]),
        known_at=pl.when(labelled).then(terms["known_at"]),
    )


def question(task: TaskConfig) -> str:
    if task.target == "loans":
        return "Which loans will be paid?"
    if task.target == "label":
        return f"What will “{task.label}” be?"
    if task.target == "above-implied":
        return "Will realized variance exceed implied variance?"
    ahead = "the next day’s variance" if task.days == 1 else f"the mean variance of the next {task.days} days"
    if task.target == "above-mean":
        return f"Is {ahead} above its {task.trailing}-day mean?"
    return (
        f"Is {ahead} higher?" if task.days == 1 else f"Is {ahead} higher than that of the last {task.days}?"
    )


def class_names(task: TaskConfig) -> list[str]:
    return ["not higher", "higher"] if task.target == "direction" else ["not above", "above"]
