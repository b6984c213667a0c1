"""Which layout a sheet has."""

import re
from dataclasses import dataclass, replace

import polars as pl

from volsel.errors import DataError
from volsel.ingest import oxford_man
from volsel.ingest.columns import (
    ESTIMATORS,
    VARIANCE_NAMES,
    describe,
    is_among,
    matches,
    names_log_returns,
    plain,
)
from volsel.ingest.delimited import DATE_LIKE
from volsel.ingest.numbers import as_text, holds_numbers, parse_numbers, positive
from volsel.ingest.stamps import is_intraday
from volsel.ingest.tables import Sheet
from volsel.ingest.wide import VALUE, Fields, by_affixes, by_header_rows, date_place, stack
from volsel.sections import DataConfig

LONG, WIDE, PRICES, INTRADAY, RETURNS = "long", "wide", "prices", "intraday", "returns"
_SMOOTH = 0.04  # a median daily change of the log below this is a price's. A daily volatility's is about 0.2


@dataclass(frozen=True)
class Layout:
    """`sheet` has a row for each symbol and date, or bar, and `config` is how to read that."""

    kind: str  # LONG, PRICES, INTRADAY, or RETURNS for returns or closes alone
    title: str
    sheet: Sheet
    config: DataConfig
    stacked: bool = False


def layout_of(sheet: Sheet, config: DataConfig, returns_only: bool = False) -> Layout:
    config = with_date(sheet, config)
    shape, fields = _fields(sheet, config, returns_only)
    if fields:
        sheet = stack(sheet, date_place(sheet, config), fields)
        renamed = oxford_man.FIELDS.get(plain(config.variance or "")) if shape.startswith("Oxford") else None
        config = config.model_copy(
            update={"date": None, "symbol": None, "variance": renamed or config.variance}
        )
        if sheet.header[2:] == [VALUE]:
            return _of_values(sheet, config, returns_only)
        if VALUE in sheet.header:
            config = config.model_copy(update={"variance": VALUE})
    kind = RETURNS if returns_only else _kind(sheet, config)
    titles = {
        LONG: "daily variances",
        PRICES: "daily prices",
        INTRADAY: "intraday prices",
        RETURNS: "returns",
    }
    is_version_3 = {"Symbol", "rv5", "close_price", "rk_twoscale"} <= set(sheet.header)
    shape = shape or ("Oxford-Man 0.3, long" if is_version_3 else "long")
    return Layout(kind, f"{titles[kind]} ({shape})", sheet, config, bool(fields))


def with_date(sheet: Sheet, config: DataConfig) -> DataConfig:
    """A first column of dates is the date, whatever it is called, unless another is called so outright."""
    if config.date is not None or not sheet.header or any(map(_is_date_name, sheet.header)):
        return config
    found, first = matches(sheet.header, config).get("date"), sheet.top({"date": 0})
    if found == [0] or not first.cells.height or sheet.header.count(sheet.header[0]) > 1:
        return config
    is_date = not first.cells["date"].dtype.is_nested() and DATE_LIKE.match(as_text(first, "date")[0])
    return (
        config.model_copy(update={"date": sheet.header[0]})
        if is_date and not (found and sheet.header[0])
        else config
    )


def _is_date_name(name: str) -> bool:
    return is_among(name, ("date", "datetime", "timestamp", "trade_date", "trading_date"))


def _kind(sheet: Sheet, config: DataConfig) -> str:
    found = matches(sheet.header, config)
    if config.layout not in (None, WIDE):
        return str(config.layout)
    if "variance" in found and (
        config.variance or is_among(sheet.header[found["variance"][0]], VARIANCE_NAMES)
    ):
        return LONG
    if {"date", "close"} <= found.keys():
        places: dict[str, int] = {
            role: found[role][0] for role in ("date", "time", "symbol") if role in found
        }
        if is_intraday(sheet.top(places)):
            return INTRADAY
    if {"high", "low"} <= found.keys() and (not config.variance or is_among(config.variance, ESTIMATORS)):
        return PRICES
    return RETURNS if "variance" not in found and "returns" in found and not config.variance else LONG


