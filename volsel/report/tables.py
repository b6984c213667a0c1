"""The tables of a run, from metrics.json. The terminal, the page and a notebook show the same ones."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from volsel.evaluate.metrics import COVERAGES
from volsel.trading.ledger import A_DAY_LATE, AT_THE_CLOSE
from volsel.trading.performance import ALWAYS_LONG

Metrics = Mapping[str, Any]

RISK_COLUMNS = {f"risk@{coverage:.0%}": str(coverage) for coverage in COVERAGES}
FILLS = {AT_THE_CLOSE: "at the close (upper bound)", A_DAY_LATE: "a day late"}

QUIRKS = {
    "empty": ("Rows with no variance and no return", "dropped, as days with no trading"),
    "duplicates": ("Exact duplicates", "one is kept"),
    "filled": ("Closed days filled with zeros or the day before", "dropped"),
    "missing_variance": ("Returns with no variance", "no forecast that day, and no label the day before"),
    "non_positive": ("Non-positive variances", "no forecast that day, and no label the day before"),
    "holes": ("Holes of more than 14 days", "no label, feature or return reaches across"),
    "late_starts": (
        "Symbols that start late",
        "forecast from their first row, trained on from the next fold",
    ),
    "early_stops": ("Symbols that stop early", "forecast up to their last row"),
    "weekend_rows": ("Rows on a weekend", "kept, as trading days"),
    "ties": ("Variances unchanged from the day before", "labelled “not higher”"),
    "missing_returns": ("Missing returns", "zero as a feature, and a position earns nothing"),
    "unknown_exchange": (
        "Symbols with no known exchange",
        "they neither see other markets nor are seen by them",
    ),
}


def summary(metrics: Metrics) -> pd.DataFrame:
    """One row for each method. The Sharpe ratios are net of costs, and only of returns that are real."""
    rows = {}
    for name, method in metrics["methods"].items():
        rows[name] = {
            **{column: method["risk_at"][key] for column, key in RISK_COLUMNS.items()},
            **{key: method[key] for key in ("aurc", "risk", "coverage")},
        }
        if (trading := method.get("trading")) and not metrics["data"]["returns_demeaned"]:
            rows[name] |= {"sharpe_upper_bound": trading[AT_THE_CLOSE]["sharpe"]}
            rows[name] |= {"sharpe_day_late": trading[A_DAY_LATE]["sharpe"]}
    return pd.DataFrame.from_dict(rows, orient="index", dtype=float).rename_axis("method")


def trading_rows(metrics: Metrics) -> list[tuple[str, str, Mapping[str, Any]]]:
    """Method, fill and statistics, with the yardstick last. Empty where there are no returns."""
    rows = [
        (name, FILLS[strategy], statistics)
        for name, method in metrics["methods"].items()
        for strategy, statistics in method.get("trading", {}).items()
    ]
    return [*rows, (ALWAYS_LONG, "every day, no costs", metrics["always_long"])] if rows else []


def number(value: float | None, spec: str = ".3f") -> str:
    """A dash stands for a figure that has no rows to stand on."""
    return "-" if value is None or value != value else format(value, spec)
