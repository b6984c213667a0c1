"""The signal store: one SQLite file, to which rows are only ever added, each run's in one transaction."""

import datetime as dt
import errno
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from volsel.errors import ConfigError, TryLaterError, UsageError, VolselError
from volsel.storage.atomic import locked, write_whole

STORE_FORMAT_VERSION = 1
STORE = "signals.sqlite"

Row = dict[str, Any]

_APPLICATION = int.from_bytes(b"vsel")
_LOCK_SECONDS = 30
_TABLES = {
    "runs": "(run INTEGER PRIMARY KEY, at TEXT NOT NULL, source TEXT, file_sha256 TEXT, volsel TEXT)",
    "models": "(model_sha256 TEXT PRIMARY KEY, config TEXT NOT NULL, facts TEXT NOT NULL)",
    "signals": """(
        symbol TEXT NOT NULL, date TEXT NOT NULL,
        status TEXT NOT NULL CHECK (status IN ('signal', 'abstain')),
        prediction INTEGER NOT NULL, probability REAL NOT NULL, score REAL NOT NULL, threshold REAL,
        level REAL, position REAL, positions TEXT NOT NULL, missing_inputs TEXT NOT NULL, notes TEXT NOT NULL,
        late INTEGER NOT NULL, refit_due INTEGER NOT NULL, issued_at TEXT NOT NULL,
        model_sha256 TEXT NOT NULL, data_sha256 TEXT NOT NULL, run INTEGER NOT NULL,
        PRIMARY KEY (symbol, date))""",
    "gaps": """(
        symbol TEXT NOT NULL, date TEXT NOT NULL, status TEXT NOT NULL, reason TEXT, run INTEGER NOT NULL,
        PRIMARY KEY (symbol, date, status))""",
    "inputs": """(
        symbol TEXT NOT NULL, date TEXT NOT NULL, data TEXT, run INTEGER NOT NULL,
        PRIMARY KEY (symbol, date, run)) WITHOUT ROWID""",
    "revisions": """(
        symbol TEXT NOT NULL, date TEXT NOT NULL, old TEXT, new TEXT, run INTEGER NOT NULL,
        PRIMARY KEY (symbol, date, run))""",
}
_AS_JSON, _AS_NUMBER = ("positions", "missing_inputs", "notes"), ("late", "refit_due")


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def tuples(self, query: str, *values: object) -> list[Any]:
        dated = [str(x) if isinstance(x, dt.date) else x for x in values]
        return self._connection.execute(query, dated).fetchall()

    def _columns(self, table: str) -> list[str]:
        return [column[1] for column in self.tuples(f"PRAGMA table_info({table})")]

    def signals(self, where: str, *values: object) -> list[Row]:
        """`where` is code of ours, and all that a user gave is in `values`."""
        names, found = self._columns("signals"), self.tuples(f"SELECT * FROM signals WHERE {where}", *values)
        rows = (dict(zip(names, row, strict=True)) for row in found)
        return [
            row | {x: json.loads(row[x]) for x in _AS_JSON} | {x: bool(row[x]) for x in _AS_NUMBER}
            for row in rows
        ]

    def signal_on(self, symbol: str, day: dt.date) -> Row | None:
        return next(iter(self.signals("symbol = ? AND date = ?", symbol, day)), None)

    def signal_before(self, symbol: str, day: dt.date) -> Row | None:
        latest = self.signals("symbol = ? AND date < ? ORDER BY date DESC LIMIT 1", symbol, day)
        return next(iter(latest), None)

    def models(self, latest: int = -1) -> list[tuple[str, str, Any]]:
        """The hash, settings and facts of each, from the latest."""
        rows = self.tuples("SELECT * FROM models ORDER BY rowid DESC LIMIT ?", latest)
        return [(sha256, settings, json.loads(facts)) for sha256, settings, facts in rows]

    def next_run(self) -> int:
        return int(self.tuples("SELECT coalesce(max(run), 0) + 1 FROM runs")[0][0])

    def add(self, table: str, rows: Iterable[Sequence[object]]) -> int:
        """Those whose key is new. Gives their number."""
        marks = ", ".join("?" * len(self._columns(table)))
        query = f"INSERT INTO {table} VALUES ({marks}) ON CONFLICT DO NOTHING"
        return self._connection.executemany(query, rows).rowcount

    def add_signals(
        self, rows: Iterable[Mapping[str, Any]], sha256: str, settings: str, facts: Mapping[str, Any]
    ) -> int:
        names = self._columns("signals")
        plain = ([json.dumps(row[x]) if x in _AS_JSON else row[x] for x in names] for row in rows)
        if added := self.add("signals", plain):
            self.add("models", [(sha256, settings, json.dumps(facts))])
        return added


