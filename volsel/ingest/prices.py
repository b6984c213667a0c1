"""What daily prices give: range variances, and returns across dividends and splits."""

import math

import numpy as np
import polars as pl

from volsel.ingest.quirks import MAX_GAP_DAYS

_ROUNDING = 1e-6  # adjusted prices are out by about this much
_SPLITS = np.log([1.5, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100])
_JUMP = math.log(1.4)
_UNUSUAL = 3.0  # times the symbol's median of the last 22 days


def range_variances(prices: pl.DataFrame) -> pl.DataFrame:
    """Each estimator's variance. Only Parkinson's (1980) does without the open.

    With h, l and c the logs of the high, the low and the close over the open:
    parkinson = (h − l)² / (4 log 2); garman_klass = (h − l)² / 2 − (2 log 2 − 1) c²;
    rogers_satchell = h (h − c) + l (l − c).
    """
    high, low, close = (pl.col(name).log() - pl.col("open").log() for name in ("high", "low", "close"))
    spread = (pl.col("high") / pl.col("low")).log()
    within = (pl.max_horizontal(close, 0) <= high + _ROUNDING) & (
        pl.min_horizontal(close, 0) >= low - _ROUNDING
    )
    return prices.select(
        parkinson=pl.when(spread >= 0).then(spread**2 / (4 * math.log(2))),
        garman_klass=pl.when(within).then(spread**2 / 2 - (2 * math.log(2) - 1) * close**2),
        rogers_satchell=pl.when(within).then(high * (high - close) + low * (low - close)),
    )


def why_unusable(variance: pl.Expr) -> pl.Expr:
    """The quirk under which a day of prices is dropped, or null."""
    high, low = pl.col("high"), pl.col("low")
    return (
        pl.when(high == low)
        .then(pl.lit("flat_days"))
        .when(high.is_null() | low.is_null() | (high < low))
        .then(pl.lit("bad_ranges"))
        .when(variance.is_null())
        .then(pl.lit("bad_opens"))
    )


def returns_from_closes(days: pl.DataFrame, find_splits: bool) -> tuple[pl.DataFrame, list[str]]:
    """Fill `ret` from `close`, in rows that are in order of symbol and date. Also gives notes on jumps.

    A day with neither close nor variance is passed over. After any other missing close, the return is
    unknown: it would hold a move that the day before had already seen.
    """
    close, rv = pl.col("close"), pl.col("rv")
    counts = close.is_not_null() | (rv > 0).fill_null(False)
    last = pl.when(counts).then(close.fill_null(math.nan)).forward_fill().shift()
    days = days.with_columns(
        move=(close / last).log().fill_nan(None).over("symbol"),
        near=(pl.col("date").diff().dt.total_days() <= MAX_GAP_DAYS).over("symbol"),
    )
    move, stated = pl.col("move"), pl.when(pl.col("split") > 0).then(pl.col("split").log())
    # Yahoo lists a split beside prices that it has already adjusted for it.
    days = days.with_columns(
        move=pl.when((move + stated).abs() < move.abs()).then(move + stated).otherwise(move)
    )
    notes: list[str] = []
    if days.select((move.abs() > _JUMP).any()).item():
        days, notes = _across_splits(days, find_splits)
    return days.with_columns(ret=pl.coalesce("ret", "move")).drop("move", "near"), notes


def _across_splits(days: pl.DataFrame, find_splits: bool) -> tuple[pl.DataFrame, list[str]]:
    """A jump by a simple ratio, on a day of usual variance and turnover, is a split. News comes with both."""

    def times_usual(values: pl.Expr) -> pl.Expr:
        return (values / values.rolling_median(22, min_samples=1).shift()).over("symbol").fill_nan(None)

    move, volatility, volume = pl.col("move"), pl.col("rv").sqrt(), pl.col("volume")
    size = days["move"].fill_null(0).to_numpy()
    nearest = _SPLITS[np.searchsorted((_SPLITS[1:] + _SPLITS[:-1]) / 2, np.abs(size))] * np.sign(size)
    busy = pl.min_horizontal(times_usual(volume), times_usual(volume * pl.col("close"))).fill_null(1)
    quiet = (times_usual(volatility).fill_null(1) < _UNUSUAL) & (busy < _UNUSUAL)
    ratio = pl.col("ratio")
    # A reverse split of 2 for 3 is rarer than a bid at that premium.
    fits = ((move - ratio).abs() < 0.02 + 2.5 * volatility.fill_null(0.01)) & (ratio != _SPLITS[0])
    fits &= move.abs() > 6 * volatility.fill_null(0)  # or the day's own trading could have made it
    jump = (move.abs() > _JUMP) & pl.col("near")
    is_split = (jump & fits & quiet & pl.col("may_split") & find_splits).fill_null(False)
    days = days.with_columns(ratio=nearest).with_columns(is_split=is_split)
    splits = days.filter("is_split").select("symbol", "date", "move", "ratio")
    notes = [
        f"{symbol} moves {math.expm1(size):+.0%} on {date}: taken as a split, of {math.exp(-near):.3g} "
        "shares for one."
        for symbol, date, size, near in splits.rows()
    ]
    if (real := days.filter(jump & ~pl.col("is_split")).sort(move.abs())).height:
        notes.append(
            f"Moves as large as a split, and taken as real: {real.height:,}. The largest is "
            f"{math.expm1(real['move'][-1]):+.0%}, of {real['symbol'][-1]} on {real['date'][-1]}."
        )
    return days.with_columns(move=move - ratio * pl.col("is_split")).drop("ratio", "is_split"), notes
