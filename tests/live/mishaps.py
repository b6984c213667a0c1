"""Runs the command in processes that are killed, run out of disk, or race. Prints what came of each.

It forks before any work, so that the imports are paid for once and no thread has started.
"""

import json
import os
import resource
import shutil
import signal
import sqlite3
import sys
import tempfile
from functools import partial
from pathlib import Path

import volsel.models.networks  # noqa: F401
from volsel.cli.main import app

FOLDER, DAY = Path(sys.argv[1]), sys.argv[2]


def start(store, mishap=None):
    read, write = os.pipe()
    if child := os.fork():
        os.close(write)
        return child, read, store
    os.dup2(write, 1)
    if mishap:
        mishap()
    try:
        app(
            [
                "signal",
                str(FOLDER / "model"),
                str(FOLDER / "rv.parquet"),
                "--store",
                str(FOLDER / store),
                "--as-of",
                DAY,
            ]
        )
    except SystemExit as done:
        sys.stdout.flush()
        os._exit(done.code)
    os._exit(1)


def finish(child, read, store):
    with os.fdopen(read) as output:
        text = output.read()
    return {"code": os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), "output": text, "store": store}


def on_a_copy(mishap):
    shutil.copytree(FOLDER / "before", folder := tempfile.mkdtemp(dir=FOLDER), dirs_exist_ok=True)
    return finish(*start(Path(folder).name, mishap))


def kill_at(words, count):
    """Just before the statement that holds those words for that many times."""
    connect, seen = sqlite3.connect, []

    def watch(statement):
        seen.extend([statement] * (words in statement))
        if len(seen) == count:
            os.kill(os.getpid(), signal.SIGKILL)

    def watched(*arguments, **options):
        (connection := connect(*arguments, **options)).set_trace_callback(watch)
        return connection

    sqlite3.connect = watched


def limit_files(size, handler):
    """The write that passes this size fails, or by default ends the process: in the middle of a commit."""
    signal.signal(signal.SIGXFSZ, handler)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


shutil.copytree(FOLDER / "before", FOLDER / "whole")
finish(*start("whole"))
old, new = ((FOLDER / name / "signals.sqlite").stat().st_size for name in ("before", "whole"))
sizes = [100, 9000, old // 2, old, (old + new) // 2, new - 1]
moments = [
    ("INTO signals", 1),
    ("INTO signals", 3),
    ("INTO models", 1),
    ("INTO inputs", 60),
    ("INTO runs", 1),
    ("COMMIT", 2),
]
jobs = {
    "together": [finish(*job) for job in [start("together") for _ in range(3)]],
    "killed": [on_a_copy(partial(kill_at, *moment)) for moment in moments],
    "killed writing": [on_a_copy(partial(limit_files, size, signal.SIG_DFL)) for size in sizes],
    "full": [on_a_copy(partial(limit_files, size, signal.SIG_IGN)) for size in sizes],
    "first": [
        finish(*start(f"first-{size}", partial(limit_files, size, signal.SIG_DFL))) for size in (10, 9000)
    ],
}
print(json.dumps(jobs))
