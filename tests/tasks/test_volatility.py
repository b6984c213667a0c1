import datetime as dt

import numpy as np
import pandas as pd
import pytest

from tests.simulate import panel, samples_of, table
from volsel import ConfigError, DataError

WEEK = table(
    ("2010-01-04", "A", 1.0),
    ("2010-01-05", "A", 2.0),
    ("2010-01-06", "A", 2.0),
    ("2010-01-08", "A", 1.0),
    ("2010-02-01", "A", 5.0),
    ("2010-02-02", "B", 9.0),
)


def test_the_label_is_the_next_rise_and_reaches_across_no_hole_or_symbol():
    samples = samples_of(WEEK)
    assert samples.label.tolist() == [1, 0, 0, -1, -1, -1]
    assert samples.known_at.astype(str).tolist() == [
        "2010-01-05",
        "2010-01-06",
        "2010-01-08",
        "NaT",
        "NaT",
        "NaT",
    ]
    assert samples.target[:3] == pytest.approx([np.log(2), 0, -np.log(2)])


def test_features_start_afresh_after_a_hole():
    samples = samples_of(WEEK)
    assert samples.position.tolist() == [0, 1, 2, 3, 0, 0]
    assert samples.columns("above_5")[:, 0] == pytest.approx(
        np.log(2) * np.array([0, 1 / 2, 1 / 3, -1 / 2, 0, 0])
    )


def test_before_keeps_only_the_outcomes_that_were_known():
    past = samples_of(WEEK).before(dt.date(2010, 1, 8))
    assert past.label.tolist() == [1, 0, -1]
    assert np.isnan(past.target[2])
    assert np.isnat(past.known_at[2])


def sees(viewer, other, date, **data):
    """Whether a shock to `other` on `date` reaches the viewer's features for that date."""
    frame = panel((viewer, other), days=15, start=pd.Timestamp(date) - pd.offsets.BDay(10))
    shocked = frame.assign(rv=frame.rv.mask((frame.symbol == other) & (frame.date == date), 0.01))
    one, two = samples_of(frame, **data), samples_of(shocked, **data)
    row = (one.symbol == viewer) & (one.date == np.datetime64(date))
    assert row.sum() == 1
    return not np.array_equal(one.features[row], two.features[row])


@pytest.mark.parametrize(
    ("viewer", "other", "date", "expected"),
    [
        (".SPX", ".N225", "2012-06-13", True),
        (".N225", ".SPX", "2012-06-13", False),
        (".FTSE", ".SPX", "2012-06-13", False),
        (".N225", ".HSI", "2012-06-13", False),
        (".SPX", ".IXIC", "2012-06-13", True),
        (".FTSE", ".SSMI", "2012-06-13", True),
        (".FTSE", ".FCHI", "2012-12-24", False),  # London shuts at 12:30, and Paris 35 minutes later
        (".FTSE", ".GDAXI", "2002-06-13", False),  # Frankfurt traded until 20:00
        (".SPX", ".FTSE", "2012-06-05", False),  # a row on a holiday has no known close
        (".SPX", "UNKNOWN", "2012-06-13", False),
        ("UNKNOWN", ".N225", "2012-06-13", False),
        ("UNKNOWN", "OTHER", "2012-06-13", False),
        (".SPX", ".SSEC", "2090-06-13", False),  # beyond the years that its calendar records
    ],
)
def test_a_market_sees_another_only_if_that_is_known_to_close_no_later(viewer, other, date, expected):
    assert sees(viewer, other, date) == expected


def test_the_user_can_name_the_exchanges():
    data = {"exchange": "nyse", "exchanges": {"SONY": "XTKS"}}
    assert sees("AAPL", "MSFT", "2012-06-13", exchange="nyse")
    assert sees("AAPL", "SONY", "2012-06-13", **data)
    assert not sees("SONY", "AAPL", "2012-06-13", **data)


def test_symbols_with_no_exchange_see_their_mean_of_the_date_before():
    samples = samples_of(panel((".SPX", "A", "B"), days=6))
    own, previous = samples.columns("above_5", "previous_above_5").reshape(3, 6, 2).transpose(2, 0, 1)
    assert previous[1] == pytest.approx(np.r_[0, (own[1] + own[2])[:-1] / 2], abs=1e-6)
    assert not previous[0].any()


def test_the_peers_mean_leaves_out_the_symbol_itself():
    samples = samples_of(panel("ABC", days=5), exchange="XNYS")
    own, peers = samples.columns("above_5", "peers_above_5").reshape(3, 5, 2).transpose(2, 0, 1)
    assert peers[0] == pytest.approx((own[1] + own[2]) / 2, abs=1e-6)


@pytest.mark.parametrize(
    ("data", "message"), [({"exchange": "MOON"}, "MOON"), ({"exchanges": {"Z": "XNYS"}}, "Z")]
)
def test_an_unknown_exchange_or_symbol_is_refused(data, message):
    with pytest.raises(ConfigError, match=message):
        samples_of(WEEK, **data)


@pytest.mark.parametrize(
    ("symbol", "hour", "home", "stored", "message"),
    [
        (".N225", 0, "Asia/Tokyo", "UTC", "40 rows on Sundays"),
        (".SPX", 16, "America/New_York", "Asia/Singapore", "40 rows on Saturdays"),
    ],
)
def test_dates_that_a_time_zone_has_moved_are_refused(symbol, hour, home, stored, message):
    frame = panel([symbol], days=200)
    frame["date"] = (frame.date + pd.Timedelta(hours=hour)).dt.tz_localize(home).dt.tz_convert(stored)
    with pytest.raises(DataError, match=message):
        samples_of(frame)
