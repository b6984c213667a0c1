"""No test row has a say in a benchmark's fits or thresholds, and no later day in a forecast."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import volsel
from volsel.plugins import regime_switching
from volsel.plugins.gaussian_mixture import GaussianMixture
from volsel.plugins.regime_switching import RegimeSwitching

FORECAST = ["method", "share_known", "fold", "row", "prediction", "raw_score", "threshold", "selected"]
TINY = {"informative": 300, "uninformative": 300, "model.rounds": 3, "model.hidden": 4}
SERIES = TINY | {"folds": 2, "regime_days": 20, "model.burn_in": 2, "model.stretch": 3, "model.window": 4}


def forecasts(name, settings):
    return volsel.benchmark(name, settings=settings, seeds=1, jobs=1).forecasts[FORECAST]


@pytest.mark.parametrize(
    ("name", "kind", "settings", "unknown_from", "cut"),
    [
        ("gaussian-mixture", GaussianMixture, TINY, 600, 1000),
        ("regime-switching", RegimeSwitching, SERIES, 449, 500),
    ],
)
def test_later_rows_and_labels_not_yet_known_change_no_forecast(
    monkeypatch, name, kind, settings, unknown_from, cut
):
    """The last fold of the series starts on day 450, which is when the label of day 449 becomes known."""
    before, draw = forecasts(name, settings), kind.draw

    def rewritten(*arguments):
        data = draw(*arguments)
        row = np.arange(len(data.label))
        return replace(
            data,
            features=np.where((row >= cut)[:, None], 9 - 5 * data.features, data.features),
            label=np.where(row >= unknown_from, 1 - data.label, data.label),
            informative=data.informative | (row >= unknown_from),
        )

    monkeypatch.setattr(kind, "draw", rewritten)
    after = forecasts(name, settings)
    pd.testing.assert_frame_equal(after[after.row < cut], before[before.row < cut], check_exact=True)
    assert not np.allclose(after.raw_score, before.raw_score)


def test_the_spreads_features_look_only_backwards():
    spread = np.random.default_rng(0).normal(size=50).cumsum()
    assert np.array_equal(
        regime_switching.features_of(spread[:30]), regime_switching.features_of(spread)[:30]
    )


def test_a_series_that_trains_on_its_future_is_refused():
    data = RegimeSwitching().draw(None, np.random.default_rng(0))
    backwards = replace(data.splits[0], train=data.splits[1].test)
    with pytest.raises(ValueError, match="later than one that it tests"):
        replace(data, splits=[backwards]).check(series=True)
