"""Daily prices that nobody traded at: a wild high, low, open or close, by what was known then."""

import math

import polars as pl

from volsel.conventions import SINCE_OPEN
from volsel.data.prices import BELOW_ZERO, usual
from volsel.data.symbols import refuse_symbols

# The widest real wick of 313 stocks, funds and other assets took 58% off, in the flash crash of 2010.
_NEVER_REAL, _SLIP, _FAR = math.log(5), math.log(8), math.log(1.4)
_WILD, _VERY_WILD = 10, 25  # usual daily volatilities
_BUSY = 2.0  # times the usual volume
_MOST_BELOW_ZERO = 3  # different closes. Oil had one, in April 2020


def without_wild_prices(days: pl.DataFrame, judged: pl.Expr) -> pl.DataFrame:
    """In rows that are in order of symbol and date, a `judged` one with a wild range gets a `why`.

    A wild close, which is one beyond its own range or at the end of a wild one, is marked in `wild_close`.
    """
    _refuse_subtracted(days)
    days = days.with_columns(pl.when(pl.col(SINCE_OPEN).abs() < _SLIP).then(SINCE_OPEN), wild_close=False)
    if not days["high"].count():
        return days.drop("high", "low")
    high, low, close = (pl.col(name).log() for name in ("high", "low", "close"))
    before = close.forward_fill().shift().over("symbol")
    within = pl.when(close.is_not_null()).then(close.clip(low, pl.max_horizontal(high, low)))
    # How far the range reaches beyond the way from one close to the next.
    above, below = high - pl.max_horizontal(within, before), pl.min_horizontal(within, before) - low
    wick = pl.min_horizontal(pl.max_horizontal(above, below), high - low)
    signs = days.select(
        wick=wick,
        volatility=usual(pl.col("rv").sqrt()),
        is_calm=(pl.col("volume") < _BUSY * usual(pl.col("volume"))).fill_null(True),
        spread=high - low,
        outside=(close - within).abs(),
        step=(close - before).abs(),
        judged=judged,
    )
    wick, volatility, is_calm = pl.col("wick"), pl.col("volatility"), pl.col("is_calm")
    has_wick = (wick > _NEVER_REAL) & (wick > _WILD * volatility).fill_null(True)
    has_wick |= (wick > _FAR) & (wick > _VERY_WILD * volatility) & is_calm
    has_slipped = (pl.col("spread") > _SLIP) & is_calm
    is_far_out = (has_slipped | (pl.col("outside") > _FAR)) & (pl.col("step") > _FAR)
    is_wild, wild_close = signs.select(
        is_wild=((has_wick | has_slipped) & pl.col("judged")).fill_null(False),
        wild_close=(is_far_out & pl.col("judged")).fill_null(False),
    )
    return days.drop("high", "low").with_columns(
        wild_close,
        rv=pl.when(~is_wild).then("rv"),
        why=pl.coalesce("why", pl.when(is_wild).then(pl.lit("wild_ranges"))),
    )


def _refuse_subtracted(days: pl.DataFrame) -> None:
    """Dividends or roll gaps that were subtracted make every return and range too large, above zero too."""
    below = days.drop_nulls(BELOW_ZERO).group_by("symbol", maintain_order=True)
    found = below.agg(pl.first("date"), pl.len(), pl.n_unique(BELOW_ZERO))
    problems = {
        symbol: f"the close of {symbol} is negative on {count:,} days from {date}, so its prices "
        "were adjusted by subtraction, and give no true return or range. Give prices that are "
        "adjusted by ratio, or not at all."
        for symbol, date, count, _ in found.filter(pl.col(BELOW_ZERO) > _MOST_BELOW_ZERO).rows()
    }
    refuse_symbols(problems)
