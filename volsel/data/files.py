"""The files behind a path: itself, or those in a folder or an archive. Nothing is unpacked to disk."""

import gzip
import hashlib
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from volsel.data.limits import LARGEST_FILE, LARGEST_TABLE, MOST_FILES, check_count, check_size
from volsel.errors import DataError

PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TABLES = (".csv", ".tsv", ".gz", *PARQUET, *WORKBOOKS)


@dataclass(frozen=True)
class File:
    origin: str
    name: PurePosixPath
    size: int  # unpacked
    opener: Callable[[], Any]

    @contextmanager
    def open(self) -> Iterator[Any]:
        """A binary stream that can seek."""
        with _reading(self.origin), self.opener() as stream:
            yield stream


@contextmanager
def _reading(origin: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"{origin}: cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def files_in(path: Path, measured: bool = True) -> list[File]:
    """A gzip file is unpacked once to be `measured`. Otherwise its size is a low estimate."""
    with _reading(str(path)):
        if path.is_dir():
            names = _tables_among(str(path), [child.name for child in path.iterdir() if child.is_file()])
            return [file for name in names for file in files_in(path / name, measured)]
        size, suffix, name = path.stat().st_size, path.suffix.lower(), PurePosixPath(path.name)
        check_size(str(path), size, LARGEST_FILE, "a file")
        if suffix == ".zip":
            return _members(path)
        if suffix == ".gz":
            # Its own record of the size wraps at 4 GiB. Past the limit for a table, an estimate will do.
            with gzip.open(path) as stream:
                unpacked = stream.seek(LARGEST_TABLE + 1) if measured else 3 * size
            size = max(unpacked, 10 * size) if unpacked > LARGEST_TABLE else unpacked
            return [File(str(path), name.with_suffix(""), size, partial(gzip.open, path))]
        return [File(str(path), name, size, partial(path.open, "rb"))]


def _members(path: Path) -> list[File]:
    archive = zipfile.ZipFile(path)  # it stays open for its members, and closes with the last of them
    members = {member.filename.replace("\\", "/"): member for member in archive.infolist()}  # as on Windows
    check_size(str(path), sum(x.file_size for x in members.values()), LARGEST_FILE, "an unpacked archive")

    def opened(name: str) -> Any:
        try:
            stream = archive.open(members[name])
            return gzip.open(stream) if name.lower().endswith(".gz") else stream
        except RuntimeError as error:  # a password, or a kind of compression that zipfile lacks
            raise DataError(f"{path}: {error}. Unpack it first.") from None

    return [
        File(
            f"{path}, {name}",
            PurePosixPath(re.sub(r"(?i)\.gz$", "", name)),
            members[name].file_size,
            partial(opened, name),
        )
        for name in _tables_among(str(path), list(members))
    ]


def _tables_among(origin: str, names: list[str]) -> list[str]:
    """A .txt file is a table only where nothing else is: beside others it is a read-me."""
    visible = sorted(name for name in names if not PurePosixPath(name).name.startswith((".", "~$")))
    for suffixes in (_TABLES, (".txt", ".zip")):
        if tables := [name for name in visible if name.lower().endswith(suffixes)]:
            check_count(origin, len(tables), MOST_FILES, "files")
            return tables
    raise DataError(f"{origin}: holds no CSV, Parquet or Excel file.")


def sha256_of(path: Path) -> str | None:
    if not path.is_file():
        return None
    with _reading(str(path)), path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
