"""Numbers as people write them."""

from dataclasses import replace

import polars as pl

from volsel.data.tables import MISSING, RawTable

_GROUPED = r"^[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{point}\d+)?$"


def parse_numbers(table: RawTable, role: str, strict: bool = True) -> pl.Series:
    """Floats, null where missing. A percent sign divides by 100. Other text is an error, if `strict`."""
    cells = table.cells[role]
    if cells.dtype.is_numeric() or cells.dtype == pl.Null:
        numbers = cells.cast(pl.Float64)
    else:
        text = as_text(table, role)
        numbers = text.cast(pl.Float64, strict=False)
        if (numbers.is_null() & (text != "")).any():
            numbers = _from_typed_text(text, table, role, strict)
    table.refuse(numbers.is_infinite() & strict, role, "is not finite. Correct it, or leave it empty")
    return numbers.fill_nan(None) if numbers.is_nan().any() else numbers  # which spares a copy


def positive(numbers: pl.Series) -> pl.Series:
    """Of a price or a variance, where zero is a mark for a missing value."""
    return pl.select(pl.when(numbers.is_finite() & (numbers > 0)).then(numbers)).to_series()


def as_text(table: RawTable, role: str) -> pl.Series:
    cells = table.cells[role]
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Duration):
        raise table.error(f"{table.names[role]!r} holds {cells.dtype}, not one value in each row.")
    return cells.cast(pl.String).fill_null("")


def is_missing(table: RawTable, role: str) -> pl.Series:
    return _bare(as_text(table, role)).is_in(MISSING)


def holds_numbers(table: RawTable, role: str) -> bool:
    """Whether at least half of the column's values are numbers."""
    cells = table.cells[role]
    if (dtype := cells.dtype).is_numeric() or dtype.is_nested():
        return dtype.is_numeric()
    if dtype == pl.String and 2 * cells.cast(pl.Float64, strict=False).count() >= len(cells):
        return True  # quickly, for each of a wide panel's thousands
    return 2 * parse_numbers(table, role, strict=False).count() >= (~is_missing(table, role)).sum()


def own_column(table: RawTable, role: str, strict: bool = True) -> pl.Series:
    """Numbers, or else text, null where missing. Stray text among numbers is an error if `strict`, and
    otherwise leaves the column as it was written."""
    cells = table.cells[role]
    if not strict and cells.dtype != pl.String:
        return cells.cast(pl.Float64) if cells.dtype.is_decimal() else cells
    if holds_numbers(table, role):
        numbers = parse_numbers(table, role, strict)
        if strict or (numbers.is_not_null() | is_missing(table, role)).all():
            return numbers
    text = as_text(table, role).str.strip_chars()
    return pl.select(pl.when(~is_missing(table, role)).then(text)).to_series()


def parse_volumes(table: RawTable) -> pl.Series:
    """Null where unreadable. Investing.com writes 5.12M."""
    if table.cells["volume"].dtype != pl.String:
        return parse_numbers(table, "volume", strict=False)
    text = table.cells["volume"].str.to_uppercase()
    factor = text.str.slice(-1).replace_strict({"K": 1e3, "M": 1e6, "B": 1e9}, default=1.0)
    bare = replace(table, cells=table.cells.with_columns(volume=text.str.strip_chars_end("KMB")))
    return parse_numbers(bare, "volume", strict=False) * factor


def _bare(text: pl.Series) -> pl.Series:
    """Bloomberg gives its reason after #N/A."""
    return text.str.to_lowercase().str.replace_all(r"\s", "").str.replace(r"^#n/a.+", "#n/a")


def _from_typed_text(text: pl.Series, table: RawTable, role: str, strict: bool) -> pl.Series:
    text = _bare(text).str.replace_all(r"[$€£¥'’]", "")
    text = text.str.replace("−", "-", literal=True).str.replace(r"^\((.*)\)$", "-${1}")
    digits = _with_decimal_point(text.str.strip_suffix("%"), table, role, strict)
    numbers = digits.cast(pl.Float64, strict=False)
    table.refuse(numbers.is_null() & ~text.is_in(MISSING) & strict, role, "is not a number")
    return (numbers / 100).zip_with(text.str.ends_with("%"), numbers)


def _with_decimal_point(text: pl.Series, table: RawTable, role: str, strict: bool) -> pl.Series:
    has_comma = text.str.contains(r"^[-+]?[\d.]*,[\d,.]*\d([e][-+]?\d+)?$")
    # Where semicolons part the columns, a comma in every number is a decimal one.
    always = table.separator == ";" and (text.str.contains(r"^[-+]?\d+,\d+$") | text.is_in(MISSING)).all()
    if always or (has_comma & ~text.str.contains(_GROUPED.format(mark=",", point="."))).any():
        grouped = text.str.contains(_GROUPED.format(mark=".", point=","))
        if (grouped & has_comma).any():
            text = text.str.replace_all(".", "", literal=True).zip_with(grouped, text)
        elif strict:
            table.refuse(grouped, role, "has a point, in a column of decimal commas. Use one decimal mark")
        return text.str.replace(",", ".", literal=True)
    if strict and not text.str.contains(r"\.\d|,\d+,").any():
        table.refuse(
            has_comma, role, "has a comma that could mark decimals or thousands. Use a decimal point"
        )
    return text.str.replace_all(",", "", literal=True)
