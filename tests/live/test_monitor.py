import json

import numpy as np
import pandas as pd
import pytest

import volsel
from tests.live.jobs import ROWS, UNTIL, at, changed
from tests.simulate import alarm_days, panel
from volsel import ConfigError, DataError, TryLaterError
from volsel.live.decay import Bar, evidence_of

END = "2012-05-31"


@pytest.fixture(scope="module")
def store(har, tmp_path_factory):
    volsel.signal(har, ROWS, store=(folder := tmp_path_factory.mktemp("store")), since=UNTIL, as_of=END)
    return folder


def test_its_figures_are_the_backtests(store, har):
    result = volsel.monitor(ROWS, store=store)
    backtest = volsel.backtest(ROWS, test_start=UNTIL, test_end=END, methods="har")
    figures, expected = json.loads(result.to_json()), backtest.metrics["methods"]["har"]
    assert result.signals.label.tolist() == backtest.forecasts.label.tolist()
    assert [figures[key]["live"] for key in ("risk", "coverage")] == pytest.approx(
        [expected["risk"], expected["coverage"]]
    )
    assert figures["pnl"]["direction"]["with_late"]["sharpe"] == pytest.approx(
        expected["trading"]["direction"]["sharpe"]
    )
    assert result.summary().promised["risk"] == pytest.approx(har.facts["promise"]["risk"])
    assert (result.decayed, result.exit_code, result.by_symbol().issued.sum()) == (
        False,
        0,
        len(backtest.forecasts),
    )


def test_the_pnl_to_go_by_holds_no_late_signal(har, clock, tmp_path):
    for time, since in (("2012-03-07T23:00", UNTIL), ("2012-03-08T23:00", None)):
        clock(time)
        volsel.signal(har, ROWS, store=tmp_path, since=since)
    clock("2012-03-20T23:00")
    result = volsel.monitor(ROWS, store=tmp_path)
    pnl, signals = result.figures["pnl"]["direction"], result.signals
    held = signals.position[~signals.late].ne(0).sum()
    assert pnl["on_time"]["time_in_market"] == pytest.approx(held / len(signals))
    assert pnl["with_late"]["time_in_market"] == pytest.approx(signals.position.ne(0).mean())


def test_an_open_sessions_row_is_no_outcome(store, clock):
    clock("2012-06-01T17:00")
    last = volsel.monitor(ROWS, store=store).signals.query(f"date >= '{END}'").set_index("symbol")
    assert last.label.notna().to_dict() == {".FTSE": True, ".N225": True, ".SPX": False, "OTHER": False}


def test_decay_sets_off_the_alarm_and_a_refit_clears_it(tmp_path):
    """From the model's first date, variance trends where it used to revert."""
    rows = panel(list("ABCDEF"), days=700)
    trend = 1e-4 * np.exp(0.3 * np.abs(rows.index.to_numpy() % 24 - 12) - 1.8)
    rows = changed(rows.date >= UNTIL, rows, rv=trend, ret=0.005)
    volsel.signal(volsel.fit(rows, until=UNTIL, methods="har"), rows, store=tmp_path, since=UNTIL, as_of=END)
    result = volsel.monitor(rows, store=tmp_path)
    day = pd.Timestamp(result.figures["decayed_on"])
    assert (result.decayed, result.exit_code, "has decayed" in repr(result)) == (True, 78, True)
    daily = [
        volsel.monitor(rows, store=tmp_path, as_of=x.date()).decayed
        for x in (day - pd.Timedelta(days=1), day)
    ]
    assert daily == [False, True]
    volsel.signal(
        volsel.fit(rows, until="2012-06-01", methods="har"), rows, store=tmp_path, as_of="2012-06-01"
    )
    figures = volsel.monitor(rows, store=tmp_path, as_of="2012-06-01").figures
    assert (figures["decayed"], figures["evidence"], figures["models"][0]["decayed_on"]) == (
        False,
        0,
        f"{day:%F}",
    )


def test_data_that_hides_outcomes_is_no_clean_bill(store):
    assert volsel.monitor(ROWS[ROWS.date < "2012-05-01"], store=store).exit_code == 75
    for bad in (changed(at(".SPX"), rv="oops"), changed(at(".SPX"), rv=1.0)):
        result = volsel.monitor(bad, store=store)
        assert (result.exit_code, list(result.figures["errors"])) == (65, [".SPX"])
        assert result.signals.query("symbol == '.SPX' and date >= '2012-03-06'").label.isna().all()
    with pytest.raises(DataError, match="no row for any signal"):
        volsel.monitor(ROWS[ROWS.date < UNTIL], store=store)


def test_no_store_or_no_signal_is_said(run, tmp_path):
    with pytest.raises(ConfigError, match="holds no signals"):
        volsel.monitor(ROWS, store=tmp_path / "store")
    run(as_of="2012-03-10")
    with pytest.raises(TryLaterError, match="no issued signal"):
        volsel.monitor(ROWS, store=tmp_path / "store")


def test_the_first_evening_has_a_page_and_a_symbol_stays_text(tmp_path):
    rows = ROWS[ROWS.date <= "2012-01-03"].replace("OTHER", "<script>$x^$")
    volsel.signal(volsel.fit(rows, until=UNTIL, methods="har"), rows, store=tmp_path, as_of="2012-01-03")
    result = volsel.monitor(rows, store=tmp_path, out=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert (result.exit_code, "Too early" in page, "&lt;script&gt;" in page, "<script>" in page) == (
        0,
        True,
        True,
        False,
    )
    assert json.loads(result.to_json())["risk"]["live"] is None


def test_a_drift_in_coverage_is_a_warning(tmp_path):
    rows = panel(days=700)
    calm = changed(rows.date >= UNTIL, rows, rv=1e-4 * (rows.rv / 1e-4) ** 0.2)
    volsel.signal(
        volsel.fit(calm, until=UNTIL, methods="har"), calm, store=tmp_path, since=UNTIL, as_of="2012-08-31"
    )
    result = volsel.monitor(calm, store=tmp_path)
    warnings = " ".join(result.figures["warnings"])
    assert (result.exit_code, "it promised 20%" in warnings, "unlike the held-out" in warnings) == (
        0,
        True,
        True,
    )


@pytest.mark.parametrize(("symbols", "soon"), [(1, 600), (6, 180), (31, 130)])
def test_a_year_of_daily_checks_rarely_errs_and_a_doubled_error_rate_is_caught(symbols, soon):
    assert np.isfinite(alarm_days(400, symbols, years=15)).mean() <= 0.05
    assert np.median(alarm_days(100, symbols, years=15, times=2, days=750)) < soon


def test_one_bad_day_sets_off_no_alarm_and_evidence_outlasts_a_refit():
    bars, zeros = [Bar(0.13, 0.2, 0.0, 5, 3.0)] * 2, np.zeros(100, np.intp)
    assert evidence_of(zeros, zeros, zeros == 0, bars, 1)[0] == pytest.approx([1 / 3])
    day = np.arange(12)
    one, two = (evidence_of(day, (day >= refit).astype(np.intp), day >= 0, bars, 12)[0] for refit in (4, 9))
    assert (np.diff(one) > 0).all()
    assert two[9] == two[0] < 1 < two[8]
