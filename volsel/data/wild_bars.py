"""Prices that no trade can have had, judged within their own session."""

import math

import polars as pl

_SESSION = ["symbol", "date"]
_WINDOW = 21  # prices. Their median is sound beside a run of 10, or of 5 at either end of a session
_SPIKE, _IMPOSSIBLE = math.log(1.1), math.log(5)
_USUAL_MOVES = 50
_SHARP = 0.1  # of a spike's height


def without_wild_prices(prices: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """For prices in order of symbol, date and time. Also gives how many were set aside.

    A wild run leaves the level of its neighbours in one step, stays put, and is back in one step. A crash
    takes steps or lasts. At a session's ends only one side shows, so there it takes a factor of five.
    """
    price, count = pl.col("close").log(), prices.height
    if prices.select(((price.diff().abs() > _SPIKE) & (pl.col("date").diff() == 0)).any()).item():
        off, height = pl.col("off"), pl.col("height")
        level = price.rolling_median(_WINDOW, min_samples=1, center=True)
        is_far = off > (_USUAL_MOVES * price.diff().abs().median()).clip(_SPIKE)
        run = [*_SESSION, "run"]
        marked = (
            prices.with_columns(off=(price - level).abs().over(_SESSION))
            .with_columns(
                far=is_far.over(_SESSION),
                run=is_far.rle_id().over(_SESSION),
                before=off.shift().over(_SESSION),
                after=off.shift(-1).over(_SESSION),
            )
            .with_columns(
                pl.first("before").over(run),
                pl.last("after").over(run),
                height=off.min().over(run),
                spread=(off.max() - off.min()).over(run),
            )
        )
        sides = pl.max_horizontal("before", "after") < _SHARP * height
        is_spike = (pl.col("before") + pl.col("after")).is_not_null() & (pl.col("spread") < _SHARP * height)
        is_wild = pl.col("far") & sides & (is_spike | (height > _IMPOSSIBLE))
        prices = marked.filter(~is_wild.fill_null(False)).select(prices.columns)
    # Only a session's first open is used.
    is_first = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in _SESSION)
    wild_open = (is_first & ((pl.col("open").log() - price).abs() > _IMPOSSIBLE)).fill_null(False)
    count += prices.select(wild_open.sum()).item() - prices.height
    return prices.with_columns(open=pl.when(~wild_open).then("open")), count
