"""Names, numbers and paths on which several packages must agree."""

import datetime as dt
import os
from pathlib import Path
from typing import Any

PathLike = str | os.PathLike[str]
Figures = dict[str, Any]
"""By name, as metrics.json holds them."""

DAY = dt.timedelta(1)
DAYS_A_YEAR = 252  # trading days
MAX_GAP_DAYS = 14
"""A longer gap between two rows is a hole. No label, feature or return reaches across it."""
MAX_GAP = dt.timedelta(MAX_GAP_DAYS)

USUAL_EXCHANGE = "XNYS"  # which stands in where none is known

KEY = ["symbol", "date"]  # of a row
SINCE_OPEN, CASH_RATE, PRICE_PATH = FOR_TRADING = (
    "since_open",
    "cash_rate",
    "price_path",
)  # columns of a panel


def as_path(path: PathLike) -> Path:
    """With a leading ~ as the home folder. `Path.expanduser` would raise on a name such as `~$book.xlsx`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
