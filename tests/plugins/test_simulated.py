"""The simulated data obeys its own description."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import volsel
from volsel.plugins.gaussian_mixture import GaussianMixture
from volsel.plugins.regime_switching import RegimeSwitching


@pytest.mark.parametrize(
    ("settings", "informative", "uninformative"),
    [
        ({}, 1, 0.1),
        ({"noise_gap": 0.3}, 0.82, 0.28),
        ({"noise_gap": 0.3, "uninformative_noise": 0.4}, 0.82, 0.64),
    ],
)
def test_labels_are_true_as_often_as_definition_1_says_and_that_gives_the_share_back(
    settings, informative, uninformative
):
    mixture, rng = GaussianMixture(**settings), np.random.default_rng(0)
    true, flags = rng.integers(10, size=100_000), np.arange(100_000) < 30_000
    right = mixture.noisy_labels(true, flags, 10, rng) == true
    assert [right[flags].mean(), right[~flags].mean()] == pytest.approx(
        [informative, uninformative], abs=0.01
    )
    assert mixture.estimated_share(0.3 * informative + 0.7 * uninformative, 10) == pytest.approx(0.3)


@pytest.mark.parametrize(("gap", "kept"), [(0.5, (0.1, 1)), (0.25, (0.325, 0.775))])
def test_the_spread_reverts_in_one_regime_and_wanders_in_the_other(gap, kept):
    data = RegimeSwitching(informative=8000, uninformative=12_000, noise_gap=gap).draw(
        None, np.random.default_rng(0)
    )
    spread, reverting = 3 * np.arctanh(data.features[:, 0].clip(-1 + 1e-15, 1 - 1e-15)), data.informative[:-1]
    slopes = [np.polyfit(spread[:-1][rows], spread[1:][rows], 1)[0] for rows in (reverting, ~reverting)]
    assert slopes == pytest.approx(kept, abs=0.04)
    assert np.array_equal(data.label[:-1], np.diff(spread) > 0)
    assert (data.informative.sum(), len(data.label)) == (8000, 20_000)
    assert np.count_nonzero(np.diff(data.informative)) == pytest.approx(200, abs=10)


def test_the_lstm_selects_reverting_days_and_on_a_pure_random_walk_finds_no_edge():
    def run(informative):
        settings = {"informative": informative, "uninformative": 3000 - informative, "folds": 1}
        return volsel.benchmark(
            "regime-switching", methods="soft-abstain", seeds=1, settings=settings | {"model.rounds": 5}
        )

    result = run(1500)
    figures = result.summary().iloc[0]
    assert figures.precision > result.forecasts.informative.mean() + 0.2
    assert figures.risk < 0.33
    dots = sum(len(x.get_offsets()) for x in result.plot_days().collections[1:])
    assert dots == result.forecasts.query("not share_known").selected.tail(600).sum() > 0
    plt.close("all")
    noise = run(0).summary().iloc[0]
    assert noise.coverage < 0.05
    assert noise["risk@100%"] == pytest.approx(0.5, abs=0.04)
