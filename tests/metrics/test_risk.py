import datetime as dt
import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st

from volsel.metrics.figures import evaluate
from volsel.metrics.risk import RiskCoverage, calibration_error
from volsel.tasks.variance import Direction


@pytest.mark.parametrize(
    ("scores", "losses", "aurc", "augrc"),
    [
        ([4, 3, 2, 1], [0, 1, 0, 1], (0 + 1 / 4 + 5 / 12 + 5 / 12) / 4, 0.1875),
        ([1, 1, 1, 1], [0, 0, 1, 1], 0.5, 0.25),
        ([3, 2, 2, 1], [0.1, 0.4, 0.2, 0.9], 0.1875, 0.125),
    ],
)
def test_the_areas_by_hand(scores, losses, aurc, augrc):
    assert RiskCoverage.of(scores, losses).augrc == pytest.approx(augrc)
    assert RiskCoverage.of(scores, losses).aurc == pytest.approx(aurc)


@pytest.mark.parametrize(("coverage", "risk"), [(0.02, 0), (0.25, 0), (0.5, 0.25), (0.75, 1 / 3), (1, 0.5)])
def test_tied_rows_share_their_loss(coverage, risk):
    assert RiskCoverage.of([3, 2, 2, 1], [0, 0, 1, 1]).risk_at(coverage) == pytest.approx(risk)


@given(st.lists(st.tuples(st.integers(0, 3), st.booleans()), min_size=1))
def test_the_order_of_rows_flatters_no_curve(rows):
    one, other = (RiskCoverage.of(*zip(*order, strict=True)) for order in (rows, sorted(rows)))
    assert (one.aurc, one.risk_at(0.2)) == pytest.approx((other.aurc, other.risk_at(0.2)))


def test_a_score_that_is_not_finite_is_refused():
    with pytest.raises(ValueError, match="finite"):
        RiskCoverage.of([1, math.nan], [0, 1])


def test_unlabelled_rows_count_nowhere_and_an_empty_selection_has_no_risk():
    rows = pl.DataFrame(
        {
            "fold": [0, 0, 0, 1, 1],
            "label": [1, 0, None, 1, 1],
            "prediction": [1, 1, 0, 1, 0],
            "score": [0.9, 0.8, 0.9, 0.6, 0.5],
            "method": "m",
            "symbol": "A",
            "date": dt.date(2010, 1, 4),
            "known_at": dt.date(2010, 1, 4),
            "selected": [True, True, True, False, False],
        }
    )
    figures = evaluate(rows, ["m"], Direction())["methods"]["m"]
    assert (figures["risk"], figures["coverage"], figures["labelled_rows"]) == (0.5, 0.5, 4)
    assert figures["expected_risk"] == pytest.approx(0.15)
    assert [(fold["risk"], fold["coverage"]) for fold in figures["folds"]] == [(0.5, 1), (None, 0)]


def test_the_calibration_error_by_hand():
    scores = np.repeat([0.6, 0.9], [10, 30])
    was_right = np.r_[np.arange(10) < 8, np.arange(30) < 24]
    assert calibration_error(scores, was_right) == pytest.approx(0.25 * 0.2 + 0.75 * 0.1)


def test_row_by_row_a_tie_has_the_mean_curve_of_its_orders():
    tied = RiskCoverage.of([2, 1, 1, 1], [0, 1, 0, 1]).row_by_row(4)
    np.testing.assert_allclose(tied.risk, [0, (2 / 3) / 2, (4 / 3) / 3, 2 / 4])
