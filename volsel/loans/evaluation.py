"""What a choice of loans earned, with a dollar in each, beside every loan, grade A and random loans."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from volsel.conventions import Figures
from volsel.loans.cash_flows import Payments, irr, net_return
from volsel.stats.arrays import Dates, Floats, Indices, Mask
from volsel.stats.blocks import FEWEST_BLOCKS, against_zero, date_counts, t_interval, vintage_block_length

SAFEST, BY_RETURN = ("direction", "expected-return")
ALL_LOANS, GRADE_A, RANDOM_LOANS = ("all-loans", "grade-a", "random-loans")

_LOTS = 23  # too few for the bootstrap to draw runs of them

_Measured = Mapping[str, tuple[float, Floats, float]]


@dataclass(frozen=True)
class _Holding:
    """Sums for each month of issue and grade."""

    flows: Floats  # (months, grades, months since issue)
    bad: Floats
    rate: Floats
    by_lot: Floats  # (lots, months since issue): the flows again, dealt out with no regard to time

    @property
    def loans(self) -> Floats:
        return -self.flows[..., 0]


@dataclass(frozen=True)
class LoanEvaluation:
    """Of the test loans whose outcomes count. Without `timed` payments there is no IRR."""

    payments: Payments
    date: Dates
    grade: NDArray[np.str_]
    bad: Mask
    rate: Floats
    timed: bool

    def baselines(self) -> Figures:
        return {name: self._figures(holding) for name, holding in self._baselines.items()}

    def of(self, funded: Mask) -> Figures:
        """With the figures of random loans, and a paired test against each baseline."""
        holding, every = self._holding(funded), self._baselines[ALL_LOANS]
        # The mean over every random choice of as many loans, from each month and grade.
        random = self._holding((holding.loans / np.maximum(every.loans, 1)).ravel()[self._cells[-1]])
        rivals = {**self._baselines, RANDOM_LOANS: random}
        own = self._both_ways(holding)
        against = {name: _tests(own, self._both_ways(rival)) for name, rival in rivals.items()}
        return self._figures(holding) | {RANDOM_LOANS: self._figures(random), "against": against}

    @cached_property
    def _cells(self) -> tuple[Dates, NDArray[np.str_], Indices]:
        months, month = np.unique(self.date, return_inverse=True)
        grades, grade = np.unique(self.grade, return_inverse=True)
        return months, grades, month * len(grades) + grade

    @cached_property
    def _baselines(self) -> dict[str, _Holding]:
        return {ALL_LOANS: self._holding(np.ones_like(self.bad)), GRADE_A: self._holding(self.grade == "A")}

    def _holding(self, funded: Floats | Mask) -> _Holding:
        (months, grades, cell), dollars = self._cells, funded.astype(float)
        shape, cells = (len(months), len(grades)), len(months) * len(grades)
        bad = np.bincount(cell, self.bad * dollars, cells).reshape(shape).astype(float)
        rate = np.bincount(cell, self.rate * dollars, cells).reshape(shape).astype(float)
        by_lot = self.payments.flows(dollars, np.arange(len(cell)) % _LOTS, _LOTS)
        return _Holding(self.payments.flows(dollars, cell, cells).reshape(*shape, -1), bad, rate, by_lot)

    def _figures(self, holding: _Holding) -> Figures:
        months, grades, _ = self._cells
        year = months.astype("datetime64[Y]").astype(int) + 1970
        every_month, every_grade = np.ones(len(months), bool), np.ones(len(grades), bool)
        by_year = [{"year": int(x), **self._part(holding, year == x, every_grade)} for x in np.unique(year)]
        by_grade = [{"grade": str(x), **self._part(holding, every_month, grades == x)} for x in grades]
        return self._part(holding, every_month, every_grade) | {"years": by_year, "grades": by_grade}

    def _part(self, holding: _Holding, months: Mask, grades: Mask) -> Figures:
        cells = np.ix_(months, grades)
        loans, measured = float(holding.loans[cells].sum()), self._measured(holding.flows[cells].sum(axis=1))
        figures: Figures = {
            "loans": round(loans),
            "bad": _number(holding.bad[cells].sum() / (loans or np.nan)),
            "interest_rate": _number(holding.rate[cells].sum() / (loans or np.nan)),
        }
        for name, (value, draws, blocks) in measured.items():
            interval = t_interval(value, draws, blocks) if blocks >= FEWEST_BLOCKS else None
            figures |= {name: _number(value), f"{name}_interval": interval}
        return figures

    def _both_ways(self, holding: _Holding) -> tuple[_Measured, _Measured]:
        return self._measured(holding.flows.sum(axis=1)), self._measured(holding.by_lot)

    def _measured(self, by_month: Floats) -> _Measured:
        """Each figure, its bootstrap draws over months of issue, and the blocks that hold a loan."""
        length = vintage_block_length(len(by_month))
        blocks = np.count_nonzero(by_month[:, 0]) / length
        flows = np.vstack([by_month.sum(axis=0), date_counts(len(by_month), length).T @ by_month])
        returns, rates = net_return(flows), irr(flows) if self.timed else np.full(len(flows), np.nan)
        return {
            "net_return": (float(returns[0]), returns[1:], blocks),
            "irr": (float(rates[0]), rates[1:], blocks * self.timed),
        }


def _tests(own: tuple[_Measured, _Measured], rival: tuple[_Measured, _Measured]) -> Figures:
    """A dozen months can agree by luck, so no test is surer than one on independent loans would be."""
    by_month, by_lot = map(_paired, own, rival)
    return {
        name: max(test, by_lot[name], key=lambda x: np.ptp(x["interval"]) if x["interval"] else np.inf)
        for name, test in by_month.items()
    }


def _paired(ones: _Measured, others: _Measured) -> Figures:
    tests = {}
    for name in ones:
        (one, its_draws, its_blocks), (other, other_draws, other_blocks) = ones[name], others[name]
        test = against_zero(one - other, its_draws - other_draws, min(its_blocks, other_blocks))
        tests[name] = {"difference": _number(one - other), **test}
    return tests


def _number(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
