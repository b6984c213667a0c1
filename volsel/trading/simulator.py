"""A run's strategies and their markets, set up before any training, so that a fault costs no time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from volsel.conventions import Figures
from volsel.stats.arrays import Mask
from volsel.trading.evaluation import Evaluation, held
from volsel.trading.market import UNDERLYING
from volsel.trading.markets import Books, Markets
from volsel.trading.random_days import RandomDays
from volsel.trading.strategies import Strategy, known_at_the_close
from volsel.trading.target_positions import TargetPositions, target_positions


@dataclass(frozen=True)
class Trades:
    """The two tables of a run's trading, and what metrics.json gains: at its top, and for each method."""

    pnl: pl.DataFrame
    portfolio: pl.DataFrame
    facts: dict[str, Any]
    methods: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Simulator:
    strategies: Mapping[str, Strategy]
    books: Mapping[str, Books]  # by market
    known: pl.DataFrame  # what strategies see of each test row, beside its forecast
    sides: Mapping[str, Sequence[float]]  # by market, as the task has them
    facts: Figures = field(default_factory=dict)

    @classmethod
    def open(
        cls, markets: Markets, strategies: Mapping[str, Strategy], sides: Mapping[str, Sequence[float]]
    ) -> "Simulator":
        books, rows = markets.books({strategy.trades for strategy in strategies.values()}), markets.rows
        if markets.instruments:
            rows = rows.with_columns(markets.instruments.takers["sign"])
        known = known_at_the_close(rows).filter(rows.select(markets.tested).to_series())
        return cls(strategies, books, known, sides, markets.facts(books))

    def targets(self, name: str, forecasts: pl.DataFrame) -> TargetPositions | None:
        """Of one method. None where the strategy needs a level, and the method has none."""
        strategy = self.strategies[name]
        return target_positions(strategy, name, forecasts, self.known, self.sides[strategy.trades])

    def trade(
        self,
        forecasts: pl.DataFrame,
        selections: Mapping[str, Mapping[float, Mask]],
        seed: int,
        benchmark: pl.DataFrame | None = None,
    ) -> Trades:
        """`selections` holds each method's rows at other coverages, where those are known.

        `benchmark` has the forecasts of the rule on whose days each strategy is traded too.
        """
        random, pnl, portfolio = RandomDays(self.books[UNDERLYING].traded.market.rows, seed), [], []
        methods: dict[str, dict[str, Any]] = {}
        for method in forecasts["method"].unique(maintain_order=True):
            rows, figures = forecasts.filter(method=method), methods.setdefault(method, {"trading": {}})
            selected, rival = rows["selected"].to_numpy(), None
            if benchmark is not None and benchmark.height and benchmark["method"][0] != method:
                rival = benchmark["selected"].to_numpy()
            for name, strategy in self.strategies.items():
                if (targets := self.targets(name, rows)) is None:
                    continue
                evaluation = Evaluation(name, self.books[strategy.trades], targets, selected, rival, random)
                figures["trading"] |= evaluation.figures()
                if method in selections:
                    points = evaluation.by_coverage(selections[method])
                    figures.setdefault("pnl_by_coverage", {})[name] = points
                pnl += evaluation.ledger(method)
                portfolio += evaluation.portfolio(method)
        facts = {
            "always_long": held(self.books[UNDERLYING].traded).figures(),
            "strategies": {
                name: self.books[strategy.trades].traded.market.describe() | {"abstained": strategy.abstained}
                for name, strategy in self.strategies.items()
            },
            "trading": self.facts,
        }
        return Trades(pl.concat(pnl, rechunk=False), pl.concat(portfolio), facts, methods)
