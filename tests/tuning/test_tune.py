import datetime as dt
import subprocess
import sys

import pandas as pd
import pytest
from filelock import FileLock

import volsel
from tests.simulate import TINY, panel, trades
from volsel.config.merge import build_config
from volsel.models.neural import SoftAbstain
from volsel.registry import METHODS
from volsel.tuning.journal import Journal, distribution

UNTIL = "2012-01-01"
FRAME = panel(days=800)


def tune(out, frame=FRAME, **options):
    defaults = {"until": UNTIL, "trials": 4, "folds": 2, "refit": "2q", "settings": TINY}
    return volsel.tune(frame, out=out, **defaults | options)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("tune") / "tuned.toml"


@pytest.fixture(scope="module")
def tuned(out):
    return tune(out)


def test_the_best_trial_is_written_and_is_a_plain_backtest_of_the_inner_folds(tuned):
    assert (tuned.first_test, tuned.last_test) == (dt.date(2010, 12, 31), dt.date(2011, 12, 30))
    assert tuned.trials.aurc.nunique() == 4
    settings = tuned.config.model_dump() | {"tuned_until": None, "test_start": tuned.first_test}
    run = volsel.backtest(FRAME[FRAME.date < UNTIL], settings=settings, methods="soft-abstain")
    assert run.summary().aurc.item() == tuned.trials.aurc.min()


def test_a_key_that_was_given_is_held(tuned):
    assert "model.hidden" not in tuned.trials
    assert tuned.config.model.hidden == 6


def test_rows_from_the_date_on_change_no_trial(tuned, tmp_path):
    later = FRAME.date >= UNTIL
    changed = FRAME.assign(rv=FRAME.rv.mask(later, 1e-9), ret=FRAME.ret.mask(later, 0.05))
    pd.testing.assert_frame_equal(tune(tmp_path / "a.toml", changed).trials, tuned.trials, check_exact=True)


def test_an_interrupted_search_resumes_and_ends_as_an_unbroken_one(tuned, tmp_path, monkeypatch, capfd, jobs):
    add = Journal.add

    def stop_after_the_second(journal, *trial):
        add(journal, *trial)
        if len(journal.trials) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(Journal, "add", stop_after_the_second)
    out = tmp_path / "what? 100% #1" / "a.toml"
    with pytest.raises(KeyboardInterrupt):
        tune(out)
    assert not out.exists()
    pd.testing.assert_frame_equal(tune(out).trials, tuned.trials, check_exact=True)
    assert len(jobs) == 4 * 2
    assert out.with_name("a.toml.trials.db").exists()
    assert capfd.readouterr() == ("", "")


def test_neither_the_workers_nor_a_stop_within_a_wave_change_a_search(tmp_path):
    """Past ten trials, each suggestion depends on earlier results."""
    options = {"methods": "lightgbm", "folds": 1, "settings": {"lightgbm.trees": 10}}
    whole = tune(tmp_path / "a.toml", trials=19, jobs=2, **options)
    tune(tmp_path / "b.toml", trials=17, jobs=1, **options)
    pd.testing.assert_frame_equal(
        tune(tmp_path / "b.toml", trials=19, jobs=1, **options).trials, whole.trials
    )


def test_with_several_seeds_a_trial_has_their_mean_aurc(tuned, tmp_path):
    second, both = (
        tune(tmp_path / "a.toml", trials=1, **x).trials.aurc[0] for x in ({"seed": 1}, {"seeds": 2})
    )
    assert both == pytest.approx((tuned.trials.aurc[0] + second) / 2, abs=1e-12)
    assert both != second


def test_a_trial_that_diverges_is_recorded_and_the_search_goes_on(tmp_path, monkeypatch):
    rates = [{}, {"model.learning_rate": 1e20}, {"model.learning_rate": 0.02}]
    monkeypatch.setattr(SoftAbstain, "space", {"model.learning_rate": (0.0, 1e30)})
    monkeypatch.setattr(Journal, "suggest", lambda self, number, *_: rates[number])
    assert (tune(tmp_path / "a.toml", trials=3, folds=1).trials.aurc < 1).tolist() == [True, False, True]


def test_trials_on_other_data_are_not_resumed(tmp_path):
    first, second = (tune(tmp_path / "a.toml", panel(days=800, seed=seed), trials=1) for seed in (0, 1))
    assert first.trials.aurc[0] != second.trials.aurc[0]