@contextmanager
def opened(folder: Path, to_write: bool = False) -> Iterator[Store]:
    """All that is done with it is one transaction. To read, a store that is not there is an empty one."""
    path = folder / STORE
    try:
        if to_write and not os.path.lexists(path):
            _create(path)
        exists = os.path.lexists(path)
        with _connected(path if exists else ":memory:", to_write) as connection:
            if exists:
                _check(connection, path)
            else:
                _add_tables(connection)
            yield Store(connection)
    except sqlite3.DatabaseError as error:
        raise _explained(error, path) from None
    except OSError as error:
        kind = TryLaterError if error.errno in (errno.ENOSPC, errno.EDQUOT) else UsageError
        raise kind(f"cannot keep signals in {folder}: {error.strerror}. Nothing was issued.") from None


@contextmanager
def _connected(path: Path | str, to_write: bool) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path, _LOCK_SECONDS, isolation_level=None)) as connection:
        connection.execute("PRAGMA synchronous = EXTRA")
        connection.execute("BEGIN IMMEDIATE" if to_write else "BEGIN")
        yield connection
        connection.execute("COMMIT")


def _create(path: Path) -> None:
    """It appears with its tables or not at all, so a store that has none has lost them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with locked(path.parent, "store"), closing(sqlite3.connect(":memory:")) as connection:
        if not os.path.lexists(path):
            _add_tables(connection)
            Path(f"{path}-journal").unlink(missing_ok=True)  # SQLite would play a deleted store's into it
            write_whole(path, connection.serialize())


def _check(connection: sqlite3.Connection, path: Path) -> None:
    application, version, tables = (
        connection.execute(query).fetchone()[0]
        for query in ("PRAGMA application_id", "PRAGMA user_version", "SELECT count(*) FROM sqlite_master")
    )
    if not tables:
        raise ConfigError(
            f"{path} is empty, so any signals that it held are lost. Restore it from a copy, or delete it to "
            "start a new store."
        )
    if application != _APPLICATION:
        raise ConfigError(f"{path} is another program's database. Choose another --store.")
    if version > STORE_FORMAT_VERSION:
        raise ConfigError(f"{path} is a store of format {version}, from a newer volsel. Upgrade.")


def _add_tables(connection: sqlite3.Connection) -> None:
    connection.execute(f"PRAGMA application_id = {_APPLICATION}")
    connection.execute(f"PRAGMA user_version = {STORE_FORMAT_VERSION}")
    for table, columns in _TABLES.items():
        connection.execute(f"CREATE TABLE {table} {columns}")
        for change in ("UPDATE", "DELETE"):
            connection.execute(
                f"CREATE TRIGGER no_{change.lower()}_{table} BEFORE {change} ON {table} "
                "BEGIN SELECT RAISE(ABORT, 'a signal store only grows'); END"
            )
    connection.execute(  # REPLACE deletes without setting off a trigger
        "CREATE TRIGGER no_replace_signals BEFORE INSERT ON signals WHEN EXISTS (SELECT 1 FROM signals "
        "WHERE symbol = NEW.symbol AND date = NEW.date) BEGIN SELECT RAISE(IGNORE); END"
    )


def _explained(error: sqlite3.DatabaseError, path: Path) -> VolselError:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        return TryLaterError(f"{path}: another program has held it for {_LOCK_SECONDS} seconds. Try again.")
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        return TryLaterError(f"{path}: {error}. Nothing was issued or lost. Free some space, and try again.")
    if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM):
        return UsageError(f"{path}: {error}. Check who may write to it and to its folder.")
    return ConfigError(f"{path} is damaged, or is no signal store: {error}. Restore it from a copy.")
