"""From a run's loans and forecasts to what funding them would have earned."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from volsel.loans.cash_flows import Payments
from volsel.loans.evaluation import BY_RETURN, SAFEST, LoanEvaluation
from volsel.loans.lending_club.values import STATUSES
from volsel.loans.samples import CAPPED_MONTHS
from volsel.storage.run import Run

FUNDS = {
    SAFEST: pl.col("selected") & (pl.col("prediction") == 0),
    BY_RETURN: pl.col("selected_by_return") & (pl.col("prediction") == 0),
}

_STATUSES = dict(zip(("paid", "charged_off", "late", "running"), STATUSES, strict=True))


def with_returns(run: Run, ledger: pl.DataFrame) -> Run:
    """`ledger` is `loan_ledger`'s. Only loans that are judged, and have their payments, earn anything."""
    by_method = {name: run.forecasts.filter(method=name) for name in run.config.methods}
    first = by_method[run.config.methods[0]]  # each has the same loans, in the same order
    tested = first.select("symbol", "date", "grade", "judged", funded=FUNDS[SAFEST]).join(
        ledger, on="symbol", how="left", maintain_order="left"
    )
    counts = tested["judged"] & tested["paid"].is_not_null()
    facts: dict[str, Any] = {
        **_counted(tested),
        "without_payments": int((tested["judged"] & ~counts).sum()),
        "years": [
            {"year": year, **_counted(rows), "funded": _counted(rows.filter("funded"))}
            for (year,), rows in tested.sort("date").group_by(pl.col("date").dt.year(), maintain_order=True)
        ],
        "baselines": None,
        "capped_months": CAPPED_MONTHS,
    }
    metrics = run.metrics | {"loans": facts}
    # Were many left out, the rest could be the good ones.
    if not counts.any() or facts["without_payments"] > facts["judged"] / 100:
        return replace(run, metrics=metrics)

    evaluation = _evaluation(tested.filter(counts), run.config.loans.service_fee)
    facts["baselines"], tables = evaluation.baselines(), []
    ret, fees = (
        pl.repeat(None, len(counts), dtype=pl.Float64, eager=True).scatter(counts.arg_true(), values)
        for values in (evaluation.payments.gross, evaluation.payments.fees)
    )
    for name, rows in by_method.items():
        for strategy, funds in FUNDS.items():
            funded = rows.select(funds).to_series()
            figures = evaluation.of(funded.filter(counts).to_numpy())
            metrics["methods"][name].setdefault("returns", {})[strategy] = figures
            tables.append(_pnl(rows, strategy, funded, ret, fees))
    return replace(run, metrics=metrics, pnl=pl.concat(tables))


def _counted(rows: pl.DataFrame) -> dict[str, int]:
    statuses = {key: int((rows["status"] == status).sum()) for key, status in _STATUSES.items()}
    return {"tested": rows.height, **statuses, "judged": int(rows["judged"].sum())}


def _evaluation(rows: pl.DataFrame, service_fee: float) -> LoanEvaluation:
    columns = rows.select("paid", "recovered", "collection_fee", "installment", "last_month").fill_null(
        np.inf
    )
    paid, recovered, collection_fee, installment, last_month = (column.to_numpy() for column in columns)
    return LoanEvaluation(
        Payments(paid, recovered, collection_fee, installment, last_month.astype(np.int32), service_fee),
        date=rows["date"].to_numpy(),
        grade=rows["grade"].to_numpy().astype(str),
        bad=(rows["status"] != _STATUSES["paid"]).to_numpy(),
        rate=rows["rate"].fill_nan(None).fill_null(strategy="mean").to_numpy(),
        timed=bool(np.mean(rows["dated"].to_numpy() & np.isfinite(installment)) >= 0.99),
    )


def _pnl(
    rows: pl.DataFrame, strategy: str, funded: pl.Series, ret: pl.Series, fees: pl.Series
) -> pl.DataFrame:
    gross, cost = (pl.when(funded).then(values).otherwise(0.0) for values in (ret, fees))
    return rows.select(
        "method",
        pl.lit(strategy).alias("strategy"),
        "symbol",
        "date",
        position=funded.cast(pl.Float64),
        ret=ret,
        gross=gross,
        cost=cost,
        net=gross - cost,
        fees=fees,
    )
