"""The runs behind docs/benchmark-results.md. With no names, it makes those that OUT lacks, and prints all.

python -m backtests.paper_tables DATA OUT [NAME ...]
"""

import json
import sys
from pathlib import Path
from typing import Any

import volsel
from volsel.cli.benchmarks import print_benchmark

PAPERS_METHODS = "soft-abstain,confidence,selectivenet,deep-gambler"
TARGETS = ((15_000, 3750), (15_000, 15_000), (60_000, 15_000))
SIZES = [(digits, digits * quarters // 4) for digits in (15_000, 60_000) for quarters in (1, 2, 3, 4)]


def mnist(sizes: tuple[int, int], settings: dict[str, Any] | None = None, **options: Any) -> dict[str, Any]:
    given = dict(zip(("uninformative", "informative"), sizes, strict=True)) | (settings or {})
    return {"name": "mnist-fashion", "settings": given, "methods": "soft-abstain", "seeds": 1} | options


RUNS: dict[str, dict[str, Any]] = {
    **{name: {"name": name} for name in ("mnist-fashion", "busi", "gaussian-mixture", "regime-switching")},
    **{f"three-seeds-{sizes[0]}-{sizes[1]}": mnist(sizes, seeds=3) for sizes in TARGETS[1:]},
    **{f"{sizes[0]}-{sizes[1]}": mnist(sizes, methods=PAPERS_METHODS) for sizes in SIZES[1:]},
    **{
        f"table-14-{gap}": mnist(
            TARGETS[1],
            {"noise_gap": gap, "uninformative_noise": (0.5 + gap) / 2, "model.beta": 2},
            methods=PAPERS_METHODS,
        )
        for gap in (0.3, 0.35, 0.4)
    },
    "sweeps": mnist(TARGETS[0], sweep=["noise_gap=0.3,0.35,0.4,0.5", "beta=1.25,2,4", "eta=0,2"]),
    "literal": mnist(TARGETS[0], {"model.preset": "paper", "model.rounds": 20}),
    "preset": mnist(TARGETS[0], {"model.preset": "paper"}),
    "three-seeds-beta-and-eta": mnist(TARGETS[0], seeds=3, sweep=["beta=2", "eta=0"]),
    "busi-three-members": {"name": "busi", "methods": "soft-abstain", "settings": {"model.members": 3}},
}


def main(data: str, out: str, *names: str) -> None:
    for name in names or RUNS:
        if not (metrics := Path(out, name, "metrics.json")).exists():
            reads = RUNS[name]["name"] in ("mnist-fashion", "busi")
            volsel.benchmark(**RUNS[name], data=data if reads else None, out=metrics.parent, progress=True)
        print(f"\n{name}")
        print_benchmark(json.loads(metrics.read_bytes()), metrics.with_name("report.html"))


if __name__ == "__main__":
    main(*sys.argv[1:])
