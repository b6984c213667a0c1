import errno
import itertools
import json
import os
import subprocess
import sys

import pytest
from filelock import FileLock

import volsel
from tests.simulate import panel
from volsel import ConfigError, TryLaterError, UsageError
from volsel.storage.run_folder import CONFIG, FILES, FORMAT_VERSION, METRICS, PNL, read_run, write_run


def files(tag, without=None, version=FORMAT_VERSION):
    metrics = {"format_version": version, "methods": tag, "data": 0, "device": 0, "versions": {"volsel": "1"}}
    return {name: json.dumps(metrics).encode() for name in FILES if name != without} | {
        CONFIG: f'tag = "{tag}"\n'.encode()
    }


def visible(path):
    return {file.name: file.read_bytes() for file in path.iterdir() if file.name != ".volsel-lock"}


def test_a_new_run_replaces_the_whole_of_an_earlier_one_and_no_other_file(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    write_run(tmp_path, files("old"))
    write_run(tmp_path, files("new", without=PNL))
    assert visible(tmp_path) == files("new", without=PNL) | {"notes.txt": b"mine"}


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize(("call", "steps"), [("fsync", 16), ("replace", 22)])
def test_a_failure_at_any_step_leaves_the_earlier_run(tmp_path, monkeypatch, call, steps, error):
    write_run(tmp_path, files("old", without=PNL))
    real = getattr(os, call)
    for step in range(0, steps, 2 if call == "fsync" else 1):  # not every system can sync a folder
        count = itertools.count()

        def failing(*args, count=count, step=step):
            if next(count) == step:
                raise error
            return real(*args)

        monkeypatch.setattr(os, call, failing)
        with pytest.raises((UsageError, KeyboardInterrupt)):
            write_run(tmp_path, files("new"))
        assert visible(tmp_path) == files("old", without=PNL)


KILLED = """
import itertools, os, pathlib, sys
from volsel.storage.run_folder import write_run
count, real = itertools.count(), os.replace
os.replace = lambda *args: os._exit(9) if next(count) == int(sys.argv[2]) else real(*args)
write_run(pathlib.Path(sys.argv[1]), {files})
"""


@pytest.mark.parametrize("step", range(7, 23))
def test_a_kill_at_any_step_leaves_one_whole_run(tmp_path, step):
    old, new = files("old", without=PNL), files("new")
    write_run(tmp_path, old)
    killed = subprocess.run([sys.executable, "-c", KILLED.format(files=new), tmp_path, str(step)])
    assert killed.returncode == 9
    if (tmp_path / METRICS).exists():
        assert {name: (tmp_path / name).read_bytes() for name in FILES if (tmp_path / name).exists()} in (
            old,
            new,
        )
    assert read_run(tmp_path) == (new if step == 22 else old)
    write_run(tmp_path, files("next"))
    assert visible(tmp_path) == files("next")


@pytest.mark.parametrize("name", ["config.toml", "metrics.json"])
@pytest.mark.parametrize(
    "text", [b"{}", b"[1]", b'{"format_version": 1}', b'{"format_version": 2, "versions": {"volsel": "1"}}']
)
def test_a_users_own_file_is_never_overwritten(tmp_path, name, text):
    (tmp_path / name).write_bytes(text)
    with pytest.raises(UsageError, match=f"{name} that is no part of a run"):
        write_run(tmp_path, files("new"))
    assert visible(tmp_path) == {name: text}


def test_comments_outlast_a_run_into_its_own_folder_and_the_file_still_repeats_it(tmp_path):
    panel().to_csv(source := tmp_path / "rv #1.csv", index=False)
    volsel.backtest(source, methods="har,mean-reversion", out=(out := tmp_path / "run"))
    text = "# Don't lose me\n" + (out / CONFIG).read_text() + "# the end\n"
    text = text.replace("coverage = 0.2", "# why\ncoverage = 0.2  # a fifth")
    text = text.replace('"mean-reversion",', '"mean-reversion", # the "bar"')
    (out / CONFIG).write_text(text, encoding="utf-8-sig")
    volsel.backtest(out / CONFIG, out=out)
    assert (out / CONFIG).read_text() == text

    other = volsel.backtest(out / CONFIG, coverage=0.3, methods="har", out=out)
    text = (out / CONFIG).read_text()
    assert text.startswith("# Don't lose me\nsource")
    assert "# why\ncoverage = 0.3  # a fifth\n" in text
    assert text.endswith('# the "bar"\n# the end\n')
    assert volsel.load_run(out).config == other.config
    assert volsel.backtest(out / CONFIG).forecasts.equals(other.forecasts)


def test_a_file_is_no_run_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="not a writable folder"):
        write_run(tmp_path / "file" / "run", files("new"))


def test_a_run_of_a_newer_format_is_neither_read_nor_replaced(tmp_path):
    write_run(tmp_path, files("future", version=FORMAT_VERSION + 1))
    for act in (lambda: read_run(tmp_path), lambda: write_run(tmp_path, files("new"))):
        with pytest.raises(ConfigError, match="from a newer volsel"):
            act()


def test_a_held_lock_says_to_try_later(tmp_path, monkeypatch):
    monkeypatch.setattr("volsel.storage.atomic._LOCK_SECONDS", 0)
    with FileLock(tmp_path / ".volsel-lock"), pytest.raises(TryLaterError):
        write_run(tmp_path, files("new"))
