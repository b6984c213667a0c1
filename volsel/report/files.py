"""The files that a user asks for beside a run. Each replaces only an earlier one of its kind, and whole."""

import os
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import polars as pl

from volsel.errors import UsageError
from volsel.writing import replacing

_FORMULA = r"^[\s\x00-\x1f]*[=+\-@\uff1d\uff0b\uff0d\uff20]|^[\t\r\n]"
_CSV_START = '\ufeff"method",'.encode()
_PAGE_MARK = b"<title>volsel "


def check_page(path: Path) -> None:
    _check(path, _PAGE_MARK, "report")


def write_page(path: Path, page: str) -> None:
    with replacing(path) as file:
        file.write(page.encode())


def write_tables(folder: Path, tables: Mapping[str, pl.DataFrame | pd.DataFrame]) -> list[Path]:
    """Each starts with `method`. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    paths = [folder / f"{name}.csv" for name in tables]
    for path in paths:
        _check(path, _CSV_START, "export")
    text = pl.col(pl.String)
    for path, table in zip(paths, tables.values(), strict=True):
        rows = pl.from_pandas(table.reset_index()) if isinstance(table, pd.DataFrame) else table
        rows = rows.with_columns(text.str.replace(_FORMULA, "'$0"))
        with replacing(path) as file:
            rows.write_csv(file, include_bom=True, quote_style="non_numeric")
    return paths


def _check(path: Path, mark: bytes, what: str) -> None:
    if not os.path.lexists(path):
        return
    try:
        with path.open("rb") as file:
            start = file.read(400)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}.") from None
    if start and mark not in start:
        raise UsageError(
            f"{path} is no {what} that volsel wrote, and it would be overwritten. Choose another."
        )
