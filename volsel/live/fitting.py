"""`volsel fit` for a series: the model of a backtest's fold, with what the daily job must know of it."""

import datetime as dt
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from volsel.backtest.data import Data, data_of, load_panel
from volsel.backtest.fit import check_finite, fit_alone
from volsel.backtest.folds import Fold, add_months, check_history, fold_from, fold_starts
from volsel.backtest.forecasts import forecast_rows
from volsel.backtest.model_folder import Packed
from volsel.config import Config, months_in
from volsel.conventions import DAY, MAX_GAP_DAYS
from volsel.errors import DataError, TryLaterError
from volsel.ingest.labelled import LISTED_FROM
from volsel.ingest.markets import Almanac, exchange_code
from volsel.ingest.panel import Panel
from volsel.ingest.sources import Frame
from volsel.live.calendar import Calendar
from volsel.live.checks import Checks, fingerprint
from volsel.live.columns import input_columns
from volsel.live.model import Record, SeriesModel, almanac_parts
from volsel.live.promise import mean_return, promise_of
from volsel.methods.held_out import block_dates, held_out_of, held_out_rows
from volsel.methods.protocol import Method
from volsel.methods.saving import parts_of
from volsel.methods.thresholds import choose_threshold
from volsel.tasks.persistence import label_cautions, label_persistence
from volsel.tasks.schedule import REFERENCE_MARKETS
from volsel.trades import open_desk, rows_among
from volsel.trading.desk import Desk
from volsel.trading.opening import NoPricesError
from volsel.versions import versions

_CALENDAR_YEARS = 15  # that the model holds beyond its first date


def fit_series(
    config: Config, method: Method, frame: Frame | None, until: dt.date, schedule_from: dt.date | None
) -> SeriesModel:
    """A fit on a schedule is unattended, so it refuses data that would otherwise get a caution."""
    panel = load_panel(config, frame, until=schedule_from or until)
    data = data_of(panel, config)
    samples = data.samples
    fold = fold_from(0, until, until, samples.date.min().item(), config)
    history = check_history(fold, samples)
    training = fold.training(samples.without_features())
    rows = np.flatnonzero(held_out_rows(training))
    desk = None
    if data.rows is not None:
        past = data.rows.filter(pl.col("date") < fold.known_before)
        with suppress(NoPricesError):
            desk = open_desk(replace(data, rows=past), rows_among(past, training, rows), config, {})

    fitted = fit_alone(method, fold, config.seed, samples)
    held_out = held_out_of(fitted.held_out, training)
    check_finite(fitted.held_out, held_out)
    threshold = choose_threshold(held_out, config)
    forecasts = forecast_rows(config.methods[0], 0, fitted.held_out, threshold.value, training, rows)
    facts = {
        "until": str(until),
        "schedule_from": str(schedule_from or until),
        "refit_on": _next_refit(schedule_from or until, until, config),
        **{key: history[key] for key in ("train_first", "train_last_known", "train_rows")},
        **{key: data.facts[key] for key in ("source", "file_sha256", "panel_sha256", "classes")},
        "inputs": (inputs := input_columns(panel.rows, config)),
        "symbols": _symbols(panel, data, fold, inputs),
        "threshold": threshold.stored,
        "abstains_because": threshold.abstains_because,
        "promise": promise_of(held_out, threshold.value, block_dates(training), samples.classes)
        | {"returns": _returns(desk, forecasts, fold.known_before) if desk else {}},
        "versions": versions(config.methods),
    }
    codes = [*REFERENCE_MARKETS, *filter(None, panel.exchanges.values())]
    codes += [exchange_code(series.exchange) for series in config.series.values()]
    first_year = panel.rows.select(pl.min("date")).item().year - 2
    with (almanac := Almanac.of(codes, first_year, until.year + _CALENDAR_YEARS)).at_hand():
        cautions = list(_cautions(Record("", config.to_toml(), facts), panel, bool(schedule_from)))
    if config.task.target == "label":
        cautions += label_cautions(label_persistence(samples), config.task)
    content = {
        "facts": facts | {"cautions": cautions},
        "config": config.to_toml(),
        "features": {"all": samples.feature_names, "own": sorted(samples.own_features)},
        "model": parts_of(fitted.model),
        "calendars": almanac_parts(almanac),
    }
    return SeriesModel(packed := Packed.of(content), packed.content())


