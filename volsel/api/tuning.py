"""`volsel tune`."""

import datetime as dt
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from volsel.api.configuring import configured
from volsel.config.merge import held_keys
from volsel.config.validation import read_date
from volsel.conventions import TUNING_FOLDS, TUNING_TRIALS, PathLike, as_path
from volsel.data.sources import DataLike
from volsel.environment import require_extra

if TYPE_CHECKING:
    from volsel.tuning.search import TuneResult


def tune(
    source: DataLike | None = None,
    *,
    until: str | dt.date,
    out: PathLike,
    trials: int = TUNING_TRIALS,
    folds: int = TUNING_FOLDS,
    refit: str | None = None,
    methods: str | Sequence[str] | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    device: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: PathLike | Literal[False] | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: bool = False,
) -> "TuneResult":
    """Search the first method's settings for the lowest AURC, on the last `folds` folds before `until`.

    The best are written to `out`, a TOML configuration with which no backtest may test before `until`.
    The same call again resumes, up to `trials` in all. A key in `settings` is held, not searched.
    The other arguments are those of `backtest`.
    """
    checked, frame = configured(locals())
    require_extra("optuna", "tune")
    from volsel.tuning.search import run_tuning

    date, fixed = read_date("until", until), held_keys(settings or {})
    return run_tuning(checked, frame, date, as_path(out), fixed, trials, folds, progress)
