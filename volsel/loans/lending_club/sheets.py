"""Which files hold loans, and the table in a text file that does. Its cells may run over several lines."""

import io
import itertools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
from pyarrow import csv

from volsel.config.sections import DataConfig
from volsel.data.delimited import HEADER_WITHIN, cells_of
from volsel.data.files import File, files_in
from volsel.data.sources import Source, sheets_in, sheets_of
from volsel.data.tables import Sheet
from volsel.errors import DataError
from volsel.loans.lending_club.columns import is_later, is_loan_header

_SEPARATORS = ",;\t|"
_TOP, _BLOCK = 1 << 18, 1 << 23  # bytes. A block is a quarter full, as a letter may take four
_BLOCKS_TOGETHER = 12  # small ones stay in the cache while they are split, and large tables parse faster
_FILES_TRIED = 5
_MOST_NOTES = 100_000  # a download has a few totals
_TERM = re.compile(r"(?i)[,;\t|]\W*(36|60)( months)?\W*[,;\t|]")


def holds_loans(source: Source, config: DataConfig) -> bool:
    """By the columns of the first few files. Another reader will say what is wrong with one that fails."""
    try:
        if not isinstance(source, Path):
            return is_loan_header(sheets_of(source.head(1), config)[0].header)
        files = files_in(source, measured=False)[:_FILES_TRIED]
        return any(_sheets(file, config, top_only=True) for file in files)
    except DataError:
        return False


def loan_sheets(source: Source, config: DataConfig) -> tuple[list[Sheet], list[str]]:
    """The sheets with loans, and a note for each file that is left out, such as the rejected applications."""
    sheets, notes = _in_files(source, config) if isinstance(source, Path) else (sheets_of(source, config), [])
    if not is_loan_header(sheets[0].header):  # its first row is not quoted: it may be a loan
        raise DataError(
            f"{sheets[0].origin}: no Lending Club columns. It needs a header with names such as loan_amnt, "
            "term, int_rate, issue_d and loan_status."
        )
    return sheets, notes


def _in_files(path: Path, config: DataConfig) -> tuple[list[Sheet], list[str]]:
    """Where none has loans, the first one's sheets."""
    files = {file.origin: file for file in files_in(path, measured=False)}
    for archive in sorted(path.iterdir()) if path.is_dir() else ():  # even beside files that are unpacked
        if archive.suffix.lower() == ".zip":
            files |= {file.origin: file for file in files_in(archive)}
    sheets, notes, names = list[Sheet](), [], set()
    for origin, file in files.items():
        # Kaggle's archive holds each file twice: packed, and plain in a folder of the same name.
        name = re.sub(r"([^/ ]+)/\1$|\.gz$", r"\1", origin.lower())
        if name in names:
            notes.append(f"{origin} is left out, as a second copy.")
        elif found := _sheets(file, config):
            sheets += found
            names.add(name)
        else:
            notes.append(f"{origin} is left out: it has no columns of loans.")
    return sheets or sheets_in(next(iter(files.values())), config, _read_text), notes


def _sheets(file: File, config: DataConfig, top_only: bool = False) -> list[Sheet]:
    return [sheet for sheet in sheets_in(file, config, _read_text, top_only) if is_loan_header(sheet.header)]


def _read_text(file: File, config: DataConfig) -> Sheet:
    with file.open() as stream:
        top = stream.read(_TOP)
    encoding = config.encoding or json.detect_encoding(top[:4])
    lines = re.split(r"\r\n|\r|\n", top.decode(encoding, "replace"))[:HEADER_WITHIN]
    choices = itertools.product(range(len(lines)), _SEPARATORS)
    found = next((x for x in choices if is_loan_header(cells_of(lines[x[0]], x[1]))), None)
    line, separator = found or (0, max(_SEPARATORS, key=lines[0].count))
    header, above = cells_of(lines[line], separator), line + 1
    if config.header and not found:
        header, above = config.header, 0
    body = _Body(file, encoding, separator, header, above)
    return Sheet(file.origin, file.name.stem, header, [header], body.chunks, file.size, "row", separator)


