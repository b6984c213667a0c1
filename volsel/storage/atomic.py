"""The one way in which a file is written: it is replaced whole, or not at all."""

import io
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import polars as pl
from filelock import FileLock, Timeout

from volsel.errors import TryLaterError, UsageError

DRAFT = ".volsel-draft-"
_LOCK_SECONDS = 10


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    draft = path.with_name(f"{DRAFT}{uuid.uuid4().hex[:8]}")  # short: Windows limits a path to 260
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
            _sync(path.parent)
        finally:
            draft.unlink(missing_ok=True)
    except (OSError, pl.exceptions.ComputeError) as error:
        raise UsageError(f"cannot write {path}: {getattr(error, 'strerror', None) or error}.") from None


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def parquet_of(table: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    table.write_parquet(buffer)
    return buffer.getvalue()


def _sync(folder: Path) -> None:
    """So that renames outlast a power cut in the order in which they were made. Not every system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def check_can_write(folder: Path, what: str) -> None:
    nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise UsageError(f"cannot write {what} to {folder}: {nearest} is not a writable folder.")


@contextmanager
def locked(folder: Path, what: str) -> Iterator[None]:
    try:
        with FileLock(folder / ".volsel-lock", timeout=_LOCK_SECONDS):
            yield
    except Timeout:
        raise TryLaterError(f"{folder}: another {what} is being written to it. Try again.") from None
