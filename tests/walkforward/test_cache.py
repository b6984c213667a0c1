import os
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from torch import nn

import volsel
from tests.simulate import TINY, panel
from volsel.config.merge import build_config
from volsel.storage import cache
from volsel.walkforward import keys

FRAME = panel(days=800)  # to 2013-01-25
METHODS = "soft-abstain,confidence,selectivenet,lightgbm,har"


def run(out, frame=FRAME, settings=None, **options):
    defaults = {"test_start": "2012-01-01", "methods": METHODS, "cache": out}
    return volsel.backtest(frame, settings=TINY | (settings or {}), **defaults | options)


def trained(jobs):
    return sorted((name, fold.start.year) for job in jobs for name in job.methods for fold, _ in job.cases)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    return folder, run(folder)


@pytest.fixture
def folder(first, tmp_path):
    return shutil.copytree(first[0], tmp_path / "cache")


def test_the_same_run_trains_nothing_and_gives_the_same_result(first, folder, jobs):
    again = run(folder, jobs=2)
    assert jobs == []
    pd.testing.assert_frame_equal(again.forecasts, first[1].forecasts, check_exact=True)
    assert again.metrics == first[1].metrics


@pytest.mark.parametrize(
    ("settings", "methods"),
    [
        ({"trading.cost_bps": 7}, []),
        ({"max_risk": 0.4}, []),
        ({"select": "beta"}, []),
        ({"coverage": 0.5}, ["selectivenet"]),
        ({"lightgbm.leaves": 3}, ["lightgbm"]),
        ({"model.size_weight": 1}, ["confidence", "selectivenet", "soft-abstain"]),
    ],
    ids=str,
)
def test_a_change_retrains_only_what_depends_on_it(folder, jobs, settings, methods):
    changed = run(folder, settings=settings)
    assert trained(jobs) == [(name, year) for name in methods for year in (2012, 2013)]
    if "coverage" in settings:
        pd.testing.assert_frame_equal(
            changed.forecasts, run(False, settings=settings).forecasts, check_exact=True
        )


@pytest.mark.parametrize(
    "settings",
    [{"seed": 1}, {"embargo_days": 3}, {"train_window": "1y"}, {"features.habits": False}],
    ids=str,
)
def test_what_changes_the_rows_or_the_draws_retrains_every_fold(folder, jobs, settings):
    run(folder, settings=settings, methods="har")
    assert trained(jobs) == [("har", 2012), ("har", 2013)]


def test_new_days_and_a_new_symbol_retrain_no_earlier_fold(tmp_path, jobs):
    run(tmp_path, FRAME[FRAME.date <= "2012-12-31"], test_start="2011-01-01", methods="confidence")
    jobs.clear()
    longer = pd.concat([FRAME, panel(["A MUCH LONGER NAME"], days=10, start="2013-01-07")])
    resumed = run(tmp_path, longer, test_start="2011-01-01", methods="confidence")
    assert trained(jobs) == [("confidence", 2013)]
    afresh = run(False, longer, test_start="2011-01-01", methods="confidence")
    pd.testing.assert_frame_equal(resumed.forecasts, afresh.forecasts, check_exact=True)


@pytest.mark.parametrize("column", ["rv", "ret"])
@pytest.mark.parametrize(("date", "years"), [("2010-05-05", [2012, 2013]), ("2013-01-25", [2013])])
def test_a_revised_value_retrains_each_fold_that_reads_it(folder, jobs, column, date, years):
    run(folder, FRAME.assign(**{column: FRAME[column].mask(FRAME.date == date, 0.001)}), methods="har")
    assert trained(jobs) == [("har", year) for year in years]


def test_other_code_retrains_everything(folder, jobs, monkeypatch):
    monkeypatch.setattr(keys, "_LIBRARIES", ["another torch"])
    run(folder, methods="har")
    monkeypatch.undo()
    assert len(jobs) == 2
    before = keys.fit_key("data", "har", 0)
    monkeypatch.setattr(keys, "CODE", "another")
    assert keys.fit_key("data", "har", 0) != before


def test_an_edit_to_the_source_is_other_code(tmp_path):
    package = shutil.copytree(volsel.__path__[0], tmp_path / "volsel")
    assert keys.hash_of_code(package) == keys.CODE
    (package / "learn" / "losses.py").write_text("")
    assert keys.hash_of_code(package) != keys.CODE


def test_a_fit_from_a_gpu_does_not_stand_in_for_the_cpus():
    one, other = (build_config().find_methods(name)["confidence"] for name in ("cpu", "cuda"))
    assert one.identity != other.identity


def test_a_users_own_objects_are_never_stored(tmp_path, jobs):
    own = {"methods": ["soft-abstain", "confidence", LogisticRegression()], "selector": nn.LazyLinear(2)}
    run(tmp_path, refit="never", **own)
    jobs.clear()
    run(tmp_path, refit="never", **own)
    assert trained(jobs) == [("logisticregression", 2012), ("soft-abstain", 2012)]


def test_a_damaged_fit_is_trained_again(first, folder, jobs):
    damages = [lambda b: b"", lambda b: b[:-30], lambda b: b[:300] + bytes([b[300] ^ 1]) + b[301:]]
    for path, damage in zip(sorted(folder.iterdir()), damages, strict=False):
        path.write_bytes(damage(path.read_bytes()))
    pd.testing.assert_frame_equal(run(folder).forecasts, first[1].forecasts, check_exact=True)
    assert len(trained(jobs)) == 3


def test_the_cache_is_in_the_run_folder_unless_told_otherwise_and_is_no_part_of_the_configuration(tmp_path):
    for name, where in {"default": None, "none": False, "apart": tmp_path / "fits"}.items():
        volsel.backtest(FRAME, methods="har", refit="never", out=tmp_path / name, cache=where)
        assert "cache" not in (tmp_path / name / "config.toml").read_text()
    found = {path.parent.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.volsel-fit")}
    assert found == {"default/.volsel-cache", "fits"}


def test_past_its_limit_it_drops_the_oldest_fits_and_none_of_this_run_or_of_the_user(folder, monkeypatch):
    oldest, *others = sorted(folder.iterdir())
    os.utime(oldest, (0, 0))
    monkeypatch.setattr(cache, "LARGEST_BYTES", sum(path.stat().st_size for path in others))
    cache.Cache(folder).prune()
    assert sorted(folder.iterdir()) == others
    (folder / "notes.npz").write_text("mine")
    monkeypatch.setattr(cache, "LARGEST_BYTES", 0)
    run(folder, methods="har", seed=1)
    assert sorted(path.suffix for path in folder.iterdir()) == [".npz", ".volsel-fit", ".volsel-fit"]


def test_a_cache_that_cannot_be_made_is_refused_and_a_full_disk_loses_no_result(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    with pytest.raises(volsel.UsageError, match="cannot write the cache"):
        run(tmp_path / "file")

    def full(*arguments, **arrays):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez", full)
    with pytest.warns(UserWarning, match="No space left"):
        assert run(tmp_path / "fits", methods="har").summary().aurc.item() < 0.3
    assert list((tmp_path / "fits").iterdir()) == []
