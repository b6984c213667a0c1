"""One sheet of daily variances, prices or returns, to parsed rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from volsel.ingest.columns import (
    ESTIMATORS,
    MEASURE,
    OTHER,
    find_columns,
    find_measures,
    find_named,
    is_among,
    names_log_returns,
    places_of,
    plain,
)
from volsel.ingest.dates import parse_dates
from volsel.ingest.layouts import LONG, PRICES, RETURNS, VALUE, Layout
from volsel.ingest.numbers import as_text, holds_numbers, is_missing, parse_numbers, positive
from volsel.ingest.prices import range_variances, why_unusable
from volsel.ingest.tables import RawTable, Sheet
from volsel.ingest.units import implied_volatility, log_returns
from volsel.sections import DataConfig

LONE_SERIES = "series"
REALIZED = "realized"

# What an ingested panel says of itself, so that reading it again gives the same panel.
SOURCE, FOLLOWS, CALENDAR = "rv_source", "follows_previous", "exchange_calendar"
IMPLIED_COLUMNS = ("implied", "implied_close", "implied_days")

_PRICES = ("open", "high", "low", "close", "adjusted_close")


@dataclass(frozen=True)
class Part:
    """The days of one sheet, as yet in any order and with any duplicates.

    `days` has `date`, `symbol` and `row`, and whichever it can of: `rv`; `ret`, or the `close` to work it
    out from, with `volume`, `split` and `may_split`; `why`, the quirk under which it has no variance;
    `exchange`; `strict_calendar`; `SOURCE` and `FOLLOWS`; further measures; and other columns.
    """

    days: pl.DataFrame
    title: str
    origin: str
    row_word: str
    columns: Mapping[str, str]  # role to the source's own name for it
    measures: Mapping[str, str]
    rows_read: int
    ignored: Sequence[str] = ()
    notes: Sequence[str] = ()
    counts: Mapping[str, int] = field(default_factory=dict)
    unit_is_known: bool = False


def read_days(layout: Layout, others: Sequence[str] | None, alone: bool) -> Part:
    """`others` are columns to take where the sheet has them, and None takes all. A lone table of variances
    that is `alone` is called `series`, and any other after its file."""
    sheet, config = layout.sheet, layout.config
    places = _roles(layout)
    measures = (
        find_measures(sheet.header, config, sheet.origin, places.values()) if layout.kind == LONG else {}
    )
    own = {
        name: sheet.header.index(name)
        for name in (SOURCE, FOLLOWS, CALENDAR, *IMPLIED_COLUMNS)
        if SOURCE in sheet.header and name in sheet.header
    }
    used = {place for role, place in (places | measures | own).items() if role not in (*_PRICES, "volume")}
    if others is None:
        extra = {
            name: at
            for at, name in enumerate(sheet.header)
            if name and at not in used and layout.kind != RETURNS
        }
    else:
        named = [name for name in others if places_of(name, sheet.header)]
        extra = {name: find_named(sheet.header, name, "features.extra", sheet.origin) for name in named}
    table = sheet.whole(places | measures | own | {OTHER + name: place for name, place in extra.items()})

    values = _values(table, layout)
    has_value = values.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    if "returns" in table.names:
        has_value |= parse_numbers(table, "returns").is_not_null()
    read, zeros = table.cells.height, 0
    if layout.stacked and "variance" in table.names:
        zeros = int(((parse_numbers(table, "variance") == 0) & ~has_value).sum())
    table, values = table.filter(has_value), values.filter(has_value)
    lone = LONE_SERIES if alone and layout.kind != PRICES and not config.name else lone_symbol(sheet, config)
    days = pl.DataFrame(
        {
            "date": parse_dates(table, config.day_first),
            "symbol": symbols_of(table, lone),
            "row": table.cells["row"],
        }
    )
    days = days.with_columns(
        *values.drop("nothing"),
        *(_measure(table, role, named=config.measures is not None).alias(role) for role in measures),
        *(own_column(table, OTHER + name, strict=others is not None).alias(OTHER + name) for name in extra),
        *_self_description(table, config),
    )
    notes, counts = [], {"zeros": zeros, "empty": read - days.height - zeros}
    if "returns" in table.names:
        days = days.with_columns(ret=log_returns(table, days, config.return_unit))
    elif "close" in days.columns:
        days = _with_closes(days, table, layout)
        name = table.names.get("adjusted_close") or table.names["close"]
        caveat = ", with dividends only if that is adjusted for them" * ("adjusted_close" not in table.names)
        notes.append(f"Returns are from {name!r}{caveat}.")
    columns = {role: table.names[role] for role in places if role not in ("volume", "split")}
    names = {role: table.names[role] for role in measures}
    if layout.kind == PRICES:
        days, names, columns["variance"] = _with_range_variance(days, config)
    taken = {*places.values(), *used, *extra.values()}
    ignored = [name for place, name in enumerate(sheet.header) if name and place not in taken]
    known = layout.kind == PRICES or (bool(own) and not config.variance_unit)
    return Part(
        days, layout.title, sheet.origin, sheet.row_word, columns, names, read, ignored, notes, counts, known
    )


def _roles(layout: Layout) -> dict[str, int]:
    header, config, origin = layout.sheet.header, layout.config, layout.sheet.origin
    closes = ["close", "adjusted_close", "volume", "split"]
    if layout.kind == PRICES:
        needs_open = ["open", "close"] * (
            config.variance is not None and not is_among(config.variance, ["parkinson"])
        )
        optional = [
            role for role in ("symbol", "open", *closes, "returns", "implied") if role not in needs_open
        ]
        places = find_columns(header, config, origin, ["date", "high", "low", *needs_open], optional)
    else:
        if VALUE in header and layout.stacked and layout.kind == LONG and not config.variance:
            config = config.model_copy(update={"variance": VALUE})
        needed = ["date", "variance"] if layout.kind == LONG else ["date"]
        places = find_columns(header, config, origin, needed, ["symbol", "returns", "implied"])
        if "returns" not in places or (
            layout.kind == LONG and not _is_plainly_returns(header[places["returns"]], config)
        ):
            places = find_columns(header, config, origin, needed, ["symbol", "returns", "implied", *closes])
    if "close" in places or "adjusted_close" in places:
        # Closes say what a column that is merely called `return` leaves open.
        if (
            "returns" in places
            and not config.returns
            and (layout.kind == PRICES or not _is_plainly_returns(header[places["returns"]], config))
        ):
            del places["returns"]
    elif layout.kind == RETURNS:
        find_columns(header, config, origin, ["returns"])
    return places


def _is_plainly_returns(name: str, config: DataConfig) -> bool:
    return bool(config.returns or config.return_unit) or names_log_returns(name)


def _values(table: RawTable, layout: Layout) -> pl.DataFrame:
    """The variance and the prices. A price of zero is a missing one, and so is a zero in a wide panel."""
    values = {role: positive(parse_numbers(table, role)) for role in _PRICES if role in table.names}
    if "adjusted_close" in values and "close" not in values:
        values["close"] = values["adjusted_close"]
    if "variance" in table.names:
        rv = parse_numbers(table, "variance")
        values["rv"] = rv.replace(0, None) if layout.stacked else rv
    return pl.DataFrame(values | {"nothing": table.cells["row"].clear(table.cells.height)})


def _with_closes(days: pl.DataFrame, table: RawTable, layout: Layout) -> pl.DataFrame:
    """An adjusted close, a column of splits, or yfinance's row of tickers shows that no split is hidden."""
    adjusted = {"adjusted_close", "split"} & table.names.keys() or (layout.stacked and layout.kind == PRICES)
    roles = [role for role in ("volume", "split") if role in table.names]
    return days.with_columns(
        *(parse_numbers(table, role, strict=False).alias(role) for role in roles), may_split=not adjusted
    )


