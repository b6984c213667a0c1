"""Results on standard output."""

import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import polars as pl
from rich.console import Console
from rich.table import Table

from volsel.cli.console import empty_table, new_console
from volsel.comparison import Comparison, by_strategy
from volsel.conventions import as_path
from volsel.errors import UsageError, as_argument
from volsel.report.files import check_csv, without_formulas, write_csv
from volsel.report.findings import data_sentences, seed_sentences, selection_rule, verdict
from volsel.report.loan_findings import (
    NOT_WALK_FORWARD,
    PAPERS_LOANS,
    PAPERS_RISKS,
    nothing_judged,
    return_sentences,
)
from volsel.report.loan_tables import TITLES, portfolios
from volsel.report.profit import profit_sentence
from volsel.report.tables import RISK_COLUMNS, chance, comparisons_of, number, span
from volsel.report.trading_tables import SHARPE_FILLS, Traded, leading
from volsel.result import BacktestResult
from volsel.tasks.targets import question

if TYPE_CHECKING:
    from volsel.tuning.search import TuneResult


def print_result(result: BacktestResult, page: Path) -> None:
    console, metrics = new_console(), result.completed.metrics
    folds = metrics["folds"]
    for note in metrics["data"].get("notes", ()):
        console.print(note)
    console.print(question(result.config.task))
    if result.config.is_walk_forward:
        first, last = (
            x[: 7 if result.config.on_loans else 10] for x in (folds[0]["start"], folds[-1]["end"])
        )
        console.print(f"Tested from {first} to {last}. Folds: {len(folds)}.\n")
    else:
        console.print(f"Tested on a fifth of the loans, by {NOT_WALK_FORWARD}.\n")
    if result.config.on_loans and not metrics["loans"]["judged"]:
        console.print(nothing_judged(metrics))
    else:
        _print_risk(console, result)
    if result.config.on_loans:
        _print_loans(console, result)
    about_data = data_sentences(metrics)
    for sentence in about_data:
        console.print(f"\n{sentence}")
    for traded in leading(metrics):
        if traded.is_valid:
            _print_trading(console, traded)
    for sentence in seed_sentences(metrics):
        console.print(f"\n{sentence}")
    for caution in result.cautions:
        if caution not in about_data:
            console.print(f"\n{caution}", style="yellow")
    console.print(f"\nReport: {page}", soft_wrap=True)


def _print_risk(console: Console, result: BacktestResult) -> None:
    summary, metrics = result.summary(), result.completed.metrics
    console.print("Risk at each coverage, ranked in hindsight")
    ranked = {column: (column.removeprefix("risk@"), ".3f") for column in RISK_COLUMNS} | {
        "aurc": ("AURC", ".4f")
    }
    selected = {
        "coverage": ("coverage", ".1%"),
        "risk": ("risk", ".3f"),
        "risk_low": ("95% from", ".3f"),
        "risk_high": ("to", ".3f"),
    }
    for column in summary.columns.intersection(list(SHARPE_FILLS)):
        fill = "\n".join(textwrap.wrap(SHARPE_FILLS[column], 12))
        selected[column] = f"Sharpe of\n{summary['strategy'].iloc[0]}\n{fill}", ".2f"
    console.print(_table(summary, ranked))
    when = "before each fold" if result.config.is_walk_forward else "in training"
    console.print(f"\nReally selected, by thresholds fixed {when} {selection_rule(result.config)}")
    console.print(_table(summary, selected))

    first = result.config.methods[0]
    if tests := [test for test in comparisons_of(metrics, first) if test["figure"] == "aurc"]:
        console.print(f"\nAURC of {first}, less that of each other method")
        table = empty_table("method", "difference", "95% interval", "p", first)
        for test in tests:
            figures = (
                number(test["difference"], "+.4f"),
                span(test["interval"], "+.4f"),
                chance(test["p_value"]),
            )
            table.add_row(test["rival"], *figures, verdict(test))
        console.print(table)


def _print_loans(console: Console, result: BacktestResult) -> None:
    metrics, first = result.metrics, result.config.methods[0]
    if not result.config.is_walk_forward:
        table = empty_table("method", "2%", "5%", "10%", "20%")
        for name, risks in PAPERS_RISKS.items():
            table.add_row(name, *map(number, risks))
        console.print(f"\nRisk in the paper’s Table 2. {PAPERS_LOANS}")
        console.print(table)
    if held := portfolios(metrics, first):
        console.print(f"\nReturns after fees, with a dollar in each loan that {first} funds")
        table = empty_table("funding", "loans", "bad", "in all", "IRR", "95% interval")
        for name, row in held.items():
            shares = (number(row[key], ".1%") for key in ("bad", "net_return", "irr"))
            table.add_row(TITLES[name], f"{row['loans']:,}", *shares, span(row["irr_interval"], ".1%"))
        console.print(table)
    for sentence in return_sentences(metrics, first):
        console.print(f"\n{sentence}")


