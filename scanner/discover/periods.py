"""The hour, day, week or month that a rollup's row is about."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from scanner.db.sql import literal
from scanner.discover.names import words
from scanner.discover.sample import Sample, is_whole
from scanner.plan.tables import TIMESTAMPTZ, Column

TIMES = (TIMESTAMPTZ, "timestamp without time zone", "date")
_SECONDS = {"day": 86400, "hour": 3600}
_EARLIEST, _LATEST = 10**9, 4 * 10**9  # the years 2001 and 2096
_YEAR, _MONTH, _DAY = "20[0-9][0-9]", "(0[1-9]|1[0-2])", "(0[1-9]|[12][0-9]|3[01])"
LABELS = {
    "YYYYMMDD": ("day", _YEAR + _MONTH + _DAY),
    "YYYY-MM-DD": ("day", f"{_YEAR}-{_MONTH}-{_DAY}"),
    "YYYYMM": ("month", _YEAR + _MONTH),
    "YYYY-MM": ("month", f"{_YEAR}-{_MONTH}"),
    "YYYY": ("year", _YEAR),
}
_PARTS = {
    "month": {"year": "YYYY", "month": "MM"},
    "week": {"year": "IYYY", "week": "IW"},
    "day": {"year": "YYYY", "month": "MM", "day": "DD"},
}
_RANGES = {
    "year": range(2000, 2100),
    "month": range(1, 13),
    "week": range(1, 54),
    "day": range(1, 32),
}
_IN_UTC, _A_DAY = " at time zone 'UTC'", "interval '1 day'"
_NO_HOURS = ("date", "hour")
_FEWEST_PERIODS = 3  # different ones, before they are taken for more than days


class Calendar(NamedTuple):
    """What the values of a rollup's column are the starts of, or those of a year and a month."""

    columns: tuple[Column, ...]
    unit: str
    zones: Sequence[str]  # in which they may begin
    ticks: int = 0  # a period's length, where times are numbers
    patterns: tuple[str, ...] = ()  # for `to_char`, where each holds a label such as 20260314


@dataclass(frozen=True)
class Period:
    """How a rollup's row chooses among the rows that it sums up."""

    calendar: Calendar
    moment: Column  # theirs
    zone: str
    each_second: int = 0  # where theirs is a number since 1970
    # Only the data speaks for its zone. A time that has none is then taken to be in UTC.
    is_shifted: bool = False
    widened: bool = False  # by a day at each end, so that it holds the period in any zone

    @property
    def may_be_shifted(self) -> bool:
        """Whether it would hold other rows in another zone, and the rollup cannot say which."""
        open_ended = self.columns[0].type != TIMESTAMPTZ and not self.calendar.ticks
        return open_ended and self.calendar.unit != "hour" and self.moment.type != "date"

    @property
    def columns(self) -> tuple[Column, ...]:
        """The rollup's."""
        return self.calendar.columns

    def stored(self, alias: str) -> str:
        """As one value: a year and a month are 202603."""
        value, *others = (f"{alias}.{column.quoted}" for column in self.columns)
        for other in others:
            value = f"({value} * 100 + {other})"
        return value

    def keys(self, moment: str) -> dict[Column, str]:
        """What each of the rollup's columns holds for a moment."""
        if not self.columns[1:]:
            return {self.columns[0]: self.start_of(moment)}
        parts = zip(self.columns, self.calendar.patterns, strict=True)
        return {column: self._label(moment, pattern) for column, pattern in parts}

    def start_of(self, moment: str) -> str:
        """What `stored` gives for a moment."""
        kind, unit = self.columns[0].type, self.calendar.unit
        if ticks := self.calendar.ticks:
            return f"({moment} - {moment} % {ticks})"
        if self._pattern:
            return self._label(moment, self._pattern)
        moment = self._local(moment)
        if unit != "day":
            start = f"date_trunc('{unit}', {moment}::timestamp)"
            start += "::date" * (kind == "date")
            return start + self._in_zone * (kind == TIMESTAMPTZ)
        day = moment if self.moment.type == "date" else f"{moment}::date"
        return f"{day}::timestamp{self._in_zone}" if kind == TIMESTAMPTZ else day

    def holds(self, moment: str, start: str) -> str:
        """As a range, which an index on the time can serve."""
        kind, unit = self.columns[0].type, self.calendar.unit
        if ticks := self.calendar.ticks:
            return f"{moment} >= {start} and {moment} < {start} + {ticks}"
        if self._pattern:
            start = f"to_date({start}::text, '{self._pattern}')"
        if self.moment.type == "date" and unit == "day" and kind != TIMESTAMPTZ:
            return f"{moment} = {start}"
        step = "interval '3 months'" if unit == "quarter" else f"interval '1 {unit}'"
        zone = self._in_zone if self.moment.type == TIMESTAMPTZ or self.each_second else ""
        if self.is_shifted and not zone:
            zone = self._in_zone + _IN_UTC
        if self.widened:
            bounds = [f"({start} - {_A_DAY}){zone}", f"({start} + {step} + {_A_DAY}){zone}"]
        elif kind == TIMESTAMPTZ and zone and unit == "hour":
            bounds = [start, f"{start} + {step}"]
        else:
            start = f"({start}{self._in_zone})" if kind == TIMESTAMPTZ else start
            bounds = [f"{start}::timestamp{zone}", f"({start} + {step}){zone}"]
        if self.each_second:
            times = f" * {self.each_second}" if self.each_second > 1 else ""
            bounds = [f"extract(epoch from {bound})::bigint{times}" for bound in bounds]
        return f"{moment} >= {bounds[0]} and {moment} < {bounds[1]}"

    def _local(self, moment: str) -> str:
        if self.each_second:
            by = f" / {self.each_second}" if self.each_second > 1 else ""
            return f"(to_timestamp({moment}{by}){self._in_zone})"
        if self.moment.type == TIMESTAMPTZ:
            return f"({moment}{self._in_zone})"
        return f"({moment}{_IN_UTC}{self._in_zone})" if self.is_shifted else moment

    def _label(self, moment: str, pattern: str) -> str:
        label = f"to_char({self._local(moment)}::timestamp, '{pattern}')"
        return f"{label}::integer" if is_whole(self.columns[0]) else label

    @property
    def _pattern(self) -> str:
        return "".join(self.calendar.patterns)

    @property
    def _in_zone(self) -> str:
        return f" at time zone {literal(self.zone)}"


