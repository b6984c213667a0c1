"""Time and peak memory of `volsel ingest` on simulated one-minute bars.

    python -m backtests.intraday FOLDER [BARS]

It writes BARS bars (50 million by default, about 5 GB in all) of 100 symbols to FOLDER, in order of time,
as CSV and as Parquet. Their true volatility is 1% a day.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import exchange_calendars
import numpy as np
import polars as pl
import pyarrow.parquet as pq

from backtests.speed import VOLSEL, run

SYMBOLS, MINUTES = 100, 390


def days_of_bars(bars: int) -> Iterator[pl.DataFrame]:
    calendar = exchange_calendars.get_calendar("XNYS", start="2000-01-01", end="2025-12-31")
    rng, price = np.random.default_rng(0), np.full(SYMBOLS, 100.0)
    for opens in calendar.opens[: -(-bars // (SYMBOLS * MINUTES))]:
        steps = rng.normal(scale=0.01 / np.sqrt(MINUTES), size=(MINUTES, SYMBOLS))
        path = np.vstack([price, price * np.exp(steps.cumsum(0))]).round(4)
        minutes, price = opens.to_datetime64() + np.arange(MINUTES).astype("timedelta64[m]"), path[-1]
        yield pl.DataFrame(
            {
                "datetime": pl.Series(np.repeat(minutes, SYMBOLS)).dt.replace_time_zone("UTC"),
                "symbol": [f"S{number}" for number in range(SYMBOLS)] * MINUTES,
                "open": path[:-1].ravel(),
                "high": np.maximum(path[:-1], path[1:]).ravel(),
                "low": np.minimum(path[:-1], path[1:]).ravel(),
                "close": path[1:].ravel(),
                "volume": rng.integers(100, 10_000, MINUTES * SYMBOLS),
            }
        )


def write(folder: Path, bars: int) -> None:
    schema = next(days_of_bars(1)).to_arrow().schema
    with (
        (folder / "bars.csv").open("wb") as csv,
        pq.ParquetWriter(folder / "bars.parquet", schema) as parquet,
    ):
        for number, day in enumerate(days_of_bars(bars)):
            day.write_csv(csv, include_header=not number, datetime_format="%F %T%:z")
            parquet.write_table(day.to_arrow())


def main(folder: Path, bars: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write(folder, bars)
    for name in ("bars.csv", "bars.parquet"):
        done = run(*VOLSEL, "ingest", folder / name, "--out", folder / "panel.parquet")
        panel = pl.read_parquet(folder / "panel.parquet")
        print(
            f"{name}: {(folder / name).stat().st_size / 1e9:.1f} GB, {done.seconds:.0f} s, peak "
            f"{done.gigabytes:.2f} GB, {panel.height:,} days at {panel['rv'].sqrt().mean():.3%}"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 50_000_000)
