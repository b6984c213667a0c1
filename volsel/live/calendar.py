"""Which sessions a symbol has, and when each is over."""

import datetime as dt
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np

from volsel.conventions import DAY
from volsel.data.markets import closes_on, sessions_of

_LATE_CLOSE = dt.time(16, tzinfo=ZoneInfo("America/New_York"))


def now() -> dt.datetime:
    return dt.datetime.now(dt.UTC)


@dataclass(frozen=True)
class Calendar:
    """With no exchange, or on dates that its calendar does not list: weekdays that end with New York's."""

    exchange: str | None

    def lists(self, day: dt.date) -> bool:
        if self.exchange is None:
            return False
        first, last = sessions_of(self.exchange, day.year, day.year).span
        return bool(first <= np.datetime64(day) <= last)

    def trades_on(self, day: dt.date) -> bool:
        return self._listed_close(day) is not None if self.lists(day) else day.weekday() < 5

    def close(self, day: dt.date) -> dt.datetime:
        return self._listed_close(day) or dt.datetime.combine(day, _LATE_CLOSE).astimezone(dt.UTC)

    def session_before(self, day: dt.date) -> dt.date:
        while not self.trades_on(day := day - DAY):
            pass
        return day

    def last_finished(self, time: dt.datetime) -> dt.date:
        day = time.date() + 2 * DAY
        while self.close(day := self.session_before(day)) > time:
            pass
        return day

    def _listed_close(self, day: dt.date) -> dt.datetime | None:
        closes = closes_on(self.exchange, np.array([day], "datetime64[D]"))
        close: dt.datetime | None = closes.latest[0].item()
        return close and close.replace(tzinfo=dt.UTC)
