"""One claimed due row: which day its owner is owed, and what to store afterwards."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from scanner.days import DAY, day_at, first_real_day, start_of

LONGEST_CATCH_UP = timedelta(days=366)
# Two zones are at most two dates apart. A day further ahead was stored under a wrong clock.
_FURTHEST_AHEAD = timedelta(days=3)


@dataclass
class Due:
    owner: str
    attempts: int
    owed_since: datetime | None  # counts only while there is no `next_day`
    next_day: date | None = None
    midnight: datetime | None = None
    error: str | None = None

    def day_owed(self, zone: ZoneInfo, today: date, each: bool) -> date:
        """The day to ask for next. After a move westwards it may not have begun yet."""
        first = today
        if self.next_day and self.next_day <= today + _FURTHEST_AHEAD:
            first = self.next_day
        elif self.owed_since and each:
            first = min(day_at(self.owed_since, zone), today)
        return first_real_day(max(first, today - LONGEST_CATCH_UP if each else today), zone)

    def wait_for(self, day: date, zone: ZoneInfo) -> None:
        self.next_day, self.midnight = day, start_of(day, zone)
        self.attempts, self.owed_since = 0, None

    def finish(self, day: date, zone: ZoneInfo) -> None:
        self.wait_for(day + DAY, zone)

    def fail(self, error: str | None) -> None:
        """The due time will be backed off, and the day stays owed."""
        self.attempts, self.error = min(max(self.attempts, 0), 32766) + 1, error or "failed"

    @property
    def answered(self) -> bool:
        return self.midnight is not None or self.error is not None
