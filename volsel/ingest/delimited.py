"""The table inside a text file: below any title, and without its empty rows and footnotes."""

import csv
import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from volsel.errors import DataError
from volsel.ingest.columns import is_symbol_role, matches
from volsel.ingest.files import File
from volsel.ingest.tables import Sheet
from volsel.sections import DataConfig

_SEPARATORS = ",;\t| "
HEADER_WITHIN = 100  # lines
_FIRST_BLOCK, _BLOCK = 1 << 20, 1 << 24  # characters
_LOOKS_LIKE_DATA = re.compile(r"^\d|\d[.,]\d{3}|\d[eE]-\d")
DATE_LIKE = re.compile(r"\d{1,4}[-/.](\d\d?|[A-Za-z]{3,9})[-/.]\d{1,4}|(19|20)\d{6}\b")
_MONTH, _TERM = re.compile(r"[A-Z][a-z]{2}-\d+|\d+-[A-Z][a-z]{2}"), re.compile(r"(36|60) months")
_NUMBER = re.compile(r"[-+−(]?[$€£]?\.?\d[\d.,eE+-]*%?\)?")


def read_delimited(file: File, config: DataConfig) -> Sheet:
    top = next(_blocks(file, config.encoding), (0, ""))[1].split("\n")[: HEADER_WITHIN + 1]
    if not any(line.strip() for line in top):
        raise DataError(f"{file.origin}: the file is empty.")
    line, separator = _find_header(top, config)
    # Only the header itself may hold a line break in a name, as a spreadsheet's can.
    reader = csv.reader(top[line:], delimiter=separator, skipinitialspace=True)
    header = next(_rows((f"{text}\n" for text in top[line:]), separator, line, file.origin))[1]
    next(reader)
    is_loan = any(map(_MONTH.fullmatch, header)) and any(map(_TERM.fullmatch, header)) and _has_values(header)
    if is_loan or (
        any(map(DATE_LIKE.match, header)) and 2 * sum(_has_values([name]) for name in header) > len(header)
    ):
        raise DataError(f"{file.origin}: it has no header. Add a first line that names the columns.")
    rows, end = [cells_of(text, separator) for text in top], line + reader.line_num

    def is_head(row: list[str]) -> bool:
        return len(row) == len(header) and any(row) and (is_symbol_role(row[0]) or not _has_values(row))

    above = list(itertools.takewhile(is_head, filter(any, reversed(rows[:line]))))[:2]
    below = list(itertools.takewhile(lambda row: is_head(row) or not any(row), rows[end:]))
    heads = [*reversed(above), header, *filter(any, below)]
    body = _Body(file, config.encoding, separator, header, heads, end + len(below))
    return Sheet(file.origin, file.name.stem, header, heads, body.chunks, file.size, "line", separator)


def _blocks(file: File, encoding: str | None) -> Iterator[tuple[int, str]]:
    """Whole lines, each block with the number of lines before it."""
    with file.open() as stream:
        # The encoding is the one that the user or the byte-order mark names, else UTF-8.
        encoding, before = encoding or json.detect_encoding(stream.read(4)), 0
        stream.seek(0)
        text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
        try:
            while block := text.read(_BLOCK if before else _FIRST_BLOCK) + text.readline(_FIRST_BLOCK):
                for _ in range(HEADER_WITHIN):  # to the end of a quoted cell
                    if block.count('"') % 2 == 0:
                        break
                    block += text.readline(_FIRST_BLOCK)
                block.encode()
                yield before, block
                before += block.count("\n")
        except UnicodeError as error:
            within = block.count("\n", 0, error.start) if isinstance(error, UnicodeEncodeError) else 0
            raise DataError(
                f"{file.origin}, line {before + within + 1}: not {encoding.upper()} text. Save it as CSV in "
                "UTF-8, or name its encoding, as in --set data.encoding=cp1252."
            ) from None


