"""When in their lives loans stop paying, or pay off: monthly hazards, from every month that is known."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from volsel.loans.lending_club.values import LONGEST_TERM
from volsel.loans.samples import DELAY, LoanSamples
from volsel.stats.arrays import Floats

_MONTHS = np.arange(LONGEST_TERM + 1)
_SPAN = 6  # months of age that share a level
_RISE = 8  # months
_PRIOR_STOPS = 50.0  # at the pooled level, added to each span's own


@dataclass(frozen=True)
class Seasoning:
    """The hazard at an age is a fixed shape, times a level for that half-year of age.

    Past the oldest age seen, the level is the pooled one: the shape alone carries it to the end of the term.
    A loan that was paid off stays among those at risk, so these are shares of all the loans issued.
    """

    levels: Floats  # by month of age
    payoff: float  # the monthly chance that a running loan is paid off early

    @classmethod
    def fit(cls, loans: LoanSamples) -> "Seasoning":
        """Of loans that are watched."""
        stopped, term = loans.stopped, loans.term
        until = np.minimum(np.where(stopped, loans.last_month, loans.watched), term)
        is_dated = loans.first_horizon == 0
        stops = np.bincount(until[stopped & is_dated], minlength=len(_MONTHS))
        at_risk, pooled = np.zeros(len(_MONTHS)), 0.0
        for months in np.unique(term):
            shape = _shape(months)
            ending = np.bincount(until[(term == months) & is_dated], minlength=len(_MONTHS))
            at_risk += ending[::-1].cumsum()[::-1] * shape
            pooled += shape.cumsum()[until[term == months]].sum()
        pooled = max(stopped.sum(), 1) / pooled
        span = _MONTHS // _SPAN
        exposure = np.bincount(span, at_risk) + _PRIOR_STOPS / pooled
        levels = (np.bincount(span, stops) + _PRIOR_STOPS) / exposure

        paid_early = (loans.label == 0) & (loans.last_month <= loans.watched) & (loans.last_month < term)
        running = np.where(paid_early, loans.last_month, until)[is_dated].sum()
        return cls(levels[span], float(paid_early[is_dated].sum() / max(running, 1)))

    def stopped_by(self, term: int) -> Floats:
        """For each month from 0 to the term, the share of loans whose last payment was then or earlier."""
        return np.asarray(-np.expm1(-(self.levels * _shape(term)).cumsum()[: term + 1]))

    def log_odds(self, term: NDArray[np.int32], month: NDArray[np.int32]) -> Floats:
        """That a usual loan has stopped by that month. A stop after the term counts as one at its end."""
        shares = np.empty(len(term))
        for months in np.unique(term):
            its = term == months
            shares[its] = self.stopped_by(months)[np.minimum(month[its], months)]
        return np.asarray(np.log(shares / (1 - shares)))

    def share_shown(self, loans: LoanSamples) -> Floats:
        """For each watched loan, the usual odds of stopping so far, over those of its whole term."""
        so_far, in_all = (self.log_odds(loans.term, month) for month in (loans.watched, loans.term))
        return np.asarray(np.exp(so_far - in_all))


def _shape(term: int) -> Floats:
    """It rises over the first months, and falls in a straight line, to end when the last charge-off shows."""
    return np.minimum((_MONTHS + 2) / (_RISE + 2), 1) * (1 - _MONTHS / (term + DELAY)) * (term >= _MONTHS)
