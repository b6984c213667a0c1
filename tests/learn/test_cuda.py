"""On a real GPU. These need only torch and numpy: `pytest --noconftest tests/learn/test_cuda.py`."""

import os
import pickle
import subprocess
import sys
from dataclasses import replace
from functools import partial

import pytest
import torch
from torch.testing import assert_close

from tests.learn.problems import image_problem, panel_problem, scores_of
from tests.learn.test_speed_changes_nothing import ALGORITHMS, FOLDS, QUICK
from volsel import TryLaterError
from volsel.learn.algorithms import soft_abstain
from volsel.learn.device import working_on
from volsel.learn.own_body import Backbone, OwnBodies
from volsel.learn.table import Problem, Table
from volsel.plugins.backbones import resnet18, small_cnn, vgg16

pytestmark = pytest.mark.cuda
CUDA = torch.device("cuda")


@pytest.mark.parametrize("graphs", [False, True])
@pytest.mark.parametrize("name", ALGORITHMS)
def test_folds_together_on_the_gpu_end_close_to_the_cpus(name, graphs):
    on_gpu = ALGORITHMS[name](Table(FOLDS, 2, CUDA), replace(QUICK, cuda_graphs=graphs))
    for fold, classifier in zip(FOLDS, on_gpu, strict=True):
        (on_cpu,) = ALGORITHMS[name](Table([fold], 2), QUICK)
        assert (scores_of(classifier, fold, CUDA) - scores_of(on_cpu, fold)).abs().mean() < 0.005


def test_dropout_and_noise_repeat_and_leave_the_callers_generator_alone():
    state, settings = torch.cuda.get_rng_state(), replace(QUICK, dropout=0.3, input_noise=0.5)
    one, other = (soft_abstain(Table(FOLDS, 2, CUDA), settings)[0] for _ in range(2))
    assert_close(scores_of(one, FOLDS[0]), scores_of(other, FOLDS[0]), atol=1e-4, rtol=0)
    assert torch.equal(state, torch.cuda.get_rng_state())


def test_a_model_from_the_gpu_loads_and_forecasts_where_there_is_none():
    fold = panel_problem()
    (classifier,) = soft_abstain(Table([fold], 2, CUDA), QUICK)
    code = (
        "import pickle, sys, torch; model, inputs = pickle.load(sys.stdin.buffer); "
        "print(model.predict(inputs, torch.arange(900)).log_odds.mean().item())"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", code],
        input=pickle.dumps((classifier, fold.inputs)),
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
    )
    assert float(printed) == pytest.approx(scores_of(classifier, fold, CUDA)[:, 2].mean().item(), abs=1e-4)


@pytest.mark.parametrize(("mixed", "graphs"), [(False, False), (False, True), (True, True)])
@pytest.mark.parametrize(
    ("build", "shape"),
    [(small_cnn, (1, 28, 28)), (resnet18, (3, 32, 32)), (partial(vgg16, side=32), (1, 32, 32))],
)
def test_each_backbone_learns_in_the_precision_that_was_asked_for(build, shape, mixed, graphs):
    kinds = set()

    def watched(width):
        module = build(width)
        module.register_forward_hook(lambda _, __, out: kinds.update([out.dtype] * out.is_cuda))
        return module

    backbone, (inputs, targets, _) = Backbone(watched, shape, replayable=True), image_problem(shape, 1600)
    settings = replace(QUICK, network="mlp", members=1, size_weight=0, learning_rate=2e-3, weight_decay=0.1)
    settings = replace(settings, hidden=8, rounds=5, mixed_precision=mixed, cuda_graphs=graphs)
    (classifier,) = soft_abstain(
        Table([Problem(inputs, targets, [0])], 2, CUDA), settings, OwnBodies(backbone, backbone)
    )
    assert kinds == {torch.bfloat16 if mixed else torch.float32}
    inputs, targets, informative = image_problem(shape, seed=1)
    for device in (CUDA, torch.device("cpu")):
        scores = classifier.predict(inputs, torch.arange(400), device)
        assert (scores.logits.argmax(1) == targets.label)[informative].float().mean() > 0.98
        assert scores.log_odds[informative].median() > scores.log_odds[~informative].quantile(0.9)


def test_a_full_gpu_is_a_clear_error():
    with pytest.raises(TryLaterError, match="the GPU ran out of memory"), working_on(CUDA):
        torch.empty(2**45, device=CUDA)
