"""At which price each decision is filled, and what a position earns from there to the next fill.

Rows are in order of symbol and date. Each gets its `fill`, the date that it was `filled_on`, its simple
return `ret`, and the date that this was `earned_on`. Where the return is unknown, those two are null.
"""

import datetime as dt

import polars as pl

from volsel.conventions import MAX_GAP, SINCE_OPEN
from volsel.ingest.instrument import Instruments

CLOSE, NEXT_OPEN, NEXT_CLOSE = "close", "next open", "next close"

_UNMOVED = 1e-5  # as a log: adjusted prices are rounded
_MOST_REPEATS = 0.2  # of the last 250 opens
_CONTINUES = 3.0  # standard errors
_SAME_CLOSE = dt.timedelta(hours=1)


def _next(values: pl.Expr | str) -> pl.Expr:
    return (pl.col(values) if isinstance(values, str) else values).shift(-1).over("symbol")


def has_true_opens() -> pl.Expr:
    """Whether, by its rows so far, a symbol opens at a price that could be traded.

    An index opens on the previous closes of the stocks that have not yet traded. Where its name does not
    show that, its opens repeat the close, or the day goes on the way that the night began.
    """
    day, ret = pl.col(SINCE_OPEN), pl.col("ret")
    night = ret - day

    def recent(values: pl.Expr) -> pl.Expr:
        return values.cast(pl.Float64).fill_null(0).rolling_sum(250, min_samples=1)

    opens, moved = recent(night.is_not_null()), night.abs() > _UNMOVED
    agreement = (night.sign() * day.sign() * moved).fill_null(0)
    return (
        (recent(day.is_not_null()) > 0)
        & (recent(~moved) <= _MOST_REPEATS * opens.clip(20))
        & (agreement.cum_sum() <= _CONTINUES * agreement.abs().cum_sum().sqrt())
        # Nights that are wilder than whole days come from an open and a close on different scales.
        & ((recent(night.abs()) <= 2 * recent(ret.abs() + 0 * day)) | (opens < 20))
    ).over("symbol") & ~pl.col("symbol").str.contains(r"^[.^]")


def _with_fills(rows: pl.DataFrame, way: str) -> pl.DataFrame:
    """Adds `delay`, the log return from each row's close to its fill. A missing open waits for the close."""
    if SINCE_OPEN not in rows.columns or way == "close":
        return rows.with_columns(fill=pl.lit(CLOSE), filled_on="date", delay=0.0)
    ret, night = pl.col("ret"), pl.col("ret") - pl.col(SINCE_OPEN)
    is_stuck = (pl.max_horizontal(night.abs(), night.abs().shift().over("symbol")) <= _UNMOVED) & (
        way == "auto"
    )
    so_far = pl.col(SINCE_OPEN).is_not_null().cum_max().over("symbol")
    rows = rows.with_columns(
        waits=has_true_opens() if way == "auto" else so_far, night=pl.when(~is_stuck).then(night)
    )
    waits = pl.col("waits") & _next(ret).is_not_null()
    return rows.with_columns(
        fill=pl.when(~pl.col("waits"))
        .then(pl.lit(CLOSE))
        .when(waits & _next("night").is_null())
        .then(pl.lit(NEXT_CLOSE))
        .otherwise(pl.lit(NEXT_OPEN)),
        filled_on=pl.when(waits).then(_next("date")).otherwise("date"),
        delay=pl.when(waits).then(_next(pl.coalesce("night", ret))).otherwise(0.0),
    )


def underlying_fills(rows: pl.DataFrame, way: str) -> pl.DataFrame:
    """`way` is `trading.fill`. Before a hole, and at the end, a position is closed at the last close."""
    log_return = _next(pl.col("ret") + pl.col("delay")) - pl.col("delay")
    return _with_fills(rows, way).with_columns(
        has_price=pl.col("ret").is_not_null() | pl.col("after_hole"),
        ret=log_return.exp() - 1,
        earned_on=pl.when(log_return.is_not_null()).then(_next("filled_on")),
    )


def instrument_fills(rows: pl.DataFrame, instruments: Instruments, way: str) -> pl.DataFrame:
    """At the instrument's first true open on a later date, else at its first close from the decision on."""
    prices = _with_fills(instruments.prices, way).select(
        "fill",
        "filled_on",
        "at",
        instrument="symbol",
        closed_on="date",
        log_price=pl.col("ret").fill_null(0).cum_sum() + pl.col("delay"),
        stretch=pl.col("after_hole").cum_sum(),
    )
    decisions = rows.select("date").hstack(instruments.takers).with_row_index()

    def nearest(on: str, its: str, later: bool, same: bool = True) -> pl.DataFrame:
        return (
            decisions.sort(on)
            .join_asof(
                prices.with_columns(key=its, struck="at").drop("at").sort("key"),
                left_on=on,
                right_on="key",
                by="instrument",
                strategy="forward" if later else "backward",
                tolerance=MAX_GAP,
                allow_exact_matches=same,
                check_sortedness=False,
            )
            .sort("index")
        )

    latest, coming = nearest("date", "closed_on", later=False), nearest("at", "at", later=True)
    waits = pl.lit((latest["fill"] != CLOSE).fill_null(False))
    coming = coming.with_columns(
        fill=pl.when((pl.col("fill") == CLOSE) & (pl.col("struck") - pl.col("at") >= _SAME_CLOSE))
        .then(pl.lit(NEXT_CLOSE))
        .otherwise(pl.col("fill").fill_null(NEXT_CLOSE))
    )
    chosen = (
        pl.when(waits).then(latest[name]).otherwise(coming[name]).alias(name)
        for name in ("fill", "filled_on", "log_price", "stretch")
    )
    # By the dates before: whether it trades today may not be known yet.
    offered = nearest("date", "closed_on", later=False, same=False)["fill"].is_not_null()
    rows = rows.with_columns(*chosen, offered=offered, has_price=offered)
    is_known = (_next("stretch") == pl.col("stretch")) & ~_next("after_hole")
    return rows.with_columns(
        filled_on=pl.max_horizontal("filled_on", "date"),
        ret=pl.when(is_known).then((_next("log_price") - pl.col("log_price")).exp() - 1),
        earned_on=pl.when(is_known).then(_next(pl.max_horizontal("filled_on", "date"))),
    )
