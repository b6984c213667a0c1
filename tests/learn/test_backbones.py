"""A network for images, and the paper's optimiser."""

from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from tests.learn.problems import image_problem, train
from volsel.config.model import Settings
from volsel.learn.algorithms import confidence
from volsel.learn.optimiser import Adam
from volsel.learn.own_body import Backbone, OwnBodies
from volsel.plugins.backbones import small_cnn


def test_the_papers_optimiser_is_torchs_adam_with_a_rate_that_halves():
    settings = Settings(optimiser="adam", learning_rate=0.1, weight_decay=0.3, halve_after=(1, 3), rounds=4)
    ours, theirs = torch.linspace(-2, 3, 6)[None], torch.linspace(-2, 3, 6)[None].requires_grad_()
    adam, plain = Adam([ours], settings), torch.optim.Adam([theirs], 0.1, weight_decay=0.3)
    halving = torch.optim.lr_scheduler.MultiStepLR(plain, [1, 3], 0.5)
    for epoch in range(4):
        for factors in adam.schedule(torch.tensor([3]), epoch):
            adam.step([ours], [5 * ours.cos()], factors)
            theirs.grad = 5 * theirs.detach().cos()
            plain.step()
        halving.step()
    assert_close(ours, theirs.detach())


@pytest.mark.parametrize("members", [1, 2])
def test_a_backbone_learns_and_an_images_score_depends_on_no_other(members):
    (inputs, targets, informative), shape = image_problem((1, 28, 28), rows=128), (1, 28, 28)
    settings = Settings(network="mlp", hidden=2, members=members, rounds=2, size_weight=0, batch_rows=32)
    classifier = train(confidence, inputs, targets, settings, own=OwnBodies(Backbone(small_cnn, shape)))
    scores = classifier.predict(inputs, torch.arange(128))
    assert (scores.logits.argmax(1) == targets.label)[informative].float().mean() > 0.9
    others = replace(inputs, features=torch.cat([inputs.features[:1], 9 - inputs.features[1:]]))
    assert torch.equal(classifier.predict(others, torch.arange(128)).logits[0], scores.logits[0])