@dataclass(frozen=True)
class _Utf8:
    """A stream for Arrow. Every column that is used is ASCII, so an undecodable letter costs nothing."""

    text: io.TextIOWrapper
    closed: bool = False

    def read(self, size: int) -> bytes:
        return self.text.read(size // 4).encode()

    def close(self) -> None:
        """The file's owner does."""


@dataclass(frozen=True)
class _Body:
    """Rows are numbered as a spreadsheet would. No error quotes one, since it may hold free text."""

    file: File
    encoding: str
    separator: str
    header: list[str]
    above: int

    def chunks(self, places: Sequence[int]) -> Iterator[pl.DataFrame]:
        notes: list[int] = []
        broken: list[csv.InvalidRow] = []

        def on_other_width(row: csv.InvalidRow) -> str:
            if (
                "\n" in row.text.strip()
                or row.text[:1].isdigit()
                or len(notes) > _MOST_NOTES
                or sum(map(bool, cells_of(row.text, self.separator))) > 1
            ):
                broken.append(row)
                return "error"
            notes.append(row.number)  # a divider, or a total
            return "skip"

        names, done = [str(place) for place in places], self.above
        last = len(self.header) - 1
        unread = {at: name for at, name in enumerate(self.header) if at not in places}
        texts = [str(at) for at, name in unread.items() if at == last or not is_later(name)]
        yield pl.DataFrame(schema=dict.fromkeys(names, pl.String) | {"row": pl.Int64})
        with self.file.open() as stream:
            text = _Utf8(io.TextIOWrapper(stream, self.encoding, "replace", newline=""))
            try:
                blocks = csv.open_csv(text, *self._options(names + texts, on_other_width))
                while together := list(itertools.islice(blocks, _BLOCKS_TOGETHER)):
                    batch = pa.Table.from_batches(together)
                    rows = pl.int_range(done + 1, done + 1 + batch.num_rows + len(notes), eager=True)
                    rows = rows.filter(~rows.is_in(notes)).head(batch.num_rows)
                    done = rows[-1] if len(rows) else done
                    cells = pl.DataFrame(batch).rechunk().with_columns(row=rows)
                    for name in {*texts, str(last)}:
                        self._refuse_open_quotes(cells.select("row", text=name))
                    yield cells.drop(texts)
            except pa.ArrowInvalid as error:
                if "Empty CSV file" not in str(error):
                    raise DataError(self._explain(error, broken, done)) from None

    def _options(self, names: list[str], handler: Callable[..., str]) -> tuple[Any, ...]:
        types = dict.fromkeys(names, pa.string())
        return (
            csv.ReadOptions(
                use_threads=False,  # or rows have no numbers
                block_size=_BLOCK,
                skip_rows=self.above,
                column_names=list(map(str, range(len(self.header)))),
            ),
            csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=handler,
            ),
            csv.ConvertOptions(
                include_columns=list(types),
                column_types=types,
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )

    def _refuse_open_quotes(self, cells: pl.DataFrame) -> None:
        """Between two stray quotes, whole loans would pass for one cell's text."""
        for row, text in cells.filter(pl.col("text").str.contains("\n", literal=True)).iter_rows():
            if text.count(self.separator) >= len(self.header) - 1 and _TERM.search(text):
                raise DataError(
                    f"{self.file.origin}, row {row}: a quote opens here and runs on over the next rows."
                )

    def _explain(self, error: Exception, broken: Sequence[csv.InvalidRow], done: int) -> str:
        look = f"Look for a cut line, a stray quote, or an unquoted {self.separator!r}."
        if broken:
            return (
                f"{self.file.origin}, row {broken[0].number}: {broken[0].actual_columns} fields, where the "
                f"header has {len(self.header)}. {look}"
            )
        found = re.search(r"Row #(\d+)", str(error))
        where = f"at row {found[1]}" if found else f"after row {done}"
        return f"{self.file.origin}: cannot be read {where}. {look}"