def _with_range_variance(days: pl.DataFrame, config: DataConfig) -> tuple[pl.DataFrame, dict[str, str], str]:
    chosen = next((name for name in ESTIMATORS if is_among(name, [config.variance or ""])), ESTIMATORS[0])
    has_open = {"open", "close"} <= set(days.columns)
    days = days.with_columns(
        pl.lit(None, pl.Float64).alias(x) for x in ("open", "close") if x not in days.columns
    )
    variances = range_variances(days)
    wanted = ESTIMATORS if config.measures is None else config.measures
    names = {MEASURE + plain(x): x for x in ESTIMATORS if x != chosen and is_among(x, wanted) and has_open}
    days = days.with_columns(
        *(positive(variances[name]).alias(role) for role, name in names.items()),
        pl.lit(chosen).alias(SOURCE),
        rv=variances[chosen],
    )
    return days.with_columns(why=why_unusable(pl.col("rv"))).drop("high", "low"), names, chosen


def _measure(table: RawTable, role: str, named: bool) -> pl.Series:
    """A column that the user did not ask for stops no run: what cannot be used is missing, and counted."""
    return positive(parse_numbers(table, role, strict=named))


def _self_description(table: RawTable, config: DataConfig) -> list[pl.Series]:
    columns = []
    if SOURCE in table.names:
        columns += [
            as_text(table, role).replace("", None).alias(name)
            for role, name in ((SOURCE, SOURCE), (CALENDAR, "exchange"))
            if role in table.names
        ]
        columns += [
            (as_text(table, role).str.to_lowercase() != "false").alias(role)
            for role in [FOLLOWS]
            if role in table.names
        ]
        columns += [parse_numbers(table, role).alias(role) for role in IMPLIED_COLUMNS if role in table.names]
    if config.implied and "implied" in table.names:
        values = positive(parse_numbers(table, "implied"))
        values = implied_volatility(table, "implied", values, config.implied_unit, "data.implied_unit")
        days = pl.repeat(float(config.implied_days or 30), len(values), eager=True)
        columns = [column for column in columns if column.name not in IMPLIED_COLUMNS]
        columns += [
            column.alias(name) for column, name in zip((values, values, days), IMPLIED_COLUMNS, strict=True)
        ]
    return columns


