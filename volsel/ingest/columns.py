"""Which column of a long table plays which role."""

import re
from collections.abc import Sequence

from volsel.config import DataConfig
from volsel.errors import DataError

# In order of preference. Names are compared without case, spaces or punctuation.
USUAL_NAMES = {
    "date": ("date", "trade_date", "trading_date", "datetime", "timestamp", "ds", "day", "time"),
    "symbol": ("symbol", "ticker", "asset", "instrument", "unique_id", "permno", "ric"),
    "variance": (
        *("rv", "realized_variance", "realised_variance", "rv5", "rv5_ss", "rv10", "rv10_ss"),
        *("rk", "rk_th2", "rk_parzen", "rk_twoscale", "variance", "medrv", "bv"),
    ),
    "returns": ("ret", "log_return", "log_returns", "log_ret", "return", "returns"),
}


def names_log_returns(name: str) -> bool:
    """`ret` is a log return by this package's convention. A `return` is as often a simple one."""
    return _plain(name) == "ret" or "log" in _plain(name)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def matches(header: Sequence[str], config: DataConfig) -> dict[str, list[int]]:
    """For each role that the header fills, the places of the best name that it has for it."""
    plain = [_plain(name) for name in header]
    found = {}
    for role, usual in USUAL_NAMES.items():
        if (named := getattr(config, role)) is not None and named in header:
            found[role] = [place for place, name in enumerate(header) if name == named]
        elif present := [name for name in map(_plain, usual if named is None else [named]) if name in plain]:
            found[role] = [place for place, name in enumerate(plain) if name == present[0]]
    return found


def find_columns(header: Sequence[str], config: DataConfig, origin: str) -> dict[str, int]:
    """The place of each role. Symbol and returns may be absent, unless the user named them."""
    found = matches(header, config)
    if "date" not in found and config.date is None and header and not header[0]:
        found["date"] = [0]  # as pandas writes an index that has no name
    for role, usual in USUAL_NAMES.items():
        named = getattr(config, role)
        if len(found.get(role, [])) > 1:
            raise DataError(
                f"{origin}: more than one column is called {header[found[role][0]]!r}. Rename one."
            )
        if role not in found and (named is not None or role in ("date", "variance")):
            wanted = repr(named) if named is not None else f"one of {', '.join(usual)}"
            has = ", ".join(repr(name[:40]) for name in header[:12]) + (", ..." if len(header) > 12 else "")
            raise DataError(
                f"{origin}: no {role} column. Looked for {wanted}, and found {has or 'no columns'}. "
                f"Name it with --set data.{role}=COLUMN."
            )
    places = {role: places[0] for role, places in found.items()}
    for place in places.values():
        if len(roles := [role for role in places if places[role] == place]) > 1:
            raise DataError(f"{origin}: the column {header[place]!r} cannot be both {' and '.join(roles)}.")
    return places
