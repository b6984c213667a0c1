"""The figures, the thresholds and the folder of a benchmark's run."""

import json
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import precision_score, recall_score

import volsel
from tests.manual.pages import page, snippet
from tests.simulate import panel
from volsel.benchmarks import Split
from volsel.benchmarks.figures import curve_of, figures_of
from volsel.benchmarks.runner import Runner, threshold_for_share
from volsel.plugins.gaussian_mixture import GaussianMixture
from volsel.registry import NETWORKS
from volsel.reporting.benchmark_tables import cautions

QUICK = {"informative": 240, "uninformative": 360, "model.rounds": 3, "model.beta": 2}


def run(settings=QUICK, **options):
    return volsel.benchmark("gaussian-mixture", settings=settings, **{"seeds": 1, "jobs": 1} | options)


@pytest.fixture(scope="module")
def result():
    return run(
        QUICK | {"model.rounds": 16, "model.beta": 3, "model.selector_learning_rate": 0.03},
        seeds=2,
        sweep={"eta": [0, 2]},
    )


def test_figures_by_hand_and_a_seed_that_selects_nothing():
    rows = pl.DataFrame(
        {
            "seed": [0] * 4 + [1] * 4 + [2] * 4,
            "informative": [True, True, False, False] * 3,
            "prediction": [1, 0, 1, 0] * 3,
            "raw_score": [4.0, 3, 2, 1] * 3,
            "selected": np.array([1, 1, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0], bool),
        }
    ).with_columns(method=pl.lit("m"), share_known=False, label=1)
    figures = figures_of(rows)["m"]
    expected = {"risk": 1 / 6, "precision": 5 / 6, "recall": 1 / 2, "coverage": 1 / 3, "aurc": 0.270833}
    assert {name: figures[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert (figures["spread"]["recall"], figures["seeds"][2]["risk"], figures["share_known"]) == (
        0.5,
        None,
        None,
    )
    assert figures["own_rule"]["risk"] == 0.5
    (caution,) = cautions({"benchmark": {"cautions": []}, "methods": {"m": figures}, "sweeps": {}})
    assert "selected nothing in 1 of 3 seeds" in caution


def test_one_score_for_all_the_noise_does_not_flatter_the_aurc():
    """A fifth is always right, and the rest wrong nine times in ten: the area is 0.72 − 0.18 log 5."""
    row = np.arange(5000)
    rows = pl.DataFrame(
        {"raw_score": (row < 1000) * 1.0, "label": (row >= 1000) & (row % 10 > 0), "prediction": False}
    )
    assert curve_of(rows).aurc == pytest.approx(0.72 - 0.18 * np.log(5), abs=1e-4)


@pytest.mark.parametrize(("share", "kept"), [(0, 0), (0.1, 10), (0.25, 20), (0.7, 100), (1, 100)])
def test_nor_does_a_share_a_little_too_high_let_all_that_noise_in(share, kept):
    scores = np.r_[np.arange(1.0, 21), np.zeros(80)]
    assert np.sum(scores >= threshold_for_share(scores, share)) == kept


@pytest.mark.parametrize("known", [False, True])
def test_every_methods_figures_follow_from_its_forecasts(result, known):
    summary = result.summary("share_known" if known else "share_unknown")
    assert list(summary.index) == [*NETWORKS, "svm"]
    for method, rows in result.forecasts.query("share_known == @known").groupby("method"):
        seeds = pd.DataFrame(
            {
                "risk": (x.prediction != x.label)[x.selected].mean(),
                "precision": precision_score(x.informative, x.selected),
                "recall": recall_score(x.informative, x.selected),
            }
            for _, x in rows.groupby("seed")
        )
        assert summary.loc[method, seeds.columns].tolist() == pytest.approx(seeds.mean().tolist())
        assert summary.loc[method, "recall_spread"] == pytest.approx(seeds.recall.std())


def test_algorithm_1_and_the_svms_find_the_informative_clouds_by_their_own_rule(result):
    own = result.forecasts.query("method in ('soft-abstain', 'svm') and not share_known")
    assert own.selected.equals(own.raw_score > 0)
    summary = result.summary().loc[["soft-abstain", "svm"]]
    assert (summary.precision > 0.8).all()
    assert (summary.recall > 0.9).all()


def test_rivals_select_the_share_that_they_are_told(result):
    facts = result.metrics["benchmark"]
    assert facts["share"] == 0.4 != facts["estimated_share"] == pytest.approx(0.4, abs=0.1)
    assert result.summary("share_known").coverage.tolist() == pytest.approx([0.4] * 6, abs=0.05)
    rivals = result.summary().coverage[list(list(NETWORKS)[1:])]
    assert rivals.tolist() == pytest.approx([facts["estimated_share"]] * 4, abs=0.05)


def test_step_4_moves_weight_to_informative_rows_unless_eta_is_0():
    def weights(eta):
        settings = QUICK | {"model.rounds": 20, "model.warm_up": 8, "model.eta": eta}
        return run(settings, methods="soft-abstain").metrics["benchmark"]["informative_weight"][0]

    moved = weights(2)
    assert weights(0) == pytest.approx([0.4] * 20)
    assert moved[:9] == pytest.approx([0.4] * 9)  # the warm-up
    assert 0.55 < moved[-1] <= 4 * 0.4 / (4 * 0.4 + 0.6) + 1e-9  # with weights at most 4 apart


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("share", "share", 0.7),
        ("noise_gap", "noise_gap", 0.3),
        ("beta", "model.beta", 5),
        ("eta", "model.eta", 0),
    ],
)
def test_a_point_of_a_sweep_is_the_run_with_that_setting(name, key, value):
    settings = {"model.rounds": 3} | ({} if name == "share" else QUICK)
    swept = run(settings, methods="soft-abstain", sweep={name: [value]}).metrics
    alone = run(settings | {key: value}, methods="soft-abstain").metrics["methods"]
    assert swept["sweeps"][name] == [{"value": value, "methods": alone}]
    assert swept["methods"] != alone


