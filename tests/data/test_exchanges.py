"""Exchanges are inferred where dates or suffixes settle them, and refused where dates contradict them."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

import volsel
from tests.data.days import rows_of
from tests.simulate import panel
from volsel import DataError
from volsel.data import exchanges
from volsel.data.markets import closes_on
from volsel.live import calendar

SPY = rows_of("XNYS", "SPY")


def exchanges_in(rows, **data):
    found = volsel.ingest(rows, settings={"data": data}).facts["symbols"]
    return {row["symbol"]: row["exchange"] for row in found}


@pytest.mark.parametrize(
    ("dates", "symbol", "expected"),
    [
        *((code, "X", code) for code in ("XNYS", "XLON", "XTKS", "XTSE", "24/7")),
        ("XPAR", "X", None),  # Amsterdam and Brussels have the same
        ("XPAR", "AIR.PA", "XPAR"),
        ("XNYS", "PSA.PA", None),
        ("XNYS", "CL=F", None),
        ("XNYS", "^VIX", None),
        ("24/5", "X", None),
    ],
)
def test_the_first_years_dates_or_the_suffix_give_the_exchange(dates, symbol, expected):
    assert exchanges_in(rows_of(dates, symbol)) == {symbol: expected}


def test_paris_in_a_table_of_new_yorks_dates_is_not_taken_for_new_york():
    paris = rows_of("XPAR")
    assert exchanges_in(paris[paris.date.isin(SPY.date)]) == {"X": None}


def test_one_note_sums_up_what_was_inferred():
    rows = pd.concat([*(SPY.assign(symbol=x) for x in "ABC"), rows_of("XLON", "BP.L")])
    (note,) = (x for x in volsel.ingest(rows).facts["notes"] if "inferred" in x)
    assert "XLON for BP.L, XNYS for A and 2 more" in note


@pytest.mark.parametrize("code", ["XTKS", "XPAR", "XLON", "24/7"])
def test_an_exchange_that_the_dates_contradict_is_refused(code):
    rows = pd.concat([SPY, rows_of(code, "OTHER")])
    with pytest.raises(DataError, match=r"dates of OTHER contradict .*XNYS.*2018-.*data\.exchanges"):
        exchanges_in(rows, exchange="XNYS")
    assert exchanges_in(rows, exchange="XNYS", exchanges={"OTHER": code}) == {"OTHER": code, "SPY": "XNYS"}


def test_filled_holidays_and_lost_rows_contradict_nothing():
    rows = panel(["A"]).sample(frac=0.95, random_state=0)
    assert exchanges_in(rows, exchange="XNYS") == {"A": "XNYS"}


@pytest.mark.parametrize("code", ["BVMF", "XMEX"])
def test_sao_paulo_and_mexico_close_with_new_york(code):
    days = np.array(["2019-07-17", "2024-01-17", "2024-07-17", "2024-11-14"], "datetime64[D]")
    assert list(pd.DatetimeIndex(closes_on(code, days).earliest).hour) == [20, 21, 20, 21]


@pytest.fixture(params=["inferred at the fit", "fitted with no exchange"])
def fit(request, monkeypatch):
    def fit(rows):
        with monkeypatch.context() as patch:
            if request.param == "fitted with no exchange":
                patch.setattr(exchanges, "infer_exchange", lambda *_: None)
            return volsel.fit(rows, until="2018-07-02", methods="har")

    return fit


def signal_at(time, model, rows, folder, monkeypatch):
    monkeypatch.setattr(calendar, "now", lambda: dt.datetime.fromisoformat(f"{time}Z"))
    return volsel.signal(model, rows, store=folder / time[:10]).lines[0]


def test_a_holiday_is_closed_with_no_exchange_named(fit, tmp_path):
    (line,) = volsel.signal(fit(SPY), SPY, as_of="2018-11-22", store=tmp_path).lines
    assert line["status"] == "closed"


def test_a_series_that_trades_every_day_has_days_that_end_at_midnight(fit, tmp_path, monkeypatch):
    rows = rows_of("24/7")
    model = fit(rows)
    for time, day in (("2018-11-25T00:30", "2018-11-24"), ("2018-11-27T21:30", "2018-11-26")):
        line = signal_at(time, model, rows[rows.date <= time[:10]], tmp_path, monkeypatch)
        assert (str(line["date"]), line["status"] in ("signal", "abstain")) == (day, True)
