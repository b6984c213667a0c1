"""Each sample series rises by one step a session, so a value tells its own date."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import volsel
from tests.data.days import rows_of
from tests.simulate import SAMPLES
from volsel import ConfigError, DataError

LONG = pd.read_csv(SAMPLES / "long.csv").query("symbol == 'AAA'")
PANEL = pd.concat(LONG.assign(symbol=symbol) for symbol in (".SPX", ".N225", ".FTSE", "UNKNOWN"))
FILES = {"implied": "implied_cboe.csv", "rate": "rate_fred.csv", "instrument": "instrument.csv"}
STEPS = {"implied": (0.2, 0.001), "rate": (0, 0.0001), "instrument": (50, 1)}


def joined(name, source=None, panel=PANEL, **keys):
    series = {name: SAMPLES / FILES[name] if source is None else source}
    return volsel.ingest(panel, series=series, settings={"series": {name: keys}}).panel.set_index(
        ["symbol", "date"]
    )


def sessions_old(name, **keys):
    first, step = STEPS[name]
    values = joined(name, **keys)[name].xs("2021-03-17", level="date")
    return (21 - (values - first) / step).round().astype(int).to_dict()


@pytest.mark.parametrize(
    ("name", "keys", "new_york", "elsewhere"),
    [
        ("instrument", {}, 0, 1),
        ("implied", {}, 1, 1),  # it closes a quarter of an hour after New York does
        ("implied", {"minutes": 0}, 0, 1),
        ("rate", {}, 2, 2),  # it is published after the next day's close
        ("instrument", {"lag": 3}, 3, 4),
        ("instrument", {"lag": "7d"}, 5, 6),
    ],
)
def test_a_value_is_used_only_once_it_was_known(name, keys, new_york, elsewhere):
    assert sessions_old(name, **keys) == dict.fromkeys(PANEL.symbol, elsewhere) | {".SPX": new_york}


def test_a_series_of_an_earlier_market_reaches_later_ones_on_the_same_day():
    assert sessions_old("instrument", exchange="XLON") == {".SPX": 0, ".FTSE": 0, ".N225": 1, "UNKNOWN": 1}


def test_a_rate_of_zero_is_a_value_and_a_price_of_zero_is_not():
    assert joined("rate").rate[".SPX"].iloc[2] == 0
    prices = pd.read_csv(SAMPLES / "instrument.csv").replace({"Close": {60: 0}})
    assert joined("instrument", prices).instrument[".SPX"].iloc[9:12].tolist() == [59, 59, 61]


def test_a_series_that_has_ended_is_not_carried_on_for_ever():
    values = joined("instrument", pd.read_csv(SAMPLES / "instrument.csv")[:10]).instrument[".SPX"]
    assert str(values.last_valid_index().date()) == "2021-03-15"


def test_an_index_prices_only_the_symbols_that_it_is_given_to():
    assert "implied_close" not in joined("implied")
    found = joined("implied", symbols=".spx")
    assert found.implied_close.groupby("symbol").count().to_dict() == dict.fromkeys(PANEL.symbol, 0) | {
        ".SPX": 40
    }
    assert found.loc[
        (".SPX", "2021-02-17"), ["implied", "implied_close", "implied_days"]
    ].tolist() == pytest.approx([0.2, 0.201, 30])


def test_an_index_gives_its_term_by_its_name_and_a_panel_of_them_joins_by_symbol(tmp_path):
    index = pd.read_csv(SAMPLES / "implied_cboe.csv")
    pd.concat([index.assign(ticker=".SPX"), index.assign(ticker=".FTSE", CLOSE=30)]).to_csv(
        tmp_path / "VIX3M_History.csv"
    )
    last = joined("implied", tmp_path / "VIX3M_History.csv").groupby("symbol").last()
    assert last.implied.dropna().to_dict() == pytest.approx({".SPX": 0.238, ".FTSE": 0.3})
    assert last.implied_days[".SPX"] == 93


def test_a_series_that_names_one_of_the_symbols_is_that_ones_alone():
    found = joined("implied", pd.read_csv(SAMPLES / "implied_cboe.csv").assign(ticker=".ftse"))
    assert set(found.implied.dropna().index.get_level_values("symbol")) == {".FTSE"}


def test_a_futures_settlement_is_taken_over_its_close_and_comes_late():
    futures = pd.read_csv(SAMPLES / "instrument.csv").eval("Settle = Close").assign(Close=1)[::-1]
    assert sessions_old("instrument", source=futures)[".SPX"] == 1


DATED = pd.DataFrame({"date": LONG.date})


@pytest.mark.parametrize(
    ("name", "source", "keys", "error", "message"),
    [
        ("rate", DATED.assign(r=0.05), {}, DataError, r"percent or not.*series\.rate\.unit"),
        ("implied", DATED.assign(v=2.0), {}, DataError, r"series\.implied\.unit"),
        ("implied", DATED.assign(a=20, b=30), {}, DataError, r"which column.*series\.implied\.column"),
        ("implied", pd.DataFrame({"date": ["1999-01-04"], "v": 20}), {}, DataError, "no value for any row"),
        (
            "implied",
            pd.concat([DATED.assign(v=20), DATED.assign(v=21)]),
            {},
            DataError,
            "two different values",
        ),
        ("implied", DATED.assign(v=20), {"symbols": "SPY"}, ConfigError, "SPY, which is not a symbol"),
        (
            "rate",
            pd.DataFrame({"date": ["2021-02-01", "2021-03-01"], "FEDFUNDS": 0.1}),
            {},
            DataError,
            r"not daily.*rate\.lag",
        ),
        (
            "implied",
            pd.DataFrame({"date": pd.to_datetime(LONG.date) - pd.Timedelta("1h"), "v": 20}),
            {},
            DataError,
            "Sundays",
        ),
        ("cpi", DATED.assign(v=20), {}, ConfigError, r"series\.cpi\.lag must say"),
    ],
)
def test_what_cannot_be_told_is_asked(name, source, keys, error, message):
    with pytest.raises(error, match=message):
        joined(name, source, **keys)


def market_and_index(exchange="XNYS"):
    """The index falls as the market rises."""
    rows = rows_of(exchange, "X")
    noise = np.random.default_rng(1).normal(scale=0.02, size=len(rows))
    level = lfilter([1], [1, -0.97], noise - 4 * rows.ret)
    return rows, rows[["date"]].assign(vix=20 * np.exp(level))


@pytest.mark.parametrize(("shift", "words"), [(1, "a day late"), (-1, "a day early")])
def test_an_implied_volatility_that_moves_with_another_days_returns_is_refused(shift, words):
    rows, index = market_and_index()
    assert joined("implied", index, rows).implied_close.count() == len(rows)
    index["vix"] = index.vix.shift(shift)
    with pytest.raises(DataError, match=rf"series\.implied is dated {words}: in 2016"):
        joined("implied", index, rows)
    with pytest.raises(DataError, match=rf"{words}.*data\.implied"):
        volsel.ingest(rows.assign(vix=index.vix), settings={"data.implied": "vix"})


def test_tokyo_may_answer_the_index_of_the_day_before():
    rows, index = market_and_index()
    tokyo = rows.assign(symbol=".N225", ret=rows.ret.shift())
    assert joined("implied", index, tokyo).implied.count() == len(rows) - 1


def test_a_series_that_ends_long_before_the_data_is_pointed_out():
    rows, index = market_and_index()
    for last, count in (("2018-06-29", 1), ("2018-12-20", 0)):
        notes = volsel.ingest(rows, series={"implied": index[index.date <= last]}).facts["notes"]
        assert sum(f"series.implied ends on {last}, long before" in note for note in notes) == count


@pytest.mark.parametrize(
    ("column", "keys", "days"),
    [
        ("DTB3", {}, 91),
        ("^IRX", {}, 91),
        ("DTB4WK", {}, 28),
        ("DTB6", {}, 182),
        ("DTB1YR", {}, 364),
        ("bill", {"basis": "discount"}, 91),
        ("DTB3", {"basis": "yield"}, None),
        ("DGS3MO", {}, None),
    ],
)
def test_cash_earns_a_bills_yield_and_the_feature_stays_as_quoted(column, keys, days):
    last = joined("rate", DATED.assign(**{column: 5.0}), **keys).iloc[-1]
    earned = (100 / (100 - 5 * days / 360) - 1) * 365 / days if days else 0.05
    assert [last.rate, last.cash_rate] == pytest.approx([0.05, earned])
