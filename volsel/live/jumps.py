"""Where a column seems to change its unit. Each row is judged by itself and earlier rows alone.

A size is set against the `usual` one: the median of the month before.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from volsel.ingest.columns import MEASURE, OTHER

YEAR, MONTH = 250, 22  # rows

_NEVER_REAL, _RARE, _FAR = 1000.0, 50.0, 20.0  # times the usual
_BEARS_OUT, _BELIES, _NO_RETURN = 10.0, 30.0, 500.0  # squared returns, in variances
_OFTEN_TINY = MEASURE + "rogerssatchell"  # on any day that trends from its open to its close

_Rule = tuple[pl.Expr, int, int, int]
"""Where it holds, its sign, the rows that it takes to show, and those that it `lasts`."""


@dataclass(frozen=True)
class Jump:
    column: str
    start: int  # among its symbol's rows
    seen: int  # the row by which it shows
    usual: float
    sign: int
    lasts: int  # rows in which it could sway a forecast, even if the column is back at once

    def ratios(self, rows: pl.DataFrame) -> np.ndarray:
        return np.asarray(rows.select(_size(self.column))[self.start :].to_series().drop_nulls() / self.usual)

    def stands(self, rows: pl.DataFrame) -> bool:
        """On the last of its symbol's `rows`: it is recent, or most rows since have stayed far away."""
        if rows.height - self.start <= self.lasts:
            return True
        return bool(np.quantile(self.ratios(rows) ** self.sign, 0.5, method="lower") > _FAR)


def jumps_in(rows: pl.DataFrame, columns: Sequence[str]) -> Iterator[tuple[str, Jump]]:
    """With the symbol of each."""
    numeric = [name for name in columns if name in rows.columns and rows[name].dtype.is_numeric()]
    rows = rows.select(
        "symbol",
        *(_size(name) for name in dict.fromkeys([*numeric, *["ret"] * ("ret" in rows.columns)])),
        seen=pl.int_range(pl.len()).over("symbol"),
    ).with_columns(
        pl.col(numeric).rolling_median(MONTH, min_samples=5).shift().over("symbol").name.prefix("usual ")
    )
    for name in numeric:
        for found, sign, length, lasts in _rules(name):
            hits = rows.select("symbol", "seen", usual=_usual(name).shift(length - 1), found=found)
            for symbol, seen, usual, _ in hits.filter("found").drop_nulls().rows():
                yield symbol, Jump(name, seen - length + 1, seen, usual, sign, lasts)


def _size(name: str) -> pl.Expr:
    size = pl.col(name).cast(pl.Float64).abs()
    return pl.when(size > 0).then(size).alias(name)


def _usual(name: str) -> pl.Expr:
    return pl.col(f"usual {name}")


def _stays(name: str, sign: int, rows: int, times: float) -> _Rule:
    size, usual = pl.col(name), _usual(name).shift(rows - 1)
    found = size.rolling_min(rows) > times * usual if sign > 0 else size.rolling_max(rows) * times < usual
    return found.over("symbol"), sign, rows, 0


def _rules(name: str) -> list[_Rule]:
    size, usual = pl.col(name), _usual(name)
    if name == "rv":
        return _of_variance()
    if name == "ret":
        absurd = size**2 > _NO_RETURN * pl.max_horizontal("rv", _usual("rv"))
        return [(absurd, 1, 1, MONTH), _stays(name, -1, 5, _FAR)]
    if name.startswith(OTHER):  # it may be sparse or wild, and a rate may really fall to nothing
        record = size.cum_max().forward_fill().shift().over("symbol")
        return [((size > _FAR * record) & (pl.col("seen") > YEAR), 1, 1, 1)]
    rise = fall = size / usual
    if name.startswith(MEASURE):  # it may go where the variance goes
        beside = rise * _usual("rv") / pl.col("rv")
        rise, fall = pl.min_horizontal(rise, beside), pl.max_horizontal(fall, beside)
    falls = _stays(name, -1, 3, _RARE) if name == _OFTEN_TINY else (fall * _FAR < 1, -1, 1, 1)
    return [(rise > _FAR, 1, 1, 1), falls]


def _of_variance() -> list[_Rule]:
    """A crash comes with a return to match, or builds on the day before. A new unit does neither."""
    rv, usual, before, square = (
        pl.col("rv"),
        _usual("rv"),
        pl.col("rv").shift().over("symbol"),
        pl.col("ret") ** 2,
    )
    leaps = (rv > _RARE * pl.max_horizontal(usual, before)) & (square <= _BEARS_OUT * usual).fill_null(True)
    drops = (rv * _RARE < pl.min_horizontal(usual, before)) & (square > _BELIES * rv).fill_null(True)
    return [
        (rv > _NEVER_REAL * usual, 1, 1, YEAR),
        (rv * _NEVER_REAL < usual, -1, 1, MONTH),
        (leaps, 1, 1, 1),
        (drops, -1, 1, 1),
        _stays("rv", 1, 3, _RARE),
        _stays("rv", -1, 5, _RARE),
    ]
