"""A benchmark's figures, from its forecasts: for each seed, and their mean and spread."""

import statistics
from collections.abc import Sequence
from typing import Any

import polars as pl

from volsel.metrics.figures import WRONG
from volsel.metrics.risk import RiskCoverage
from volsel.reporting.benchmark_tables import COVERAGES, RANKED, SELECTED


def figures_of(forecasts: pl.DataFrame) -> dict[str, dict[str, Any]]:
    """By method, with the share unknown. The same again stand under `own_rule` and `share_known`."""
    methods = {}
    for (method,), rows in forecasts.group_by("method", maintain_order=True):
        unknown, known = (rows.filter(share_known=flag) for flag in (False, True))
        methods[method] = _over_seeds(unknown) | {
            "own_rule": _over_seeds(unknown.with_columns(selected=pl.col("raw_score") > 0)),
            "share_known": _over_seeds(known) if len(known) else None,
        }
    return methods


def curve_of(rows: pl.DataFrame) -> RiskCoverage:
    """Row by row, since a network may give all the noise one score."""
    return RiskCoverage.of(rows["raw_score"], rows.select(WRONG).to_series()).row_by_row(len(rows))


def mean(values: Sequence[float | None]) -> float | None:
    """Of those that exist: a seed that selects nothing has no risk and no precision."""
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None


def _spread(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.stdev(known) if len(known) > 1 else None


def _over_seeds(rows: pl.DataFrame) -> dict[str, Any]:
    seeds = [{"seed": seed, **_of_seed(its)} for (seed,), its in rows.group_by("seed", maintain_order=True)]
    values = {name: [seed[name] for seed in seeds] for name in (*SELECTED, *RANKED)}
    spread = {name: _spread(each) for name, each in values.items()}
    return {name: mean(each) for name, each in values.items()} | {"spread": spread, "seeds": seeds}


def _of_seed(rows: pl.DataFrame) -> dict[str, float | None]:
    selected, informative, curve = pl.col("selected"), pl.col("informative"), curve_of(rows)
    figures = rows.select(
        risk=WRONG.filter(selected).mean(),
        precision=informative.filter(selected).mean(),
        recall=selected.filter(informative).mean(),
        coverage=selected.mean(),
    ).row(0, named=True)
    return figures | {name: curve.risk_at(x) for name, x in COVERAGES.items()} | {"aurc": curve.aurc}
