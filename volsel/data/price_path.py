"""Every price of a symbol, on days that can be forecast or not. The accounts and swaps follow this path.

A panel has only the rows that can be forecast. The column `PRICE_PATH` holds, as JSON, whatever else the
path has up to each row, so that the path survives storing the panel and cutting it by date.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from volsel.conventions import KEY, MAX_GAP_DAYS, PRICE_PATH
from volsel.errors import DataError
from volsel.stats.arrays import Indices, Mask

STEP = {
    "ret": pl.Float64(),  # the log return since the last priced day, at the best guess; null if unknown
    "priced": pl.Boolean(),  # false where the close is missing, so that the move shows in a later step
    "doubt": pl.String(),  # why only the user can say what `ret` is
    "move": pl.Float64(),  # where there is a doubt or a split: the log return as written
    "ratio": pl.Float64(),  # and the part of it that a split would explain
}
GAP = pl.col("date").diff().over("symbol").dt.total_days()  # since the symbol's row before
_ENTRIES = pl.List(pl.Struct({"date": pl.Date(), **STEP}))


def price_path(rows: pl.DataFrame) -> pl.DataFrame:
    """From a panel's rows to a `STEP` for each symbol and date, in that order."""
    blank = (pl.lit(None, kind).alias(name) for name, kind in STEP.items() if name not in ("ret", "priced"))
    steps = rows.select(*KEY, "ret", pl.lit(True).alias("priced"), *blank)
    return with_stored_steps(steps, rows)


def with_stored_steps(steps: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Those that the rows hold in `PRICE_PATH` overrule and add to the given ones."""
    if PRICE_PATH not in rows.columns or not rows[PRICE_PATH].count():
        return steps
    try:
        stored = rows.select("symbol", pl.col(PRICE_PATH).str.json_decode(_ENTRIES)).drop_nulls()
    except pl.exceptions.PolarsError:
        raise DataError(
            f"the column {PRICE_PATH} is not as ingest wrote it. Ingest the files again."
        ) from None
    stored = stored.explode(PRICE_PATH).unnest(PRICE_PATH)
    return pl.concat([steps, stored]).unique(KEY, keep="last", maintain_order=True).sort(KEY)


def with_path(rows: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    """Gives the rows `PRICE_PATH`, unless they came with returns that tell the whole path.

    A step goes with the first row from its date on, or else with its symbol's last.
    """
    own = rows.select(*KEY, own="ret", row=pl.int_range(pl.len()))
    steps = steps.join(own, KEY, "left", maintain_order="left")
    is_told = pl.col("row").is_not_null() & pl.col("ret").eq_missing(pl.col("own")) & pl.col("priced")
    row = pl.col("row")
    # Nobody held a symbol before its first row.
    has_begun = (row.is_not_null() & ~pl.col("priced")) | row.is_not_null().cum_max().shift().over("symbol")
    entries = (
        steps.with_columns(
            row=pl.coalesce(row.backward_fill(), row.forward_fill()).over("symbol"),
            is_needed=has_begun & (~is_told | pl.col("doubt").is_not_null()),
        )
        .filter("is_needed")
        .group_by("row")
        .agg(text=pl.format("[{}]", pl.struct("date", *STEP).struct.json_encode().str.join(",")))
        .sort("row")
    )
    if not (entries.height or PRICE_PATH in rows.columns or rows["close"].count()):
        return rows
    empty = pl.repeat(None, rows.height, dtype=pl.String, eager=True)
    return rows.with_columns(empty.scatter(entries["row"], entries["text"]).alias(PRICE_PATH))


def follows_hole() -> pl.Expr:
    return (GAP > MAX_GAP_DAYS).fill_null(False)


def term_ends(
    path: pl.DataFrame, clock: NDArray[np.int64], term: NDArray[np.int64]
) -> tuple[Indices, Indices, Mask]:
    """For a term that starts on each step and lasts so long by the `clock`: its last step, the step that
    shows it to be over, and whether the path reaches that.

    One that ends in a hole, or on a day with no price, runs on to the next price, and so holds that move.
    """
    key = (path["symbol"].rle_id().to_numpy().astype(np.int64) << 32) + clock
    end, place = key + term, pl.col("place")
    after_hole, next_price = path.with_columns(place=pl.int_range(pl.len())).select(
        follows_hole(), pl.when("priced").then(place).backward_fill().over("symbol").fill_null(place)
    )
    last = np.searchsorted(key, end, "right") - 1
    # Over a weekend or a holiday, a term ends with the session before. Only the next step shows that it has.
    closing = np.searchsorted(key, end).clip(max=len(key) - 1)
    is_over = (key[closing] >= end) & (key[closing] - key < 2**31)
    last = next_price.to_numpy()[np.where(is_over & after_hole.to_numpy()[closing], closing, last)]
    return last, np.maximum(closing, last), is_over & path["priced"].to_numpy()[last]
