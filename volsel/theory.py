"""Formulas from "Learning to Abstain From Uninformative Data".

They assume independent rows and the paper's noise model, in which a label is the true one with probability
½ + λ on informative inputs and ½ − λ on the others, and a coin toss otherwise. λ is the `noise_gap`.
"""

import math

from volsel.errors import UsageError

_LARGEST_BETA = 10.0


def beta_range(noise_gap: float) -> tuple[float, float]:
    """The range of β for which Theorem 1 holds.

    It is from (3 − 2λ) / (1 + 2λ) + λ to the smaller of 10 and (3 + 2λ) / (1 − 2λ) − λ / (1 − 4λ²).

    Parameters
    ----------
    noise_gap : float
        λ, above 0 and at most 0.5.

    Returns
    -------
    low, high : float
    """
    _require(0 < noise_gap <= 0.5, f"noise_gap must be above 0 and at most 0.5, not {noise_gap}")
    gap = noise_gap
    high = (3 + 2 * gap) / (1 - 2 * gap) - gap / (1 - 4 * gap**2) if gap < 0.5 else math.inf
    return (3 - 2 * gap) / (1 + 2 * gap) + gap, min(high, _LARGEST_BETA)


def sample_size(
    noise_gap: float,
    *,
    excess_risk: float,
    delta: float,
    selectors: float,
    predictors: float,
    beta: float = 3.0,
) -> int:
    """The rows that Theorem 1 asks for: max(32 β² log(|G| / δ) / (λ ε), 24 β log(|F| / δ) / ε).

    With that many, and a predictor within ε / 8β of the true one, the selector's risk is within ε of the best
    with probability 1 − 2δ.

    Parameters
    ----------
    noise_gap : float
        λ, above 0 and at most 0.5.
    excess_risk : float
        ε, above 0.
    delta : float
        δ, between 0 and 0.5.
    selectors, predictors : float
        |G| and |F|, the sizes of the two hypothesis classes. An integer may be as large as 2**1000.
    beta : float, default 3.0
        β, within `beta_range(noise_gap)`.

    Returns
    -------
    int
    """
    low, high = beta_range(noise_gap)
    _require(
        low <= beta <= high, f"for this noise gap, beta must be from {low:.4g} to {high:.4g}, not {beta}"
    )
    _require(0 < excess_risk < math.inf, f"excess_risk must be positive, not {excess_risk}")
    _require(0 < delta < 0.5, f"delta must be between 0 and 0.5, not {delta}")
    _require(
        1 <= selectors < math.inf and 1 <= predictors < math.inf,
        "selectors and predictors count hypotheses, so each must be at least 1, and finite",
    )
    for_selector = 32 * beta**2 * (math.log(selectors) - math.log(delta)) / noise_gap
    for_predictor = 24 * beta * (math.log(predictors) - math.log(delta))
    return math.ceil(max(for_selector, for_predictor) / excess_risk)


def informative_share(accuracy: float, classes: int = 2) -> float:
    """α = (K · accuracy − 1) / (K − 1), or 0 for an accuracy below chance.

    It takes the predictor to be right on every informative row, and to guess among the K classes on the rest.

    Parameters
    ----------
    accuracy : float
        The predictor's, from 0 to 1.
    classes : int, default 2
        K.

    Returns
    -------
    float
        α, the share of the rows that are informative.
    """
    _require(0 <= accuracy <= 1, f"accuracy must be from 0 to 1, not {accuracy}")
    _require(classes >= 2, f"there must be at least 2 classes, not {classes}")
    return max(0.0, (classes * accuracy - 1) / (classes - 1))


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise UsageError(f"{message}.")
