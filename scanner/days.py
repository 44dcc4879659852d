"""When a calendar day begins in a time zone, whatever the clocks do around midnight."""

from bisect import bisect_left
from datetime import UTC, date, datetime, time, timedelta
from difflib import get_close_matches
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

DAY = timedelta(days=1)


@cache
def _names() -> dict[str, str]:
    # These two are files in the zone folder, and `localtime` differs from host to host.
    names = available_timezones() - {"localtime", "Factory"}
    return {name.lower(): name for name in sorted(names)}


@lru_cache(maxsize=1024)
def find_zone(name: str) -> ZoneInfo | None:
    """The IANA zone of this name, in any letter case."""
    known = _names().get(name.strip().lower())
    return ZoneInfo(known) if known else None


@lru_cache(maxsize=1024)
def unknown_zone(name: str) -> str:
    """What to tell someone who wrote this name."""
    name = name[:64]
    wanted = name.strip().lower().replace(" ", "_")
    # An offset gets no suggestion, since the nearest name, Etc/GMT+2, has the opposite sign.
    spellings = {key.rpartition("/")[2]: zone for key, zone in _names().items()} | _names()
    offset = any(character.isdigit() for character in wanted)
    nearest = [] if offset else get_close_matches(wanted, spellings, n=1, cutoff=0.7)
    hint = f"did you mean {spellings[nearest[0]]}?" if nearest else "use a name like Europe/Paris"
    return f"{name!r} is not a time zone; {hint}"


@lru_cache(maxsize=4096)
def start_of(day: date, zone: ZoneInfo) -> datetime:
    """The first instant at which the zone's date is this day or a later one."""
    first, second = (datetime.combine(day, time(fold=f), zone).astimezone(UTC) for f in (0, 1))
    if first <= second:
        return first
    # Midnight was skipped, and the clocks jumped somewhere between its two readings.
    seconds = bisect_left(
        range(int((first - second).total_seconds())),
        day,
        key=lambda n: (second + timedelta(seconds=n)).astimezone(zone).date(),
    )
    return second + timedelta(seconds=seconds)


def day_at(instant: datetime, zone: ZoneInfo) -> date:
    """The latest day that has begun. It stays begun if the clocks go back across midnight."""
    day = instant.astimezone(zone).date()
    return day + DAY if start_of(day + DAY, zone) <= instant else day


@lru_cache(maxsize=4096)
def first_real_day(day: date, zone: ZoneInfo) -> date:
    """This day, or the next if the zone skipped it whole."""
    return day_at(start_of(day, zone), zone)
