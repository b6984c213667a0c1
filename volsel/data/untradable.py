"""Prices that nobody can hold: volatility indices, and their futures spliced with no roll adjustment.

A fund's file may be named for the index, so a word in a name counts only beside values that fit it.
"""

import math
import re

import numpy as np
import polars as pl

NOT_FOR_SALE = (
    "Nobody can hold a volatility index, which is worked out from a changing set of options, nor earn the "
    "step from one of its futures to the next"
)

_INDEX = r"VIX(1D|9D|3M|6M|1Y)?|VVIX|VXN|VXO|VXD|VXV|VXST|VXMT|RVX|OVX|GVZ|VSTOXX|V2TX|V2X|VDAX|VNKY|VHSI"
_SPLICED = r"VX ?C?\d|UX\d|VX F|CHRIS|FRONT MONTH|SECOND MONTH"
_HOLDABLE = r"ETF|ETN|ETP|FUND|ROLLED|ROLL ADJUSTED|BACK ADJUSTED|TOTAL RETURN"
_IN_PERCENT = (7, 180)  # all but a few of these indices' values
_WILD = 0.03  # a day's standard deviation, which few funds reach and every such index does
_REVERTS = -3.9  # Dickey and Fuller's statistic. A random walk falls below it once in 500


def is_volatility_index(symbol: str) -> bool:
    return bool(re.fullmatch(rf"[.^$]?({_INDEX})(CLS| INDEX)?", symbol.upper()))


def _is_named_for_one(name: str) -> bool:
    words = re.sub(r"[\W_]+", " ", name.upper())
    is_named = re.search(rf"\b(({_INDEX})(CLS|HISTORY|INDEX|DAILY|DATA|\d*)|{_SPLICED})\b", words)
    return bool(is_named) and not re.search(rf"\b({_HOLDABLE})\b", words)


def untradable_symbols(rows: pl.DataFrame) -> list[str]:
    """Of a panel. A lone series is called after its file."""
    spreads = rows.group_by("symbol").agg(pl.col("ret").std().fill_null(0)).sort("symbol").rows()
    return [
        name for name, x in spreads if is_volatility_index(name) or (_is_named_for_one(name) and x > _WILD)
    ]


def is_untradable(name: str, price: np.ndarray) -> bool:
    """Under another name, only by swinging as widely and coming back as no traded price could."""
    low, high = np.quantile(price, [0.02, 0.98])
    if not any(_IN_PERCENT[0] < unit * low and unit * high < _IN_PERCENT[1] for unit in (1, 100)):
        return False
    moves = np.diff(logs := np.log(price))
    is_wild = len(moves) >= 20 and moves.std() > _WILD
    reverts = is_wild and np.corrcoef(logs[:-1], moves)[0, 1] * math.sqrt(len(moves)) < _REVERTS
    return _is_named_for_one(name) or bool(reverts)
