"""A linear model of the odds that a loan has stopped paying by any month: proportional odds.

Its odds are a usual loan's at that age, times a factor from its features. So a loan teaches by as many months
as are known of it, and the forecast for the whole term is the same formula at the term's end.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit

from volsel.loans.encoder import Encoder
from volsel.loans.features import GRADE
from volsel.loans.samples import LoanSamples
from volsel.loans.seasoning import Seasoning
from volsel.stats.arrays import Floats, Indices, Mask

Encoded = NDArray[np.float32]

# One over the variance that a weight is expected to have.
_PENALTY, _FLAG_PENALTY, _INTERCEPT_PENALTY = 100.0, 25.0, 1.0
_GRADE_WEIGHT = 0.3  # expected. So with few loans to learn from, the order is Lending Club's own
_CHUNK = 20_000  # loans
_MOST_STEPS, _SMALLEST_STEP = 50, 1e-4


@dataclass(frozen=True)
class Hazard:
    encoder: Encoder
    seasoning: Seasoning
    weights: Floats  # for each of the encoder's names, and then the intercept

    def log_odds(self, encoded: Encoded, term: NDArray[np.int32]) -> Floats:
        """That each loan stops paying within its term."""
        return _lines(encoded, self.weights) + self.seasoning.log_odds(term, term)


def fit_hazard(loans: LoanSamples, part: Indices) -> tuple[Hazard, Encoded]:
    """From loans that are watched. The last encoded column is each one's log odds, as fitted without the
    loans of its `part`: what is learnt from those, or judged on them, must not have seen their outcomes."""
    encoder, seasoning = Encoder.fit(loans), Seasoning.fit(loans)
    encoded, stopped = encoder.encode(loans), loans.stopped
    offset, penalty = seasoning.log_odds(loans.term, loans.watched), _penalties(encoder)
    lead = GRADE if GRADE in encoder.numbers else "int_rate"
    expected = _GRADE_WEIGHT * (np.array([*encoder.names, ""]) == lead)
    parts = [np.flatnonzero(part == number) for number in np.unique(part)]

    def loss(weights: Floats) -> float:
        log_odds = _lines(encoded, weights) + offset
        log_likelihood = log_expit(np.where(stopped, log_odds, -log_odds)).sum()
        return float(penalty @ (weights - expected) ** 2 / 2 - log_likelihood)

    weights = expected
    for _ in range(_MOST_STEPS):  # Newton's
        slopes, curvatures = zip(*(_sums(encoded, x, weights, offset, stopped) for x in parts), strict=True)
        slope, curvature = sum(slopes) - penalty * (weights - expected), sum(curvatures) + np.diag(penalty)
        if np.abs(step := np.linalg.solve(curvature, slope)).max() < _SMALLEST_STEP:
            break
        before = loss(weights)
        weights = next((x for x in weights + step / 2 ** np.arange(20)[:, None] if loss(x) < before), weights)

    for rows, its_slope, its_curvature in zip(parts, slopes, curvatures, strict=True):
        without = weights + np.linalg.solve(curvature - its_curvature, slope - its_slope)
        encoded[rows, -1] = Hazard(encoder, seasoning, without).log_odds(encoded[rows], loans.term[rows])
    return Hazard(encoder, seasoning, weights), encoded


def _penalties(encoder: Encoder) -> Floats:
    counts = len(encoder.numbers), len(encoder.names) - len(encoder.numbers), 1
    return np.repeat([_PENALTY, _FLAG_PENALTY, _INTERCEPT_PENALTY], counts)


def _lines(encoded: Encoded, weights: Floats) -> Floats:
    """Summed row by row: a matrix product would round a loan differently for the loans beside it."""
    chunks = (encoded[first : first + _CHUNK, :-1] for first in range(0, len(encoded), _CHUNK))
    return np.asarray(np.concatenate([(chunk * weights[:-1]).sum(axis=1) for chunk in chunks]) + weights[-1])


def _sums(
    encoded: Encoded, rows: Indices, weights: Floats, offset: Floats, stopped: Mask
) -> tuple[Floats, Floats]:
    """The slope and the curvature of those loans' log likelihood."""
    slope, curvature = np.zeros(len(weights)), np.zeros((len(weights), len(weights)))
    for chunk in np.array_split(rows, len(rows) // _CHUNK + 1):
        features = encoded[chunk].astype(np.float64)
        features[:, -1] = 1
        chance = expit(features @ weights + offset[chunk])
        slope += (stopped[chunk] - chance) @ features
        features *= np.sqrt(chance * (1 - chance))[:, None]
        curvature += features.T @ features
    return slope, curvature
