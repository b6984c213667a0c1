"""Rows that can be read, and that the model must not be run on: too few, or in another unit."""

import datetime as dt
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from volsel.choices import NEXT_DAY_RULES
from volsel.config import Config
from volsel.live.columns import title_of
from volsel.live.model import Record

FEWEST_ROWS = 22  # of a symbol that the model has not seen
LOOK_BACK = 1250  # rows that the longest feature reads

# Times the usual variance: the median of the 22 rows before.
_NEVER_REAL, _RARE, _STILL = 1000.0, 50.0, 20.0
_RISING_ROWS, _FALLING_ROWS = 3, 5  # in a row, beyond `_RARE`
_BEARS_OUT, _BELIES, _NO_RETURN = 10.0, 30.0, 500.0  # squared returns, in variances
_RESCALED = 2.0  # times the variance that training saw on the same dates
_YEAR, _MONTH = 250, 22


@dataclass(frozen=True)
class Fault:
    reason: str = field(compare=False)
    since: dt.date = dt.date.min  # the symbol's earlier rows are still of use to the others


def cut_at(rows: pl.DataFrame, faults: Mapping[str, Fault]) -> pl.DataFrame:
    ends = {symbol: fault.since for symbol, fault in faults.items()}
    return rows.filter(
        pl.col("date") < pl.col("symbol").replace_strict(ends, default=dt.date.max, return_dtype=pl.Date)
    )


def rows_needed(config: Config) -> int:
    """With fewer, a forecast could differ from the one that a whole history gives."""
    task, window = config.task, config.model.window
    if task.target == "label":
        return window + max(
            (int(str(lag).removesuffix("d")) for lag in config.features.extra.values()), default=1
        )
    reference = task.trailing if task.target == "above-mean" else task.days
    reads_habits = config.features.habits and config.methods[0] not in NEXT_DAY_RULES
    return max(LOOK_BACK * reads_habits, _YEAR + reference) + window + 42


def fingerprint(rows: pl.DataFrame, columns: Collection[str]) -> dict[str, Any]:
    """Of one symbol's last year, by which later data is known to be of the same kind."""
    rows = rows.tail(_YEAR)
    return {
        "first": str(rows["date"][0]),
        "rows": rows.height,
        "variance": rows["rv"].median() if "rv" in rows.columns else None,
        "columns": [name for name in columns if 2 * rows[name].count() > rows.height],
    }


