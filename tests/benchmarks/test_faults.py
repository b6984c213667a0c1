"""A plugin's mistakes are named. None gives a figure, and none costs a finished training."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import volsel
from volsel.benchmarks import Benchmark, Source, layers
from volsel.learn.own_body import Backbone
from volsel.plugins.gaussian_mixture import GaussianMixture

QUICK = {"informative": 60, "uninformative": 60, "model.rounds": 2}


@pytest.fixture
def run(monkeypatch):
    def run(members, methods="confidence", settings=QUICK, **options):
        kind = type("Mine", (GaussianMixture,), {"__module__": __name__} | members)
        monkeypatch.setattr(layers, "find", lambda name: kind)
        return volsel.benchmark(
            "mine", methods=methods, settings=settings, **{"seeds": 1, "jobs": 1} | options
        )

    return run


def backbone(*layers, shape=(2,)):
    return {"backbone": lambda self: Backbone(lambda width: nn.Sequential(*layers), shape)}


def rule(scorer):
    return {"rules": {"rule": lambda *training: scorer}}


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"load": lambda *_: Source(facts={"rows": np.int64(1)})}, "not JSON serializable"),
        ({"load": lambda *_: Source(lambda: 1)}, "pickle|local object"),
        ({"load": lambda *_: Source(cautions="Oops")}, "list of sentences"),
        ({"load": lambda *_: {}["key"]}, r"in test_faults.py at line \d+: KeyError"),
        ({"published": lambda self: 1 / 0}, "ZeroDivisionError"),
        ({"estimated_share": lambda *_: -0.1}, "from 0 to 1"),
        ({"defaults": {"model.round": 1}}, "Did you mean 'model.rounds'"),
        ({"backbone": lambda self: nn.Linear(2, 2)}, "must give a Backbone"),
        (backbone(nn.Flatten(), shape=(1, 2)), r"that of a row, \(2,\)"),
        (backbone(nn.Unflatten(1, (1, 2))), r"must give \(batch, width\)"),
        (backbone(nn.BatchNorm1d(2, track_running_stats=False)), "depends on other rows"),
    ],
)
def test_before_training(run, monkeypatch, members, message):
    monkeypatch.delattr("volsel.benchmarks.runner.Runner.run")
    with pytest.raises(volsel.ConfigError, match=message):
        run(members)


@pytest.mark.parametrize(
    "scorer",
    [lambda x: (np.sign(x[:, 0]), x[:, 1]), lambda x: (x[:, 0], x[:, 1] > 0), lambda x: (x[:, :1] > 0, 1)],
)
def test_a_rule_must_give_classes_and_scores(run, scorer):
    with pytest.raises(volsel.ConfigError, match=r"the method rule failed.*a class from 0 to 1"):
        run(rule(scorer), "rule")


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"__annotations__": {"seed": int}, "seed": 1}, "own keys"),
        ({"__annotations__": {"series": bool}, "series": True}, "ClassVar"),
        ({"rules": {"confidence": None}}, "own methods"),
        ({"rules": {"smooth": None}, "series": True}, "all the test rows at once"),
    ],
)
def test_when_the_class_is_made(members, message):
    with warnings.catch_warnings(action="ignore"), pytest.raises(TypeError, match=message):
        type("Mine", (Benchmark,), {"__module__": __name__} | members)


def test_one_pretrained_module_carries_nothing_from_seed_to_seed(run):
    layer = nn.Linear(2, 4)
    before = layer.weight.detach().clone()
    both, alone = run(backbone(layer), seeds=2).forecasts, run(backbone(layer), seed=1).forecasts
    assert both.query("seed == 1").raw_score.tolist() == alone.raw_score.tolist()
    assert torch.equal(layer.weight, before)


def test_pandas_columns_are_read_by_position_and_a_default_share_counts(run):
    def draw(self, *arguments):
        data = GaussianMixture.draw(self, *arguments)
        backwards = np.arange(len(data.label))[::-1]
        return replace(data, features=pd.DataFrame(data.features), label=pd.Series(data.label, backwards))

    members = rule(lambda x: (x[:, 0] > 0, x[:, 1])) | {"defaults": {"share": 0.2}}
    ours, plain = (run(members | more, "rule", settings={}).metrics for more in ({"draw": draw}, {}))
    assert ours == plain
    assert (plain["benchmark"]["share"], plain["benchmark"]["majority_risk"]) == (
        0.2,
        pytest.approx(0.5, abs=0.03),
    )
