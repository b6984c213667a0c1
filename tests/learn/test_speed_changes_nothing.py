"""The stacked networks against the plain algorithm, and what trains together against what trains alone."""

from dataclasses import replace
from functools import partial

import pytest
import torch
from torch.testing import assert_close

from tests.learn.plain import plain_soft_abstain
from tests.learn.problems import panel_problem, scores_of
from volsel import TrainingError
from volsel.config.model import PRESETS, Settings
from volsel.learn.algorithms import Shared, confidence, soft_abstain
from volsel.learn.lstm import lstm_states
from volsel.learn.objectives import DeepGambler, SelectiveNet, SelfAdaptive
from volsel.learn.own_body import OwnBodies
from volsel.learn.predictor import Predictor
from volsel.learn.table import Table

QUICK = Settings(hidden=6, rounds=3, batch_rows=32)
# Unlike in rows, in steps, in symbols and in features, as the folds of a backtest are.
FOLDS = [panel_problem(2, 260, 3), panel_problem(4, 300, 5, seed=1), panel_problem(3, 200, 4, seed=2)]
ALGORITHMS = {
    "soft-abstain": soft_abstain,
    "selectivenet": partial(confidence, objective=partial(SelectiveNet, coverage=0.7)),
    "deep-gambler": partial(confidence, objective=DeepGambler),
    "self-adaptive": partial(confidence, objective=SelfAdaptive),
    "own": partial(soft_abstain, own=OwnBodies(selector=lambda width: torch.nn.Linear(width, 3))),
}


@pytest.mark.parametrize(
    "changes", [{}, PRESETS["paper"], {"network": "mlp"}], ids=["default", "paper", "mlp"]
)
def test_the_tuned_algorithm_gives_the_forecasts_of_the_plain_one(changes):
    problem, settings = panel_problem(), replace(Settings(), **changes)
    plain = plain_soft_abstain(problem, settings)
    (tuned,) = soft_abstain(Table([problem], 2), settings)
    assert_close(scores_of(tuned, problem), plain, atol=1e-4, rtol=0)
    (without_step_4,) = soft_abstain(Table([problem], 2), replace(settings, eta=0))
    assert (scores_of(without_step_4, problem) - plain).abs().max() > 0.01


@pytest.mark.parametrize("days", [1, 4])
def test_the_lstms_gradient_is_its_slope(days):
    shapes, generator = [(2, 12, days, 5), (2, 12, 5), (2, 12, 3)], torch.Generator().manual_seed(0)
    inputs = [
        torch.randn(shape, generator=generator, dtype=torch.float64).requires_grad_() for shape in shapes
    ]
    assert torch.autograd.gradcheck(lstm_states, inputs, fast_mode=True)


@pytest.mark.parametrize("name", ALGORITHMS)
def test_folds_that_train_together_end_as_they_do_alone(name):
    together = ALGORITHMS[name](Table(FOLDS, 2), QUICK)
    for fold, classifier in zip(FOLDS, together, strict=True):
        (alone,) = ALGORITHMS[name](Table([fold], 2), QUICK)
        assert_close(scores_of(classifier, fold), scores_of(alone, fold), atol=1e-4, rtol=0)


def test_a_later_fold_in_the_stack_changes_no_bit_of_an_earlier_one():
    early, late = FOLDS[:2]
    flipped = replace(
        late.targets, label=late.targets.label.flip(0).clamp(min=0), size=late.targets.size.flip(0)
    )
    flipped = replace(flipped, label=flipped.label.where(late.targets.known, -1))
    other = replace(late, inputs=replace(late.inputs, features=-3 * late.inputs.features), targets=flipped)
    one, two = (soft_abstain(Table([early, fold], 2), QUICK) for fold in (late, other))
    assert torch.equal(scores_of(one[0], early), scores_of(two[0], early))
    assert not torch.equal(scores_of(one[1], late), scores_of(two[1], late))


def test_a_fold_that_fails_in_a_stack_is_named():
    broken = replace(FOLDS[1], inputs=replace(FOLDS[1].inputs, features=FOLDS[1].inputs.features / 0))
    with pytest.raises(TrainingError) as caught:
        confidence(Table([FOLDS[0], broken], 2), replace(QUICK, linear_start=False))
    assert caught.value.problem == 1


@pytest.mark.parametrize(
    ("changes", "epochs_left"),
    [({}, 2), ({"eta": 0}, 0), ({"warm_up": 0, "dropout": 0.3}, 3), ({"rounds": 1}, 0)],
)
def test_confidence_goes_on_from_algorithm_1s_predictor_to_the_same_bits(monkeypatch, changes, epochs_left):
    table, settings, shared = Table(FOLDS[:1], 2), replace(QUICK, **{"rounds": 4} | changes), Shared()
    (alone,) = confidence(table, settings)
    soft_abstain(table, settings, shared=shared)
    epochs, train = [], Predictor.train_epoch
    monkeypatch.setattr(Predictor, "train_epoch", lambda *arguments: epochs.append(train(*arguments)))
    (continued,) = confidence(table, settings, shared=shared)
    assert len(epochs) == epochs_left
    assert torch.equal(scores_of(continued, FOLDS[0]), scores_of(alone, FOLDS[0]))


def test_an_own_module_is_trained():
    table, own = Table(FOLDS[:1], 2), OwnBodies(lambda width: torch.nn.GRU(width, 3, batch_first=True))
    still, trained = (
        confidence(table, replace(QUICK, learning_rate=rate, weight_decay=0), own)[0].members[0].own_body
        for rate in (1e-8, 1e-2)
    )
    pairs = zip(still.parameters(), trained.parameters(), strict=True)
    assert all((before - after).abs().max() > 0.01 for before, after in pairs)
