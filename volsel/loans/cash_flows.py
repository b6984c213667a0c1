"""What a dollar in each loan paid back, and when. A file has each loan's totals, so the timing is assumed:
the installment every month, the rest with the last payment, and recoveries 18 months after that."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from volsel.loans.samples import CAPPED_MONTHS
from volsel.stats.arrays import Floats, Indices

RECOVERY_MONTHS = 18
_HALVINGS = 50


@dataclass(frozen=True)
class Payments:
    """Of each loan, for a dollar lent."""

    paid: Floats  # by the borrower, before any charge-off
    recovered: Floats
    collection_fee: Floats
    installment: Floats
    last_month: NDArray[np.int32]
    service_fee: float

    @property
    def gross(self) -> Floats:
        return self.paid + self.recovered - 1

    @property
    def fees(self) -> Floats:
        """Recoveries pay the collection fee, and no service fee."""
        return self.service_fee * (self.paid - self._schedule[2]) + self.collection_fee

    @cached_property
    def _schedule(self) -> tuple[NDArray[np.int32], Floats, Floats]:
        """The month of the last payment, each earlier payment, and the prepayment that is free of the fee."""
        last = np.maximum(self.last_month, 1)
        # A loan that fell behind paid less than its installments, and is taken to have paid evenly.
        monthly = np.minimum(self.installment, self.paid / last)
        return last, monthly, np.where(last <= CAPPED_MONTHS, self.paid - monthly * last, 0.0)

    def flows(self, dollars: Floats, group: Indices, groups: int) -> Floats:
        """(groups, months since issue): what those dollars brought, net of fees. Month 0 is the outlay."""
        width, kept = int(self.last_month.max(initial=1)) + RECOVERY_MONTHS + 2, 1 - self.service_fee
        rows = dollars > 0
        last, monthly, free = (x[rows] for x in self._schedule)
        first = group[rows] * width

        def at(month: NDArray[Any] | int, amounts: NDArray[Any]) -> Floats:
            sums = np.bincount(first + month, amounts * dollars[rows], groups * width)
            return sums.reshape(groups, width).astype(float)

        regular = kept * (at(1, monthly) - at(last, monthly)).cumsum(axis=1)
        final = kept * (self.paid[rows] - monthly * (last - 1)) + self.service_fee * free
        recovered = at(last + RECOVERY_MONTHS, self.recovered[rows] - self.collection_fee[rows])
        return np.asarray(regular + at(last, final) + recovered - at(0, np.ones(len(last))))


def net_return(flows: Floats) -> Floats:
    """Over the loans' whole lives, for each row of flows. NaN where nothing was lent."""
    return np.asarray(flows.sum(axis=-1) / np.where(flows[..., 0] < 0, -flows[..., 0], np.nan))


def irr(flows: Floats) -> Floats:
    """A year, compounded. Money goes out once and then only comes back, so there is one such rate."""
    low, high, months = np.full(flows.shape[:-1], -0.5), np.ones(flows.shape[:-1]), np.arange(flows.shape[-1])
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        is_higher = (flows * np.exp(-np.log1p(middle)[..., None] * months)).sum(axis=-1) > 0
        low, high = np.where(is_higher, middle, low), np.where(is_higher, high, middle)
    return np.where(flows[..., 0] < 0, (1 + low) ** 12 - 1, np.nan)