def print_scores(scores: pl.DataFrame, out: Path | None) -> None:
    """As CSV. The counts go to standard error, so that a pipe gets only the table."""
    if out is None:
        sys.stdout.write(without_formulas(scores).write_csv())
    else:
        if out.suffix.lower() != ".csv":
            raise UsageError(f"--out must end in .csv, and {out} does not.")
        check_csv(as_path(out))
        write_csv(as_path(out), scores)
    safest, by_return, seen = scores.select(pl.sum("fund", "fund_by_return", "in_sample")).row(0)
    lacking = scores["lacks"].drop_nulls()
    counts = f"Of {scores.height:,} applications, fund {safest:,} as the safest, or {by_return:,} by return."
    warning = (
        f" {seen:,} are no newer than the loans that the model learnt from, so their scores are no test."
    )
    if len(lacking):
        counts += f" {len(lacking):,} are not funded, for an empty value that the model always had, such as "
        counts += f"{lacking[0]}."
    print(counts + warning * bool(seen), file=sys.stderr)


def _print_trading(console: Console, traded: Traded) -> None:
    if traded.figures()["trades"]:
        console.print(
            f"\nP&L of {traded.name} by {traded.method}, after costs, filled {traded.fills[traded.claimed]}"
        )
        table = empty_table("on", "Sharpe", "95% interval", "return", "drawdown")
        for days, row in traded.rows(traded.claimed).items():
            percentages = (number(row[key], ".1%") for key in ("annual_return", "max_drawdown"))
            table.add_row(
                days, number(row["sharpe"], ".2f"), span(row["sharpe_interval"], ".2f"), *percentages
            )
        console.print(table)
    console.print(f"\n{profit_sentence(traded)}")


def print_comparison(comparison: Comparison, page: Path) -> None:
    console = new_console()
    summary = pd.DataFrame({name: x.summary().iloc[0] for name, x in comparison.results.items()}).T
    columns = {"aurc": ("AURC", ".4f"), "coverage": ("coverage", ".1%"), "risk": ("risk", ".3f")}
    console.print("The first method of each run")
    console.print(_table(summary, columns, "run"))
    for strategy, of_runs in by_strategy(comparison.traded()).items():
        console.print(f"\nP&L of {strategy} after costs, filled after the decision")
        table = empty_table("run", "method", "filled", "Sharpe", "95% interval")
        for name, its in of_runs.items():
            row = its.figures(fill=its.claimed)
            figures = number(row["sharpe"], ".2f"), span(row["sharpe_interval"], ".2f")
            table.add_row(name, its.method, its.fills[its.claimed], *figures)
        console.print(table)
    for sentence in comparison.sentences():
        console.print(f"\n{sentence}")
    for caution in comparison.cautions:
        console.print(f"\n{caution}", style="yellow")
    console.print(f"\nReport: {page}", soft_wrap=True)


def print_tuning(result: "TuneResult", out: Path) -> None:
    console, trials = new_console(), result.trials
    given, best = trials.iloc[0], trials.iloc[int(trials["aurc"].argmin())]
    console.print(
        f"Trials of {result.config.methods[0]}: {len(trials)}, each tested from "
        f"{result.first_test} to {result.last_test}.\n"
    )
    table = empty_table("", "as given", "best")
    for key in trials.columns:
        table.add_row(
            key, *(format(row[key], ".4f") if key == "aurc" else f"{row[key]:g}" for row in (given, best))
        )
    console.print(table)
    console.print("\nThe best AURC was chosen on those dates, so it flatters. For a test on later ones:")
    console.print(f"volsel backtest {as_argument(out)} --out run", soft_wrap=True)


def _table(summary: pd.DataFrame, columns: dict[str, tuple[str, str]], first: str = "method") -> Table:
    table = empty_table(first, *(title for title, _ in columns.values()))
    for name, row in summary.iterrows():
        table.add_row(str(name), *(number(row[column], spec) for column, (_, spec) in columns.items()))
    return table
