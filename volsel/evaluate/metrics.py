"""The figures of one method, from its rows of forecasts.parquet."""

from typing import Any

import polars as pl

from volsel.evaluate.risk import RiskCoverage

COVERAGES = (0.02, 0.05, 0.1, 0.2, 0.5, 1.0)

_WRONG = pl.col("prediction") != pl.col("label")


def risk_coverage(forecasts: pl.DataFrame) -> RiskCoverage | None:
    """Over the rows that have a label, if any has."""
    rows = forecasts.drop_nulls("label").select("score", wrong=_WRONG)
    return RiskCoverage.of(rows["score"].to_numpy(), rows["wrong"].to_numpy()) if rows.height else None


def method_metrics(forecasts: pl.DataFrame) -> dict[str, Any]:
    """For the whole period, and for each fold. A figure that has no rows to stand on is None."""
    folds = forecasts.sort("fold", maintain_order=True).partition_by("fold", as_dict=True)
    by_fold = [
        {"fold": fold, "threshold": rows["threshold"][0], **_metrics(rows)} for (fold,), rows in folds.items()
    ]
    return {**_metrics(forecasts), "folds": by_fold}


def _metrics(forecasts: pl.DataFrame) -> dict[str, Any]:
    curve, selected = risk_coverage(forecasts), pl.col("selected")
    really = forecasts.drop_nulls("label").select(
        risk=_WRONG.filter(selected).mean(),
        coverage=selected.mean(),
        expected_risk=1 - pl.col("score").filter(selected).mean(),
        labelled_rows=pl.len(),
        selected_rows=selected.sum(),
    )
    return {
        "aurc": curve.aurc if curve else None,
        **really.row(0, named=True),
        "risk_at": {str(coverage): curve.risk_at(coverage) if curve else None for coverage in COVERAGES},
    }