def test_the_share_can_be_estimated_early_and_the_rivals_warm_up_on_cross_entropy():
    def plain(settings):
        return run(QUICK | {"model.optimiser": "adam"} | settings, methods="confidence").metrics["benchmark"]

    early = plain({"estimate_after": 1})["estimated_share"]
    assert early == plain({"model.rounds": 1})["estimated_share"] != plain({})["estimated_share"]
    cold, warm = (run(QUICK | {"rival_warm_up": x}, methods="selectivenet").forecasts for x in (0, 0.5))
    assert not np.allclose(cold.raw_score, warm.raw_score)


def test_by_its_own_rule_confidence_accepts_what_beta_does():
    one, other = (run(QUICK | {"model.beta": x}, methods="confidence") for x in (1, 3))
    assert one.summary("own_rule").coverage.item() == 1  # of two classes, one is always above ½
    likelier = (one.forecasts.query("not share_known").raw_score > np.log(3)).mean()
    assert other.summary("own_rule").coverage.item() == pytest.approx(likelier) != 1


def changed(monkeypatch, change):
    draw = GaussianMixture.draw
    monkeypatch.setattr(GaussianMixture, "draw", lambda *arguments: change(draw(*arguments)))


def test_with_the_share_unknown_no_method_sees_which_rows_are_informative(monkeypatch):
    columns = ["method", "prediction", "raw_score", "threshold", "selected"]
    before = run().forecasts.query("not share_known")[columns].reset_index(drop=True)
    changed(monkeypatch, lambda data: replace(data, informative=None))
    blind = run()
    pd.testing.assert_frame_equal(blind.forecasts[columns], before)
    assert blind.summary()[["precision", "recall"]].isna().all(axis=None)
    with pytest.raises(volsel.UsageError, match="has no view"):
        blind.summary("share_known")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda data: replace(data, splits=[Split(np.arange(600), np.arange(599, 700))]),
            "twice in one split",
        ),
        (lambda data: replace(data, splits=data.splits * 2), "tested twice"),
        (lambda data: replace(data, splits=[Split(np.arange(600), np.array([-1]))]), "row numbers"),
        (lambda data: replace(data, features=data.features * np.nan), "finite"),
        (lambda data: replace(data, label=data.label + 1), "labels from 0 to 1"),
        (lambda data: replace(data, informative=data.informative * 1), "one boolean"),
        (lambda data: replace(data, label=np.random.default_rng().permutation(data.label)), "two data sets"),
        (lambda data: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_faulty_draw_is_refused_before_training(monkeypatch, change, message):
    changed(monkeypatch, change)
    monkeypatch.delattr(Runner, "run")
    with pytest.raises(volsel.ConfigError, match=f"gaussian-mixture failed.*{message}"):
        run()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"settings": {"model.gambler_reward": 2.2}}, "between 1 and the 2 classes"),
        ({"sweep": "eta", "methods": "svm"}, "eta = 0 of the sweep: it needs soft-abstain"),
        ({"sweep": "eta=-1"}, "eta = -1.0: .* greater than"),
        ({"sweep": "share=2"}, "share = 2"),
    ],
)
def test_so_is_a_setting_that_could_not_finish(monkeypatch, options, message):
    monkeypatch.delattr(Runner, "run")
    with pytest.raises(volsel.ConfigError, match=message):
        run(**options)


