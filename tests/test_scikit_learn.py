"""Algorithm 1 as a classifier, and the walk-forward as its `cv`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import volsel
from tests.simulate import SAMPLES, panel, trades
from volsel import ConfigError, DataError, SoftAbstainClassifier, UsageError, WalkForward

TRADES = trades(days=1500, classes=3)
X, Y = TRADES[["x0", "x1", "x2", "gate"]], TRADES.outcome.map({0: "down", 1: "flat", 2: "up"})
TRAIN = TRADES.date < "2014-01-01"


@parametrize_with_checks([SoftAbstainClassifier(rounds=3, weight_decay=0.1)])
def test_it_passes_scikit_learns_checks(estimator, check):
    check(estimator)


def test_by_the_papers_rule_it_selects_the_informative_rows():
    fitted = SoftAbstainClassifier(select="beta").fit(X[TRAIN], Y[TRAIN])
    selected, right = fitted.selected(X[~TRAIN]), fitted.predict(X[~TRAIN]) == Y[~TRAIN]
    informative = TRADES.gate[~TRAIN] > 0
    assert informative[selected].mean() > 0.85
    assert selected[informative].mean() > 0.7
    assert fitted.score_samples(X[~TRAIN]).mean() == pytest.approx(right.mean(), abs=0.05)


@pytest.mark.parametrize("rows", [500, 3000])
def test_on_pure_noise_it_promises_little_even_of_the_rows_that_it_selects(rows):
    rng = np.random.default_rng(0)
    noise, label = rng.normal(size=(rows + 3000, 10)), rng.integers(2, size=rows + 3000)
    fitted, later = SoftAbstainClassifier(coverage=0.3).fit(noise[:rows], label[:rows]), noise[rows:]
    assert fitted.score_samples(later)[fitted.selected(later)].mean() < 0.6
    assert fitted.selected(later).mean() == pytest.approx(0.3, abs=2.5 / rows**0.5)


def test_a_class_that_would_be_held_out_whole_is_refused():
    with pytest.raises(ValueError, match="class rare lie together"):
        SoftAbstainClassifier().fit(X[:2000], ["usual"] * 1980 + ["rare"] * 20)


def test_it_may_stand_among_a_backtests_methods():
    result = volsel.backtest(panel(), methods=[SoftAbstainClassifier(rounds=2)], jobs=1)
    assert result.summary().aurc.item() < 0.3


def test_a_watcher_sees_step_4_on_the_rows_that_train_and_changes_nothing():
    rounds, options = [], {"rounds": 3, "eta": 0.5, "settings": {"model.preset": "paper"}}
    watched = SoftAbstainClassifier(**options).fit(X[:1000], Y[:1000], watch=rounds.append)
    _, second, third = rounds
    grown = second.weight * (1 + 0.5 * second.accepted)
    assert 0 < second.accepted.sum() < len(second) == 800
    np.testing.assert_allclose(third.weight, grown / grown.sum())
    assert watched.history_.error.tolist() == pytest.approx([1 - one.was_right.mean() for one in rounds])
    unwatched = SoftAbstainClassifier(**options).fit(X[:1000], Y[:1000])
    assert (watched.score_samples(X) == unwatched.score_samples(X)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rounds": None}, "rounds needs a value"),
        ({"coverage": 20}, "coverage = 20"),
        ({"select": "risk"}, "coverage or beta"),
        ({"settings": {"model.droput": 0.1}}, "Did you mean 'model.dropout'"),
        ({"settings": {"model.rounds": 3}}, "no arguments, and not model.rounds"),
        ({"settings": {"refit": "1q"}}, "not refit"),
        ({"settings": {"model.network": "lstm"}}, "For an LSTM"),
        ({"settings": {"model.members": 30}}, "15 at most"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(options, message):
    with pytest.raises(ConfigError, match=message):
        SoftAbstainClassifier(**options).fit(X[:20], Y[:20])


@pytest.mark.parametrize("options", [{}, {"refit": "2q", "train_window": "2y", "embargo_days": 10}])
def test_the_folds_are_a_backtests(options):
    settings = {"task.horizon": 5}
    folds = volsel.backtest(panel(days=1100), methods="har", settings=settings | options).metrics["folds"]
    features, _ = volsel.load_samples(panel(days=1100), settings=settings)
    times = features.index.to_frame(index=False)
    splits = list(WalkForward(test_start=folds[0]["start"], **options).split(features))
    assert len(splits) == len(folds) > 1
    for (train, test), fold in zip(splits, folds, strict=True):
        assert (len(train), str(times.known_at[train].max().date())) == (
            fold["train_rows"],
            fold["train_last_known"],
        )
        assert times.date[test].between(fold["start"], fold["end"]).all()


def test_no_fold_trains_on_a_label_that_is_not_yet_known():
    rows = TRADES.sample(frac=1, random_state=0, ignore_index=True)
    rows["closed"] = rows.closed.mask(rows.index % 7 == 0)
    splits = list(WalkForward("date", "closed", test_start="2014-01-01").split(rows))
    for (train, test), year in zip(splits, (2014, 2015), strict=True):
        assert set(train) == set(rows.index[rows.closed < f"{year}-01-01"])
        assert set(test) == set(rows.index[rows.date.dt.year == year])
        assert rows.date[train].is_monotonic_increasing


@pytest.mark.parametrize(
    "spelt",
    [
        lambda dates: dates.dt.strftime("%Y-%m-%d").tolist(),
        lambda dates: dates.dt.date,
        lambda dates: (dates + pd.Timedelta(hours=23)).dt.tz_localize("America/New_York"),
        lambda dates: pl.from_pandas(dates).cast(pl.Date),
        lambda dates: pl.from_pandas(dates.dt.tz_localize("Asia/Tokyo")),
    ],
)
def test_dates_of_any_type_give_the_same_folds(spelt):
    expected = WalkForward("date", "closed").split(TRADES)
    found = WalkForward(spelt(TRADES.date), spelt(TRADES.closed)).split(X.to_numpy())
    for one, other in zip(found, expected, strict=True):
        assert [x.tolist() for x in one] == [x.tolist() for x in other]


@pytest.mark.parametrize(
    ("cv", "error", "message"),
    [
        (WalkForward(), UsageError, "no column or index level 'known_at'"),
        (WalkForward("closed", "date"), DataError, "known_at that is before its date"),
        (WalkForward("date", TRADES.closed.dt.tz_localize("UTC")), DataError, "only one of date"),
        (WalkForward("date", "gate"), DataError, "must hold dates"),
        (WalkForward("date", TRADES.closed.dt.strftime("%d/%m/%Y")), DataError, "must hold dates"),
        (WalkForward("date", TRADES.closed[1:]), UsageError, "4,499 values, and X has 4,500 rows"),
        (WalkForward(TRADES.date[::-1], TRADES.closed[::-1]), UsageError, "different orders"),
        (WalkForward("date", "closed", test_start="2010-01-01"), DataError, "no label is known"),
        (WalkForward("date", "closed", refit="often"), ConfigError, "such as 1y"),
    ],
)
def test_times_that_could_leak_or_mislead_are_refused(cv, error, message):
    with pytest.raises(error, match=message):
        list(cv.split(TRADES))


def test_a_nested_search_in_a_pipeline_sees_no_later_row():
    def forecasts(rows):
        features, label = volsel.load_samples(rows)
        model = make_pipeline(StandardScaler(), SoftAbstainClassifier(rounds=2))
        grid = {"softabstainclassifier__beta": [1.0, 3.0]}
        search = GridSearchCV(model, grid, cv=WalkForward(refit="never"), scoring=volsel.neg_aurc)
        cv = WalkForward(test_start="2012-01-01")
        (fitted,) = cross_validate(search, features, label, cv=cv, return_estimator=True)["estimator"]
        return fitted.best_score_, fitted.score_samples(features.loc["2012-01-01":"2012-02-29"]).tolist()

    rows = panel()
    score, scores = forecasts(rows)
    assert -0.4 < score < 0
    assert (score, scores) == forecasts(rows.assign(rv=rows.rv.mask(rows.date > "2012-03-01", rows.rv**1.1)))


def test_the_scorer_ranks_any_classifier_by_its_probabilities():
    features = np.array([[4.0], [3.0], [-2.0], [1.0]])
    fitted = LogisticRegression(fit_intercept=False).fit(features, [1, 1, 0, 1])
    assert volsel.neg_aurc(fitted, features, [1, 0, 0, 0]) == pytest.approx(-0.270833, abs=1e-6)


def test_loans_are_no_plain_samples():
    with pytest.raises(UsageError, match=r"volsel\.backtest"):
        volsel.load_samples(SAMPLES / "loans.csv")


def test_times_in_another_order_than_the_labels_are_refused():
    by_date = TRADES.sort_values("date")
    with pytest.raises(UsageError, match="date and y have their rows in different orders"):
        list(WalkForward(TRADES.date, TRADES.closed).split(by_date[["gate"]].to_numpy(), by_date.outcome))


def test_samples_end_with_the_test_period_and_take_no_setting_of_the_folds():
    features, _ = volsel.load_samples(panel(), settings={"test_end": "2011-03-31"})
    assert features.index[-1][0] == pd.Timestamp("2011-03-31")
    with pytest.raises(ConfigError, match="embargo_days changes no sample"):
        volsel.load_samples(panel(), settings={"embargo_days": 5})
