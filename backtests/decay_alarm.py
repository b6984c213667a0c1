"""The monitor's alarm in simulation: how often a year of daily checks errs, and how soon it sees decay.

python -m backtests.decay_alarm
"""

import numpy as np

from tests.simulate import alarm_days

RUNS, LONGEST = 4000, 1000
# Symbols, years of training, the share of an error's cause that all symbols have, and how that persists.
CASES = [(n, years, 0.3, lasting) for n in (1, 6, 31) for years, lasting in ((15, 0), (15, 0.8), (4, 0.8))]
CASES += [(1, 15, 0.5, 0.9), (31, 15, 0.5, 0), (31, 15, 0.5, 0.9)]

if __name__ == "__main__":
    print("case | false alarms | doubled: median days, and caught in a year | fourfold: median days")
    for case in CASES:
        false = np.isfinite(alarm_days(RUNS, *case)).mean()
        two, four = (alarm_days(RUNS // 4, *case, times=x, days=LONGEST) for x in (2, 4))
        print(
            *case, f"| {false:.1%} | {np.median(two):.0f} {np.mean(two <= 250):.0%} | {np.median(four):.0f}"
        )