def own_column(table: RawTable, role: str, strict: bool = True) -> pl.Series:
    """Numbers, or else text, null where missing. Stray text among numbers is an error if `strict`, and
    otherwise leaves the column as it was written."""
    cells = table.cells[role]
    if not strict and cells.dtype != pl.String:
        return cells
    missing = is_missing(table, role)
    if holds_numbers(table, role):
        numbers = parse_numbers(table, role, strict)
        if strict or (numbers.is_not_null() | missing).all():
            return numbers
    return pl.select(pl.when(~missing).then(as_text(table, role).str.strip_chars())).to_series()


def lone_symbol(sheet: Sheet, config: DataConfig) -> str:
    """The name of a series whose table has none: its file's, less what Investing.com and Stooq add."""
    return config.name or re.sub(r"(?i)[ _]historical[ _]data.*|_d$", "", sheet.name).strip() or LONE_SERIES


def symbols_of(table: RawTable, lone: str) -> pl.Series:
    if "symbol" not in table.names:
        return pl.repeat(lone, table.cells.height, dtype=pl.String, eager=True)
    symbols = as_text(table, "symbol").str.strip_chars_end("\0").str.strip_chars()
    spelling: dict[str, str] = {}
    for symbol in symbols.unique(maintain_order=True):
        if not symbol:
            table.refuse(symbols == "", "symbol", "is empty. Every row needs its symbol")
        if re.search(r"[\x00-\x1f\x7f-\x9f]", symbol):
            table.refuse(symbols == symbol, "symbol", "holds a control character. Remove it")
        if (first := spelling.setdefault(symbol.casefold(), symbol)) != symbol:
            problem = f"differs from {first!r} only in letter case. Use one spelling, or rename one of them"
            table.refuse(symbols == symbol, "symbol", problem)
    return symbols
