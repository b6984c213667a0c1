"""Whether an implied volatility bears the right dates: its changes must move with the same day's returns."""

from collections.abc import Mapping

import polars as pl

from volsel.data.markets import Exchanges, sessions_of
from volsel.data.symbols import refuse_symbols

_FEWEST_DAYS = 60
_STANDARD_ERRORS = 4.5
_ACROSS_ZONES = 0.65  # a correlation that no market has with another's index of the day before
# By how many rows a return follows the change that moves with it, and how the series is then dated.
_LEADS = {-1: "a day late", 0: "", 1: "a day early", 2: "two days early"}


def refuse_misdated(
    pairs: pl.DataFrame, exchanges: Exchanges, home: str | None, what: str, remedy: str
) -> None:
    """`pairs` is in order of `symbol` and `date`, with `ret`, and the `value` that a `series` gives the date.

    `home` is the series' exchange, or None where it is each symbol's own. Each year is judged by the symbol
    that a series moves with most, since a bond fund says little about the VIX.
    """
    change, ret = pl.col("change").rank(), pl.col("ret").rank()
    years = (
        pairs.with_columns(change=pl.col("value").log().diff().over("symbol"))
        .drop_nulls(["change", "ret"])
        .group_by("series", "symbol", year=pl.col("date").dt.year())
        .agg(pl.len(), *(pl.corr(change, ret.shift(-lead)).abs().alias(str(lead)) for lead in _LEADS))
        .fill_nan(0)
        .filter(pl.col("len") >= _FEWEST_DAYS)
        .sort(pl.max_horizontal(map(str, _LEADS)), "symbol", descending=True)
        .unique(["series", "year"], keep="first")
        .sort("year", "series")
    )
    problems: dict[str, str] = {}
    for series, symbol, year, count, *correlations in years.rows():
        strength = dict(zip(_LEADS, correlations, strict=True))
        lead = max(_LEADS, key=strength.__getitem__)
        if strength[lead] < max(_STANDARD_ERRORS / count**0.5, 2 * strength[0]):
            continue
        if home and _is_due_to_time_zones(lead, strength, exchanges[symbol], home, year):
            continue
        problem = (
            f"{what} is dated {_LEADS[lead]}: in {year}, its changes move with {symbol}'s returns of "
            f"{'an earlier' if lead < 0 else 'a later'} day (correlation {strength[lead]:.2f}), not of the "
            f"same day ({strength[0]:.2f}). {remedy}"
        )
        problems = dict.fromkeys(pairs.filter(series=series)["symbol"].unique(), problem) | problems
    refuse_symbols(problems)


def _is_due_to_time_zones(
    lead: int, strength: Mapping[int, float], exchange: str | None, home: str, year: int
) -> bool:
    """Tokyo has closed before New York opens, so it answers the VIX on the next day. Oslo does so in part."""
    own = sessions_of(exchange, year, year).region if exchange else None
    theirs = sessions_of(home, year, year).region
    if own == theirs:
        return False
    if theirs == "Asia":
        return lead == -1
    if own is None:
        return lead == 1 and strength[1] < _ACROSS_ZONES
    return lead == 1 and (own == "Asia" or strength[1] < 4 * strength[0])
