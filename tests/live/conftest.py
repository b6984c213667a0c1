import datetime as dt

import pytest

import volsel
from tests.live.jobs import ROWS, UNTIL
from tests.simulate import TINY
from volsel.live import calendar


@pytest.fixture(scope="session")
def har():
    return volsel.fit(ROWS, until=UNTIL, methods="har")


@pytest.fixture(scope="session")
def network():
    return volsel.fit(ROWS, until=UNTIL, settings=TINY)


@pytest.fixture
def run(har, tmp_path):
    """The lines by symbol, and the whole result under None."""

    def run(data=ROWS, as_of="2012-03-07", model=har, store="store", **options):
        result = volsel.signal(model, data, store=tmp_path / store, as_of=as_of, **options)
        return {line["symbol"]: line for line in result.lines} | {None: result}

    return run


@pytest.fixture
def clock(monkeypatch):
    def set_to(time):
        monkeypatch.setattr(calendar, "now", lambda: dt.datetime.fromisoformat(f"{time}Z"))

    return set_to
