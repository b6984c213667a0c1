"""Time and peak memory on a simulated file of the size and width of Kaggle's Lending Club file.

    python -m backtests.loans FOLDER [LOANS]

It writes LOANS loans (2,260,701 by default) of 151 columns to FOLDER: plain, as gzip, and as Parquet
with every cell as text.
"""

import gzip
import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl

from backtests.speed import VOLSEL, header, row, run
from data.simulate_loans import loans
from volsel.loans.lending_club.columns import AT_ISSUE, CATEGORIES, MONTHS

WIDTH, KAGGLE_LOANS = 151, 2_260_701
GROWTH = np.array([0.6, 2.4, 5.3, 12.5, 21.7, 53, 135, 236, 421, 434, 444, 495])  # from 2007


def year_of_loans(year: int, count: int) -> pl.DataFrame:
    """As in the real file, most of the credit bureau's columns begin in 2012 or in 2016."""
    rng, rows = np.random.default_rng(year), loans(count, f"{year}-01", f"{year}-12", "2019-03", year - 2007)
    rows = rows.drop("true_risk").with_columns(pl.col("int_rate", "revol_util").str.strip_suffix("%"))
    columns: dict[str, pl.Expr | pl.Series] = {}
    for place, name in enumerate(name for name in AT_ISSUE if name not in rows.columns):
        if name in CATEGORIES:
            values = pl.Series(rng.choice(["Not Verified", "Verified", "Source Verified"], count))
        elif name in MONTHS:
            values = rows["earliest_cr_line"]
        else:
            values = pl.Series(rng.gamma(2, 10 ** (place % 4), count).round())
        is_there = (rng.random(count) > 0.1 * (place % 3)) & (year >= (2007, 2012, 2012, 2016)[place % 4])
        columns[name] = pl.when(pl.Series(is_there)).then(values)
    rows = rows.with_columns(**columns, url=pl.format("loanDetail.action?loan_id={}", "id"))
    later = range(WIDTH - rows.width)
    return rows.with_columns(
        pl.lit(pl.Series(rng.gamma(2, 900, count).round(2)) if n % 2 else None).alias(f"hardship_{n}")
        for n in later
    )


def write(path: Path, count: int) -> None:
    counts = np.diff((GROWTH.cumsum() / GROWTH.sum() * count).round().astype(int), prepend=0)
    with path.open("wb") as file:
        for place, its in enumerate(counts):
            (rows := year_of_loans(2007 + place, its)).write_csv(file, include_header=not place)
            file.write(f"Total amount funded in policy code 1: {rows['funded_amnt'].sum()}".encode())
            file.write(b"," * (WIDTH - 1) + b"\n")
    with path.open("rb") as plain, gzip.open(f"{path}.gz", "wb", compresslevel=1) as packed:
        shutil.copyfileobj(plain, packed)
    pl.scan_csv(path, infer_schema=False).sink_parquet(f"{path}.parquet")


def main(folder: Path, count: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not (path := folder / f"loans_{count}.csv").exists():
        write(path, count)
    print(f"{count:,} loans, {path.stat().st_size / 1e9:.2f} GB")
    header()
    for title, source in (("plain", path), ("gzip", f"{path}.gz"), ("Parquet", f"{path}.parquet")):
        row(f"ingest, {title}", [run(*VOLSEL, "ingest", source, "--out", folder / "loans.parquet")])
    shutil.rmtree(out := folder / "run", ignore_errors=True)
    row("backtest from 2010", [run(*VOLSEL, "backtest", path, "--test-start=2010-01-01", "--out", out)])


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else KAGGLE_LOANS)