class Checks:
    """Each judges a date by the rows up to it."""

    def __init__(self, model: Record, rows: pl.DataFrame, vouched: Collection[str]) -> None:
        self._model, self._vouched = model, {symbol.casefold() for symbol in vouched}
        self._rows = {str(key[0]): x for key, x in rows.partition_by("symbol", as_dict=True).items()}
        self._dates = {symbol: its["date"].to_numpy() for symbol, its in self._rows.items()}
        self._unlike = {x: self._unlike_training(x) for x in self._rows if x in model.symbols}
        found = _jumps(rows).partition_by("symbol", as_dict=True) if "rv" in rows.columns else {}
        self._jumps = {key[0]: jumps.to_dicts() for key, jumps in found.items()}

    def rows_up_to(self, symbol: str, day: dt.date) -> pl.DataFrame:
        if symbol not in self._rows:
            return pl.DataFrame(schema={"date": pl.Date})
        return self._rows[symbol].head(int(self._dates[symbol].searchsorted(np.datetime64(day), "right")))

    def fault(self, symbol: str, day: dt.date) -> Fault | None:
        if not (rows := self.rows_up_to(symbol, day)).height:
            return None
        seen, needed = self._model.symbols.get(symbol), rows_needed(self._model.config)
        if seen and rows.height < needed and str(rows["date"][0]) > seen["first"]:
            return Fault(
                f"too short a history: {rows.height:,} rows, from {rows['date'][0]}. Give the last "
                f"{needed:,}, or all from {seen['first']}."
            )
        return self.other_unit(symbol, day)

    def other_unit(self, symbol: str, day: dt.date) -> Fault | None:
        if reason := self._unlike.get(symbol):
            return Fault(reason)
        rows = self.rows_up_to(symbol, day)
        return None if symbol.casefold() in self._vouched else next(self._standing_jumps(symbol, rows), None)

    def _unlike_training(self, symbol: str) -> str | None:
        seen = self._model.symbols[symbol]
        then = seen["recent"]
        first, last = dt.date.fromisoformat(then["first"]), dt.date.fromisoformat(seen["last"])
        rows = self._rows[symbol].filter(pl.col("date").is_between(first, last))
        if 2 * rows.height < then["rows"]:
            return None
        if lost := [name for name in then["columns"] if name not in rows.columns or not rows[name].count()]:
            return (
                f"the model was trained with {title_of(lost[0])!r}, which the data does not give. Give the "
                "columns that it was fitted on, or fit it again."
            )
        ratio = then["variance"] and rows.select(pl.median("rv")).item() / then["variance"]
        if ratio and not 1 / _RESCALED < ratio < _RESCALED:
            return (
                f"a jump in units: up to {seen['last']} its variances are {ratio:,.3g} times those that the "
                "model was trained on. Give them in that unit, set data.variance_unit, or fit again."
            )
        return None

    def _standing_jumps(self, symbol: str, rows: pl.DataFrame) -> Iterator[Fault]:
        """A jump stands while the level stays there, or while its row could still sway the features."""
        for jump in self._jumps.get(symbol, ()):
            if jump["seen"] >= rows.height or (age := rows.height - jump["start"]) > LOOK_BACK:
                continue
            since, ratios = (
                rows["date"][jump["start"]],
                rows["rv"][jump["start"] :].to_numpy() / jump["usual"],
            )
            stays = np.quantile(ratios ** jump["sign"], 0.5, method="lower") > _STILL
            if age <= jump["lasts"] or stays:
                what = f"its variance on {since} is {ratios[0]:,.3g} times the usual one"
                what = what if jump["sign"] else f"its return on {since} is {rows['ret'][jump['start']]:.3g}"
                advice = f"Correct the data. If it is right, add --vouch {symbol}."
                yield Fault(f"a jump in units: {what}. {advice}", since)


def _jumps(rows: pl.DataFrame) -> pl.DataFrame:
    """Where each one `start`s among its symbol's rows, the row by which it is `seen`, and its `sign`."""
    rv, usual, square = pl.col("rv"), pl.col("usual"), pl.col("ret") ** 2
    rows = rows.select(
        "symbol",
        "rv",
        "ret",
        seen=pl.int_range(pl.len()).over("symbol"),
        usual=rv.rolling_median(_MONTH, min_samples=5).shift().over("symbol"),
        before=rv.shift().over("symbol"),
    )
    # A crash comes with a return to match, or builds on the day before. A new unit does neither.
    leaps = (rv > _RARE * pl.max_horizontal(usual, "before")) & ~(square > _BEARS_OUT * usual).fill_null(
        False
    )
    drops = (rv * _RARE < pl.min_horizontal(usual, "before")) & (square > _BELIES * rv)
    stays_up = (rv.rolling_min(_RISING_ROWS) > _RARE * usual.shift(_RISING_ROWS - 1)).over("symbol")
    stays_down = (rv.rolling_max(_FALLING_ROWS) * _RARE < usual.shift(_FALLING_ROWS - 1)).over("symbol")
    kinds = (  # each with its sign, the rows that it takes to show, and those that it lasts at least
        (rv > _NEVER_REAL * usual, 1, 1, _YEAR),
        (leaps, 1, 1, 0),
        (stays_up, 1, _RISING_ROWS, 0),
        ((rv * _NEVER_REAL < usual) | drops, -1, 1, 0),
        (stays_down, -1, _FALLING_ROWS, 0),
        (square > _NO_RETURN * pl.max_horizontal(rv, usual), 0, 1, _MONTH),
    )
    return pl.concat(
        rows.select("symbol", "seen", usual.shift(length - 1), found=found)
        .filter("found", usual.is_not_null())
        .with_columns(start=pl.col("seen") - length + 1, sign=sign, lasts=lasts)
        for found, sign, length, lasts in kinds
    ).sort("start")
