"""All that a run holds, which is all that its tables, plots and page are drawn from."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from volsel.config import Config
from volsel.evaluate.metrics import evaluate
from volsel.trading.desk import Desk, Trades


@dataclass(frozen=True)
class Run:
    forecasts: pl.DataFrame
    metrics: dict[str, Any]
    config: Config
    pnl: pl.DataFrame | None = None
    portfolio: pl.DataFrame | None = None
    variance: pl.DataFrame | None = None  # `symbol`, `date` and `rv` of the test rows

    def curves(self) -> dict[str, tuple[pl.DataFrame, dict[str, Any]]]:
        """Each method's forecasts and figures."""
        return {name: (self.forecasts.filter(method=name), x) for name, x in self.metrics["methods"].items()}

    def with_trades(self, trades: Trades) -> "Run":
        """What the run holds already stays as it is."""
        metrics = _filled(self.metrics, trades.facts | {"methods": trades.methods})
        pnl = trades.pnl if self.pnl is None else self.pnl
        return replace(self, metrics=metrics, pnl=pnl, portfolio=trades.portfolio)

    def completed(self) -> "Run":
        """With the intervals, tests and baselines worked out, where a stored run has none."""
        run, metrics = self, self.metrics
        if "comparisons" not in metrics:
            worked_out = evaluate(self.forecasts, self.config.methods)
            for name, figures in worked_out["methods"].items():
                figures |= {key: value for key, value in metrics["methods"][name].items() if key != "folds"}
            run = replace(run, metrics=metrics | worked_out)
        if self.pnl is not None and self.portfolio is None and not self.config.on_loans:
            desk = Desk.from_ledger(self.pnl, self.config)
            run = run.with_trades(desk.trade(self.forecasts, {}, self.config.seed))
        if self.config.trading.cash_rate is not None:  # a stated rate covers every row, also one of 0
            run = replace(run, metrics=_filled(run.metrics, {"trading": {"rows_without_rate": 0}}))
        return run


def _filled(held: Any, more: Any) -> Any:
    if not (isinstance(held, dict) and isinstance(more, dict)):
        return held
    return {key: _filled(value, more.get(key)) for key, value in held.items()} | {
        key: value for key, value in more.items() if key not in held
    }
