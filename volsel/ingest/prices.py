"""What daily prices give: range variances, and returns across dividends and splits."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from volsel.conventions import MAX_GAP_DAYS, SINCE_OPEN
from volsel.ingest.numbers import parse_numbers, positive
from volsel.ingest.tables import RawTable

_BAR, _SESSION = ("open", "high", "low", "close"), "session_"
_ROUNDING = 1e-6  # adjusted prices are out by about this much
_SPLITS = np.log([1.5, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100])
_JUMP = math.log(1.4)
_UNUSUAL = 3.0  # times the symbol's median of the last 22 days


def _in_range(price: str) -> pl.Expr:
    log = pl.col(price).log()
    return (log <= pl.col("high").log() + _ROUNDING) & (log >= pl.col("low").log() - _ROUNDING)


def range_variances(prices: pl.DataFrame) -> pl.DataFrame:
    """Each estimator's variance. Only Parkinson's (1980) does without the open.

    With h, l and c the logs of the high, the low and the close over the open:
    parkinson = (h − l)² / (4 log 2); garman_klass = (h − l)² / 2 − (2 log 2 − 1) c²;
    rogers_satchell = h (h − c) + l (l − c).
    """
    high, low, close = (pl.col(name).log() - pl.col("open").log() for name in ("high", "low", "close"))
    spread = (pl.col("high") / pl.col("low")).log()
    within = _in_range("open") & _in_range("close")
    return prices.select(
        parkinson=pl.when(spread >= 0).then(spread**2 / (4 * math.log(2))),
        garman_klass=pl.when(within).then(spread**2 / 2 - (2 * math.log(2) - 1) * close**2),
        rogers_satchell=pl.when(within).then(high * (high - close) + low * (low - close)),
    )


def session_places(found: Mapping[str, Sequence[int]]) -> dict[str, int]:
    """From the `matches` of a header, the roles that `since_open` reads. Empty with no open and close."""
    places = {_SESSION + role: found[role][0] for role in _BAR if len(found.get(role, ())) == 1}
    return places if places.keys() >= {_SESSION + "open", _SESSION + "close"} else {}


def since_open(table: RawTable, strict: bool) -> pl.Series:
    """The log return from each row's open to its close, where no high or low belies either.

    Within a day, no split or dividend distorts it.
    """
    roles = [role for role in _BAR if _SESSION + role in table.names]
    bars = pl.DataFrame({role: positive(parse_numbers(table, _SESSION + role, strict)) for role in roles})
    is_sound = (_in_range("open") & _in_range("close")).fill_null(True) if len(roles) == len(_BAR) else True
    return bars.select(
        pl.when(is_sound).then((pl.col("close") / pl.col("open")).log()).alias(SINCE_OPEN)
    ).to_series()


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
    if not days["close"].count():
        return days, []
    close, rv = pl.col("close"), pl.col("rv")
    counts = close.is_not_null() | (rv > 0).fill_null(False)
    adjusted, part = pl.col("adjusted_close"), pl.col("part")

    def since_last(values: pl.Expr) -> pl.Expr:
        return (
            (values / pl.when(counts).then(values.fill_null(math.nan)).forward_fill().shift())
            .log()
            .fill_nan(None)
        )

    # Two downloads are adjusted up to different days, so where they meet only their raw closes compare.
    seam = (part != pl.when(counts).then(part).forward_fill().shift()).fill_null(False).over("symbol")
    is_adjusted = adjusted.is_not_null().any().over("part", "symbol") & ~seam
    days = days.with_columns(
        move=pl.when(is_adjusted)
        .then(since_last(adjusted).over("symbol"))
        .otherwise(since_last(close).over("symbol")),
        near=(pl.col("date").diff().dt.total_days() <= MAX_GAP_DAYS).over("symbol"),
        may_split=pl.col("may_split") | seam,
    )
    move, split = pl.col("move"), pl.col("split")
    # Vendors write a 4-for-1 split as 4 or as 0.25, and some on every row up to it. It counts where it shows.
    size = pl.when((split > 0) & split.ne_missing(split.shift().over("symbol")) & (pl.col("near"))).then(
        split.log().abs()
    )
    days = days.with_columns(ratio=pl.when((move.abs() > size / 2) & (size > 0)).then(size * move.sign()))
    if find_splits and days.select((move.abs() > _JUMP).any()).item():
        days = days.with_columns(ratio=pl.coalesce("ratio", _unlisted_splits(days)))
    notes = _notes(days)
    days = days.with_columns(ret=pl.coalesce("ret", move - pl.col("ratio").fill_null(0)))
    return days.drop("move", "near", "ratio"), notes


def _unlisted_splits(days: pl.DataFrame) -> pl.Series:
    """The log of the price's ratio, where it jumps by a simple one on a day of usual variance and turnover.

    News would raise one of those.
    """

    def times_usual(values: pl.Expr) -> pl.Expr:
        return (values / values.rolling_median(22, min_samples=1).shift()).over("symbol").fill_nan(None)

    move, volatility, volume, ratio = pl.col("move"), pl.col("rv").sqrt(), pl.col("volume"), pl.col("nearest")
    size = days["move"].fill_null(0).to_numpy()
    nearest = _SPLITS[np.searchsorted((_SPLITS[1:] + _SPLITS[:-1]) / 2, np.abs(size))] * np.sign(size)
    busy = pl.min_horizontal(times_usual(volume), times_usual(volume * pl.col("close")))
    quiet = (times_usual(volatility).fill_null(1) < _UNUSUAL) & (busy.fill_null(1) < _UNUSUAL)
    fits = (move - ratio).abs() < 0.02 + 2.5 * volatility.fill_null(0.01)
    fits &= move.abs() > (6 * volatility.fill_null(0)).clip(_JUMP)  # or the day's trading could have made it
    # A bid at a premium of a half is commoner than 2 shares for 3, and a fall of a third needs its volume.
    fits &= (ratio.abs() != _SPLITS[0]) | ((ratio < 0) & busy.is_not_null())
    is_split = fits & quiet & pl.col("near") & pl.col("may_split")
    return days.with_columns(nearest=nearest).select(pl.when(is_split).then(ratio)).to_series()


def _notes(days: pl.DataFrame) -> list[str]:
    move = pl.col("move")
    notes = [
        f"{symbol} moves {math.expm1(size):+.0%} on {date}: taken as a split, of {math.exp(-ratio):.3g} "
        "shares for one."
        for symbol, date, size, ratio in days.drop_nulls("ratio")
        .select("symbol", "date", "move", "ratio")
        .rows()
    ]
    if (real := days.filter(move.abs() > _JUMP, "near", pl.col("ratio").is_null()).sort(move.abs())).height:
        notes.append(
            f"Moves as large as a split, and taken as real: {real.height:,}. The largest is "
            f"{math.expm1(real['move'][-1]):+.0%}, of {real['symbol'][-1]} on {real['date'][-1]}."
        )
    return notes
