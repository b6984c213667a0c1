"""The table inside a text file: below any title, and without its empty rows and footnotes."""

import csv
import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence

from volsel.config import DataConfig
from volsel.errors import DataError
from volsel.ingest.columns import find_columns, matches

_SEPARATORS = ",;\t| "
_HEADER_WITHIN = 100  # lines
_LOOKS_LIKE_DATA = re.compile(r"^\d|\d[.,]\d{3}|\d[eE]-\d")


def read_delimited(
    content: bytes, config: DataConfig, origin: str
) -> tuple[list[str], dict[int, list[str]], list[int]]:
    """The header, the cells of each column that has a role, by its place, and each row's line number."""
    try:
        # The encoding is the one that the byte-order mark names, else UTF-8.
        text = io.StringIO(content.decode(json.detect_encoding(content)), newline=None)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise DataError(
            f"{origin}, line {line}: not UTF-8 text. Save it unpacked, as CSV in UTF-8."
        ) from None
    top = list(itertools.islice(text, _HEADER_WITHIN))
    if not any(line.strip() for line in top):
        raise DataError(f"{origin}: the file is empty.")
    above, separator = _find_header(top, config)
    rows = _rows(itertools.chain(top[above:], text), separator, above, origin)

    header = next(rows)[1]
    columns: dict[int, list[str]] = {place: [] for place in find_columns(header, config, origin).values()}
    width = max(place for place, name in enumerate(header) if name or place in columns) + 1
    lines = []
    for line, row in rows:
        if row == header or _holds_no_data(row):  # a file that was appended repeats the header
            continue
        if len(row) < width or any(row[len(header) :]):
            raise DataError(
                f"{origin}, line {line}: {len(row)} fields, where the header has {width}. Look for a cut "
                f"line, another separator, or an unquoted {separator!r} in a value."
            )
        lines.append(line)
        for place, cells in columns.items():
            cells.append(row[place])
    return header, columns, lines


def _find_header(top: Sequence[str], config: DataConfig) -> tuple[int, str]:
    """The line and separator under which most roles are filled. A title above it fills few."""

    def fit(choice: tuple[int, str]) -> tuple[float, bool, int]:
        line, separator = choice
        names = top[line].split(separator)
        roles = len(matches([name.strip(' "\n') for name in names], config))
        is_prose = separator == " " and any(other in top[line] for other in _SEPARATORS.strip(" "))
        return (-1 if is_prose else roles - (separator == " ") / 2), len(names) > 1, -line

    return max(itertools.product(range(len(top)), _SEPARATORS), key=fit)


def _rows(lines: Iterable[str], separator: str, above: int, origin: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = above + 1
    try:
        for row in reader:
            if any(separator in cell.partition("\n")[2] for cell in row):
                raise csv.Error
            yield line, [cell.strip() for cell in row]
            line = above + reader.line_num + 1
    except csv.Error:
        raise DataError(
            f"{origin}, line {line}: a quote opens here and runs on over the next rows."
        ) from None


def _holds_no_data(row: Sequence[str]) -> bool:
    """Empty, or a note in one cell. A cut row, or one with another separator, is no note."""
    filled = [cell for cell in row if cell]
    return not filled or (len(filled) == 1 and not _LOOKS_LIKE_DATA.search(filled[0]))
