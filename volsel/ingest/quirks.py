"""The stated rules for the quirks of real panels. Each judges a row by itself and earlier rows alone."""

from typing import Any

import polars as pl

from volsel.conventions import MAX_GAP_DAYS
from volsel.ingest.columns import MEASURE
from volsel.ingest.ingested import FOLLOWS

_NO_FORECAST = "no forecast that day, and no label the day before"
DROPPED = {
    "empty": ("Rows with no variance and no return", "dropped, as days with no trading"),
    "zeros": ("Zeros in a wide panel", "dropped, as marks for a missing value"),
    "duplicates": ("Exact duplicates", "one is kept"),
    "filled": ("Closed days filled with zeros or the day before", "dropped"),
    "missing_variance": ("Returns with no variance", _NO_FORECAST),
    "non_positive": ("Non-positive variances", _NO_FORECAST),
    "flat_days": ("Days whose high equals their low", _NO_FORECAST),
    "bad_ranges": ("Days whose high or low is missing, zero or reversed", _NO_FORECAST),
    "bad_opens": ("Days whose open or close is missing, zero or out of range", _NO_FORECAST),
    "sunday_bars": ("Short Sunday bars", "joined to Monday’s"),
    "unfinished": ("Last rows stamped before their session’s end", _NO_FORECAST),
    "partial_sessions": ("Sessions with prices for only a part", _NO_FORECAST),
}
"""Each daily row that is read and not kept is counted under one of these: what was found, and the rule."""

DROPPED_BARS = {
    "bars_outside": ("Bars or trades outside the session", "dropped"),
    "bars_without_price": ("Bars or trades with a missing or zero price", "dropped"),
    "bars_wild": ("Bars or trades with an impossible price", "dropped"),
    "bars_repeated": ("Repeated bars", "one is kept"),
}
KEPT = {
    "holes": ("Holes of more than 14 days", "no label, feature or return reaches across"),
    "absent_sessions": ("Rows after a session that the data lacks", "no label the row before"),
    "late_starts": (
        "Symbols that start late",
        "forecast from their first row, trained on from the next fold",
    ),
    "early_stops": ("Symbols that stop early", "forecast up to their last row"),
    "weekend_rows": ("Rows on a weekend", "kept, as trading days"),
    "ties": ("Variances unchanged from the day before", "labelled “not higher”"),
    "stale_opens": (
        "Opens that repeat the previous close",
        "Parkinson’s variance and the returns use no open",
    ),
    "missing_returns": ("Missing returns", "zero as a feature, and a position earns nothing"),
    "missing_measures": ("Unusable values of a further realized measure", "zero as a feature"),
    "unlabelled": ("Rows whose label, or its date, is not known", "forecast, and not scored"),
    "unknown_exchange": ("Symbols with no known exchange", "no same-day value passes to or from them"),
}
QUIRKS = DROPPED_BARS | DROPPED | KEPT

_GAP = pl.col("date").diff().over("symbol").dt.total_days()


def clean(rows: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, int]]:
    """Apply the rules to distinct rows in order of symbol and date. Gives the panel's rows, and counts."""
    rv, ret, weekend = pl.col("rv"), pl.col("ret"), pl.col("date").dt.weekday() > 5
    repeats = rv == rv.shift().over("symbol")
    stood_still = (ret == 0) | (ret == ret.shift().over("symbol"))
    # A closed day that was filled in. Left there, it would make "not higher" certain on every Friday.
    filler = (repeats & (weekend | stood_still)) | ((rv.fill_null(0) == 0) & (ret == 0))
    filler |= (rv == 0) & weekend & ret.is_null()
    # Coarse ticks can repeat a real day's range and close, though not its volume.
    # A row of an ingested panel has been judged already.
    volume = pl.col("volume")
    is_real = ((volume > 0) & (volume != volume.shift().over("symbol")) & (rv > 0)) | pl.col(
        FOLLOWS
    ).is_not_null()
    traded = rows.filter(~filler.fill_null(False) | is_real.fill_null(False))

    usable = (rv > 0).fill_null(False)
    # A day with no usable variance still moved the price, so its return joins the next usable day's.
    joins = usable.shift(fill_value=True).cum_sum().over("symbol")
    kept = (
        traded.with_columns(joins=joins, skipped=~usable.shift(fill_value=True).over("symbol"))
        .with_columns(ret=pl.when(ret.is_not_null()).then(ret.sum().over("symbol", "joins")))
        .filter(usable)
        .with_columns(after_hole=(_GAP > MAX_GAP_DAYS).fill_null(True))
    )
    measures = [name for name in rows.columns if name.startswith(MEASURE)]
    panel = kept.with_columns(
        ret=pl.when(~pl.col("after_hole")).then(ret),
        consecutive=~pl.col("after_hole") & ~pl.col("skipped") & pl.col(FOLLOWS).fill_null(True),
    )
    unexplained = pl.col("why").is_null()
    spans = panel.group_by("symbol").agg(first=pl.col("date").min(), last=pl.col("date").max())
    return panel, {
        "filled": _count(rows, unexplained) - _count(traded, unexplained),
        "missing_variance": _count(traded, unexplained & rv.is_null()),
        "non_positive": _count(traded, unexplained & (rv <= 0)),
        **dict(rows["why"].drop_nulls().value_counts().sort("why").rows()),
        "holes": _count(panel, _GAP > MAX_GAP_DAYS),
        "late_starts": _count(
            spans, (pl.col("first") - pl.col("first").min()).dt.total_days() > MAX_GAP_DAYS
        ),
        "early_stops": _count(spans, (pl.col("last").max() - pl.col("last")).dt.total_days() > MAX_GAP_DAYS),
        "weekend_rows": _count(panel, weekend),
        "ties": _count(panel, repeats & pl.col("consecutive")),
        "missing_returns": _count(panel, ret.is_null() & ~pl.col("after_hole") & ret.is_not_null().any()),
        "missing_measures": sum(panel[name].null_count() for name in measures),
    }


def _count(rows: pl.DataFrame, condition: pl.Expr) -> int:
    return rows.filter(condition).height


def returns_are_demeaned(rows: pl.DataFrame) -> bool:
    """Whether most symbols' mean return is far closer to zero than chance would put it."""
    ret = pl.col("ret")
    t_values = rows.group_by("symbol").agg(t=ret.mean().abs() / ret.std() * ret.count().sqrt())["t"]
    t_values = t_values.fill_nan(None).drop_nulls()
    limit = 0.01 if len(t_values) >= 5 else 1e-4  # several symbols can agree even through rounding
    return 2 * int((t_values < limit).sum()) > len(t_values)


def describe_symbols(rows: pl.DataFrame) -> list[dict[str, Any]]:
    return (
        rows.group_by("symbol", maintain_order=True)
        .agg(
            first=pl.col("date").min().cast(pl.String),
            last=pl.col("date").max().cast(pl.String),
            rows=pl.len(),
            holes=pl.col("after_hole").sum() - 1,
        )
        .to_dicts()
    )
