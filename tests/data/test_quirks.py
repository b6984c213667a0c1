import pytest

from tests.simulate import panel, table
from volsel.data.panel import read_panel


def counted(panel):
    return {
        name: count for name, count in panel.facts["quirks"].items() if count and name != "unknown_exchange"
    }


def test_fourteen_days_are_a_gap_and_fifteen_a_hole_whose_return_is_dropped():
    read = read_panel(
        table(("2010-01-04", "A", 1, 0.01), ("2010-01-18", "A", 2, 0.02), ("2010-02-02", "A", 3, 0.03))
    )
    assert read.rows["consecutive"].to_list() == [False, True, False]
    assert read.rows["ret"].to_list() == [None, 0.02, None]
    assert counted(read) == {"holes": 1}


@pytest.mark.parametrize(
    ("rv", "quirk"), [(-1, "non_positive"), (0, "non_positive"), (None, "missing_variance")]
)
def test_an_unusable_variance_breaks_the_chain_of_days_but_keeps_its_return(rv, quirk):
    read = read_panel(
        table(("2010-01-04", "A", 1, 0.01), ("2010-01-05", "A", rv, 0.02), ("2010-01-06", "A", 3, 0.04))
    )
    assert read.rows["rv"].to_list() == [1, 3]
    assert read.rows["consecutive"].to_list() == [False, False]
    assert read.rows["ret"][1] == pytest.approx(0.06)
    assert counted(read) == {quirk: 1}


@pytest.mark.parametrize(
    ("closed", "quirk"),
    [
        (("2010-01-09", "A", 1, None), "filled"),
        (("2010-01-11", "A", 1, 0.0), "filled"),
        (("2010-01-11", "A", 1, 0.01), "filled"),
        (("2010-01-11", "A", 0, 0.0), "filled"),
        (("2010-01-11", "A", None, 0.0), "filled"),
        (("2010-01-11", "A", None, None), "empty"),
        (("2010-01-08", "A", 1, 0.01), "duplicates"),
    ],
)
def test_a_row_for_a_closed_day_changes_nothing(closed, quirk):
    rows = [("2010-01-08", "A", 1, 0.01), ("2010-01-12", "A", 2, 0.02)]
    read = read_panel(table(*rows, closed))
    assert read.rows.equals(read_panel(table(*rows)).rows)
    assert counted(read) == {quirk: 1}


def test_late_starts_and_early_stops_are_counted():
    frame = panel("ABC", days=60)
    frame = frame.query(
        "not (symbol == 'B' and date < '2010-02-01') and not (symbol == 'C' and date > '2010-03-01')"
    )
    assert counted(read_panel(frame)) == {"late_starts": 1, "early_stops": 1}


def test_demeaned_returns_are_noticed():
    frame = panel("ABCDE")
    assert not read_panel(frame).facts["returns_demeaned"]
    frame["ret"] -= frame.groupby("symbol").ret.transform("mean")
    assert read_panel(frame.round({"ret": 4})).facts["returns_demeaned"]
    assert read_panel(frame[frame.symbol == "A"]).facts["returns_demeaned"]
