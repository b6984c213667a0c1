"""The portfolio of one strategy's rows of pnl.parquet, and its statistics over all days."""

import math
from typing import Any

import numpy as np
import polars as pl

ALWAYS_LONG = "always-long"

_DAYS_IN_YEAR = 365.25


def always_long(pnl: pl.DataFrame) -> pl.DataFrame:
    """The yardstick: every symbol held on every day, at the same weights and at no cost."""
    days = pnl.unique(["symbol", "date"], keep="first", maintain_order=True)
    return days.with_columns(position=1.0, gross="ret", cost=0.0, net="ret")


def daily_returns(pnl: pl.DataFrame) -> pl.DataFrame:
    """The portfolio's `gross` and `net` return on each date on which it was earned, flat days included."""
    return (
        pnl.select(pl.col("gross", "net") * pl.col("weight"), date=pl.coalesce("earned_on", "date"))
        .group_by("date", maintain_order=True)
        .sum()
        .sort("date")
    )


def equity(daily: pl.DataFrame) -> np.ndarray:
    """What 1 grows to. An account that loses everything stays at zero."""
    return np.cumprod(np.maximum(1 + daily["net"].to_numpy(), 0))


def performance(pnl: pl.DataFrame) -> dict[str, Any]:
    """Annualised by the days that the portfolio really has in a year. Cash earns nothing."""
    daily = daily_returns(pnl)
    span = np.datetime64(daily["date"][-1]) - pnl["date"].to_numpy().min()
    years = max(span.item().days, 1) / _DAYS_IN_YEAR
    root = math.sqrt(daily.height / years)
    curve, net = np.r_[1, equity(daily)], daily["net"].to_numpy()
    sharpe = _sharpe(net, root)
    return {
        "sharpe": sharpe,
        # For independent days (Lo 2002).
        "sharpe_error": None if sharpe is None else math.sqrt((root**2 + sharpe**2 / 2) / daily.height),
        "gross_sharpe": _sharpe(daily["gross"].to_numpy(), root),
        "annual_return": float(curve[-1] ** (1 / years) - 1),
        "annual_volatility": float(net.std(ddof=1) * root) if len(net) > 1 else None,
        "max_drawdown": float((1 - curve / np.maximum.accumulate(curve)).max()),
        "time_in_market": (pnl["position"] != 0).mean(),
        "unpriced_positions": pnl.filter(pl.col("position") != 0, pl.col("earned_on").is_null()).height,
        "days": daily.height,
    }


def _sharpe(returns: np.ndarray, root: float) -> float | None:
    spread = returns.std(ddof=1) if len(returns) > 1 else 0
    return float(returns.mean() / spread * root) if spread > 0 else None
