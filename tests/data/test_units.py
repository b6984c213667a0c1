import numpy as np
import pandas as pd
import pytest

import volsel
from tests.simulate import panel, samples_of
from volsel import DataError

FRAME = panel()
UNITS = {
    f"{kind}{'-annual' * annual}{'-percent' * percent}": (FRAME.rv * 252**annual * 1e4**percent) ** power
    for kind, power in (("variance", 1), ("volatility", 0.5))
    for annual in (0, 1)
    for percent in (0, 1)
}


@pytest.mark.parametrize("unit", UNITS)
def test_the_returns_tell_the_unit(unit):
    found = volsel.ingest(FRAME.assign(rv=UNITS[unit]))
    np.testing.assert_allclose(found.panel.rv, FRAME.rv)
    assert f"is {unit}, as the returns show" in repr(found)


@pytest.mark.parametrize("unit", ["volatility", "variance-annual", "volatility-percent", "variance-percent"])
def test_with_no_returns_a_unit_that_cannot_be_told_is_asked_for(unit):
    frame = FRAME.assign(rv=UNITS[unit]).drop(columns="ret")
    with pytest.raises(
        DataError, match=rf"more than one unit.*data\.variance_unit.* {unit} gives 1\d\.\d% a year"
    ):
        volsel.ingest(frame)
    np.testing.assert_allclose(volsel.ingest(frame, settings={"data.variance_unit": unit}).panel.rv, FRAME.rv)


def test_a_name_settles_what_the_size_leaves_open():
    frame = FRAME[["date", "symbol"]].assign(realized_volatility=UNITS["volatility"])
    np.testing.assert_allclose(volsel.ingest(frame).panel.rv, FRAME.rv)


@pytest.mark.parametrize(
    ("rv", "stated", "message"),
    [
        (FRAME.rv, "variance-percent", "squared returns of A are .* times its variance"),
        (FRAME.rv.where(FRAME.symbol == "A", 1e4 * FRAME.rv), None, "every symbol has the same unit"),
        (FRAME.rv * 1e9, None, "fits no unit beside its returns"),
    ],
)
def test_a_unit_that_the_returns_contradict_is_refused(rv, stated, message):
    with pytest.raises(DataError, match=message):
        volsel.ingest(FRAME.assign(rv=rv), settings={"data.variance_unit": stated})


@pytest.mark.parametrize("scale", [50, 100, 1e3, 1e4, 1e9])
def test_a_backtest_leaves_any_multiple_of_a_variance_as_it_is(scale):
    np.testing.assert_allclose(
        np.exp(samples_of(FRAME.assign(rv=scale * FRAME.rv)).log_level), scale * FRAME.rv
    )


def test_a_backtest_squares_a_volatility():
    np.testing.assert_allclose(np.exp(samples_of(FRAME.assign(rv=UNITS["volatility"])).log_level), FRAME.rv)


def test_a_backtest_asks_for_an_unknown_unit_only_where_the_label_depends_on_it():
    wide = FRAME.assign(rv=UNITS["volatility"]).pivot(index="date", columns="symbol", values="rv")
    run, plain = (volsel.backtest(source, methods="har") for source in (wide, FRAME))
    pd.testing.assert_series_equal(run.forecasts.prediction, plain.forecasts.prediction)
    assert run.level_tests().empty
    with pytest.raises(DataError, match="this target depends on which"):
        samples_of(wide, {"task.horizon": 5})


def test_files_in_different_units_are_not_joined():
    with pytest.raises(DataError, match="Give both in one unit"):
        volsel.ingest([FRAME[:500], FRAME[500:700].assign(rv=1e4 * FRAME.rv)])
