"""What the issued positions earned, on a backtest's terms. A day with no signal is flat."""

from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from volsel.config import Config
from volsel.live.outcomes import KEY, Outcomes
from volsel.live.promise import mean_return
from volsel.trades import open_desk
from volsel.trading.opening import Books, NoPricesError
from volsel.trading.performance import Performance
from volsel.trading.study import held

ON_TIME, WITH_LATE, A_DAY_LATER, BUY_AND_HOLD = "on_time", "with_late", "a_day_later", "buy_and_hold"


def earnings_of(outcomes: Outcomes, config: Config) -> tuple[dict[str, Any], pl.DataFrame]:
    """Of the strategies of the model in use: their figures, and each variant's `equity` by `date`."""
    signals, desk = outcomes.signals, None
    if outcomes.data.rows is not None:
        span = signals.select(first=pl.min("date"), last=pl.max("date")).row(0)
        if outcomes.data.rows.filter(tested := pl.col("date").is_between(*span)).height:
            with suppress(NoPricesError):
                desk = open_desk(outcomes.data, tested, config, {})
    figures, curves = {}, [pl.DataFrame()]
    for name, strategy in desk.strategies.items() if desk else ():
        assert desk is not None
        figures[name], runs = _of_strategy(name, outcomes, desk.books[strategy.trades])
        for variant, run in runs.items():
            curve = pl.DataFrame({"date": run.book.dates, "equity": run.equity})
            curves.append(curve.with_columns(strategy=pl.lit(name), variant=pl.lit(variant)))
    return figures, pl.concat(curves, how="diagonal")


def _of_strategy(
    name: str, outcomes: Outcomes, books: Books
) -> tuple[dict[str, Any], dict[str, Performance]]:
    """Nobody could have traded a late signal, so the figures to go by leave those out."""
    book, issued = books.traded, outcomes.signals.with_columns(position=outcomes.positions[name])
    rows = book.market.rows.select(KEY).join(issued, KEY, "left", maintain_order="left")
    position, late = rows["position"].fill_null(0.0).to_numpy(), rows["late"].fill_null(True).to_numpy()
    runs = {} if late.all() else {ON_TIME: Performance(book, position * ~late)}
    if issued["late"].any():
        runs[WITH_LATE] = Performance(book, position)
    runs[A_DAY_LATER] = Performance(book, book.late(position if late.all() else position * ~late))
    runs[BUY_AND_HOLD] = held(books.held)

    selected = rows["selected"].fill_null(False).to_numpy() & book.priced & book.offered
    gross = rows.with_columns(gross=position * book.ret).filter(selected)
    promises = [model.facts["promise"]["returns"].get(name) for model in outcomes.models]
    counts = np.bincount(gross["model"], minlength=len(promises))
    promised = [(x["mean"], count) for x, count in zip(promises, counts, strict=True) if x and count]
    means, weights = zip(*promised, strict=True) if promised else ((), ())
    return {
        "position_return": {
            "live": mean_return(gross) if gross.height else None,
            "promised": float(np.average(means, weights=weights)) if promised else None,
        },
        **{key: book.market.describe()[key] for key in ("upper_bound", "cost", "cost_unit")},
        **{
            x: runs[x].figures() if x in runs else None
            for x in (ON_TIME, WITH_LATE, A_DAY_LATER, BUY_AND_HOLD)
        },
    }, runs
