"""The hour, day, week or month that a rollup's row is about."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from scanner.db.sql import literal
from scanner.discover.sample import Sample, is_whole
from scanner.plan.tables import TIMESTAMPTZ, Column

TIMES = (TIMESTAMPTZ, "timestamp without time zone", "date")
_SECONDS = {"day": 86400, "hour": 3600}
_EARLIEST, _LATEST = 10**9, 4 * 10**9  # the years 2001 and 2096
_YEAR, _MONTH, _DAY = "20[0-9][0-9]", "(0[1-9]|1[0-2])", "(0[1-9]|[12][0-9]|3[01])"
_LABELS = {
    "YYYYMMDD": ("day", _YEAR + _MONTH + _DAY),
    "YYYY-MM-DD": ("day", f"{_YEAR}-{_MONTH}-{_DAY}"),
    "YYYYMM": ("month", _YEAR + _MONTH),
    "YYYY-MM": ("month", f"{_YEAR}-{_MONTH}"),
    "YYYY": ("year", _YEAR),
}
_FEWEST_PERIODS = 3  # different ones, before they are taken for more than days


class Calendar(NamedTuple):
    """What the values of a rollup's column are the starts of."""

    column: Column
    unit: str
    zones: Sequence[str]  # in which they may begin
    ticks: int = 0
    pattern: str = ""


@dataclass(frozen=True)
class Period:
    """How a rollup's row chooses among the rows that it sums up."""

    column: Column  # the rollup's
    moment: Column  # theirs
    zone: str
    unit: str
    ticks: int = 0  # its length, where times are numbers
    pattern: str = ""  # for `to_char`, where the column holds a label such as 20260314

    def start_of(self, moment: str) -> str:
        """In the type of the rollup's column."""
        if self.ticks:
            return f"({moment} - {moment} % {self.ticks})"
        if self.moment.type == TIMESTAMPTZ:
            moment = f"({moment}{self._in_zone})"
        if self.pattern:
            label = f"to_char({moment}::timestamp, '{self.pattern}')"
            return f"{label}::integer" if is_whole(self.column) else label
        if self.unit != "day":
            start = f"date_trunc('{self.unit}', {moment}::timestamp)"
            start += "::date" * (self.column.type == "date")
            return start + self._in_zone * (self.column.type == TIMESTAMPTZ)
        day = moment if self.moment.type == "date" else f"{moment}::date"
        return f"{day}::timestamp{self._in_zone}" if self.column.type == TIMESTAMPTZ else day

    def holds(self, moment: str, start: str) -> str:
        """As a range, which an index on the time can serve."""
        if self.ticks:
            return f"{moment} >= {start} and {moment} < {start} + {self.ticks}"
        if self.pattern:
            start = f"to_date({start}::text, '{self.pattern}')"
        if self.moment.type == "date" and self.unit == "day" and self.column.type != TIMESTAMPTZ:
            return f"{moment} = {start}"
        step = "3 months" if self.unit == "quarter" else f"1 {self.unit}"
        if self.column.type == self.moment.type == TIMESTAMPTZ and self.unit == "hour":
            return f"{moment} >= {start} and {moment} < {start} + interval '{step}'"
        if self.column.type == TIMESTAMPTZ:
            start = f"({start}{self._in_zone})"
        zone = self._in_zone if self.moment.type == TIMESTAMPTZ else ""
        end = f"({start} + interval '{step}'){zone}"
        return f"{moment} >= {start}::timestamp{zone} and {moment} < {end}"

    @property
    def _in_zone(self) -> str:
        return f" at time zone {literal(self.zone)}"


def periods(calendar: Calendar, summed: Sample) -> Iterator[Period]:
    column, unit, zones, ticks, pattern = calendar
    for moment in summed.values:
        if ticks and _ticks_in_a_second(summed, moment) * _SECONDS[unit] == ticks:
            yield Period(column, moment, "UTC", unit, ticks)
        elif not ticks and moment.type in TIMES and (moment.type, unit) != ("date", "hour"):
            for zone in zones if TIMESTAMPTZ in (moment.type, column.type) else zones[:1]:
                yield Period(column, moment, zone, unit, pattern=pattern)


def calendar_of(rollup: Sample, column: Column, zones: Sequence[str]) -> Calendar | None:
    """`zones` are UTC and the session's, in which the sample's times are written."""
    if each_second := _ticks_in_a_second(rollup, column):
        numbers: list[Any] = list(filter(None, rollup.counts[column]))
        for name, seconds in _SECONDS.items():
            if not any(number % (seconds * each_second) for number in numbers):
                return Calendar(column, name, zones[:1], seconds * each_second)
    if column.type not in TIMES:
        return _of_labels(rollup, column, zones)
    try:
        starts = [datetime.fromisoformat(str(it)) for it in rollup.counts[column] if it]
        in_utc = _unit([start.astimezone(UTC) for start in starts if start.tzinfo])
    except (ValueError, OverflowError):  # infinity, or a year that Python lacks
        return Calendar(column, "day", zones) if column.type == "date" else None
    if column.type != TIMESTAMPTZ:
        unit = _unit(starts)
        return Calendar(column, unit, zones) if unit else None
    in_session = _unit(starts)
    if in_session and in_utc in (None, "hour") and in_utc != in_session:
        return Calendar(column, in_session, zones[-1:])
    return Calendar(column, in_utc, zones[:1]) if in_utc else None


def _of_labels(rollup: Sample, column: Column, zones: Sequence[str]) -> Calendar | None:
    labels = [str(value) for value in rollup.counts[column] if value is not None]
    if len(labels) >= _FEWEST_PERIODS and (is_whole(column) or column.category == "S"):
        for pattern, (unit, spelling) in _LABELS.items():
            if all(re.fullmatch(spelling, label) for label in labels):
                return Calendar(column, unit, zones, pattern=pattern)
    return None


def _unit(starts: Sequence[datetime]) -> str | None:
    if not starts or any(start.minute or start.second or start.microsecond for start in starts):
        return None
    if any(start.hour for start in starts):
        return "hour"
    if len(starts) < _FEWEST_PERIODS:
        return "day"
    if all(start.day == 1 for start in starts):
        months = {start.month for start in starts}
        return "year" if months == {1} else "quarter" if months <= {1, 4, 7, 10} else "month"
    return "week" if all(start.weekday() == 0 for start in starts) else "day"


def _ticks_in_a_second(sample: Sample, column: Column) -> int:
    """For a number that counts seconds or milliseconds since 1970. For any other column, 0."""
    numbers: list[Any] = list(filter(None, sample.counts[column])) if is_whole(column) else []
    for ticks in (1, 1000) if numbers else ():
        if _EARLIEST * ticks < min(numbers) and max(numbers) < _LATEST * ticks:
            return ticks
    return 0
