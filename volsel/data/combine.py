"""The parts of several sheets to one table, with one row for each symbol and date."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from volsel.conventions import KEY, SINCE_OPEN
from volsel.data.batches import symbol_batches
from volsel.data.columns import MEASURE, OTHER
from volsel.data.daily import Part
from volsel.data.ingested import CALENDAR, FOLLOWS, SOURCE
from volsel.data.prices import BELOW_ZERO, SPARE_CLOSE
from volsel.data.symbols import case_clash
from volsel.errors import DataError

_EVERY_COLUMN = {
    **dict.fromkeys(("rv", "ret", "open", "high", "low", "close", "adjusted_close"), pl.Float64),
    **dict.fromkeys(("volume", "split", BELOW_ZERO, SPARE_CLOSE, SINCE_OPEN), pl.Float64),
    **dict.fromkeys(("why", CALENDAR, SOURCE), pl.String),
    **dict.fromkeys(("may_split", "strict_calendar", FOLLOWS), pl.Boolean),
}


def combine(parts: Sequence[Part], named_returns: bool) -> tuple[pl.DataFrame, dict[str, int]]:
    """In order of symbol and date, with counts. `part` numbers each row's source.

    A part with no variance gives the returns of the others.
    """
    main = [number for number, part in enumerate(parts) if "rv" in part.days.columns]
    beside = [number for number in range(len(parts)) if number not in main]
    days = _distinct(parts, main)
    counts = {"duplicates": sum(parts[number].days.height for number in main) - days.height, "rows_added": 0}
    if clash := case_clash(days["symbol"].unique(maintain_order=True)):
        raise DataError(
            f"the symbols {clash[0]!r} and {clash[1]!r} differ only in letter case. Use one spelling."
        )
    for batch in symbol_batches(days) if len(main) > 1 else ():
        _refuse_mixed_units(batch, parts)
    stale = (pl.col("open") == pl.col("close").shift()) & (pl.col("symbol") == pl.col("symbol").shift())
    counts["stale_opens"] = days.select((stale & (pl.col("rv") > 0)).sum()).item()
    if beside:
        joined = _with_returns(days, _distinct(parts, beside), parts[beside[0]].origin, named_returns)
        days, counts["rows_added"] = joined, joined.height - days.height
    return days, counts


def _distinct(parts: Sequence[Part], numbers: Sequence[int]) -> pl.DataFrame:
    numbered = (parts[number].days.with_columns(part=number) for number in numbers)
    rows = pl.concat(numbered, how="diagonal_relaxed")
    symbol, date = pl.col("symbol"), pl.col("date")
    is_later = (symbol > symbol.shift()) | ((symbol == symbol.shift()) & (date > date.shift()))
    if not rows.select(is_later.all()).item():
        # By one number, stably: to sort by text takes several times the table's size.
        number = symbol.cast(pl.Enum(rows["symbol"].unique().sort())).to_physical().cast(pl.Int64)
        keys = rows.select(number * 2**20 + date.cast(pl.Int64)).to_series().to_numpy()
        rows = rows[np.argsort(keys, kind="stable")]
    # Only now: a column of one value takes no memory until its rows are moved.
    absent = {name: pl.lit(None, kind) for name, kind in _EVERY_COLUMN.items() if name not in rows.columns}
    rows = rows.with_columns(**absent)
    if rows.select(is_later.all()).item():
        return rows
    # Where two copies of a day differ in a further column alone, neither value is believed.
    further = pl.selectors.starts_with(MEASURE, OTHER).as_expr()
    rows = rows.with_columns(pl.when(further.n_unique().over(KEY) == 1).then(further))
    rows = rows.unique([*KEY, "rv", "ret", "close"], keep="first", maintain_order=True)
    clash = rows.filter(pl.len().over(KEY) > 1)
    if not clash.height:
        return rows
    each = clash.group_by("symbol", maintain_order=True)
    raise DataError.about({str(symbol): _conflict(its, parts, clash.height) for (symbol,), its in each})


def _conflict(clash: pl.DataFrame, parts: Sequence[Part], count: int) -> str:
    one, other = (parts[number] for number in clash["part"][:2])
    where = f"{one.origin}, {one.row_word}s {clash['row'][0]} and {clash['row'][1]}"
    if one is not other:
        places = zip((one, other), clash["row"], strict=False)
        where = ", and ".join(f"{part.origin}, {part.row_word} {row}" for part, row in places)
    elif "symbol" not in one.columns:
        return (
            f"{where}: conflicting duplicates on {clash['date'][0]}, and no symbol column. "
            "Name it with --set data.symbol=COLUMN, or keep one row a day."
        )
    return (
        f"{where}: conflicting duplicates for {clash['symbol'][0]} on {clash['date'][0]} "
        f"({count:,} rows conflict in all). Keep one row for each symbol and date."
    )


def _refuse_mixed_units(days: pl.DataFrame, parts: Sequence[Part]) -> None:
    """No market's median variance changes as much between two files as a percent sign changes it."""
    usual = days.filter(pl.col("rv") > 0).group_by("symbol", "part").agg(pl.median("rv"), pl.len())
    usual = usual.filter(pl.col("len") >= 20).sort("symbol", "rv")
    if (odd := usual.filter(pl.col("rv") > 90 * pl.min("rv").over("symbol"))).height:
        symbol, part, rv, _ = odd.row(-1)
        _, other, least, _ = usual.filter(symbol=symbol).row(0)
        problem = (
            f"the median variance of {symbol} is {rv:.3g} in {parts[part].origin}, and {least:.3g} in "
            f"{parts[other].origin}. Give both in one unit."
        )
        raise DataError.about({symbol: problem})


def _with_returns(days: pl.DataFrame, returns: pl.DataFrame, origin: str, named: bool) -> pl.DataFrame:
    """A return on a day with no variance gets a row too, so that it is not lost from the P&L."""
    spelling = {symbol.casefold(): symbol for symbol in days["symbol"].unique()}
    theirs = returns["symbol"].unique().to_list()
    if named and len(theirs) == len(spelling) == 1:
        names = {theirs[0]: days["symbol"][0]}
    else:
        names = {symbol: spelling[symbol.casefold()] for symbol in theirs if symbol.casefold() in spelling}
    if not names:
        raise DataError(
            f"{origin}: holds returns or closes, but of no symbol that has a variance, such as "
            f"{days['symbol'][0]!r}."
        )
    taken = ["ret", "close", "adjusted_close", "volume", "split", "may_split", BELOW_ZERO, SINCE_OPEN]
    taken.append(SPARE_CLOSE)
    returns = returns.filter(pl.col("symbol").is_in(list(names)))
    returns = returns.select(pl.col("symbol").replace(names), "date", *taken)
    spans = days.group_by("symbol").agg(first=pl.min("date"), last=pl.max("date"))
    is_within = pl.col("date").is_between("first", "last")
    returns = returns.join(spans, on="symbol").filter(is_within).drop("first", "last")
    if not returns.height:
        raise DataError(f"{origin}: its returns and the variances have no date in common.")
    is_theirs = pl.col("symbol").is_in(list(names.values()))
    joined = days.join(returns, on=KEY, how="full", coalesce=True, suffix="_theirs").sort(KEY)
    replaced = (pl.when(is_theirs).then(f"{name}_theirs").otherwise(name).alias(name) for name in taken)
    part = pl.col("part").forward_fill().over("symbol")
    return joined.with_columns(part, *replaced).select(days.columns)
