"""Run a command, then print its wall time and the peak resident memory of all its processes together.

python -m backtests.measure volsel backtest --out run
"""

import contextlib
import sys
import tempfile
import time
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Measured:
    seconds: float
    gigabytes: float
    exit_code: int
    output: str
    errors: str


def resident_bytes(process: psutil.Process) -> int:
    """Pages that processes share count once for each, so this errs on the high side."""
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            total += member.memory_info().rss
    return total


def measure(*command: object) -> Measured:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=errors)
        while True:
            peak = max(peak, resident_bytes(process))
            with contextlib.suppress(psutil.TimeoutExpired):
                code = process.wait(0.1)
                break
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        return Measured(seconds, peak / 1e9, int(code), output.read(), errors.read())


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    done = measure(*sys.argv[1:])
    print(done.output, end="")
    print(f"{done.errors}{done.seconds:.0f} s, peak memory {done.gigabytes:.2f} GB", file=sys.stderr)
    sys.exit(done.exit_code)
