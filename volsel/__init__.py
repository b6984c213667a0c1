"""Selective forecasting of financial time series: forecast, abstain, and backtest both."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from volsel.errors import ConfigError, DataError, TrainingError, TryLaterError, UsageError, VolselError

if TYPE_CHECKING:
    from volsel.api import BacktestResult, SklearnMethod, backtest, load_run, tune
    from volsel.ingest.oxford_man import download
    from volsel.ingest.result import IngestResult, ingest
else:
    # Python binds a subpackage to its parent on first import only. Importing these now, and dropping
    # the bindings, leaves the names `volsel.backtest` and `volsel.ingest` to the functions for good.
    import_module("volsel.backtest")
    import_module("volsel.ingest")
    del globals()["backtest"], globals()["ingest"]

_WITHOUT_TORCH = {"IngestResult": "ingest.result", "ingest": "ingest.result", "download": "ingest.oxford_man"}

__all__ = [
    "BacktestResult",
    "ConfigError",
    "DataError",
    "IngestResult",
    "SklearnMethod",
    "TrainingError",
    "TryLaterError",
    "UsageError",
    "VolselError",
    "backtest",
    "download",
    "ingest",
    "load_run",
    "tune",
]


def __getattr__(name: str) -> Any:
    """Load the API on first use, so that `--help` and `volsel.learn` import no data frames."""
    if name in __all__:
        return getattr(import_module(f"volsel.{_WITHOUT_TORCH.get(name, 'api')}"), name)
    raise AttributeError(f"module 'volsel' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
