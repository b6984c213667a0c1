"""A run's strategies and their markets, set up before any training, so that a fault costs no time."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from volsel.choices import STRATEGIES
from volsel.config import Config
from volsel.conventions import MAX_GAP_DAYS
from volsel.trading.book import Book
from volsel.trading.fills import CLOSE
from volsel.trading.market import UNDERLYING, Market, Terms
from volsel.trading.opening import Books, Opening
from volsel.trading.random_days import RandomDays
from volsel.trading.strategies import Strategy, built_in, known_at_the_close
from volsel.trading.study import Study, held
from volsel.trading.wishes import Mask, Wishes, wishes_of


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
    books: Mapping[str, Books]  # by market
    known: pl.DataFrame  # what strategies see of each test row, beside its forecast
    facts: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def open(cls, opening: Opening, strategies: Mapping[str, Strategy]) -> "Desk":
        books, rows = opening.books({strategy.trades for strategy in strategies.values()}), opening.rows
        if opening.instruments:
            rows = rows.with_columns(opening.instruments.takers["sign"])
        known = known_at_the_close(rows).filter(rows.select(opening.tested).to_series())
        return cls(strategies, books, known, opening.facts(books))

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
            Terms(UNDERLYING, config.trading.cost_bps, rebalances=False),
        )
        strategies = {STRATEGIES[0]: built_in(config.trading)[STRATEGIES[0]]}
        book = Book(market)
        return cls(strategies, {UNDERLYING: Books(book, book)}, rows.select("row"))

    def wishes(self, name: str, forecasts: pl.DataFrame) -> Wishes | None:
        """Of one method. None where the strategy needs a level, and the method has none."""
        return wishes_of(self.strategies[name], name, forecasts, self.known)

    def trade(
        self,
        forecasts: pl.DataFrame,
        selections: Mapping[str, Mapping[float, Mask]],
        seed: int,
        har: pl.DataFrame | None = None,
    ) -> Trades:
        """`selections` holds each method's rows at other coverages, where those are known.

        `har` has that method's forecasts, for a run that does not hold it.
        """
        har = forecasts.filter(method="har") if har is None else har
        har_days = har["selected"].to_numpy() if har.height else None
        random, pnl, portfolio = RandomDays(self.books[UNDERLYING].traded.market.rows, seed), [], []
        methods: dict[str, dict[str, Any]] = {}
        for method in forecasts["method"].unique(maintain_order=True):
            rows, figures = forecasts.filter(method=method), methods.setdefault(method, {"trading": {}})
            for name, strategy in self.strategies.items():
                if (wishes := self.wishes(name, rows)) is None:
                    continue
                rival = None if method == "har" else har_days
                study = Study(
                    name, self.books[strategy.trades], wishes, rows["selected"].to_numpy(), rival, random
                )
                figures["trading"] |= study.figures()
                if method in selections:
                    figures.setdefault("pnl_by_coverage", {})[name] = study.by_coverage(selections[method])
                pnl += [part.select(pl.lit(method).alias("method"), pl.all()) for part in study.ledger()]
                portfolio += [x.select(pl.lit(method).alias("method"), pl.all()) for x in study.portfolio()]
        facts = {
            "always_long": held(self.books[UNDERLYING].traded).figures(),
            "strategies": {
                name: self.books[strategy.trades].traded.market.describe() | {"abstained": strategy.abstained}
                for name, strategy in self.strategies.items()
            },
            "trading": self.facts,
        }
        return Trades(pl.concat(pnl, rechunk=False), pl.concat(portfolio), facts, methods)
