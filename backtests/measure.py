"""Run a command, then print its wall time and the peak resident memory of all its processes together.

python backtests/measure.py volsel backtest --out run
"""

import contextlib
import sys
import time

import psutil


def resident_bytes(process: psutil.Process) -> int:
    """Pages that processes share count once for each, so this errs on the high side."""
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            total += member.memory_info().rss
    return total


def main(command: list[str]) -> int:
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command)
    while process.poll() is None:
        peak = max(peak, resident_bytes(process))
        time.sleep(0.1)
    print(f"{time.perf_counter() - start:.0f} s, peak memory {peak / 1e9:.2f} GB", file=sys.stderr)
    return int(process.returncode)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
