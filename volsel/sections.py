"""The tables of a configuration, with the checks of each key. `config.py` puts them together."""

import datetime as dt
import json
import re
import unicodedata
import zoneinfo
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from volsel.choices import STRATEGIES
from volsel.conventions import USUAL_EXCHANGE

YEARS = range(1800, 2200)

IMPLIED, RATE, INSTRUMENT = SERIES_KINDS = ("implied", "rate", "instrument")
EVERY_MOVE = "all"
LONGEST_HORIZON = 250  # trading days
LARGEST_POSITION = 100  # times the capital


def lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def listed(value: Any) -> Any:
    if isinstance(value, int | list):  # classes may be given as true and false
        return [str(x) if isinstance(x, int) else x for x in (value if isinstance(value, list) else [value])]
    return [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value


def as_list(names: Sequence[str]) -> str:
    """As the value of a --set."""
    return json.dumps(names, ensure_ascii=False) if "," in "".join(names) else ",".join(names)


def keyword(value: Any) -> Any:
    return re.sub(r"[\s_]+", "-", lower(value)) if isinstance(value, str) else value


def _keywords(value: Any) -> Any:
    names = listed(value)
    return list(dict.fromkeys(map(keyword, map(str, names)))) if isinstance(names, list | tuple) else names


def _yearly(value: Any) -> Any:
    """A bare 5 is more likely 5% than 500%."""
    if isinstance(value, str) and value.strip().endswith("%"):
        return float(value.strip().removesuffix("%")) / 100
    if isinstance(value, int | float) and abs(value) >= 1:
        raise ValueError(f'write a decimal, such as {value / 100:g}, or a percentage, such as "{value:g}%"')
    return value


def _days(value: Any) -> Any:
    if not (parts := re.fullmatch(r"(\d{1,4})\s*(d?)", lower(str(value)))):
        raise ValueError('write a number of trading days, such as 5, or of calendar days, such as "45d"')
    return f"{int(parts[1])}d" if parts[2] else int(parts[1])


def count_of(days: int | str) -> int:
    """The number in a `Days`, whichever its unit."""
    return int(str(days).removesuffix("d"))


def _date(value: Any) -> Any:
    """Year first only. Left to pydantic, a number such as 20100101 would count seconds since 1970."""
    if isinstance(value, dt.date):
        return value
    if parts := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)|(\d{4})(\d\d)(\d\d)", str(value).strip()):
        return dt.date(*(int(part) for part in parts.groups() if part))
    raise ValueError("write a date year first, such as 2010-01-31")


def _moves(value: Any) -> Any:
    """Each as `SYMBOL:2010-01-31`, as a date alone, or as `all`."""
    moves, spelt = [value] if isinstance(value, dt.date) else listed(value), []
    if not isinstance(moves, list | tuple):
        return moves
    for move in map(str, moves):
        symbol, colon, date = move.rpartition(":")
        spelt.append(EVERY_MOVE if lower(move) == EVERY_MOVE else f"{symbol.strip()}{colon}{_date(date)}")
    return spelt


def _first_day(value: Any) -> Any:
    return (
        f"{value.strip()}-01"
        if isinstance(value, str) and re.fullmatch(r"\s*\d{4}-\d\d?\s*", value)
        else value
    )


def _plausible(date: dt.date) -> dt.date:
    if date.year not in YEARS:
        raise ValueError(f"the year must be from {YEARS[0]} to {YEARS[-1]}")
    return date


def _zone(name: str) -> str:
    known = {zone.lower(): zone for zone in zoneinfo.available_timezones()}
    if lower(name) not in known:
        raise ValueError("write a time zone's name, such as UTC or America/New_York")
    return known[lower(name)]


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("write the name of a text encoding, such as cp1252") from None
    return name


Days = Annotated[int | str, BeforeValidator(_days)]
"""A number of trading days, or text such as `45d` for calendar days."""

Date = Annotated[dt.date, BeforeValidator(_date), AfterValidator(_plausible)]
Month = Annotated[Date, BeforeValidator(_first_day)]

_Keyword = BeforeValidator(keyword)
_Yearly = BeforeValidator(_yearly)
_Symbol = Annotated[str, AfterValidator(lambda name: unicodedata.normalize("NFKC", name))]
_Names = Annotated[list[str], BeforeValidator(listed)]
_Symbols = Annotated[list[_Symbol], BeforeValidator(listed)]
_Moves = Annotated[list[_Symbol], BeforeValidator(_moves)]

Abstained = Literal["flat", "last", "trailing"]

