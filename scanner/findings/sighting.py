"""A finding as one page has it: with what led to it, and with what the page is looking at."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property, lru_cache
from typing import NamedTuple

from scanner.check.findings import Check, Finding, Window
from scanner.findings.life import FOUND_BEFORE, Seen, State
from scanner.profile.sources import HandWritten, Source
from scanner.store.rechecks import FoundBy, Heading, Recheck
from scanner.store.requests import Request

_SWEPT = Recheck("", State.NEW, FoundBy.SWEEP)
# A right row that is always in the middle of an update is rarely wrong at this many looks in a row.
_RESTLESS_LOOKS, _RESTLESS_WAITS = 10, 8


class Sighting(NamedTuple):
    finding: Finding
    behind: Recheck = _SWEPT  # the recheck of this very finding, or of its owner

    @classmethod
    def placed(cls, finding: Finding, sweep: int, place: int) -> "Sighting":
        """By a sweep of a source that has a careful fuse."""
        return cls(finding, _SWEPT._replace(sweep=sweep, place=place))

    @property
    def owner(self) -> str:
        return self.finding.owner or ""

    @property
    def unchanged(self) -> bool:
        before = self.behind.fingerprint
        return bool(before and before == self.finding.fingerprint)

    @property
    def has_changed(self) -> bool:
        """Since it was first found."""
        created_at, seen_at = self.behind.created_at, self.behind.seen_at
        return bool(created_at and seen_at and seen_at > created_at)

    def seen(self, now: datetime, wait: timedelta) -> Seen:
        behind = self.behind
        if not (wait and behind.state in FOUND_BEFORE):
            return Seen.DRIFT
        if self.unchanged and (not behind.seen_at or behind.seen_at + wait <= now):
            return Seen.SAME_DRIFT
        age = now - (behind.created_at or now)
        if behind.looks >= _RESTLESS_LOOKS and age >= _RESTLESS_WAITS * wait:
            return Seen.NEVER_STILL
        return Seen.TOO_SOON if self.unchanged else Seen.DRIFT

    @property
    def is_drift(self) -> bool:
        """If not, it only follows from a change that someone announced."""
        return self.behind.found_by is not FoundBy.REQUEST

    def filed_as(self, state: State, now: datetime) -> Recheck:
        """The next recheck of this very finding, which keeps what its last one knew of it."""
        finding, behind = self
        earlier = behind if behind.state in FOUND_BEFORE else _SWEPT
        # A wrong clock may have left its time in the future.
        seen_at = min(behind.seen_at or now, now) if self.unchanged else now
        return Recheck(
            finding.subject,
            state,
            behind.found_by,
            finding.fingerprint,
            created_at=earlier.created_at or now,
            touched_at=behind.touched_at,
            suspects=earlier.suspects,
            seen_at=seen_at,
            looked_at=now,
            looks=earlier.looks,
            sweep=behind.sweep,
            place=behind.place,
        )


@dataclass(frozen=True)
class Look:
    """What the findings of one page have in common."""

    source: Source
    check: Check
    sweep: int
    request_key: str
    window: Window | None = None  # if a sweep's hand-written check found them

    @property
    def heading(self) -> Heading:
        """For the rechecks of single findings."""
        by_row = not isinstance(self.source, HandWritten)
        return Heading(self.source.name, by_row, self.check.identity)

    def request(self, sighting: Sighting) -> Request:
        request = request_for(self.source, sighting.finding, self.request_key)
        request.touched_at = sighting.behind.touched_at
        request.origin = self._origin
        return request

    @cached_property
    def _origin(self) -> tuple[str, str] | None:
        return (self.check.identity, str(self.window)) if self.window else None


def request_for(source: Source, finding: Finding, key: str) -> Request:
    metadata = _naming(source.name)
    if finding.detail:  # it is JSON already, and parsing it would round its numbers
        metadata = f'{metadata[:-1]}, "detail": {finding.detail}}}'
    return Request(str(finding.owner), "drift", key, metadata, source=source.name)


@lru_cache
def _naming(source: str) -> str:
    return json.dumps({"source": source})
