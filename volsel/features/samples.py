"""What a task hands to a method."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from volsel.stats.arrays import Dates, Floats, Indices, Mask
from volsel.stats.overlap import overlap

UNKNOWN = -1
LAST_LABEL = "last_label"
_NO_DATE = np.datetime64("NaT", "D")


@dataclass(frozen=True)
class History:
    """The least that a fold can learn from: so many labelled dates and rows, with so many of the classes."""

    dates: int = 200
    rows: int = 200
    classes: int = 2


@dataclass(frozen=True)
class BaseMargin:
    """A simpler model's forecast, which a method corrects: the class logits are `levels` + `slopes` × it."""

    feature: str
    slopes: tuple[float, ...]
    levels: tuple[float, ...]


@dataclass(frozen=True)
class Samples:
    """One row for each decision, in order of symbol and date unless a subclass says otherwise.

    `label`, `target` and `known_at` are the outcome. All else was known on `date`.

    Parameters
    ----------
    symbol : ndarray of str
    date : ndarray of datetime64
        When the decision is made.
    position : ndarray of int
        Rows since the series began, or resumed after a hole.
    features : ndarray of shape (rows, features)
        NaN where one of `own_features` is missing.
    log_level : ndarray
        The log of the variance to be exceeded.
    label : ndarray of int
        The class, from 0, or −1 where there is none.
    target : ndarray
        The log of the outcome over what it had to exceed, or ±1 where a label has no size. NaN with no label.
    known_at : ndarray of datetime64
        When the label became known.
    feature_names : tuple of str
        One for each column of `features`.
    shared_features : frozenset of str
        Those that are alike across symbols on one date.
    classes : int, default 2
        How many there are.
    label_is_sign : bool, default False
        Whether class 1 is a positive `target`, and class 0 the rest.
    has_level : bool, default True
        Whether `log_level` + `target` is the log of the variance that came.
    own_features : frozenset of str, default empty
        The user's, which may have any scale.
    history : History, optional
        The least that a fold can learn from. By default 200 labelled dates, 200 rows and 2 classes.
    lot : ndarray of int, optional
        Where rows stand alone, the groups that are held out in place of dates.
    base_margin : BaseMargin, optional
        A simpler model's forecast, which a method corrects.
    variance, returns : ndarray, optional
        Each row's own variance, as the panel has it, and its log return or NaN.

    Attributes
    ----------
    OUTCOMES : tuple of str
        The names of the fields that are the outcome.
    """

    OUTCOMES: ClassVar[tuple[str, ...]] = ("label", "target", "known_at")

    symbol: NDArray[np.str_]
    date: Dates
    position: NDArray[np.int64]  # rows since the series began, or resumed after a hole
    features: NDArray[np.float32]  # (rows, features); NaN where one of `own_features` is missing
    log_level: Floats  # log of the variance to be exceeded, as known on `date`
    label: NDArray[np.int64]  # UNKNOWN where there is none
    target: Floats  # log of the outcome over what it had to exceed; NaN where there is no label
    known_at: Dates
    feature_names: tuple[str, ...]
    shared_features: frozenset[str]  # alike across symbols on one date, so they let a network memorise dates
    classes: int = 2
    label_is_sign: bool = False  # class 1 is a positive `target`, and class 0 the rest
    has_level: bool = True  # `log_level` + `target` is the log of the variance that came
    own_features: frozenset[str] = frozenset()  # the user's, which may have any scale
    history: History = History()
    lot: NDArray[np.int64] | None = None  # where rows stand alone: lots are held out, in place of dates
    base_margin: BaseMargin | None = None
    variance: Floats | None = None  # each row's own, as the panel has it
    returns: Floats | None = None  # and its log return, or NaN

    def __len__(self) -> int:
        return len(self.date)

    @property
    def labelled(self) -> Mask:
        """Whether each row has a label."""
        return self.label >= 0

    @property
    def overlap(self) -> int:
        """How many dates typically pass until a label is known. At least 1."""
        return overlap(self.date[self.labelled], self.known_at[self.labelled]) if self.lot is None else 1

    @property
    def unit(self) -> NDArray[Any]:
        """Each row's date, or its `lot`. Rows that have the same one are held out together."""
        return self.date if self.lot is None else self.lot

    def columns(self, *names: str) -> Floats:
        """Some features, by name.

        Parameters
        ----------
        *names : str
            From `feature_names`.

        Returns
        -------
        ndarray of shape (rows, names)
        """
        return self.features[:, [self.feature_names.index(name) for name in names]].astype(np.float64)

    def base_logits(self, rows: Indices) -> Floats:
        """The class logits that the `base_margin` gives. There must be one.

        Parameters
        ----------
        rows : ndarray of int
            The places of the rows.

        Returns
        -------
        ndarray of shape (rows, classes)
        """
        base = self.base_margin
        assert base is not None
        line = self.features[rows, self.feature_names.index(base.feature)].astype(np.float64)
        return np.asarray(line[:, None] * base.slopes + base.levels)

    def with_only(self, names: Sequence[str]) -> Self:
        """The same rows with only some features.

        Parameters
        ----------
        names : sequence of str
            From `feature_names`.

        Returns
        -------
        Samples
        """
        return replace(self, features=self.columns(*names).astype(np.float32), feature_names=tuple(names))

    def without_features(self) -> Self:
        """The same rows with no features: cheap to cut, for what needs only dates and outcomes.

        Returns
        -------
        Samples
        """
        return replace(self, features=self.features[:, :0], feature_names=())

    def take(self, rows: Mask | Indices | slice) -> Self:
        """Some of the rows.

        Parameters
        ----------
        rows : ndarray or slice
            A mask, or their places.

        Returns
        -------
        Samples
        """
        cut: dict[str, Any] = {name: a[rows] for name, a in vars(self).items() if isinstance(a, np.ndarray)}
        return replace(self, **cut)

    def before(self, date: dt.date) -> Self:
        """The rows decided before `date`, with only the outcomes that were known before it.

        Parameters
        ----------
        date : date
            The first one that is left out.

        Returns
        -------
        Samples
        """
        past = self.take(self.date < np.datetime64(date))
        return past.with_outcomes(past.known_at < np.datetime64(date))

    def with_outcomes(self, keep: Mask | bool) -> Self:
        """Forget some outcomes. Those rows stay, as context for later ones.

        Parameters
        ----------
        keep : ndarray of bool, or bool
            False where the outcome is forgotten.

        Returns
        -------
        Samples
        """
        return replace(
            self,
            label=np.where(keep, self.label, UNKNOWN),
            target=np.where(keep, self.target, np.nan),
            known_at=np.where(keep, self.known_at, _NO_DATE),
        )


def feature_table(columns: Sequence[Any]) -> NDArray[np.float32]:
    """From polars columns. It is filled in place, to spare a second copy."""
    features = np.empty((len(columns[0]), len(columns)), np.float32)
    for place, column in enumerate(columns):
        features[:, place] = column.to_numpy()
    return features


def plain_rows(features: NDArray[np.float32], label: NDArray[np.int64], classes: int) -> Samples:
    """A user's own X and y: rows with no symbol, no series and all one date."""
    date, names = np.zeros(len(label), "datetime64[D]"), tuple(map(str, range(features.shape[1])))
    return Samples(
        symbol=np.full(len(label), ""),
        date=date,
        position=np.zeros(len(label), np.int64),
        features=features,
        log_level=np.zeros(len(label)),
        label=label,
        target=signs_of(label),
        known_at=date,
        feature_names=names,
        shared_features=frozenset(),
        own_features=frozenset(names),
        classes=classes,
        label_is_sign=classes == 2,
        has_level=False,
    )


def signs_of(label: NDArray[np.int64]) -> Floats:
    """What stands for `target` where a label has no size: 1 for class 1, and −1 for any other."""
    return np.where(label == UNKNOWN, np.nan, 2.0 * (label == 1) - 1)