def cells_of(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:
        return []


def _has_values(row: Sequence[str]) -> bool:
    return any(_NUMBER.fullmatch(cell) or DATE_LIKE.match(cell) for cell in row)


def _find_header(top: Sequence[str], config: DataConfig) -> tuple[int, str]:
    """The line and separator under which most roles are filled, with values below. A title fills few."""

    def fit(choice: tuple[int, str]) -> tuple[float, bool, int, int]:
        line, separator = choice
        is_prose = separator == " " and any(other in top[line] for other in _SEPARATORS.strip(" "))
        if is_prose or DATE_LIKE.match(top[line].lstrip(' "')) or not top[line].strip():
            return -1, False, 0, -line
        names = cells_of(top[line], separator)
        below = itertools.islice(filter(any, (cells_of(text, separator) for text in top[line + 1 :])), 3)
        leads = len(next(filter(_has_values, below), [])) == len(names) > 1 and not any(
            map(DATE_LIKE.match, names)
        )
        named = [name for name in names if name]
        # Of rows that do as well, a header has more names than a title or a row of units.
        variety = len(set(named)) if leads else len(names) > 1
        return len(matches(named, config)) + leads - (separator == " ") / 2, leads, variety, -line

    return max(itertools.product(range(len(top)), _SEPARATORS), key=fit)


@dataclass(frozen=True)
class _Body:
    file: File
    encoding: str | None
    separator: str
    header: list[str]
    heads: list[list[str]]
    above: int  # lines before its first

    def chunks(self, places: Sequence[int]) -> Iterator[pl.DataFrame]:
        for before, block in _blocks(self.file, self.encoding):
            if before < self.above:
                before, block = self.above, "".join(block.split("\n", self.above)[self.above :])
            regular = self._all_at_once(block, before, places)
            yield self._row_by_row(block, before, places) if regular is None else regular

    def _all_at_once(self, block: str, before: int, places: Sequence[int]) -> pl.DataFrame | None:
        """What `_row_by_row` gives, many times faster, where every line is a whole row of data."""
        lines = block.count("\n") + (not block.endswith("\n"))
        if (
            self.separator == " "
            or ' "' in block
            or block.count(self.separator) != lines * (len(self.header) - 1)
        ):
            return None
        try:
            cells = pl.read_csv(
                block.encode(), has_header=False, separator=self.separator, infer_schema=False
            )
        except pl.exceptions.PolarsError:
            return None
        if cells.shape != (lines, len(self.header)):
            return None
        cells = cells.select(
            pl.nth(place).str.strip_chars().fill_null("").alias(str(place)) for place in places
        )
        few_values = pl.sum_horizontal(pl.all() != "") < 2
        heads = (pl.all_horizontal(pl.col(str(at)) == head[at] for at in places) for head in self.heads)
        if cells.select(pl.any_horizontal(few_values, *heads).any()).item():
            return None
        return cells.with_columns(row=pl.int_range(pl.len()) + before + 1)

    def _row_by_row(self, block: str, before: int, places: Sequence[int]) -> pl.DataFrame:
        width = max(place for place, name in enumerate(self.header) if name or place in places) + 1
        lines, rows = [], []
        for line, row in _rows(io.StringIO(block), self.separator, before, self.file.origin):
            if row in self.heads or _holds_no_data(row):  # a file that was appended repeats the header
                continue
            if len(row) < width or any(row[len(self.header) :]):
                raise DataError(
                    f"{self.file.origin}, line {line}: {len(row)} fields, where the header has {width}. Look "
                    f"for a cut line, another separator, or an unquoted {self.separator!r} in a value."
                )
            lines.append(line)
            rows.append(row)
        cells = [pl.Series(str(place), [row[place] for row in rows], pl.String) for place in places]
        return pl.DataFrame([*cells, pl.Series("row", lines, pl.Int64)])


def _rows(lines: Iterable[str], separator: str, above: int, origin: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = above + 1
    try:
        for row in reader:
            if above + reader.line_num > line and any(separator in cell.partition("\n")[2] for cell in row):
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
