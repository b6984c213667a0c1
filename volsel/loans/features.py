"""A loan's features, each from its own row alone. Nothing here is fitted: a missing value stays NaN."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from volsel.errors import DataError
from volsel.loans.lending_club.columns import CATEGORIES, ISSUED, MONTHS
from volsel.loans.lending_club.months import months_between
from volsel.loans.lending_club.values import GRADES
from volsel.stats.arrays import Floats

GRADE = "sub_grade"
_MOST_CATEGORIES = 200
_STEPS = {f"{letter}{step + 1}": 5 * place + step for place, letter in enumerate(GRADES) for step in range(5)}
_AS_THEY_ARE = ("term", "emp_length", "dti", "fico", "util", "pct_", "percent_", "policy_code")
_RATIOS = {
    "loan_amnt / annual_inc": ("loan_amnt", "annual_inc"),
    "payment / annual_inc": ("loan_amnt", "annual_inc", "int_rate", "term"),
    "revol_bal / annual_inc": ("revol_bal", "annual_inc"),
}


def grade_steps(rows: pl.DataFrame, columns: Collection[str]) -> pl.Series:
    """A1 is 0 and G5 is 34. A grade with no sub-grade counts as its middle one."""
    names = [pl.col(GRADE)] * (GRADE in columns) + [pl.col("grade") + "3"] * ("grade" in columns)
    name = pl.coalesce(*names, pl.repeat(None, pl.len(), dtype=pl.String))
    return rows.select(name.replace_strict(_STEPS, default=None, return_dtype=pl.Float64)).to_series()


def installment(rate: Any, months: Any) -> Floats:
    """The level monthly payment on a dollar, at that yearly rate."""
    monthly = np.maximum(rate, 1e-9) / 12
    return np.asarray(monthly / -np.expm1(-months * np.log1p(monthly)))


def columns_behind(feature: str) -> tuple[str, ...]:
    return _RATIOS.get(feature, (feature,))


def loan_features(
    rows: pl.DataFrame, columns: Sequence[str]
) -> tuple[tuple[str, ...], NDArray[np.float32], dict[str, tuple[str, ...]]]:
    """Their names, their values, and for each category the words that its numbers stand for."""
    columns = [name for name in columns if name in rows.columns and rows[name].count()]
    categories = {x: tuple(rows[x].drop_nulls().unique().sort()) for x in columns if x in CATEGORIES}
    for name, words in categories.items():
        if len(words) > _MOST_CATEGORIES:
            raise DataError(
                f"{name} has {len(words):,} different values, and the limit is {_MOST_CATEGORIES}."
            )
    made = dict(_numbers(rows, columns))
    made |= {name: pl.col(name).cast(pl.Enum(words)).to_physical() for name, words in categories.items()}
    features = np.empty((rows.height, len(made)), np.float32)
    for place, values in enumerate(made.values()):
        features[:, place] = rows.select(values.cast(pl.Float64)).to_series().to_numpy()
    return tuple(made), features, categories


def _numbers(rows: pl.DataFrame, columns: Sequence[str]) -> Iterator[tuple[str, pl.Expr]]:
    if GRADE in columns or "grade" in columns:
        yield GRADE, (pl.lit(grade_steps(rows, columns)) + 3).log()  # the first steps matter most
    for name in columns:
        values = pl.col(name)
        if name in MONTHS:
            yield name, _squeezed(months_between(values, pl.col(ISSUED)))
        elif name in ("mths_since_last_delinq", "mths_since_last_record"):
            yield name, _squeezed(values.replace(0, None))  # the first years wrote 0 for "never"
        elif any(part in name for part in _AS_THEY_ARE):
            yield name, values
        elif name not in (GRADE, "grade", *CATEGORIES):
            yield name, _squeezed(values)
    for name, (above, below, *terms) in _RATIOS.items():
        if {above, below, *terms} <= {*columns}:
            # Not the file's own installment, which is on the amount that was funded in the end.
            share: pl.Series | int = 1
            if terms:
                share = pl.Series(installment(rows["int_rate"].to_numpy() / 100, rows["term"].to_numpy()))
            ratio = pl.col(above) * share / pl.col(below)
            yield name, pl.when(pl.col(below) > 0).then(ratio.fill_nan(None)).clip(0, 10).sqrt()


def _squeezed(values: pl.Expr) -> pl.Expr:
    """Amounts and counts have long tails."""
    return values.cast(pl.Float64).clip(0).log1p()