def test_its_configuration_repeats_it_to_the_bit_in_two_workers(tmp_path):
    first = run(out=tmp_path, methods="soft-abstain,selectivenet,svm")
    volsel.benchmark(tmp_path / "config.toml", out=tmp_path, jobs=2)
    assert json.loads((tmp_path / "metrics.json").read_text()) == first.metrics
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "forecasts.parquet"), first.forecasts)


def test_a_benchmark_and_a_backtest_never_replace_each_other(tmp_path):
    run(out=tmp_path / "a", methods="svm")
    volsel.backtest(panel(), out=tmp_path / "b", methods="har")
    with pytest.raises(volsel.UsageError, match="holds a backtest"):
        run(out=tmp_path / "b", methods="svm")
    with pytest.raises(volsel.UsageError, match="holds a benchmark"):
        volsel.backtest(panel(), out=tmp_path / "a", methods="har")
    with pytest.raises(volsel.ConfigError, match="holds a benchmark"):
        volsel.load_run(tmp_path / "a")


def test_the_plots_show_the_runs_own_figures(result):
    assert (
        result.plot_weights().lines[1].get_ydata().tolist()
        == result.metrics["benchmark"]["informative_weight"][1]
    )
    recalls = [point["methods"]["soft-abstain"]["recall"] for point in result.metrics["sweeps"]["eta"]]
    assert result.plot_sweep("eta", "recall").lines[0].get_ydata().tolist() == recalls
    assert result.plot_risk_coverage().lines[0].get_ydata()[-1] == pytest.approx(
        result.summary()["risk@100%"].iloc[0]
    )
    mesh = result.plot_regions("svm").collections[0]
    corners = mesh.get_coordinates()[:-1, :-1].reshape(-1, 2)
    centres = 4 * np.exp(2j * np.pi * (np.arange(8) + 0.5) / 8)
    nearest = np.abs(corners @ [1, 1j] - centres[:, None]).argmin(1)
    assert mesh.get_array().ravel()[nearest].tolist() == [None, 1, None, 0, None, 0, None, 1]
    for plot, message in (
        (result.plot_images, "Use plot_regions"),
        (lambda: result.plot_sweep("beta"), "It has eta"),
    ):
        with pytest.raises(volsel.UsageError, match=message):
            plot()
    plt.close("all")


def test_the_manuals_example_runs_and_names_every_plot_and_column(result):
    exec(snippet("benchmarks.md", "python"), names := {})
    plt.close("all")
    assert list(names["result"].metrics["sweeps"]) == ["beta"]
    names = [*(name for name in dir(result) if name.startswith("plot_")), *result.forecasts]
    assert [name for name in names if f"`{name}`" not in page("benchmarks.md")] == []
