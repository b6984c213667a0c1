"""Against a real Dask scheduler and two worker processes, on loopback."""

import os
import signal
import socket
import time
from importlib import import_module

import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.linear_model import LogisticRegression

import volsel
from tests.simulate import TINY, panel
from volsel.storage.cache import Cache
from volsel.walkforward import cluster

FRAME = panel(days=800)
OPTIONS = {"test_start": "2011-07-01", "refit": "1q", "methods": "soft-abstain,confidence,har", "seeds": 2}
SETTINGS = {key: value for key, value in TINY.items() if key != "jobs"}


def local_cluster(workers, **options):
    return LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0", **options
    )


@pytest.fixture(scope="module")
def address():
    with local_cluster(2) as running:
        yield running.scheduler_address


@pytest.fixture(scope="module")
def local():
    return volsel.backtest(FRAME, settings=TINY, **OPTIONS)


def test_a_cluster_gives_a_local_runs_result_and_its_address_is_not_stored(address, local, tmp_path, jobs):
    run = volsel.backtest(FRAME, settings=SETTINGS, scheduler=address, out=tmp_path, **OPTIONS)
    assert jobs == []
    pd.testing.assert_frame_equal(run.forecasts, local.forecasts, check_exact=True)
    assert run.metrics == local.metrics
    assert not any("127.0.0.1" in (tmp_path / name).read_text() for name in ("config.toml", "report.html"))


def test_so_it_does_when_the_worker_that_first_took_the_data_is_killed_midway(
    address, local, tmp_path, monkeypatch
):
    killed, put = [], Cache.put

    def kill_one(cache, *fit):
        if not killed:
            with Client(address, set_as_default=False) as client:
                holder = next(held[0] for key, held in client.who_has().items() if "samples" in key)
                killed.append(len(client.processing([holder])[holder]))
                os.kill(client.run(os.getpid)[holder], signal.SIGKILL)
        put(cache, *fit)

    monkeypatch.setattr(Cache, "put", kill_one)
    run = volsel.backtest(FRAME, settings=SETTINGS, scheduler=address, cache=tmp_path, **OPTIONS)
    assert killed[0] > 0  # fits that it had in hand
    pd.testing.assert_frame_equal(run.forecasts, local.forecasts, check_exact=True)


def test_a_search_on_a_cluster_equals_a_local_one(address, tmp_path):
    options = {"until": "2012-01-01", "trials": 3, "folds": 1, "settings": SETTINGS}
    there = volsel.tune(FRAME, out=tmp_path / "a.toml", scheduler=address, **options)
    here = volsel.tune(FRAME, out=tmp_path / "b.toml", jobs=1, **options)
    pd.testing.assert_frame_equal(there.trials, here.trials, check_exact=True)
    assert "scheduler" not in (tmp_path / "a.toml").read_text()


def test_own_objects_and_errors_travel(address):
    options = {"methods": [LogisticRegression()], "refit": "never"}
    there, here = (volsel.backtest(FRAME, scheduler=where, **options) for where in (address, None))
    pd.testing.assert_frame_equal(there.forecasts, here.forecasts, check_exact=True)
    with pytest.raises(volsel.TrainingError, match=r"fold that starts on .* not finite"):
        volsel.backtest(FRAME, scheduler=address, settings=SETTINGS | {"model.learning_rate": 1e20})


def test_a_module_that_the_workers_lack_is_named(address, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("import torch\ndef body(width): return torch.nn.Linear(width, 2)")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(volsel.ConfigError, match="No module named 'only_here'"):
        volsel.backtest(
            FRAME, scheduler=address, methods="confidence", predictor=import_module("only_here").body
        )


def test_no_scheduler_or_no_worker_is_an_error_and_no_hang(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 1)
    monkeypatch.setattr(cluster, "_WORKER_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        for _ in ("closed", "listening, as the dashboard does"):
            with pytest.raises(volsel.TryLaterError, match="no Dask scheduler answers"):
                volsel.backtest(FRAME, methods="har", scheduler=f"127.0.0.1:{silent.getsockname()[1]}")
            silent.listen()
        with pytest.raises(volsel.ConfigError, match="TLS"):
            volsel.backtest(FRAME, methods="har", scheduler=f"tls://127.0.0.1:{silent.getsockname()[1]}")
    with local_cluster(0) as empty, pytest.raises(volsel.TryLaterError, match="has no worker"):
        volsel.backtest(FRAME, methods="har", scheduler=empty.scheduler_address)


@pytest.mark.parametrize(("loss", "message"), [("workers", "has no worker"), ("scheduler", "was lost")])
def test_a_cluster_that_goes_midway_is_an_error_and_its_finished_fits_are_kept(
    monkeypatch, tmp_path, loss, message
):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 1)
    monkeypatch.setattr(cluster, "_WORKER_SECONDS", 0.5)
    put = Cache.put
    with local_cluster(1, processes=False, protocol="tcp") as running:

        def lose_it(cache, *fit):
            put(cache, *fit)
            if loss == "scheduler":
                running.close()
            else:
                running.scale(0)
            while running.workers and loss == "workers":
                time.sleep(0.05)

        monkeypatch.setattr(Cache, "put", lose_it)
        options = {"methods": "har", "refit": "1q", "jobs": 1, "cache": tmp_path}
        with pytest.raises(volsel.TryLaterError, match=message):
            volsel.backtest(FRAME, scheduler=running.scheduler_address, **options)
    assert len(list(tmp_path.iterdir())) == 1
