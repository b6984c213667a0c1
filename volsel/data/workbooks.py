"""The cells of a workbook's sheets."""

import io
import re
import zipfile
from collections import Counter

import pandas as pd
from python_calamine import CalamineError

from volsel.data.files import File
from volsel.data.limits import LARGEST_WORKBOOK, MOST_WORKSHEET_CELLS, check_count, check_size
from volsel.errors import DataError

_WORKSHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c (?:[^>]* )?r="([A-Z]+)(\d+)"[^>/]*>')
# One cell is no row of data, so nothing is lost with it.
_LONE_CELL_FAR_DOWN = re.compile(rb'<row r="\d{5,}"[^>/]*><c [^>/]*>(?:(?!</c>).)*+</c></row>')
_QUICK_CELLS, _EMPTY_FOR_EACH_FILLED = 5_000_000, 50


def read_workbook(file: File, rows: int | None) -> dict[str, pd.DataFrame]:
    """Each sheet by its name, cut after `rows`."""
    with file.open() as stream:
        check_size(file.origin, file.size, LARGEST_WORKBOOK, "a workbook")
        content = io.BytesIO(stream.read())
        if zipfile.is_zipfile(content):
            content = _without_stray_cells(zipfile.ZipFile(content), file.origin)
    try:
        content.seek(0)
        return pd.read_excel(
            content, None, header=None, dtype=object, engine="calamine", na_filter=False, nrows=rows
        )
    except (CalamineError, ValueError) as error:
        raise DataError(f"{file.origin}: not a readable workbook: {error}.") from None


def _without_stray_cells(book: zipfile.ZipFile, origin: str) -> io.BytesIO:
    """Calamine takes 32 bytes for every cell up to the last row and column in use, and aborts without."""
    unpacked = sum(member.file_size for member in book.infolist())
    check_size(origin, unpacked, LARGEST_WORKBOOK, "an unpacked workbook")
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as copy:
        for name in dict.fromkeys(book.namelist()):
            part = book.read(name)
            if _WORKSHEET.fullmatch(name):
                part = _LONE_CELL_FAR_DOWN.sub(b"", part)
                _check_extent(part, origin)
            copy.writestr(name, part)
    return content


def _check_extent(worksheet: bytes, origin: str) -> None:
    columns, row = Counter[bytes](), b"0"
    for cell in _FILLED_CELL.finditer(worksheet):
        column, row = cell.groups()
        columns[column] += 1
    last = max(columns, key=lambda letters: (len(letters), letters), default=b"").decode()
    width = sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(last)))
    limit = min(max(_EMPTY_FOR_EACH_FILLED * columns.total(), _QUICK_CELLS), MOST_WORKSHEET_CELLS)
    what = f"cells, filled or not, in a sheet that reaches column {last} and row {int(row):,}"
    check_count(origin, width * int(row), limit, what, "Delete any stray cells there, or save it as CSV.")
