"""A finding as one page has it: with what led to it, and with what the page is looking at."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from scanner.check.findings import Check, Finding, Window
from scanner.findings.life import Seen, State
from scanner.profile.sources import Derived, Source
from scanner.store.rechecks import FoundBy, Heading, Recheck
from scanner.store.requests import Request

_SWEPT = Recheck("", State.NEW, FoundBy.SWEEP)


class Sighting(NamedTuple):
    finding: Finding
    behind: Recheck = _SWEPT  # the recheck of this very finding, or of its owner

    @property
    def owner(self) -> str:
        return self.finding.owner or ""

    @property
    def seen(self) -> Seen:
        before = self.behind.fingerprint
        return Seen.SAME_DRIFT if before and before == self.finding.fingerprint else Seen.DRIFT

    @property
    def is_drift(self) -> bool:
        """If not, it only follows from a change that someone announced."""
        return self.behind.found_by is not FoundBy.REQUEST

    def filed_as(self, state: State) -> Recheck:
        """A new recheck of this very finding."""
        finding, behind = self
        return Recheck(
            finding.subject,
            state,
            behind.found_by,
            finding.fingerprint,
            touched_at=behind.touched_at,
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
        return Heading(self.source.name, isinstance(self.source, Derived), self.check.identity)

    def request(self, sighting: Sighting) -> Request:
        request = request_for(self.source, sighting.finding, self.request_key)
        request.touched_at = sighting.behind.touched_at
        request.origin = (self.check.identity, str(self.window)) if self.window else None
        return request


def request_for(source: Source, finding: Finding, key: str) -> Request:
    metadata = json.dumps({"source": source.name})
    if finding.detail:  # it is JSON already, and parsing it would round its numbers
        metadata = f'{metadata[:-1]}, "detail": {finding.detail}}}'
    return Request(str(finding.owner), "drift", key, metadata, source=source.name)
