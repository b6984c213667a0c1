"""How often a 15% risk limit at 95% confidence is broken, on simulated errors that depend on each other.

python -m backtests.risk_limit
"""

import numpy as np

from tests.simulate import risks_under
from volsel.calibration.risk_limit import RiskLimit

LIMIT, LEVEL, RUNS, BLOCKS = 0.15, 0.95, 1000, 50

# The symbols, the half-life of the factor that they share in days, and whether the bound ignores blocks.
CASES = [(30, 3, False), (6, 3, False), (30, 7, False), (30, 14, False), (30, 35, False), (30, 3, True)]


def main() -> None:
    print("| Symbols | Half-life | Blocks | Broken in the next year | Broken, with `long-run` |")
    print("|---|---|---|---|---|")
    for symbols, half_life, ignore_blocks in CASES:
        cells = []
        for over_a_year in (True, False):
            limit = RiskLimit(LIMIT, LEVEL, over_a_year)
            risks = risks_under(limit, RUNS, BLOCKS, symbols, 0.3, 1.0, ignore_blocks, 0.5 ** (1 / half_life))
            cell = f"{(risks > LIMIT).mean():.1%} ({np.isnan(risks).mean():.0%})"
            cells.append("" if ignore_blocks and over_a_year else cell)  # a year is counted in blocks
        print(
            f"| {symbols} | {half_life} | {'ignored' if ignore_blocks else 'used'} | {' | '.join(cells)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
