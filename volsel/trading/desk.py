"""A run's strategies and their markets, set up before any training, so that a fault costs no time."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from volsel.choices import STRATEGIES
from volsel.config import Config
from volsel.errors import DataError
from volsel.ingest.ingested import CASH_RATE, SINCE_OPEN
from volsel.ingest.instrument import Instruments, is_volatility_index
from volsel.ingest.quirks import MAX_GAP_DAYS
from volsel.trading.book import Book
from volsel.trading.fills import CLOSE, NEXT_OPEN, instrument_fills, underlying_fills
from volsel.trading.market import INSTRUMENT, SWAP, UNDERLYING, Market, Terms
from volsel.trading.random_days import RandomDays
from volsel.trading.strategies import FROM_FORECASTS, Strategy, built_in, known_at_the_close, positions_of
from volsel.trading.study import Days, Study, Wishes, held
from volsel.trading.swap import swaps

_LEAST_INSTRUMENT_COST = 5.0  # basis points, unless the user gives one
_LARGE_MOVE = 0.45


@dataclass(frozen=True)
class Trades:
    """The two tables of a run's trading, and what metrics.json gains: at its top, and for each method."""

    pnl: pl.DataFrame
    portfolio: pl.DataFrame
    facts: dict[str, Any]
    methods: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Desk:
    strategies: Mapping[str, Strategy]
    books: Mapping[str, Book]  # by market
    at_the_close: Mapping[str, Book]  # for each market that fills at opens
    known: pl.DataFrame  # what strategies see of each test row, beside its forecast
    facts: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def open(
        cls,
        panel: pl.DataFrame,
        tested: pl.Expr,
        strategies: Mapping[str, Strategy],
        instruments: Instruments | None,
        config: Config,
    ) -> "Desk":
        """`tested` picks the panel's rows that have a forecast."""
        trading, kinds = config.trading, {strategy.trades for strategy in strategies.values()}
        from_series = trading.cash_rate is None and CASH_RATE in panel.columns
        rate = pl.col(CASH_RATE).forward_fill().over("symbol") if from_series else pl.lit(trading.cash_rate)
        panel = panel.with_columns(rate.cast(pl.Float64).alias(CASH_RATE))
        facts: dict[str, Any] = {
            "rows_without_rate": panel.filter(tested)[CASH_RATE].null_count() * from_series
        }
        panel = panel.with_columns(pl.col(CASH_RATE).fill_null(0.0))

        indices = facts["untradable"] = sorted(filter(is_volatility_index, panel["symbol"].unique()))
        is_held = ~pl.col("symbol").is_in(indices)
        prices = panel.with_columns(ret=pl.when(is_held).then("ret"))
        sources = [panel, instruments.prices] if instruments else [panel]
        if trading.fill == "open" and not any(
            SINCE_OPEN in x.columns and x[SINCE_OPEN].count() for x in sources
        ):
            raise DataError("trading.fill is open, and the data has no opens. It needs an open and a close.")

        def book(kind: str, way: str) -> Book:
            if instruments and kind == INSTRUMENT:
                cost = trading.instrument_cost_bps
                cost = max(trading.cost_bps, _LEAST_INSTRUMENT_COST) if cost is None else cost
                filled = instrument_fills(panel, instruments, way)
                return Book(Market.of(filled, tested, Terms(kind, cost, trading.borrow_rate)))
            if kind == SWAP:
                filled, marks = swaps(panel, tested, config.task, trading.swap_vega)
                return Book(Market.of(filled, tested, Terms(kind, trading.swap_spread), marks))
            filled = underlying_fills(prices, way).with_columns(pl.col("has_price", "offered") & is_held)
            return Book(Market.of(filled, tested, Terms(kind, trading.cost_bps)))

        books = {kind: book(kind, trading.fill) for kind in sorted(kinds | {UNDERLYING})}
        for kind in kinds - {UNDERLYING}:
            if not (books[kind].priced & books[kind].offered).any():
                raise DataError(f"the {kind} has no prices in the test period, so there is nothing to trade.")
        at_opens = [kind for kind in kinds if NEXT_OPEN in books[kind].market.describe()["fills"]]
        if instruments:
            panel = panel.with_columns(instruments.takers["sign"])
            facts |= _about(instruments, books[INSTRUMENT])
        known = known_at_the_close(panel).filter(panel.select(tested).to_series())
        return cls(strategies, books, {kind: book(kind, CLOSE) for kind in at_opens}, known, facts)

    @classmethod
    def from_ledger(cls, pnl: pl.DataFrame, config: Config) -> "Desk":
        """For a run of format 1, which traded `direction` at the close and kept each row's return."""
        rows = pnl.filter(method=config.methods[0], strategy=STRATEGIES[0]).with_row_index("row")
        gap = pl.col("date").diff().over("symbol").dt.total_days()
        market = Market(
            rows.with_columns(
                after_hole=(gap > MAX_GAP_DAYS).fill_null(False),
                offered=True,
                size=1.0,
                fill=pl.lit(CLOSE),
                filled_on="date",
                settled_on="earned_on",
                years=0.0,
                cash=0.0,
            ),
            rows.select("row", "ret", date="earned_on").drop_nulls(),
            Terms(UNDERLYING, config.trading.cost_bps),
        )
        strategies = {STRATEGIES[0]: built_in(config.trading)[STRATEGIES[0]]}
        return cls(strategies, {UNDERLYING: Book(market)}, {}, rows.select("row"))

    def wishes(self, name: str, forecasts: pl.DataFrame) -> Wishes | None:
        """Of one method. None where the strategy needs a level, and the method has none."""
        strategy, rows = self.strategies[name], forecasts.select(FROM_FORECASTS).hstack(self.known)
        if (selected := positions_of(strategy, name, rows, check=name not in STRATEGIES)) is None:
            return None
        if strategy.abstained == "trailing":
            return Wishes(selected, positions_of(strategy, name, rows.with_columns(level="trailing"), False))
        return Wishes(selected, np.zeros_like(selected) if strategy.abstained == "flat" else None)

    def trade(
        self,
        forecasts: pl.DataFrame,
        selections: Mapping[str, Mapping[float, Days]],
        seed: int,
        har: pl.DataFrame | None = None,
    ) -> Trades:
        """`selections` holds each method's rows at other coverages, where those are known.

        `har` has that method's forecasts, for a run that does not hold it.
        """
        har = forecasts.filter(method="har") if har is None else har
        har_days = har["selected"].to_numpy() if har.height else None
        random, pnl, portfolio = RandomDays(self.books[UNDERLYING].market.rows, seed), [], []
        methods: dict[str, dict[str, Any]] = {}
        for method in forecasts["method"].unique(maintain_order=True):
            rows, figures = forecasts.filter(method=method), methods.setdefault(method, {"trading": {}})
            for name, strategy in self.strategies.items():
                if (wishes := self.wishes(name, rows)) is None:
                    continue
                books = self.books[strategy.trades], self.at_the_close.get(strategy.trades)
                rival = None if method == "har" else har_days
                study = Study(name, *books, wishes, rows["selected"].to_numpy(), rival, random)
                figures["trading"] |= study.figures()
                if method in selections:
                    figures.setdefault("pnl_by_coverage", {})[name] = study.by_coverage(selections[method])
                pnl += [part.select(pl.lit(method).alias("method"), pl.all()) for part in study.ledger()]
                portfolio += [x.select(pl.lit(method).alias("method"), pl.all()) for x in study.portfolio()]
        facts = {
            "always_long": held(self.books[UNDERLYING]).figures(),
            "strategies": {
                name: self.books[strategy.trades].market.describe() | {"abstained": strategy.abstained}
                for name, strategy in self.strategies.items()
            },
            "trading": self.facts,
        }
        return Trades(pl.concat(pnl, rechunk=False), pl.concat(portfolio), facts, methods)


def _about(instruments: Instruments, book: Book) -> dict[str, Any]:
    """Their names, and the dates of moves that are as large as a split."""
    is_large = pl.col("ret").abs() > _LARGE_MOVE
    moves = book.market.rows.filter(is_large).group_by("earned_on").agg(pl.first("ret")).sort("earned_on")
    return {
        "instruments": instruments.prices["symbol"].unique(maintain_order=True).to_list(),
        "large_moves": {str(date): ret for date, ret in moves.rows()},
    }
