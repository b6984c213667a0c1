"""The positions of the built-in strategies, as a backtest takes them, with no accounts kept."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from volsel.backtest.data import Data
from volsel.config import Config
from volsel.ingest.instrument import read_instruments
from volsel.trading.fills import instrument_fills
from volsel.trading.market import INSTRUMENT, SWAP, UNDERLYING
from volsel.trading.strategies import Strategy, built_in, known_at_the_close
from volsel.trading.swap import IS_OFFERED
from volsel.trading.wishes import Days, wishes_of

Held = Mapping[str, Mapping[str, float]]
"""By symbol and strategy."""


@dataclass
class _Offers:
    offered: Days
    restarts: Days


def strategies_of(config: Config) -> dict[str, Strategy]:
    names = () if config.task.target == "label" else config.trading.strategies
    return {name: built_in(config.trading)[name] for name in names}


def carries_over(config: Config) -> bool:
    """Whether a position can depend on earlier forecasts."""
    return any(strategy.abstained == "last" for strategy in strategies_of(config).values())


def positions(data: Data, forecasts: pl.DataFrame, config: Config, before: Held) -> list[dict[str, float]]:
    """For each forecast, by strategy. They are in order of symbol and date.

    Where positions are carried over, they start with the model's first date, and `before` is what was held.
    """
    if data.rows is None:
        return [{} for _ in range(forecasts.height)]
    strategies, rows = strategies_of(config), data.rows
    kinds = {strategy.trades for strategy in strategies.values()}
    offered = {UNDERLYING: ~pl.col("symbol").is_in(data.facts["untradable"]), SWAP: IS_OFFERED}
    if INSTRUMENT in kinds:
        instruments = read_instruments(rows, data.exchanges, config.series)
        offered[INSTRUMENT] = pl.lit(instrument_fills(rows, instruments, config.trading.fill)["offered"])
        rows = rows.with_columns(instruments.takers["sign"])
    place = forecasts.join(
        rows.select("symbol", "date").with_row_index(), ["symbol", "date"], maintain_order="left"
    )["index"]
    known, selected = known_at_the_close(rows)[place], forecasts["selected"].to_numpy()
    marks = forecasts.select("symbol", "selected", after_hole=rows["after_hole"][place])
    restarts = marks.select(pl.col("symbol").is_first_distinct() | pl.col("after_hole")).to_series()
    untouched = marks.select(
        ~(pl.col("selected") | pl.col("after_hole")).cum_max().over("symbol")
    ).to_series()

    found = {}
    for name, strategy in strategies.items():
        offers = _Offers(
            rows.select(offered[strategy.trades]).to_series()[place].to_numpy(), restarts.to_numpy()
        )
        wishes = wishes_of(strategy, name, forecasts, known)
        assert wishes is not None  # `fit` refuses a strategy that needs a level beside a method with none
        found[name] = wishes.on(selected, offers) + 0.0
        if strategy.abstained == "last":
            held = np.array([before.get(symbol, {}).get(name, 0.0) for symbol in forecasts["symbol"]])
            found[name] = np.where(untouched.to_numpy() & offers.offered, held, found[name])
    return pl.DataFrame(found).to_dicts()
