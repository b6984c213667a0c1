"""Folds of loans: walk-forward, or the paper's random split."""

import datetime as dt
from dataclasses import dataclass
from typing import cast

import numpy as np

from volsel.config.schema import Config
from volsel.conventions import DAY
from volsel.errors import DataError
from volsel.features.samples import Samples
from volsel.loans.samples import DELAY, LoanSamples
from volsel.loans.seasoning import Seasoning
from volsel.stats.arrays import Indices, Mask
from volsel.walkforward.folds import Fold, FoldFacts, fold_from, walk_forward

_TESTED = 0.2
_FEWEST_TERMS, _FEWEST_OF_A_CLASS = 40, 5


@dataclass(frozen=True)
class RandomSplit(Fold):
    """Not walk-forward: it trains on the final status of loans from before and after those that it tests."""

    seed: int

    def training(self, samples: Samples) -> Samples:
        return cast(LoanSamples, samples).with_outcomes(~self._is_tested(samples)).in_hindsight()

    def tested(self, samples: Samples) -> Indices:
        return np.flatnonzero(self._is_tested(samples))

    def _is_tested(self, samples: Samples) -> Mask:
        return np.random.default_rng(self.seed).permutation(len(samples)) < _TESTED * len(samples)


def loan_folds(loans: LoanSamples, config: Config) -> list[Fold]:
    """With no `test_start`, the usual one moves on, by years or else months, to where history is enough."""
    if not config.is_walk_forward:
        first, end = loans.date[0].item(), loans.date[-1].item() + DAY
        return [RandomSplit(0, first, end, first, end, config.seed)]
    folds = walk_forward(loans, config)
    if config.test_start or config.tuned_until:
        return folds
    months = [month for month in np.unique(loans.date).tolist() if folds[0].start <= month < folds[-1].end]
    new_years = sorted({dt.date(month.year, 1, 1) for month in months if month.year > folds[0].start.year})
    first = folds[0].start if folds[0].start.day == 1 else months[0]
    for start in (first, *new_years, *months):
        if not _lack(_watched(fold_from(0, start, start, loans.date[0].item(), config), loans)):
            break
    return walk_forward(loans, config.model_copy(update={"test_start": start}))


class LoanFoldFacts(FoldFacts):
    train_stopped: int
    oldest_horizon: dict[str, int]  # by term, the months seen


def check_loan_history(fold: Fold, loans: LoanSamples) -> LoanFoldFacts:
    """Refuse a fold that has too little to learn from, and describe one that has enough."""
    watched, is_split = _watched(fold, loans), isinstance(fold, RandomSplit)
    if lack := _lack(watched):
        waits = "its whole term" if loans.first_horizon.any() else "a month"
        raise DataError(
            f"too few loans with a final status to train on: {lack}."
            if is_split
            else f"too little history before {fold.start}: {lack}. Whether a loan got through {waits} is "
            f"known only {DELAY} months later, and these were issued from {loans.date[0].item():%b %Y} to "
            f"{loans.date[-1].item():%b %Y}. Give older loans, a later date or a longer train_window. A "
            "backtest can also split at random, which is not walk-forward, with --set loans.preset=paper."
        )
    months = watched.date.astype("datetime64[M]") + watched.watched + DELAY
    last_known = watched.known_at.max() if is_split else (months.max() + 1).astype("datetime64[D]") - 1
    return {
        "fold": fold.number,
        "start": str(fold.start),
        "end": str(fold.end - DAY),
        "train_first": str(watched.date[0]),
        "train_last_known": str(last_known),
        "train_rows": len(watched),
        "train_stopped": int(watched.stopped.sum()),
        "oldest_horizon": {
            str(term): int(min(term, watched.watched[watched.term == term].max(initial=0)))
            for term in np.unique(loans.term[loans.date < np.datetime64(fold.end)])
        },
        "test_rows": len(fold.tested(loans)),
    }


def _watched(fold: Fold, loans: LoanSamples) -> LoanSamples:
    training = cast(LoanSamples, fold.training(loans.without_features()))
    return training.take(training.watched >= 0)


def _lack(watched: LoanSamples) -> str | None:
    stopped = int(watched.stopped.sum())
    if min(stopped, len(watched) - stopped) < _FEWEST_OF_A_CLASS:
        return (
            f"{stopped:,} loans are known to have stopped paying and {len(watched) - stopped:,} not to, and "
            f"it takes {_FEWEST_OF_A_CLASS} of each"
        )
    terms = stopped + Seasoning.fit(watched).share_shown(watched)[~watched.stopped].sum()
    if terms < _FEWEST_TERMS:
        return f"the loans so far tell as much as {terms:.0f} finished ones, and it takes {_FEWEST_TERMS}"
    return None