def _fields(sheet: Sheet, config: DataConfig, returns_only: bool) -> tuple[str, Fields]:
    """Empty where the sheet has a row for each symbol already."""
    if config.layout == LONG or not sheet.header:
        return "", {}
    header, date = sheet.header, date_place(sheet, config)
    places = [place for place, name in enumerate(header) if name and place != date]
    if oxford_man.is_version_2(header):
        return "Oxford-Man 0.2, wide", {place: oxford_man.version_3_names(header[place]) for place in places}
    if fields := by_header_rows(sheet, config):
        return "a header row of symbols", fields
    found = matches(header, config)
    if config.layout != WIDE:
        variance = [header[place] for place in found.get("variance", ())]
        # BV, RK and VOL are tickers too.
        is_ticker = len(places) > 4 and not config.variance and set(variance) <= {"BV", "RK", "VOL"}
        has_own_roles = (variance and not is_ticker) or (
            "returns" in found and (returns_only or len(places) < 3)
        )
        is_prices = {"high", "low", "close"} <= found.keys() or ("close" in found and len(places) < 5)
        if (
            config.layout
            or config.symbol
            or "symbol" in found
            or "date" not in found
            or has_own_roles
            or is_prices
        ):
            return "", {}
    if fields := by_affixes({place: header[place] for place in places}, config):
        return "wide, with the field in each column's name", fields
    top = sheet.top({str(place): place for place in places})
    if config.layout != WIDE and (
        config.variance or len(places) < 2 or not all(holds_numbers(top, str(place)) for place in places)
    ):
        return "", {}
    return WIDE, {place: (header[place], VALUE) for place in places}


def _of_values(sheet: Sheet, config: DataConfig, returns_only: bool) -> Layout:
    """Variances, returns or closes: the values tell which."""
    top = sheet.top({"symbol": 1, VALUE: 2})
    values = parse_numbers(top, VALUE)
    cells = top.cells.with_columns(value=values, step=positive(values).log()).filter(pl.col(VALUE) != 0)
    step = pl.col("step").drop_nulls().diff().abs()
    symbols = cells.group_by("symbol", maintain_order=True).agg(
        falls=(pl.col(VALUE) < 0).mean(), step=step.filter(step > 0).median(), rows=pl.len()
    )
    long = symbols.filter(pl.col("rows") >= 20)
    signed = long.filter(pl.col("falls") > 0.2)
    if signed.height and (unsigned := long.filter(pl.col("falls") == 0)).height:
        raise DataError(
            f"{sheet.origin}: no variance column among {describe(symbols['symbol'].to_list())}, and no wide "
            f"panel either, since {signed['symbol'][0]!r} is often negative and {unsigned['symbol'][0]!r} "
            "never. Name the columns with --set data.variance=COLUMN and --set data.returns=COLUMN."
        )
    falls, smooth = (
        cells.select((pl.col(VALUE) < 0).mean()).item() or 0,
        long.select(pl.median("step")).item(),
    )
    may_be_prices = (
        returns_only or not config.variance_unit or re.search("price|close", sheet.name, re.IGNORECASE)
    )
    if may_be_prices and falls == 0 and smooth is not None and smooth < _SMOOTH:
        kind, title, role = RETURNS, "closes", "close"
    elif returns_only or 0.2 < falls < 0.8:
        kind, title, role = RETURNS, "returns", "returns"
    else:
        kind, title, role = LONG, "daily variances", "variance"
    name = "log_return" if role == "returns" and names_log_returns(sheet.name) else VALUE
    blank = dict.fromkeys(("variance", "returns", "close", "measures"))
    sheet = replace(sheet, header=["date", "symbol", name])
    return Layout(kind, f"{title} (wide)", sheet, config.model_copy(update=blank | {role: name}), True)
