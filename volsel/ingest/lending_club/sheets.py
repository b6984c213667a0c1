"""Which files hold loans, and the table in a text file that does. Its cells may run over several lines."""

import codecs
import itertools
import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import polars as pl
import pyarrow as pa
from pyarrow import csv

from volsel.errors import DataError
from volsel.ingest.columns import describe
from volsel.ingest.delimited import HEADER_WITHIN, cells_of
from volsel.ingest.files import File, files_in
from volsel.ingest.lending_club.columns import is_loan_header
from volsel.ingest.sources import Source, sheets_in, sheets_of
from volsel.ingest.tables import Sheet
from volsel.sections import DataConfig

_SEPARATORS = ",;\t|"
_TOP, _BLOCK = 1 << 18, 1 << 24  # bytes
_FILES_TRIED = 5


def holds_loans(source: Source, config: DataConfig) -> bool:
    """By the columns of the first few files. Another reader will say what is wrong with one that fails."""
    try:
        if not isinstance(source, Path):
            return is_loan_header(sheets_of(source, config)[0].header)
        return any(_sheets(file, config) for file in files_in(source, measured=False)[:_FILES_TRIED])
    except DataError:
        return False


def loan_sheets(source: Source, config: DataConfig) -> tuple[list[Sheet], list[str]]:
    """The sheets with loans, and a note for each file that is left out, such as the rejected applications."""
    if not isinstance(source, Path):
        return sheets_of(source, config), []
    sheets, notes, names = list[Sheet](), [], set()
    for file in (files := files_in(source)):
        # Kaggle's archive holds each file twice: packed, and plain in a folder of the same name.
        name = file.name.parent if file.name.parent.name.lower() == file.name.name.lower() else file.name
        if str(name).lower() in names:
            notes.append(f"{file.origin} is left out, as a second copy.")
        elif found := _sheets(file, config):
            sheets += found
            names.add(str(name).lower())
        else:
            notes.append(f"{file.origin} is left out: it has no columns of loans.")
    if not sheets:
        header = sheets_in(files[0], config, _read_text)[0].header
        raise DataError(
            f"{source}: no Lending Club columns. Looked for loan_amnt, term, int_rate, issue_d and "
            f"loan_status, and found {describe(header)}."
        )
    return sheets, notes


def _sheets(file: File, config: DataConfig) -> list[Sheet]:
    return [sheet for sheet in sheets_in(file, config, _read_text) if is_loan_header(sheet.header)]


def _read_text(file: File, config: DataConfig) -> Sheet:
    """Every column that is used is ASCII, so a letter that cannot be decoded costs nothing."""
    with file.open() as stream:
        top = stream.read(_TOP)
    encoding = config.encoding or json.detect_encoding(top[:4])
    lines = top.decode(encoding, "replace").splitlines()[:HEADER_WITHIN] or [""]
    choices = itertools.product(range(len(lines)), _SEPARATORS)
    line, separator = next((x for x in choices if is_loan_header(cells_of(lines[x[0]], x[1]))), (0, ","))
    header = cells_of(lines[line], separator)
    chunks = partial(_chunks, file, encoding, separator, len(header), line + 1)
    return Sheet(file.origin, file.name.stem, header, [header], chunks, file.size, "row", separator)


def _chunks(
    file: File, encoding: str, separator: str, width: int, above: int, places: Sequence[int]
) -> Iterator[pl.DataFrame]:
    """Rows are numbered as a spreadsheet would. No error quotes one, since it may hold free text."""
    notes: list[int] = []
    broken: list[csv.InvalidRow] = []

    def on_other_width(row: csv.InvalidRow) -> str:
        if sum(map(bool, cells_of(row.text.replace("\n", " "), separator))) > 1 or row.text[:1].isdigit():
            broken.append(row)
            return "error"
        notes.append(row.number)  # a divider, or a total
        return "skip"

    names, done = [str(place) for place in places], above
    yield pl.DataFrame(schema=dict.fromkeys(names, pl.String) | {"row": pl.Int64})
    with file.open() as stream:
        try:
            for batch in csv.open_csv(
                codecs.EncodedFile(stream, "utf-8", encoding, "replace"),
                csv.ReadOptions(
                    use_threads=False,
                    block_size=_BLOCK,
                    skip_rows=above,
                    column_names=list(map(str, range(width))),
                ),
                csv.ParseOptions(
                    delimiter=separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_other_width,
                ),
                csv.ConvertOptions(include_columns=names, column_types=dict.fromkeys(names, pa.string())),
            ):
                rows = pl.int_range(done + 1, done + 1 + batch.num_rows + len(notes), eager=True)
                rows = rows.filter(~rows.is_in(notes)).head(batch.num_rows)
                done = rows[-1] if len(rows) else done
                yield pl.DataFrame(batch).with_columns(row=rows)
        except pa.ArrowInvalid as error:
            if broken:
                raise DataError(
                    f"{file.origin}, row {broken[0].number}: {broken[0].actual_columns} fields, where the "
                    f"header has {width}. Look for a cut line, a stray quote, or an unquoted {separator!r}."
                ) from None
            if "Empty CSV file" not in str(error):
                raise DataError(f"{file.origin}: a quote opens after row {done}, and never closes.") from None
