"""What the core knows of a task. `PanelTask` fills most of it in, for a question about a panel."""

import datetime as dt
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from volsel.config.files import EMBEDDED
from volsel.config.schema import OPTIONAL_KEYS, Config
from volsel.config.sections import DataConfig, TaskConfig
from volsel.conventions import Figures
from volsel.data.facts import DataFacts
from volsel.data.needs import Needs
from volsel.data.panel import Panel
from volsel.data.scope import WHOLE, Scope
from volsel.data.sources import Frame, Source
from volsel.features.samples import Samples
from volsel.models.base import Method
from volsel.walkforward.fit import Outcome
from volsel.walkforward.folds import Fold, FoldFacts, check_history, default_test_start, walk_forward

if TYPE_CHECKING:
    from volsel.reporting.ingested import IngestResult
    from volsel.reporting.result import Result
    from volsel.storage.model_folder import StoredModel

Hints = Mapping[str, tuple[str, str]]
"""By setting, a comment and an example."""


@dataclass(frozen=True)
class TaskData:
    samples: Samples
    facts: DataFacts
    panel: Panel | None = None  # as it was read
    rows: pl.DataFrame | None = None  # those of the panel that can be traded
    figures: Figures = field(default_factory=dict)  # what metrics.json gains

    @property
    def exchanges(self) -> Mapping[str, str | None]:
        return self.panel.exchanges if self.panel else {}


class Task(ABC):
    """What is forecast: how a source becomes samples, and all else that depends on the question.

    For a new question about a panel of prices or variances, subclass `PanelTask`.

    Attributes
    ----------
    name : str or None, default None
        Of an object that is passed to a verb. With None, that of its class.
    defaults : dict, default empty
        By dotted key, the settings whose defaults differ for it.
    reads : frozenset of str, default empty
        The optional settings that it reads, such as `task.horizon`. To set another is an error.
    provides : frozenset of str, default empty
        What methods and strategies may need: `labels` that are whole once known; a `size` beside each; a
        `variance` to exceed; a `level` to forecast; and a `state`, or today's answer to the question.
    sides : dict, default empty
        By market, the position that each class calls for. With none, there is no daily P&L.
    subject : str, default "the outcome"
        What a report says is forecast.
    """

    name: str | None = None
    defaults: ClassVar[Mapping[str, Any]] = {}
    reads: frozenset[str] = frozenset()
    provides: frozenset[str] = frozenset()
    sides: ClassVar[Mapping[str, tuple[float, ...]]] = {}
    subject = "the outcome"
    advice: ClassVar[Mapping[str, str]] = {}  # why it does not read a setting
    benchmarks: tuple[str, ...] = ()  # the rules against which levels are tested. The first is traded too
    breakdowns: tuple[str, ...] = ("fold", "year", "symbol", "prediction")
    by_cohort = False  # rows of one date share their luck, and those of different dates little of it
    is_daily = False  # each symbol is due on each session, and sees the others
    free_accuracy = "Where one class is common, or lasts, much of this accuracy is free."

    @abstractmethod
    def question(self, settings: TaskConfig) -> str:
        """The report's title.

        Parameters
        ----------
        settings : TaskConfig
            The table `task` of the configuration.
        """

    @abstractmethod
    def rules(self, settings: TaskConfig) -> tuple[str, ...]:
        """The simple rules to beat. A run holds them unless it names its methods.

        Parameters
        ----------
        settings : TaskConfig
            As for `question`.
        """

    @abstractmethod
    def load(self, config: Config, frame: Frame | None, until: dt.date | None = None) -> TaskData:
        """Read the data to train on.

        Parameters
        ----------
        config : Config
            Its `source` is read where there is no frame.
        frame : DataFrame or None
            The user's.
        until : date, optional
            Of a fit: the first date that it forecasts.
        """

    def methods(self, settings: TaskConfig) -> list[str]:
        return ["soft-abstain", "confidence", *self.rules(settings)]

    def claims(self, settings: Mapping[str, Any]) -> bool:
        """Whether these settings, which name no task, can only mean this one."""
        return False

    def recognises(self, source: Source, config: DataConfig) -> bool:
        """The same of a source."""
        return False

    def unused(self, config: Config) -> list[str]:
        return [key for key in OPTIONAL_KEYS if key not in self.reads]

    def check(self, config: Config) -> None:  # noqa: B027
        """Raise a ValueError where the settings do not suit it."""

    def hints(self, settings: TaskConfig) -> Hints:
        """What `volsel init` offers."""
        return {}

    def folds(self, samples: Samples, config: Config) -> list[Fold]:
        return walk_forward(samples, config)

    def describe_fold(self, fold: Fold, samples: Samples) -> FoldFacts:
        """Refuses one that has too little to learn from."""
        return check_history(fold, samples)

    def scorable_before(self, samples: Samples, settings: TaskConfig, end: dt.date) -> dt.date:
        """Where a search's folds must end, of samples that do on `end`."""
        return end

    def adapt(self, method: Method, config: Config) -> Method:
        return method

    def forecast_columns(
        self, outcome: Outcome, samples: Samples, rows: NDArray[np.intp], config: Config
    ) -> dict[str, Any]:
        """What forecasts.parquet gains. With `judged`, only those rows count in any figure."""
        return {}

    def swap_days(self, settings: TaskConfig) -> int | None:
        """The trading days that a swap runs for. With None, the calendar days of the implied index."""
        return settings.days

    def cautions(self, metrics: Figures, config: Config) -> list[str]:
        """Of a run. A fit gives only the `figures` of its data."""
        return []

    # With None from these, the core gives what it does for a series.

    def ingest(self, sources: Sequence[Source], config: Config) -> "IngestResult | None":
        return None

    def result_type(self) -> "type[Result] | None":
        return None

    def fit_model(
        self, config: Config, method: Method, frame: Frame | None, until: dt.date
    ) -> "StoredModel | None":
        return None

    def open_model(self, content: Mapping[str, Any], config: Config) -> "StoredModel | None":
        return None


