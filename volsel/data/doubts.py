"""Moves of a price that only the user can settle. Until then no P&L rests on them."""

import math
from collections.abc import Sequence

import polars as pl

from volsel.config.fields import EVERY_MOVE, as_list
from volsel.config.sections import DataConfig
from volsel.conventions import KEY
from volsel.errors import ConfigError, DataError, as_argument

SPLIT, UNIT, MISDATED, NEGATIVE = "split", "unit", "misdated", "negative"

_MOST_NAMED = 10
SMALLEST_SPLIT = 0.15  # as a log. What a split leaves is smaller, so a panel can be settled twice
WHOLE_RATIOS = (2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100)
_CAUSES = {
    SPLIT: "moves {move:+.0%} on {date}, which may be a split",
    UNIT: "moves {move:+,.0%} on {date}, which may be a wrong price or another unit",
    MISDATED: "moves {move:+.0%} on {date}, by the ratio of a split that is listed for a later day",
    NEGATIVE: "closes below zero on {date}",
}


def settle(steps: pl.DataFrame, config: DataConfig) -> pl.DataFrame:
    """The steps as `data.split_dates`, `data.real_moves` and `data.splits` have them, with `is_settled`."""
    is_split, is_real = _is_among(config.split_dates), _is_among(config.real_moves)
    is_open, ratio, move, ret = pl.col("doubt").is_not_null(), *map(pl.col, ("ratio", "move", "ret"))
    # A move that is named with its symbol is settled even if it was in no doubt.
    if named := [x for x in config.split_dates if ":" in x]:
        is_missed = (_is_among(named) & ratio.is_null() & (ret.abs() > SMALLEST_SPLIT)).fill_null(False)
        steps = steps.with_columns(
            doubt=pl.when(is_missed).then(pl.lit(SPLIT)).otherwise("doubt"),
            move=pl.when(is_missed).then(ret).otherwise(move),
            ratio=pl.when(is_missed).then(pl.coalesce(looks_like_split(ret), ret)).otherwise(ratio),
        )
    is_open |= _is_among([x for x in config.real_moves if ":" in x]) & ratio.is_not_null()
    if (both := steps.filter(is_open & is_split & is_real)).height:
        raise ConfigError(
            f"data.split_dates and data.real_moves both name {_name(*both.select(KEY).row(0))}."
        )
    all_real = EVERY_MOVE in config.real_moves or not config.splits
    as_split = is_open & ratio.is_not_null() & (is_split | (~is_real & (EVERY_MOVE in config.split_dates)))
    as_real = is_open & ~as_split & (is_real | all_real)
    steps = steps.with_columns(
        ret=pl.when(as_split).then(move - ratio).when(as_real).then(move).otherwise("ret"),
        ratio=pl.when(~as_real).then(ratio),
        doubt=pl.when(~(as_split | as_real)).then("doubt"),
        is_settled=as_split | as_real,
    )
    if (misdated := steps.filter(doubt=MISDATED)).height:
        each = misdated.group_by("symbol", maintain_order=True)
        raise DataError.about({str(symbol): ask_about(its) for (symbol,), its in each})
    return steps


def looks_like_split(move: pl.Expr) -> pl.Expr:
    """The ratio that a large move is near, allowing for a day's own."""
    size = move.abs()
    near = (pl.when((size - x).abs() < 0.1).then(x) for x in map(math.log, WHOLE_RATIOS))
    return pl.coalesce(near) * move.sign()


def _is_among(moves: Sequence[str]) -> pl.Expr:
    """A date alone stands for every symbol's move on it."""
    date, named = pl.col("date").cast(pl.String), [move.upper() for move in moves if move != EVERY_MOVE]
    if not named:
        return pl.lit(False)
    return date.is_in(named) | (pl.col("symbol").str.to_uppercase() + ":" + date).is_in(named)


def _name(symbol: str, date: object) -> str:
    return f"{symbol}:{date}"


def ask_about(doubts: pl.DataFrame) -> str:
    """The moves, and the settings that settle them."""
    first = doubts.sort("date", "symbol").head(_MOST_NAMED)
    causes = "; ".join(
        f"{symbol} " + _CAUSES[doubt].format(move=math.expm1(move or 0), date=date)
        for symbol, date, doubt, move in first.select(*KEY, "doubt", "move").rows()
    )
    if doubts.height > first.height:
        causes += f"; and {doubts.height - first.height:,} more"
    names = as_list([_name(*key) for key in first.select(KEY).rows()])
    splits, real = (as_argument(f"data.{key}={names}") for key in ("split_dates", "real_moves"))
    advice = f"If it is real, add --set {real}."
    if doubts["ratio"].count():
        advice = f"If no holder gained or lost by it, add --set {splits}. {advice}"
    if doubts.height > 1:
        advice += f" List each move under one of them, or give one the value {EVERY_MOVE} for the rest."
    return f"{causes}. {advice}"


def notes_on(steps: pl.DataFrame) -> list[str]:
    """What the returns take for splits, and what for real."""
    large = steps.drop_nulls("move").with_columns(is_split=(pl.col("ret") != pl.col("move")).fill_null(False))
    splits = large.filter("is_split")
    named = splits.select(*KEY, "move", "ratio", "doubt").head(_MOST_NAMED)
    notes = [
        f"{symbol} moves {math.expm1(move):+.0%} on {date}: taken as a split or a change of unit, of "
        f"{math.exp(-ratio):.3g} for one{', which is a guess' if doubt else ''}."
        for symbol, date, move, ratio, doubt in named.rows()
    ]
    if splits.height > _MOST_NAMED:
        notes.append(f"So are {splits.height - _MOST_NAMED:,} more moves.")
    real = large.filter(~pl.col("is_split"), pl.col("doubt").is_null()).sort(pl.col("move").abs())
    if real.height:
        notes.append(
            f"Moves as large as a split, and taken as real: {real.height:,}. The largest is "
            f"{math.expm1(real['move'][-1]):+.0%}, of {real['symbol'][-1]} on {real['date'][-1]}."
        )
    if doubts := steps["doubt"].count():
        notes.append(
            f"Moves in doubt: {doubts:,}. A test period that holds one has no P&L until it is settled."
        )
    return notes
