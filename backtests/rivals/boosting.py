"""The speed benchmark's LightGBM: a plain script on 15 basic features, with nothing of volsel in it.

python backtests/rivals/boosting.py PANEL.parquet FIRST_YEAR LAST_YEAR FORECASTS.parquet
"""

import sys

import lightgbm
import numpy as np
import pandas as pd


def basic_features(panel: pd.DataFrame) -> pd.DataFrame:
    def mean(values: pd.Series, days: int) -> pd.Series:
        return values.groupby(panel["symbol"]).rolling(days, min_periods=1).mean().droplevel(0)

    log_rv = np.log(panel["rv"])
    change = log_rv.groupby(panel["symbol"]).diff()
    shock = panel["ret"] / np.sqrt(mean(panel["rv"], 22))
    return pd.DataFrame(
        {
            **{f"above_{days}": log_rv - mean(log_rv, days) for days in (2, 5, 22, 66, 250)},
            "change": change,
            "spread": mean(change.abs(), 22),
            "shock": shock,
            "shock_5": mean(shock, 5),
            "shock_22": mean(shock, 22),
            "fall": shock.clip(upper=0),
            "fall_5": mean(shock.clip(upper=0), 5),
            "weekday": panel["date"].dt.day_of_week,
            "days_since": panel.groupby("symbol")["date"].diff().dt.days,
            "symbol": pd.factorize(panel["symbol"])[0],
        }
    )


def main(source: str, first_year: str, last_year: str, out: str) -> None:
    panel = pd.read_parquet(source)
    features, following = basic_features(panel), panel.groupby("symbol")[["date", "rv"]].shift(-1)
    label, forecasts = following["rv"] > panel["rv"], []
    parameters = {"objective": "binary", "num_leaves": 31, "num_threads": 2, "verbosity": -1}
    for year in range(int(first_year), int(last_year) + 1):
        train, test = following["date"].dt.year < year, panel["date"].dt.year == year
        # At its default rate of 0.1, 400 trees overfit, which would flatter volsel.
        booster = lightgbm.train(
            parameters | {"learning_rate": 0.03}, lightgbm.Dataset(features[train], label[train]), 400
        )
        higher = booster.predict(features[test], num_threads=2)
        forecasts.append(
            panel.loc[test, ["symbol", "date"]].assign(prediction=higher > 0.5, score=abs(higher - 0.5))
        )
    pd.concat(forecasts).to_parquet(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
