"""Rows that can be read, and that the model must not be run on: too few, in another unit, or copied."""

import datetime as dt
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
import polars as pl

from volsel.choices import NEXT_DAY_RULES
from volsel.config import Config
from volsel.ingest.columns import OTHER
from volsel.live.columns import not_given, title_of
from volsel.live.jumps import MONTH, YEAR, Jump, jumps_in
from volsel.live.model import Record
from volsel.sections import count_of
from volsel.tasks.volatility import LOOK_BACK

FEWEST_ROWS = 22  # of a symbol that the model has not seen

REPEATS = "its row only repeats the day before."

_NAMES = {"rv": "variance", "ret": "return", "implied": "implied volatility"}
_IMPLIED_ROWS = 270
_SPARE_ROWS = 42  # since one feature may average another that has a window of its own
_RESCALED, _OWN_RESCALED = 2.0, 5.0  # times the size that training saw on the same dates
_DISTINCT = 0.99  # of a year's values: with digits enough for that, two days never tie by chance


@dataclass(frozen=True)
class Fault:
    reason: str = field(compare=False)
    since: dt.date = dt.date.min  # the symbol's earlier rows are still of use to the others
    is_stale: bool = False


def cut_at(rows: pl.DataFrame, faults: Mapping[str, Fault]) -> pl.DataFrame:
    ends = {symbol: fault.since for symbol, fault in faults.items()}
    return rows.filter(
        pl.col("date") < pl.col("symbol").replace_strict(ends, default=dt.date.max, return_dtype=pl.Date)
    )


def rows_needed(config: Config) -> int:
    """With fewer, a forecast could differ from the one that a whole history gives."""
    task, window = config.task, config.model.window
    if task.target == "label":
        return window + max(map(count_of, config.features.extra.values()), default=1)
    reference = task.trailing if task.target == "above-mean" else task.days
    reads_habits = config.features.habits and config.methods[0] not in NEXT_DAY_RULES
    return max(LOOK_BACK * reads_habits, YEAR + reference) + window + _SPARE_ROWS


def fingerprint(rows: pl.DataFrame, columns: Collection[str]) -> dict[str, Any]:
    """Of one symbol's last year, by which later data is known to be of the same kind.

    `sizes` has the columns that mostly have a value, each with its median size if it is a number.
    """
    rows = rows.tail(YEAR)
    sizes = {name: _size(rows[name]) for name in columns if 2 * rows[name].count() > rows.height}
    return {"first": str(rows["date"][0]), "rows": rows.height, "sizes": sizes}


def _size(values: pl.Series) -> float | None:
    return cast(float, values.abs().median()) if values.dtype.is_numeric() else None


class Checks:
    """Each judges a date by the rows up to it."""

    def __init__(self, model: Record, rows: pl.DataFrame, vouched: Collection[str]) -> None:
        self._model, self._vouched = model, {symbol.casefold() for symbol in vouched}
        self._rows = {str(key[0]): x for key, x in rows.partition_by("symbol", as_dict=True).items()}
        self._dates = {symbol: its["date"].to_numpy() for symbol, its in self._rows.items()}
        self._unlike = {x: self._unlike_training(x) for x in self._rows if x in model.symbols}
        self._jumps = defaultdict[str, list[Jump]](list)
        for symbol, jump in sorted(jumps_in(rows, model.facts["inputs"]), key=lambda x: x[1].start):
            self._jumps[symbol].append(jump)

    def rows_up_to(self, symbol: str, day: dt.date) -> pl.DataFrame:
        if symbol not in self._rows:
            return pl.DataFrame(schema={"date": pl.Date})
        return self._rows[symbol].head(int(self._dates[symbol].searchsorted(np.datetime64(day), "right")))

    def fault(self, symbol: str, day: dt.date) -> Fault | None:
        if not (rows := self.rows_up_to(symbol, day)).height:
            return None
        return self._too_short(symbol, rows) or self.other_unit(symbol, day) or self._repeated(symbol, rows)

    def other_unit(self, symbol: str, day: dt.date) -> Fault | None:
        if reason := self._unlike.get(symbol):
            return Fault(reason)
        rows = self.rows_up_to(symbol, day)
        for jump in self.jumps(symbol, rows.height, LOOK_BACK):
            if jump.stands(rows):
                since, name = rows["date"][jump.start], _NAMES.get(jump.column, repr(title_of(jump.column)))
                return Fault(
                    f"a jump in units: its {name} on {since} is {jump.ratios(rows)[0]:,.3g} times the usual "
                    f"one. Correct the data. If it is right, add --vouch {symbol}.",
                    since,
                )
        return None

    def jumps(self, symbol: str, rows: int, latest: int) -> list[Jump]:
        """Those that show within its first `rows`, and start among the `latest` of them."""
        jumps = () if symbol.casefold() in self._vouched else self._jumps.get(symbol, ())
        return [jump for jump in jumps if jump.seen < rows <= jump.start + latest]

    def _too_short(self, symbol: str, rows: pl.DataFrame) -> Fault | None:
        if not (seen := self._model.symbols.get(symbol)):
            return None
        needed = rows_needed(self._model.config)
        if rows.height < needed and str(rows["date"][0]) > seen["first"]:
            return Fault(
                f"too short a history: {rows.height:,} rows, from {rows['date'][0]}. Give the last "
                f"{needed:,}, or all from {seen['first']}."
            )
        if seen["implied_from"] and "implied" in rows.columns and rows["implied"].count() < _IMPLIED_ROWS:
            first = rows["date"].filter(rows["implied"].is_not_null()).min()
            if first and str(first) > seen["implied_from"]:
                return Fault(
                    f"too short a history: its implied volatility starts on {first!s}. Give the last "
                    f"{_IMPLIED_ROWS} days, or all from {seen['implied_from']}."
                )
        return None

    def _repeated(self, symbol: str, rows: pl.DataFrame) -> Fault | None:
        """The day before's variance, carried forward. Only a return of its own shows the day to be real."""
        if "rv" not in rows.columns or rows.height < MONTH or symbol.casefold() in self._vouched:
            return None
        if (rv := rows["rv"].tail(YEAR))[-1] != rv[-2] or rows["ret"][-1] is not None:
            return None
        changes = rv.filter(rv.ne_missing(rv.shift()))
        if rv[-1] == rv[-3] or changes.n_unique() >= _DISTINCT * len(changes):
            return Fault(REPEATS, rows["date"][-1], is_stale=True)
        return None

    def _unlike_training(self, symbol: str) -> str | None:
        seen = self._model.symbols[symbol]
        then = seen["recent"]
        first, last = dt.date.fromisoformat(then["first"]), dt.date.fromisoformat(seen["last"])
        rows = self._rows[symbol].filter(pl.col("date").is_between(first, last))
        for name, size in then["sizes"].items() if 2 * rows.height >= then["rows"] else ():
            if name not in rows.columns or not self._rows[symbol][name].count():
                return not_given(name)
            now = _size(rows[name]) if size and 2 * rows[name].count() > rows.height else None
            most = _OWN_RESCALED if name.startswith(OTHER) else _RESCALED
            if now and not size / most < now < size * most:
                return (
                    f"a jump in units: up to {last} its {_NAMES.get(name, repr(title_of(name)))} is "
                    f"{now / size:,.3g} times what the model was trained on. Give it in that unit, or "
                    "fit again."
                )
        return None
