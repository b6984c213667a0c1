"""Confidence limits for an error rate whose rows are not independent (Korn and Graubard 1998).

They are Clopper and Pearson's, for the number of independent rows that would tell as much. Unlike
"estimate ± standard errors", they do not shrink to nothing where no error was seen.
"""

from scipy.special import betaincinv, ndtri, stdtrit


def effective_rows(rows: float, design_effect: float, blocks: float, level: float) -> float:
    """`design_effect` is the rate's variance over a binomial's. Few `blocks` make it uncertain."""
    return float(rows / max(1.0, design_effect) * (ndtri(level) / stdtrit(blocks - 1, level)) ** 2)


def upper_limit(rate: float, rows: float, level: float) -> float:
    """The true rate is at most this, with probability `level`."""
    return 1.0 if rate >= 1 else float(betaincinv(rate * rows + 1, (1 - rate) * rows, level))


def lower_limit(rate: float, rows: float, level: float) -> float:
    return 1 - upper_limit(1 - rate, rows, level)