def periods(calendar: Calendar, summed: Sample) -> Iterator[Period]:
    for moment in summed.values:
        each_second = _ticks_in_a_second(summed, moment)
        if calendar.ticks:
            if each_second * _SECONDS[calendar.unit] == calendar.ticks:
                yield Period(calendar, moment, "UTC", each_second)
        elif each_second or (moment.type in TIMES and (moment.type, calendar.unit) != _NO_HOURS):
            zoned = each_second or TIMESTAMPTZ in (moment.type, calendar.columns[0].type)
            for zone in calendar.zones if zoned else calendar.zones[:1]:
                yield Period(calendar, moment, zone, each_second)


def years(sample: Sample, column: Column) -> list[str]:
    """Those of its values, which are times of any kind."""
    held: list[Any] = list(filter(None, sample.counts[column]))
    if each_second := _ticks_in_a_second(sample, column):
        held = [datetime.fromtimestamp(number // each_second, UTC) for number in held]
    return [str(value)[:4] for value in held]


def calendar_of(rollup: Sample, column: Column, zones: Sequence[str]) -> Calendar | None:
    """`zones` are UTC and the session's, in which the sample's times are written."""
    if each_second := _ticks_in_a_second(rollup, column):
        numbers: list[Any] = list(filter(None, rollup.counts[column]))
        for name, seconds in _SECONDS.items():
            if not any(number % (seconds * each_second) for number in numbers):
                return Calendar((column,), name, zones[:1], seconds * each_second)
    if column.type not in TIMES:
        return _of_parts(rollup, column, zones) or _of_labels(rollup, column, zones)
    try:
        starts = [datetime.fromisoformat(str(it)) for it in rollup.counts[column] if it]
        in_utc = _unit([start.astimezone(UTC) for start in starts if start.tzinfo])
    except (ValueError, OverflowError):  # infinity, or a year that Python lacks
        return Calendar((column,), "day", zones) if column.type == "date" else None
    if column.type != TIMESTAMPTZ:
        unit = _unit(starts)
        return Calendar((column,), unit, zones) if unit else None
    in_session = _unit(starts)
    if in_session and in_utc in (None, "hour") and in_utc != in_session:
        return Calendar((column,), in_session, zones[-1:])
    return Calendar((column,), in_utc, zones[:1]) if in_utc else None


def _of_parts(rollup: Sample, last: Column, zones: Sequence[str]) -> Calendar | None:
    """For a `month`, a `week` or a `day` that has a `year` beside it."""
    *prefix, unit = words(last.name) or ("",)
    if not (parts := _PARTS.get(unit)):
        return None
    named = {words(column.name): column for column in rollup.values if is_whole(column)}
    columns = []
    for part in parts:
        column = named.get((*prefix, part))
        if not (column and all(value in _RANGES[part] for value in rollup.counts[column])):
            return None
        columns.append(column)
    return Calendar(tuple(columns), unit, zones, patterns=tuple(parts.values()))


def _of_labels(rollup: Sample, column: Column, zones: Sequence[str]) -> Calendar | None:
    labels = [str(value) for value in rollup.counts[column] if value is not None]
    if len(labels) >= _FEWEST_PERIODS and (is_whole(column) or column.category == "S"):
        for pattern, (unit, spelling) in LABELS.items():
            if all(re.fullmatch(spelling, label) for label in labels):
                return Calendar((column,), unit, zones, patterns=(pattern,))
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
