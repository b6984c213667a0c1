"""From a configuration and its data to the desk that trades a run's forecasts."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from volsel.backtest.data import Data, check_has_nights
from volsel.backtest.folds import Fold
from volsel.choices import METHODS, NEURAL_METHODS, STRATEGIES
from volsel.config import OWN_NETWORKS, Config
from volsel.errors import ConfigError, DataError, UsageError, as_argument
from volsel.ingest.instrument import read_instruments
from volsel.ingest.untradable import NOT_FOR_SALE
from volsel.sections import IMPLIED, TradingConfig, kind_of
from volsel.tasks.samples import Samples
from volsel.trading.desk import Desk
from volsel.trading.market import INSTRUMENT, SWAP, UNDERLYING
from volsel.trading.opening import Opening
from volsel.trading.strategies import Strategy, built_in
from volsel.trading.variants import is_variant


def name_strategies(
    strategies: Any, taken: Collection[str]
) -> tuple[str | list[str] | None, dict[str, Strategy]]:
    """From a mix of names and functions to the names of all, and the user's own by name."""
    if strategies is None or isinstance(strategies, str):
        return strategies, {}
    names, own = [], dict[str, Strategy]()
    for given in strategies if isinstance(strategies, Iterable) else [strategies]:
        if isinstance(given, str):
            names.append(given)
            continue
        strategy = given if isinstance(given, Strategy) else Strategy(given)
        name = strategy.title
        is_taken = name in (*STRATEGIES, *METHODS, *OWN_NETWORKS, *taken, *own) or is_variant(name)
        if is_taken or not re.fullmatch(r"[a-z0-9][a-z0-9.-]{0,39}", name):
            raise UsageError(
                f"{name!r} "
                f"{'is taken, or ends as a baseline does' if is_taken else 'is no name for a strategy'}"
                '. Use volsel.Strategy(function, name="another"), with up to 40 letters, digits and dashes.'
            )
        names.append(name)
        own[name] = strategy
    return names, own


def tested_rows(panel: pl.DataFrame, samples: Samples, folds: Sequence[Fold]) -> pl.Expr:
    """Picks the rows of the panel that get a forecast. A target may have no sample for some."""
    return rows_among(panel, samples, np.concatenate([fold.tested(samples) for fold in folds]))


def rows_among(panel: pl.DataFrame, samples: Samples, rows: NDArray[np.intp]) -> pl.Expr:
    keys = pl.DataFrame({"symbol": samples.symbol[rows], "date": samples.date[rows], "tested": True})
    joined = panel.select("symbol", "date").join(keys, ["symbol", "date"], "left", maintain_order="left")
    return pl.lit(joined["tested"].fill_null(False))


def open_desk(data: Data, tested: pl.Expr, config: Config, own: Mapping[str, Strategy]) -> Desk | None:
    """None where the default strategy has nothing to trade. One that was asked for is refused then."""
    assert data.rows is not None
    every = built_in(config.trading) | dict(own)
    strategies = {name: every[name] for name in config.trading.strategies}
    kinds = {strategy.trades for strategy in strategies.values()}
    priced = data.rows.filter(tested).drop_nulls("ret")["symbol"].unique().to_list()
    if kinds & {UNDERLYING, SWAP} and set(priced) <= set(data.facts["untradable"]):
        if config.trading.strategies == TradingConfig().strategies:
            return None
        name = next(name for name, strategy in strategies.items() if strategy.trades != INSTRUMENT)
        why = f"{priced[0]} cannot be traded. {NOT_FOR_SALE}" if priced else "the test period has none"
        raise DataError(f"the strategy {name} needs the underlying's returns, and {why}.")
    if SWAP in kinds:
        check_has_nights(data.facts, "a variance swap")
        _check_whose_implied(data, config)
    if "vol-target" in strategies:
        _check_levels(data, config)
    instruments = (
        read_instruments(data.rows, data.exchanges, config.series, config.data)
        if INSTRUMENT in kinds
        else None
    )
    return Desk.open(Opening(data.rows, data.facts, tested, instruments, config), strategies)


def _check_whose_implied(data: Data, config: Config) -> None:
    """A lone symbol takes any index for its own. That will do for a forecast, and not for a price."""
    symbol, *others = data.exchanges
    for name, series in config.series.items():
        if kind_of(name, series) == IMPLIED and not (series.symbols or others):
            raise ConfigError(
                f"a variance swap is struck at the symbol's own implied volatility, and the VIX is only the "
                f"S&P 500's. If series.{name} is that of {symbol}, add --set "
                f"{as_argument(f'series.{name}.symbols={symbol}')}."
            )


def _check_levels(data: Data, config: Config) -> None:
    if not data.facts["is_variance"]:
        raise DataError(
            "vol-target must know whether the data holds variances or volatilities. Add --set "
            "data.variance_unit=variance, or volatility."
        )
    if not has_level(config):
        raise no_level("vol-target")


def has_level(config: Config) -> bool:
    """Whether any of the methods forecasts the variance's level."""
    have_one = {"har", "har-leverage", *(NEURAL_METHODS if config.model.size_weight else ())}
    return not have_one.isdisjoint(config.methods)


def no_level(strategy: str) -> ConfigError:
    return ConfigError(
        f"{strategy} needs a forecast of the variance's level, and none of these methods gives one. Add "
        "har, or a neural method with model.size_weight above 0."
    )
