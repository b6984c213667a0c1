"""The speed benchmark's neuralforecast LSTM: one refit on log variance. It needs an environment of its own.

python backtests/rivals/lstm.py PANEL.parquet YEAR INPUT_SIZE FORECASTS.parquet

An INPUT_SIZE of -1 is the library's default: three days. It prints the seconds of the refit and its
forecasts, without the imports.
"""

import sys
import time

import numpy as np
import pandas as pd
from neuralforecast import NeuralForecast
from neuralforecast.models import LSTM

_FEWEST_TRAINING_ROWS = 30


def main(source: str, year: str, input_size: str, out: str) -> None:
    panel = pd.read_parquet(source)
    panel = panel[panel["date"].dt.year <= int(year)]
    # The library tests the same number of last rows in each series: enough that none trains on the year.
    windows = int((panel["date"].dt.year == int(year)).groupby(panel["symbol"]).sum().max())
    panel = panel[panel.groupby("symbol")["rv"].transform("size") > windows + _FEWEST_TRAINING_ROWS]
    series = panel.assign(
        unique_id=panel["symbol"], ds=panel.groupby("symbol").cumcount(), y=np.log(panel["rv"])
    )

    start = time.perf_counter()
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
    model = LSTM(h=1, input_size=int(input_size), accelerator="cpu", **quiet)
    tested = NeuralForecast([model], freq=1).cross_validation(
        series[["unique_id", "ds", "y"]], n_windows=windows
    )
    print(time.perf_counter() - start)

    rows = series.merge(tested[["unique_id", "cutoff", "LSTM"]].rename(columns={"cutoff": "ds"}))
    rows = rows[rows["date"].dt.year == int(year)]
    change = rows["LSTM"] - rows["y"]
    rows[["symbol", "date"]].assign(prediction=change > 0, score=change.abs()).to_parquet(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
