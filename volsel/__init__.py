"""Selective forecasting of financial time series: forecast, abstain, and backtest both."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from volsel.errors import ConfigError, DataError, TrainingError, TryLaterError, UsageError, VolselError

if TYPE_CHECKING:
    from volsel.api import (
        BacktestResult,
        FittedModel,
        LoanResult,
        SeriesModel,
        SklearnMethod,
        Strategy,
        backtest,
        fit,
        load_model,
        load_run,
        tune,
    )
    from volsel.benchmarks.result import BenchmarkResult
    from volsel.benchmarks.run import benchmark
    from volsel.classifier import SoftAbstainClassifier, neg_aurc
    from volsel.comparison import Comparison, compare_runs, report
    from volsel.ingest.oxford_man import download
    from volsel.ingest.result import IngestResult, ingest
    from volsel.live.job import signal
    from volsel.live.monitor import Monitoring, monitor
    from volsel.live.signals import Signals
    from volsel.splitter import WalkForward, load_samples
    from volsel.starter import init
else:
    # Python binds a subpackage to its parent on first import only. Importing these now, and dropping
    # the bindings, leaves their names to the functions for good.
    import_module("volsel.backtest")
    import_module("volsel.ingest")
    import_module("volsel.report")
    del globals()["backtest"], globals()["ingest"], globals()["report"]

_OUTSIDE_API = {
    "BenchmarkResult": "benchmarks.result",
    "benchmark": "benchmarks.run",
    **dict.fromkeys(("IngestResult", "ingest"), "ingest.result"),
    **dict.fromkeys(("Comparison", "compare_runs", "report"), "comparison"),
    **dict.fromkeys(("SoftAbstainClassifier", "neg_aurc"), "classifier"),
    **dict.fromkeys(("WalkForward", "load_samples"), "splitter"),
    "init": "starter",
    "download": "ingest.oxford_man",
    **dict.fromkeys(("Monitoring", "monitor"), "live.monitor"),
    "signal": "live.job",
    "Signals": "live.signals",
}

__all__ = [
    "BacktestResult",
    "BenchmarkResult",
    "Comparison",
    "ConfigError",
    "DataError",
    "FittedModel",
    "IngestResult",
    "LoanResult",
    "Monitoring",
    "SeriesModel",
    "Signals",
    "SklearnMethod",
    "SoftAbstainClassifier",
    "Strategy",
    "TrainingError",
    "TryLaterError",
    "UsageError",
    "VolselError",
    "WalkForward",
    "backtest",
    "benchmark",
    "compare_runs",
    "download",
    "fit",
    "ingest",
    "init",
    "load_model",
    "load_run",
    "load_samples",
    "monitor",
    "neg_aurc",
    "report",
    "signal",
    "tune",
]


def __getattr__(name: str) -> Any:
    """Load the API on first use, so that `--help` and `volsel.learn` import no data frames."""
    if name in __all__:
        return getattr(import_module(f"volsel.{_OUTSIDE_API.get(name, 'api')}"), name)
    raise AttributeError(f"module 'volsel' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
