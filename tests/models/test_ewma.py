"""The method ewma, against pandas' own exponential mean."""

import numpy as np
import pytest

import volsel
from tests.simulate import panel

ROWS = panel("AB", days=900)


def test_its_level_is_riskmetrics_mean_and_starts_afresh_after_a_hole():
    rows = ROWS.drop(range(700, 720))
    found = volsel.backtest(rows, methods="ewma", test_start="2012-01-01").forecasts
    series = rows.symbol + (rows.index >= 720).astype(str)
    expected = rows.groupby(series).rv.transform(lambda x: x.ewm(alpha=0.06).mean())
    np.testing.assert_allclose(found.level, expected[rows.date >= "2012-01-01"], rtol=0.01)


@pytest.mark.parametrize("horizon", [1, 5])
def test_the_daily_job_gives_the_backtests_forecasts(horizon, tmp_path):
    options = {"methods": "ewma", "strategies": "vol-target", "settings": {"task.horizon": horizon}}
    run = volsel.backtest(ROWS, test_start="2012-01-01", refit="never", **options)
    volsel.fit(ROWS, until="2012-01-01", out=tmp_path / "model", **options)
    issued = volsel.signal(tmp_path / "model", ROWS, store=tmp_path, as_of="2013-03-05").table
    rows = run.forecasts[run.forecasts.date == "2013-03-05"]
    assert (issued.level.tolist(), issued.score.tolist()) == (rows.level.tolist(), rows.score.tolist())


def test_it_knows_which_days_are_easy():
    found = volsel.backtest(ROWS, methods="ewma").summary().loc["ewma"]
    assert found.risk < 0.2 < found["risk@100%"] < 0.4
