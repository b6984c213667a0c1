"""Finished fits on disk, so that a run does only what is left. Any of them can be deleted at any time."""

import contextlib
import json
import os
import uuid
import warnings
from pathlib import Path

import numpy as np

from volsel.backtest.fit import Outcome
from volsel.methods.held_out import HeldOut
from volsel.methods.protocol import Forecast

IN_RUN_FOLDER = ".volsel-cache"
LARGEST_BYTES = 10**9

_SUFFIX = ".volsel-fit"


class Cache:
    """A file appears whole, by a rename, so runs can share a folder. Its checksums catch any damage."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._used: set[Path] = set()
        self._writable = True

    def get(self, key: str) -> Outcome | None:
        path = self.folder / f"{key}{_SUFFIX}"
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as stored:
                level = stored["level"]
                forecast = Forecast(stored["probabilities"], stored["score"], level if len(level) else None)
                held_out = HeldOut(
                    stored["held_out_score"], stored["wrong"], stored["block"], float(stored["blocks_a_year"])
                )
                curves = json.loads(stored["curves"].item())
        except Exception:  # absent, or damaged in any of the ways that zipfile and numpy tell apart
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        self._used.add(path)
        return Outcome(forecast, held_out, curves)

    def put(self, key: str, outcome: Outcome) -> None:
        """A full disk costs the run its resumption, and not its result."""
        if not self._writable:
            return
        forecast, held_out = outcome.forecast, outcome.held_out
        path, draft = self.folder / f"{key}{_SUFFIX}", self.folder / f"draft-{uuid.uuid4().hex}{_SUFFIX}"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                np.savez(
                    file,
                    probabilities=forecast.probabilities,
                    score=forecast.score,
                    level=np.empty(0) if forecast.level is None else forecast.level,
                    held_out_score=held_out.score,
                    wrong=held_out.wrong,
                    block=held_out.block,
                    blocks_a_year=held_out.blocks_a_year,
                    curves=json.dumps(outcome.curves),
                )
            draft.replace(path)
        except OSError as error:
            self._writable = False
            with contextlib.suppress(OSError):
                draft.unlink()
            warnings.warn(f"fits cannot be stored in {self.folder}: {error.strerror}.", stacklevel=1)
        self._used.add(path)

    def prune(self) -> None:
        """Delete the fits that have lain unused longest, but none of this run's, down to the limit."""
        with contextlib.suppress(OSError):  # another run is pruning too
            files = {path: path.stat() for path in self.folder.glob(f"*{_SUFFIX}")}
            excess = sum(status.st_size for status in files.values()) - LARGEST_BYTES
            for path in sorted(files.keys() - self._used, key=lambda path: files[path].st_mtime):
                if excess <= 0:
                    break
                path.unlink()
                excess -= files[path].st_size
