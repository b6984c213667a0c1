"""A benchmark's tables and sentences, for the terminal and the page alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from volsel.report.figures import Metrics
from volsel.report.tables import number

SELECTED = ("risk", "precision", "recall", "coverage")
COVERAGES = {f"risk@{coverage:.0%}": coverage for coverage in (0.02, 0.05, 0.1, 0.2, 1.0)}
RANKED = (*COVERAGES, "aurc")
SWEPT = {"share": "the share α", "noise_gap": "the noise gap λ", "beta": "β", "eta": "η"}


@dataclass(frozen=True)
class Grid:
    """Each row is a name and its cells. One that `is_papers` follows our own of the same method."""

    title: str
    note: str
    columns: Sequence[str]
    rows: Sequence[tuple[str, Sequence[str], bool]]


def grids(metrics: Metrics) -> Iterator[Grid]:
    facts = metrics["benchmark"]
    selected = SELECTED if facts["share"] is not None else ("risk", "coverage")
    own_rule = "soft-abstain selects by g > ½." * ("soft-abstain" in metrics["methods"])
    estimated = facts["estimated_share"]
    rivals = f" The rivals select the share that training accuracy implies: {estimated or 0:.1%}."
    note = (own_rule + rivals * (estimated is not None)).strip()
    yield Grid("With the informative share unknown", note, selected, _rows(metrics, selected, False))
    if facts["share"] is not None:
        note = f"Each method's threshold keeps {facts['share']:.1%} of the training rows."
        yield Grid("With the informative share known", note, selected, _rows(metrics, selected, True))
    titles = [name.removeprefix("risk@").upper() for name in RANKED]
    rows = _rows(metrics, RANKED, False, spread=facts["share"] is None)
    yield Grid("Risk at each coverage", "The test rows are ranked in hindsight.", titles, rows)


def sweep_grids(metrics: Metrics) -> Iterator[Grid]:
    for name, points in metrics["sweeps"].items():
        rows = [
            (f"{method}, {point['value']:g}", _cells(point["methods"][method], SELECTED), False)
            for method in swept_methods(points)
            for point in points
        ]
        yield Grid(f"Sweep over {SWEPT[name]}", "", SELECTED, rows)


def swept_methods(points: Sequence[Mapping[str, Any]]) -> list[str]:
    return [name for name in points[0]["methods"] if all(name in point["methods"] for point in points)]


def _rows(
    metrics: Metrics, names: Sequence[str], known: bool, spread: bool = True
) -> list[tuple[str, Sequence[str], bool]]:
    rows: list[tuple[str, Sequence[str], bool]] = []
    for method, figures in metrics["methods"].items():
        rows.append((method, _cells(figures["share_known"] if known else figures, names, spread), False))
        rows += [
            (f"paper, Table {one['table']}", [_as_printed(one["figures"], name) for name in names], True)
            for one in metrics["paper"]
            if (one["method"], one["share_known"]) == (method, known) and one["figures"].keys() & names
        ]
    return rows


def _as_printed(figures: Mapping[str, float | None], name: str) -> str:
    return number(figures[name], ".3f" if name.startswith("risk") else ".2f") if name in figures else ""


def _cells(figures: Mapping[str, Any], names: Sequence[str], spread: bool = True) -> list[str]:
    spreads = (figures["spread"][name] if spread else None for name in names)
    return [
        number(figures[name]) + ("" if x is None else f" ± {x:.3f}".replace("0.", ".", 1))
        for name, x in zip(names, spreads, strict=True)
    ]


def opening(metrics: Metrics) -> list[str]:
    facts, seeds = metrics["benchmark"], len(next(iter(metrics["methods"].values()))["seeds"])
    rows = f"{facts['train_rows']:,} training rows and {facts['test_rows']:,} test rows"
    if facts["folds"] > 1:
        rows = f"{facts['test_rows']:,} test rows in {facts['folds']} folds, each trained on the rows before"
    over = f"the mean ± the standard deviation over {seeds} seeds" if seeds > 1 else "of one seed"
    known = (
        "Nobody knows which rows are informative, so there is no precision or recall."
        if facts["share"] is None
        else "Precision is the share of selected rows that are informative, and recall the share of "
        "informative rows that are selected."
    )
    return [
        facts["summary"],
        f"{rows}, in {facts['classes']} classes. Each figure is {over}.",
        f"Risk is the error rate on the selected test rows. {known}",
    ]


def cautions(metrics: Metrics) -> list[str]:
    found = list(metrics["benchmark"]["cautions"])
    runs = {"": metrics["methods"]} | {
        f" at {name} = {point['value']:g}": point["methods"]
        for name, points in metrics["sweeps"].items()
        for point in points
    }
    for where, methods in runs.items():
        for method, figures in methods.items():
            for view, its in (
                ("", figures),
                (", with the share known,", not where and figures["share_known"]),
            ):
                if its and (empty := sum(seed["risk"] is None for seed in its["seeds"])):
                    found.append(
                        f"{method}{view} selected nothing{where} with {empty} of {len(its['seeds'])} seeds. "
                        "Those have no risk or precision, and are left out of both means."
                    )
    return found