class SeriesTask(Task):
    """One whose data is a `Panel`, so that the daily job can run it."""

    def load(self, config: Config, frame: Frame | None, until: dt.date | None = None) -> TaskData:
        return self.prepare(self.load_panel(config, frame, until=until), config)

    def load_panel(
        self,
        config: Config,
        frame: Frame | None,
        scope: Scope = WHOLE,
        until: dt.date | None = None,
        fitted: Mapping[str, str | None] | None = None,
    ) -> Panel:
        """A fit gives the date that it trains `until`, and the daily job the exchanges that were `fitted`."""

        def first_forecast(first: dt.date, last: dt.date) -> dt.date:
            usual = until or default_test_start(first, min(config.test_end or last, last))
            return min(config.test_start or config.tuned_until or usual, until or dt.date.max)

        columns = [name for name in config.features.extra if name not in config.series]
        needs = Needs(columns, config.series, scope=scope, first_forecast=first_forecast, fitted=fitted)
        return self.read(source_of(config, frame), config, needs)

    @abstractmethod
    def read(self, source: Source | None, config: Config, needs: Needs) -> Panel:
        """None stands for the embedded prices."""

    @abstractmethod
    def prepare(self, panel: Panel, config: Config, since: dt.date | None = None) -> TaskData:
        """To train on, or with `since` only to forecast from: then earlier rows may have no sample."""

    @abstractmethod
    def rows_needed(self, config: Config, method: Method) -> int:
        """Of a symbol, for a forecast to be the one that its whole history gives."""

    def due_symbols(self, panel: Panel) -> set[str]:
        """Those that the daily job answers for on every session, beside the model's own."""
        return set()


def source_of(config: Config, frame: Frame | None) -> Source | None:
    if frame is not None:
        return frame
    return None if config.source == EMBEDDED else Path(str(config.source))


def series_task(config: Config) -> SeriesTask:
    config.require(config.task.target)
    return cast(SeriesTask, config.find_task())