@pytest.mark.usefixtures("tuned")
@pytest.mark.parametrize(
    "options",
    [
        {"test_start": "2011-12-31"},
        {"test_end": "2011-12-31"},
        {"test_start": "2011-06-01", "settings": {"tuned_until": "2011-01-01"}},
    ],
)
def test_a_backtest_before_the_date_is_refused(out, options):
    with pytest.raises(volsel.ConfigError, match="2012-01-01"):
        volsel.backtest(FRAME, config=out, **options)


@pytest.mark.usefixtures("tuned")
def test_the_date_stays_with_the_runs_own_configuration_and_with_a_second_search(out, tmp_path):
    run = volsel.backtest(FRAME, config=out, methods="har", out=tmp_path)
    assert run.forecasts.date.min() == pd.Timestamp("2012-01-02")
    with pytest.raises(volsel.ConfigError, match="tuned on the data before 2012-01-01"):
        volsel.backtest(FRAME, config=tmp_path / "config.toml", test_start="2011-07-01")
    with pytest.raises(volsel.ConfigError, match="already tuned"):
        tune(tmp_path / "again.toml", config=out, until="2011-10-01")


@pytest.mark.usefixtures("tuned")
def test_a_file_that_the_user_wrote_or_edited_is_not_overwritten(out, tmp_path):
    for text in ("seed = 3\n", out.read_text() + "# my note\n"):
        (tmp_path / "a.toml").write_text(text)
        with pytest.raises(volsel.UsageError, match="would be overwritten"):
            tune(tmp_path / "a.toml")
        assert (tmp_path / "a.toml").read_text() == text


def test_a_second_search_at_once_or_a_damaged_record_is_refused(tmp_path):
    with FileLock(tmp_path / ".a.toml.lock"), pytest.raises(volsel.TryLaterError):
        tune(tmp_path / "a.toml")
    (tmp_path / "a.toml.trials.db").write_text("no database, whatever its name says")
    with pytest.raises(volsel.ConfigError, match="Move it away"):
        tune(tmp_path / "a.toml")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "har"}, "nothing to tune"),
        ({"until": "2009-01-01"}, "no label is known"),
        ({"folds": 5}, "fewer --folds"),
        ({"until": "1/2/2012"}, "until.*year first"),
        ({"settings": {"test_start": "2011-06-01"}}, "would flatter"),
        ({"trials": 0}, "trials must be"),
    ],
)
def test_a_search_that_cannot_work_is_refused(tmp_path, options, message):
    with pytest.raises(volsel.VolselError, match=message):
        tune(tmp_path / "a.toml", **options)


@pytest.mark.parametrize("end", ["low", "high"])
@pytest.mark.parametrize("method", [name for name in METHODS.names() if METHODS.find(name).space])
def test_the_ends_of_each_range_are_valid_settings(method, end):
    settings = {key: getattr(distribution(x), end, True) for key, x in METHODS.find(method).space.items()}
    stored = build_config(settings).model_dump()
    assert {key: stored[key.split(".")[0]][key.split(".")[1]] for key in settings} == settings


def test_the_commands_tune_then_refuse_an_earlier_test(tmp_path):
    FRAME.to_csv(tmp_path / "rv.csv", index=False)

    def command(line):
        arguments = [sys.executable, "-m", "volsel", *line.split()]
        return subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)

    done = command(
        f"tune rv.csv --until {UNTIL} --out t.toml --methods lightgbm --trials 3 --folds 1 --jobs 1"
    )
    assert done.returncode == 0, done.stderr
    assert "volsel backtest t.toml" in done.stdout
    assert "3/3 trials" in done.stderr
    assert command("backtest t.toml --out run --test-start 2011-06-01").returncode == 78
    assert command("backtest t.toml --out run").returncode == 0


def test_no_trial_is_scored_on_rows_of_which_only_the_quick_labels_are_known(tmp_path):
    rows = trades()
    rows["closed"] = rows.date + pd.to_timedelta((rows.index % 10 == 0) * 29 + 1, "D")
    task = {"label": "outcome", "known_at": "closed", "features": "x0,x1,gate"}
    tuned = tune(tmp_path / "a.toml", rows, trials=1, folds=1, settings=TINY | {"task": task})
    assert tuned.last_test == dt.date(2011, 12, 31) - dt.timedelta(30)
