"""The files that a user asks for beside a run. Each replaces only an earlier one of its kind, and whole."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import polars as pl

from volsel.errors import UsageError
from volsel.storage.atomic import replacing, write_whole

_FORMULA = r"^[\s\x00-\x1f]*[=+\-@\uff1d\uff0b\uff0d\uff20]|^[\t\r\n]"
_CSV_START = '^\ufeff"method",'.encode()
# The pages of format 1 have no generator, and a title that nobody would type.
_PAGE_MARK = (
    rb'<meta name="generator" content="volsel">|<title>volsel backtest, [\d-]{10} to [\d-]{10}</title>'
)


def check_page(path: Path) -> None:
    _check(path, _PAGE_MARK, "report")


def write_page(path: Path, page: str) -> None:
    write_whole(path, page.encode())


def check_csv(path: Path) -> None:
    _check(path, _CSV_START, "export")


def write_csv(path: Path, rows: pl.DataFrame) -> None:
    with replacing(path) as file:
        without_formulas(rows).write_csv(file, include_bom=True, quote_style="non_numeric")


def without_formulas(rows: pl.DataFrame) -> pl.DataFrame:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return rows.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'$0"))


def write_tables(folder: Path, tables: Mapping[str, pl.DataFrame | pd.DataFrame | None]) -> list[Path]:
    """Each starts with `method`.

    Where one is None, an earlier export of it goes, so that the folder never mixes two runs.
    """
    paths = {folder / f"{name}.csv": table for name, table in tables.items()}
    for path in paths:
        check_csv(path)
    for path, table in paths.items():
        if table is not None:
            write_csv(path, pl.from_pandas(table.reset_index()) if isinstance(table, pd.DataFrame) else table)
    for path in (path for path, table in paths.items() if table is None):
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise UsageError(f"cannot remove {path}, which is of an earlier run: {error.strerror}.") from None
    return [path for path, table in paths.items() if table is not None]


def _check(path: Path, mark: bytes, what: str) -> None:
    if not os.path.lexists(path):
        return
    try:
        with path.open("rb") as file:
            start = file.read(400)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}.") from None
    if start and not re.search(mark, start):
        raise UsageError(
            f"{path} is no {what} that volsel wrote, and it would be overwritten. Choose another."
        )
