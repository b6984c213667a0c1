"""The numbers of a loan file. Its rates and installments show which decimal mark all of them have."""

from dataclasses import replace

import polars as pl

from volsel.data.numbers import parse_numbers
from volsel.data.tables import RawTable

_SHOW_THE_MARK = ("int_rate", "installment", "dti", "revol_util", "total_pymnt")
_MAY_BE_SHARES = ("revol_util", "dti")
_LARGEST = 1e15
_ENOUGH = 20  # values, to tell shares from percentages


def decimal_mark(table: RawTable) -> str | None:
    texts = [x.head(1000) for x in table.cells if x.name in _SHOW_THE_MARK and x.dtype == pl.String]
    marks = [mark for mark in ".," if any(x.str.contains(rf"\{mark}\d\d?\D*$").any() for x in texts)]
    return marks[0] if len(marks) == 1 else None


def parse_amounts(table: RawTable, name: str, mark: str | None) -> pl.Series:
    """A percent sign is dropped: Lending Club's ratios are all in percent."""
    cells = table.cells[name]
    if cells.dtype == pl.String:
        # Nearly every column is plain numbers, and there are a hundred of them.
        plain = cells.cast(pl.Float64, strict=False)
        if mark != "," and plain.null_count() == cells.null_count() and abs(float(plain.sum())) < _LARGEST:
            return plain
        table = replace(table, cells=table.cells.select("row", _ungrouped(name, mark)))
    numbers = parse_numbers(table, name)
    table.refuse(numbers.abs() >= _LARGEST, name, "is too large")
    return numbers


def _ungrouped(name: str, mark: str | None) -> pl.Expr:
    text = pl.col(name).str.strip_chars_end("% \xa0")
    if mark is None:
        return text
    other = "," if mark == "." else "."
    is_grouped = text.str.contains(rf"^\D*[1-9]\d{{0,2}}(\{other}\d{{3}})+(\{mark}\d+)?\D*$")
    text = pl.when(is_grouped).then(text.str.replace_all(other, "", literal=True)).otherwise(text)
    return text.str.replace(mark, ".", literal=True)


def in_percent(rows: pl.DataFrame, table: RawTable) -> pl.DataFrame:
    """A workbook holds 10.65% as 0.1065, with no sign."""

    def is_bare(name: str) -> pl.Series:
        return ~table.cells[name].cast(pl.String).str.contains("%", literal=True)

    rates_are_shares = False
    if "int_rate" in rows.columns:
        rate = rows["int_rate"]
        table.refuse(~rate.is_between(0, 100), "int_rate", "is no interest rate. Write it as 10.65%")
        if rates_are_shares := (is_share := ((rate < 1) & is_bare("int_rate")).fill_null(False)).any():
            rows = rows.with_columns(_hundredfold(rate).zip_with(is_share, rate))
    for name in (name for name in _MAY_BE_SHARES if name in rows.columns):
        values = rows[name].drop_nulls()
        can_tell = (values > 0).sum() >= _ENOUGH or (rates_are_shares and name == "revol_util")
        if can_tell and (values <= 1.5).sum() >= 0.95 * len(values) and is_bare(name).all():
            rows = rows.with_columns(_hundredfold(rows[name]))
    return rows


def _hundredfold(values: pl.Series) -> pl.Series:
    return (values.cast(pl.Float64) * 100).round(3).cast(values.dtype)