def _next_refit(first: dt.date, until: dt.date, config: Config) -> str | None:
    if config.refit == "never":
        return None
    return str(add_months(first, len(fold_starts(first, until + DAY, config)) * months_in(config.refit)))


def _symbols(panel: Panel, data: Data, fold: Fold, inputs: list[str]) -> list[dict[str, Any]]:
    """One that is `active` is forecast, and had not stopped by the end of training."""
    past, forecast = panel.rows.filter(pl.col("date") < fold.start), set(np.unique(data.samples.symbol))
    recent = past.select(pl.max("date")).item() - dt.timedelta(MAX_GAP_DAYS)
    if data.rows is None:
        past = past.filter(pl.len().over("symbol") >= LISTED_FROM)  # one trade is not expected again
    return [
        {
            "symbol": symbol,
            "exchange": panel.exchanges[str(symbol)],
            "first": str(rows["date"][0]),
            "last": str(rows["date"][-1]),
            "rows": rows.height,
            "implied_from": _first_with(rows, "implied"),
            "active": symbol in forecast and rows["date"][-1] >= recent,
            "recent": fingerprint(rows, inputs),
        }
        for (symbol,), rows in past.partition_by("symbol", as_dict=True).items()
    ]


def _first_with(rows: pl.DataFrame, column: str) -> str | None:
    return (
        str(rows.drop_nulls(column)["date"][0]) if column in rows.columns and rows[column].count() else None
    )


def _returns(desk: Desk, forecasts: pl.DataFrame, before: dt.date) -> dict[str, Any]:
    """By strategy, what a position on a selected row had earned by that date, before costs."""
    found = {}
    for name, strategy in desk.strategies.items():
        book, wishes = desk.books[strategy.trades].traded, desk.wishes(name, forecasts)
        is_known = (book.market.rows["earned_on"] < before).fill_null(False).to_numpy()
        counts = forecasts["selected"].to_numpy() & is_known & book.offered
        if wishes and counts.any():
            gross = pl.DataFrame({"date": forecasts["date"], "gross": wishes.selected * book.ret}).filter(
                counts
            )
            found[name] = mean_return(gross)
    return found


def _cautions(model: Record, panel: Panel, unattended: bool) -> Iterator[str]:
    active = {symbol: seen for symbol, seen in model.symbols.items() if seen["active"]}
    due = {x: Calendar(seen["exchange"]).session_before(model.until) for x, seen in active.items()}
    if short := [symbol for symbol, seen in active.items() if seen["last"] < str(due[symbol])]:
        if unattended and len(short) == len(active):
            raise TryLaterError(
                f"no symbol has its last session before {model.until} yet. No model was written."
            )
        yield (
            f"The data of {short[0]}{f' and {len(short) - 1} more' * (len(short) > 1)} ends before the last "
            f"session before {model.until}: on {active[short[0]]['last']}. If rows are still to come, fit "
            "again then, or this model will differ from a backtest's."
        )
    a_year_before = str(add_months(model.until, -12))
    for symbol, seen in model.symbols.items():
        if a_year_before <= seen["last"] < min((x["last"] for x in active.values()), default=""):
            yield f"The data of {symbol} stops on {seen['last']}. If more is to come, fit again then."
    checks, eve = Checks(model, panel), model.until - DAY
    for symbol in active:
        fault = checks.other_unit(symbol, eve)
        if reason := fault.reason if fault else checks.recently_set_aside(symbol, eve):
            if unattended:
                problem = reason.partition(". ")[0]
                raise DataError(
                    f"{symbol} has {problem}. No model was written. If it is real, drop --if-due."
                )
            yield f"{symbol} has {reason}"