VarianceUnit = Literal[
    "variance",
    "variance-percent",
    "variance-annual",
    "variance-annual-percent",
    "volatility",
    "volatility-percent",
    "volatility-annual",
    "volatility-annual-percent",
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class DataConfig(Section):
    """How to read the files. A column that is not named here is found by its usual names."""

    layout: Annotated[Literal["long", "wide", "prices", "intraday"], _Keyword] | None = None
    sheet: str | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    header: _Names | None = None
    name: str | None = Field(default=None, min_length=1)
    date: str | None = None
    symbol: str | None = None
    variance: str | None = None
    returns: str | None = None
    returns_file: str | None = None
    open: str | None = None
    high: str | None = None
    low: str | None = None
    close: str | None = None
    adjusted_close: str | None = None
    volume: str | None = None
    time: str | None = None
    implied: str | None = None
    implied_days: int | None = Field(default=None, ge=1, le=366)
    measures: _Names | None = None
    variance_unit: Annotated[VarianceUnit, _Keyword] | None = None
    return_unit: Annotated[Literal["log", "simple", "log-percent", "simple-percent"], _Keyword] | None = None
    implied_unit: Annotated[Literal["percent", "decimal"], _Keyword] | None = None
    day_first: bool | None = None
    splits: bool = True
    split_dates: _Moves = []
    real_moves: _Moves = []
    vouch: _Symbols = []
    exchange: str | None = None
    exchanges: dict[_Symbol, str] = {}
    timezone: Annotated[str, AfterValidator(_zone)] | None = None
    stamps: Annotated[Literal["start", "end"], _Keyword] | None = None
    minutes: int = Field(default=5, ge=1, le=60)


class SeriesConfig(Section):
    """A side series. What is left at None follows from its kind."""

    file: str | None = None
    kind: Annotated[Literal["implied", "rate", "instrument"], _Keyword] | None = None
    column: str | None = None
    symbols: _Symbols | None = None
    unit: Annotated[Literal["percent", "decimal"], _Keyword] | None = None
    basis: Annotated[Literal["discount", "yield"], _Keyword] | None = None
    day_first: bool | None = None
    exchange: str = USUAL_EXCHANGE
    lag: Days | None = None
    minutes: int | None = Field(default=None, ge=-1440, le=1440)
    tradable: bool | None = None
    inverse: bool | None = None


class TaskConfig(Section):
    """What is forecast."""

    target: Annotated[Literal["direction", "above-mean", "above-implied", "label", "loans"], _Keyword] = (
        "direction"
    )
    horizon: Days | None = None
    trailing: int = Field(default=22, ge=2, le=1250)
    label: str | None = None
    known_at: str | None = None
    features: _Names = []
    classes: _Names | None = None
    vouch: _Names = []

    @property
    def days(self) -> int:
        """The horizon of a variance target that counts trading days."""
        return int(self.horizon or 1)

    @property
    def is_next_day(self) -> bool:
        return self.target == "direction" and self.days == 1

    @model_validator(mode="after")
    def _check_together(self) -> "TaskConfig":
        if self.target != "above-mean" and self.trailing != TaskConfig.model_fields["trailing"].default:
            raise ValueError("trailing applies only to task.target = above-mean")
        if self.target == "label":
            if self.label is None:
                raise ValueError("label must name the column to forecast")
            if (self.horizon is None) == (self.known_at is None):
                raise ValueError(
                    "label needs the time at which each label became known: give just one of "
                    "task.known_at, a "
                    'column of dates, and task.horizon, such as 5 rows or "30d"'
                )
            if self.horizon == 0:
                raise ValueError('horizon must be at least 1. For a label known on its own date, write "0d"')
        elif given := [key for key in ("label", "known_at", "features", "classes") if getattr(self, key)]:
            raise ValueError(
                f"{given[0]} applies only to task.target = label. Beside a variance, your own columns go in "
                "features.extra, and those of loans in loans.features"
            )
        elif self.target == "loans" and self.horizon is not None:
            raise ValueError("horizon does not apply to loans: each is forecast for its whole term")
        elif self.target == "above-implied" and self.horizon is not None:
            raise ValueError("horizon follows from the implied index. To state that, set data.implied_days")
        elif self.horizon is not None and self.horizon not in range(1, LONGEST_HORIZON + 1):
            raise ValueError(f"horizon must be from 1 to {LONGEST_HORIZON} trading days, such as 5 or 22")
        return self


class FeaturesConfig(Section):
    """The groups of features that can be left out, and the user's own columns with their lags."""

    calendar: bool = True
    habits: bool = True
    measures: bool = True
    previous_date: bool = True
    extra: dict[str, Days] = {}


class LightGBMConfig(Section):
    trees: int = Field(default=1500, ge=1, le=100_000)
    leaves: int = Field(default=31, ge=2, le=4096)
    learning_rate: float = Field(default=0.03, gt=0, le=1)
    leaf_rows: int = Field(default=100, ge=1, le=1_000_000)
    feature_share: float = Field(default=0.3, gt=0, le=1)
    extra_trees: bool = True
    target: Annotated[Literal["label", "size"], _Keyword] = "label"


class TradingConfig(Section):
    """Rates and volatilities are decimals a year."""

    strategies: Annotated[list[str], BeforeValidator(_keywords), Field(min_length=1)] = [STRATEGIES[0]]
    fill: Annotated[Literal["auto", "open", "close"], _Keyword] = "auto"
    cost_bps: float = Field(default=2.0, ge=0, le=1000)
    cash_rate: Annotated[float, _Yearly, Field(ge=-0.5, le=0.5)] | None = None
    target_volatility: Annotated[float, _Yearly, Field(gt=0, lt=1)] = 0.15
    max_leverage: float = Field(default=2.0, gt=0, le=LARGEST_POSITION)
    abstained: Annotated[Abstained, _Keyword] = "trailing"
    instrument_cost_bps: float | None = Field(default=None, ge=0, le=1000)
    borrow_rate: Annotated[float, _Yearly, Field(ge=0, lt=1)] = 0.05
    swap_spread: float = Field(default=0.5, ge=0, le=50)
    swap_vega: float = Field(default=0.25, gt=0, le=10)


class LoansConfig(Section):
    preset: Annotated[Literal["walk-forward", "paper"], _Keyword] = "walk-forward"
    classes: Annotated[Literal["status", "good-bad"], _Keyword] = "status"
    features: Annotated[_Names, Field(min_length=1)] | None = None
    as_of: Month | None = None
    service_fee: Annotated[float, _Yearly, Field(ge=0, le=0.2)] = 0.01
    most_loans: int = Field(default=500_000, ge=10_000)


def kind_of(name: str, series: SeriesConfig) -> str | None:
    """A series that is named after a kind is of that kind."""
    return series.kind or (name.lower() if name.lower() in SERIES_KINDS else None)
