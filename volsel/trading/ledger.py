"""From forecasts to positions, and what each position earned and cost."""

import datetime as dt

import numpy as np
import polars as pl

from volsel.ingest.quirks import MAX_GAP_DAYS

AT_THE_CLOSE, A_DAY_LATE = "direction", "direction-late"

_DIRECTION = pl.when(pl.col("selected")).then(1.0 - 2.0 * pl.col("prediction")).otherwise(0.0)
STRATEGIES = {
    # Long where variance is forecast lower, short where higher, flat on an abstained day.
    AT_THE_CLOSE: _DIRECTION,
    # The same, filled at the next close. A signal from before a hole has lapsed.
    A_DAY_LATE: pl.when(~pl.col("after_hole"))
    .then(_DIRECTION.shift(fill_value=0.0).over("method", "symbol"))
    .otherwise(0.0),
}


def ledger(forecasts: pl.DataFrame, panel: pl.DataFrame, cost_bps: float) -> pl.DataFrame:
    """The rows of pnl.parquet. Both tables are in order of date within each symbol.

    A position is held from its row's close to the next row's. Where that return is unknown (a hole,
    a missing value, the last row) it earns nothing, and `earned_on` is null.
    """
    next_ret = pl.col("ret").shift(-1).over("symbol")
    market = panel.select(
        "symbol",
        "date",
        "after_hole",
        ret=(next_ret.exp() - 1).fill_null(0.0),
        earned_on=pl.when(next_ret.is_not_null()).then(pl.col("date").shift(-1).over("symbol")),
        weight=_weights(panel),
    )
    rows = forecasts.join(market, on=["symbol", "date"], how="left", maintain_order="left")
    position = pl.col("position")
    traded = (position - position.shift(fill_value=0.0).over("method", "symbol")).abs()
    return pl.concat(
        rows.with_columns(position=rule)
        .with_columns(strategy=pl.lit(name), gross=position * pl.col("ret"), cost=traded * cost_bps / 10_000)
        .with_columns(net=pl.col("gross") - pl.col("cost"))
        .select(
            "method",
            "strategy",
            "symbol",
            "date",
            "position",
            "ret",
            "gross",
            "cost",
            "net",
            "weight",
            "earned_on",
        )
        for name, rule in STRATEGIES.items()
    )


def _weights(panel: pl.DataFrame) -> pl.Series:
    """Equal shares among the symbols that are live on the date, on holiday or not, selected or not."""
    dates, day = np.unique(panel["date"].to_numpy(), return_inverse=True)
    has_price = pl.col("ret").is_not_null() | pl.col("after_hole")
    latest_price = pl.when(has_price).then(pl.col("date")).forward_fill().over("symbol")
    spans = panel.select(
        "date",
        until=latest_price + dt.timedelta(MAX_GAP_DAYS + 1),  # by then the gap is known to be a hole
        next_row=pl.col("date").shift(-1).over("symbol"),
    )
    live = (spans["until"] > spans["date"]).fill_null(False).to_numpy()
    # Each live row stands for its symbol from its own date until the next row, or until it lapses.
    ends = np.searchsorted(
        dates, spans.select(pl.min_horizontal("until", "next_row")).to_series().to_numpy()[live]
    )
    size = len(dates) + 1
    count = (np.bincount(day[live], minlength=size) - np.bincount(ends, minlength=size)).cumsum()
    return pl.Series(live / np.maximum(count[day], 1))
