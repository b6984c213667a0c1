"""Work on a few symbols at a time. Polars takes many times a table's size for a window or a grouping."""

from collections.abc import Callable, Iterator

import polars as pl

_ROWS = 100_000


def symbol_batches(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """At least one, in order of symbol. Each has all the rows of its symbols, in the order that they had."""
    if rows.height <= _ROWS:
        yield rows
        return
    counts = pl.concat(part["symbol"].value_counts() for part in rows.iter_slices(_ROWS))
    counts = counts.group_by("symbol").sum().sort("symbol")
    batch = pl.col("count").cum_sum() // _ROWS
    batches = counts.group_by(batch=batch, maintain_order=True).agg("symbol", pl.sum("count"))
    is_sorted, first = rows["symbol"].is_sorted(), 0
    for _, symbols, count in batches.rows():
        yield rows.slice(first, count) if is_sorted else rows.filter(pl.col("symbol").is_in(symbols))
        first += count


def in_batches(rows: pl.DataFrame, work: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(map(work, symbol_batches(rows)), how="diagonal_relaxed")


def each_symbol(rows: pl.DataFrame, /, *figures: pl.Expr, **named: pl.Expr) -> pl.DataFrame:
    """A row for each symbol, in order."""
    return in_batches(rows, lambda its: its.group_by("symbol").agg(*figures, **named)).sort("symbol")
