"""Simulated loans in Lending Club's layout. This writes the sample file:

python data/simulate_loans.py
"""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

PURPOSES = np.array(["debt_consolidation", "credit_card", "small_business", "car", "other"])
TITLES = np.array(["Nurse", "Driver, night shift", 'Owner of "the" shop', "Café manager", "Teacher"])
_STORY = 'I will pay off two cards, then fix the roof.\nAfter that, "no more debt".'


def _written(months: np.ndarray) -> pl.Series:
    return pl.Series(months.astype("datetime64[D]")).dt.strftime("%b-%Y")


def loans(
    count: int = 3000, first: str = "2008-01", last: str = "2011-12", as_of: str = "2017-12", seed: int = 0
) -> pl.DataFrame:
    """As a download on `as_of` would show them, newest first, and then `true_risk`, of ever stopping.

    The grade knows half of the risk. Income, inquiries and the purpose tell the rest.
    """
    rng, start, now = np.random.default_rng(seed), np.datetime64(first), np.datetime64(as_of)
    issued = start + np.sort(rng.integers(0, (np.datetime64(last) - start).astype(int) + 1, count))[::-1]
    step = rng.gamma(2.2, 4.5, count).astype(int).clip(0, 34)
    term, rate = np.where(rng.random(count) < 0.25, 60, 36), (6 + 0.55 * step).round(2)
    amount, income = 25 * rng.integers(40, 1200, count), (6e4 * rng.lognormal(0, 0.5, count)).round(-2)
    inquiries, purpose = rng.poisson(1, count), rng.choice(PURPOSES, count, p=[0.45, 0.2, 0.1, 0.1, 0.15])
    own = -0.9 * np.log(income / 6e4) + 0.35 * inquiries + 0.9 * (purpose == "small_business")
    risk = expit(-3.3 + 0.08 * step + 0.5 * (term == 60) + own)

    is_bad = rng.random(count) < risk
    stops = (rng.triangular(0, 0.2, 1, count) * term).astype(int)
    ends, age = (
        np.where(is_bad, stops, np.minimum(rng.geometric(0.015, count), term)),
        (now - issued).astype(int),
    )
    paid_off, charged_off = ~is_bad & (ends <= age), is_bad & (ends + 6 <= age)
    status = np.select(
        [paid_off, charged_off, is_bad & (ends + 2 <= age)],
        ["Fully Paid", "Charged Off", "Late (31-120 days)"],
        "Current",
    )
    months, monthly = np.minimum(ends, age), rate / 1200
    installment = amount * monthly / (1 - (1 + monthly) ** -term)
    owed = installment * (1 - (1 + monthly) ** (months - term)) / monthly
    recovered = np.where(charged_off & (ends + 18 <= age), 0.1 * owed, 0).round(2)
    ids = pl.int_range(count, eager=True) + 1 + seed * 10_000_000
    letters = pl.Series(np.array(list("ABCDEFG"))[step // 5])
    return pl.select(
        id=ids,
        loan_amnt=amount,
        funded_amnt=amount,
        term=pl.format(" {} months", pl.Series(term)),
        int_rate=pl.format("{}%", pl.Series(rate)),
        installment=installment.round(2),
        grade=letters,
        sub_grade=letters + pl.Series(step % 5 + 1).cast(pl.String),
        emp_title=pl.Series(rng.choice(TITLES, count)),
        emp_length=pl.Series(rng.choice(["< 1 year", "1 year", "4 years", "10+ years", "n/a"], count)),
        home_ownership=pl.Series(rng.choice(["RENT", "MORTGAGE", "OWN"], count)),
        annual_inc=income,
        issue_d=_written(issued),
        loan_status=pl.Series(status),
        desc=pl.when(ids % 50 == 3).then(pl.lit(_STORY)),
        purpose=pl.Series(purpose),
        zip_code=pl.format("{}xx", pl.Series(rng.integers(100, 999, count))),
        dti=rng.uniform(0, 30, count).round(2),
        earliest_cr_line=_written(issued - rng.integers(36, 560, count)),
        inq_last_6mths=inquiries,
        revol_util=pl.format("{}%", pl.Series(rng.uniform(0, 100, count).round(1))),
        total_pymnt=(installment * months + paid_off * owed + recovered).round(2),
        recoveries=recovered,
        collection_recovery_fee=(0.15 * recovered).round(2),
        last_pymnt_d=pl.when(pl.Series(months > 0)).then(_written(issued + months)),
        last_credit_pull_d=_written(np.full(count, now)),
        last_fico_range_high=np.where(is_bad, 540, 720),
        true_risk=risk,
    )


def as_downloaded(rows: pl.DataFrame) -> str:
    """With Lending Club's title, its divider before the last tenth, and its totals."""
    rows, cut = rows.drop("true_risk").cast(pl.String).fill_null(""), rows.height - rows.height // 10
    return (
        f"Notes offered by Prospectus (simulated)\n{rows.head(cut).write_csv(quote_style='always')}\n\n"
        "Loans that do not meet the credit policy\n"
        f"{rows.slice(cut).write_csv(quote_style='always', include_header=False)}\n\n"
        f"Total amount funded in policy code 1: {rows['funded_amnt'].cast(pl.Int64).sum()}\n"
        "Total amount funded in policy code 2: 0\n"
    )


if __name__ == "__main__":
    (Path(__file__).parent / "loans.csv").write_text(as_downloaded(loans(1500)), encoding="utf-8")
