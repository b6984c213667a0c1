"""The result of a backtest on loans."""

from typing import Any, NoReturn

import pandas as pd
from matplotlib.axes import Axes

from volsel.errors import DataError, UsageError
from volsel.evaluate.metrics import LOAN_BREAKDOWNS
from volsel.report import loan_plots, loan_tables
from volsel.report.style import new_axes
from volsel.result import BacktestResult


class LoanResult(BacktestResult):
    """In `forecasts`, only the rows that are `judged` count in any figure."""

    _BREAKDOWNS = LOAN_BREAKDOWNS

    def summary(self) -> pd.DataFrame:
        """With the `net_return` and `irr` of the safest loans, and the IRR of the best expected returns."""
        return super().summary().join(loan_tables.return_columns(self.metrics))

    def trading(self, by: str | None = None) -> pd.DataFrame:
        """What each method's loans earned after fees, beside the baselines: in all, by `year` or `grade`."""
        if not self.metrics["loans"]["baselines"]:
            raise DataError("no test loan is both old enough to judge and has its payments in the file.")
        return loan_tables.returns(self.metrics, by and _year_or_grade(by))

    def vintages(self) -> pd.DataFrame:
        """For each year of issue, the test loans by status, and how many of them are judged."""
        return loan_tables.vintages(self.metrics)

    def plot_by_grade(self, ax: Axes | None = None, method: str | None = None) -> Axes:
        return loan_plots.plot_by_grade(self._run, self._method(method), ax or new_axes())

    def plot_returns(self, ax: Axes | None = None, method: str | None = None, by: str | None = None) -> Axes:
        """In all, or by `year` or `grade`."""
        if by is None:
            return loan_plots.plot_returns(self._run, self._method(method), ax or new_axes())
        return loan_plots.plot_returns_by(
            self._run, self._method(method), _year_or_grade(by), ax or new_axes()
        )

    def _not_for_loans(self, *_: Any, **__: Any) -> NoReturn:
        raise UsageError("loans have no symbols or daily P&L. Use trading, plot_returns or plot_by_grade.")

    pnl_by_coverage = plot_by_symbol = _traded = _not_for_loans

    def _exports(self) -> dict[str, Any]:
        exports = {"by_grade": self.breakdown("grade")}
        if self._run.pnl is None:
            return exports
        return exports | {
            f"trading_by_{by}" if by else "trading": self.trading(by) for by in (None, "year", "grade")
        }


def _year_or_grade(by: str) -> str:
    if (by := {"vintage": "year"}.get(by, by)) not in ("year", "grade"):
        raise UsageError(f"there are no returns by {by!r}. Choose year or grade.")
    return by
