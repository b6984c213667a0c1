"""From forecasts to positions. A strategy says what it would hold on each day, were that day selected."""

import itertools
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import get_args

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import ArrayLike

from volsel.blocks import Floats
from volsel.errors import UsageError
from volsel.sections import LARGEST_POSITION, Abstained, TradingConfig, keyword
from volsel.trading.market import INSTRUMENT, MARKETS, SWAP, UNDERLYING

_SHORTEST = 20  # rows that a function is given
FROM_FORECASTS = ("symbol", "date", "prediction", "probability", "score", "level")

_CUTS, _FEWEST_CUTS = 300, 8  # at which a user's function is asked again: in all, and for each symbol


@dataclass(frozen=True)
class Strategy:
    """`positions` takes one symbol's test rows in order of date, and gives a position for each.

    The rows are a pandas frame of what was known at each decision. A position of 1 is the symbol's whole
    share of the capital, long. `trades` is `underlying`, `instrument` or `variance-swap`. On abstained days
    the position is `flat`, the `last` selected one, or what `positions` gives for the `trailing` variance.
    """

    positions: Callable[[pd.DataFrame], ArrayLike]
    _: KW_ONLY
    name: str | None = None
    trades: str = UNDERLYING
    abstained: Abstained = "flat"

    def __post_init__(self) -> None:
        if not callable(self.positions):
            raise UsageError(
                f"a strategy is a name, or a function from rows to positions, not {self.positions!r}."
            )
        for key, choices in (("trades", MARKETS), ("abstained", get_args(Abstained))):
            if getattr(self, key) not in choices:
                raise UsageError(f"{key} is {getattr(self, key)!r}. Choose from {', '.join(choices)}.")

    @property
    def title(self) -> str:
        name = getattr(self.positions, "__name__", "") if self.name is None else self.name
        return str(keyword(str(name)))


def direction(rows: pd.DataFrame) -> ArrayLike:
    """Long where variance is forecast lower, and short where higher: prices fall as it rises."""
    return 1.0 - 2.0 * rows["prediction"]


def with_variance(rows: pd.DataFrame) -> ArrayLike:
    """Long where variance is forecast higher, and short where lower."""
    return 2.0 * rows["prediction"] - 1.0


def instrument(rows: pd.DataFrame) -> ArrayLike:
    return np.multiply(with_variance(rows), rows["sign"])


def vol_target(rows: pd.DataFrame, target: float, cap: float) -> ArrayLike:
    """Flat until there are returns enough to scale the forecast."""
    return (target / rows["volatility"]).clip(upper=cap).fillna(0.0).where(rows["level"].notna())


def built_in(config: TradingConfig) -> dict[str, Strategy]:
    sized = partial(vol_target, target=config.target_volatility, cap=config.max_leverage)
    return {
        "direction": Strategy(direction),
        "vol-target": Strategy(sized, abstained=config.abstained),
        "instrument": Strategy(instrument, trades=INSTRUMENT),
        "variance-swap": Strategy(with_variance, trades=SWAP),
    }


def known_at_the_close(panel: pl.DataFrame) -> pl.DataFrame:
    """For each row, what a strategy may see of the panel, and the `scale` that turns a variance in the
    panel's unit, of trading hours perhaps, into the yearly variance of close-to-close returns."""
    ret = pl.col("ret")

    def recent(values: pl.Expr) -> pl.Expr:
        return pl.when(ret.is_not_null()).then(values).rolling_mean(250, min_samples=20)

    scale = recent(ret**2) / recent(pl.col("rv")) * 365.25 / recent(pl.col("date").diff().dt.total_days())
    known = panel.select(
        *(name for name in ("rv", "ret", "implied", "sign") if name in panel.columns),
        trailing=pl.col("rv").rolling_mean(22, min_samples=1).over("symbol"),
        scale=scale.over("symbol"),
    )
    return known.with_columns(scale=pl.when(pl.col("scale") > 1e-12 / pl.col("trailing")).then("scale"))


def positions_of(strategy: Strategy, name: str, rows: pl.DataFrame, check: bool) -> Floats | None:
    """`rows` is in order of symbol and date. None where the strategy needs a level, and they have none.

    With `check`, the function is asked again with fewer rows, and may not change its mind.
    """
    frame = _seen(rows).to_pandas()
    edges = np.r_[0, rows["symbol"].rle().struct.field("len").cum_sum()]
    parts = []
    for first, end in itertools.pairwise(edges):
        its = frame.iloc[first:end].reset_index(drop=True)
        position = _ask(strategy, name, its)
        if np.isnan(position).all() and not rows["level"].count():
            return None
        if len(bad := np.flatnonzero(~(np.abs(position) <= LARGEST_POSITION))):
            raise UsageError(
                f"the strategy {name} gives the position {position[bad[0]]} for {_place(its, bad[0])}. A "
                f"position is a multiple of the capital, from -{LARGEST_POSITION} to {LARGEST_POSITION}: "
                "use 0 for none."
            )
        for count in _cuts(its, max(_FEWEST_CUTS, _CUTS // (len(edges) - 1))) if check else ():
            if not np.allclose(_ask(strategy, name, its[:count]), position[:count], 1e-9, 1e-12):
                raise UsageError(
                    f"the strategy {name} sees the future: its positions up to {_place(its, count - 1)} "
                    "change when later rows are left out. Use no later row, no statistic of all rows, and "
                    "no chance."
                )
        parts.append(position)
    return np.concatenate(parts)


def _cuts(rows: pd.DataFrame, count: int) -> list[int]:
    """Half are evenly spread. The rest come on the eves of the largest moves, where a look ahead pays."""
    by_return = np.argsort(rows["ret"].fillna(0).to_numpy())
    spread = np.linspace(1, len(rows) - 1, count // 2).astype(int)
    cuts = {*by_return[: count // 4], *by_return[-(count // 4) :], *spread}
    return sorted(int(cut) for cut in cuts if cut >= min(_SHORTEST, len(rows) // 2) and 0 < cut < len(rows))


def _seen(rows: pl.DataFrame) -> pl.DataFrame:
    if "scale" not in rows.columns:
        return rows
    volatility, trailing = ((pl.col(name) * pl.col("scale")).sqrt() for name in ("level", "trailing"))
    return rows.with_columns(volatility=volatility, trailing_volatility=trailing).drop("scale", "trailing")


def _ask(strategy: Strategy, name: str, rows: pd.DataFrame) -> Floats:
    try:
        position = np.asarray(strategy.positions(rows.copy()), dtype=np.float64)
    except Exception as error:
        raise UsageError(
            f"the strategy {name} failed on {rows['symbol'][0]}: {type(error).__name__}: {error}. Its rows "
            f"have the columns {', '.join(rows.columns)}, and abstained days are set aside afterwards."
        ) from error
    if position.shape != (len(rows),):
        raise UsageError(
            f"the strategy {name} must give one position for each of {len(rows):,} rows, and gave "
            f"{position.size:,} in the shape {position.shape}."
        )
    return position


def _place(rows: pd.DataFrame, row: int) -> str:
    return f"{rows['symbol'][row]} on {rows['date'][row]:%Y-%m-%d}"
