"""The tables of what loans earned, from metrics.json."""

import pandas as pd

from volsel.loans.evaluation import ALL_LOANS, BY_RETURN, GRADE_A, RANDOM_LOANS, SAFEST
from volsel.reporting.figures import Metrics, ends

TITLES = {
    SAFEST: "the safest loans",
    f"{SAFEST}-random": "random, in the same grades",
    BY_RETURN: "the best expected returns",
    f"{BY_RETURN}-random": "random, in those grades",
    ALL_LOANS: "every loan",
    GRADE_A: "grade A alone",
}
_COUNTS = ("tested", "paid", "charged_off", "late", "running", "judged")


def portfolios(metrics: Metrics, method: str) -> dict[str, Metrics]:
    """That method's strategies, each with its random loans, and then the baselines. Empty with no P&L."""
    if not (baselines := metrics["loans"]["baselines"]):
        return {}
    own: dict[str, Metrics] = {}
    for name, figures in metrics["methods"][method]["returns"].items():
        own |= {name: figures, f"{name}-random": figures[RANDOM_LOANS]}
    return own | dict(baselines)


def returns(metrics: Metrics, by: str | None = None) -> pd.DataFrame:
    rows = []
    for method in metrics["methods"]:
        for name, figures in portfolios(metrics, method).items():
            for part in figures[f"{by}s"] if by else [figures]:
                row = {"method": method, "strategy": name, **({by: part[by]} if by else {})}
                row |= {key: part[key] for key in ("loans", "bad", "interest_rate")}
                for key in ("net_return", "irr"):
                    row |= {key: part[key], **ends(part[f"{key}_interval"], f"{key}_")}
                rows.append(row)
    table = pd.DataFrame(rows).set_index(["method", "strategy", *([by] if by else [])])
    return table.astype(float).astype({"loans": int})


def return_columns(metrics: Metrics) -> pd.DataFrame:
    """For the summary: what each method's safest loans earned, and the IRR of its best expected returns."""
    rows = {
        name: {
            **{key: figures["returns"][SAFEST][key] for key in ("net_return", "irr")},
            "irr_by_return": figures["returns"][BY_RETURN]["irr"],
        }
        for name, figures in metrics["methods"].items()
        if "returns" in figures
    }
    return pd.DataFrame.from_dict(rows, orient="index", dtype=float)


def vintages(metrics: Metrics) -> pd.DataFrame:
    return pd.DataFrame(metrics["loans"]["years"], columns=["year", *_COUNTS]).set_index("year")
