"""What a page does with its findings: let them settle, write them, request a repair, or report."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from zlib import crc32

from scanner.check.declared import DeclaredCheck
from scanner.check.findings import Check, Finding
from scanner.db.isolation import Failure
from scanner.delivery.deliver import MOST_OWNERS, deliver_or_retry
from scanner.delivery.writes import MOST_ROWS, write_rows
from scanner.lanes.lane import Remark, Result
from scanner.profile.model import Profile
from scanner.profile.sources import Derived, Source
from scanner.store import marks, rechecks
from scanner.store.page import Page
from scanner.store.rechecks import BUSY, Heading, Recheck
from scanner.store.requests import Delivery, Outcome, Request

_LOGGED = 100
_MOST_MARKED = 100  # written rows of one page; a mark costs nearly as much as the write


@dataclass(frozen=True)
class Handled:
    source: str
    found: Counter[str] = field(default_factory=Counter)  # by kind; not those still settling
    written: Mapping[str, str] = field(default_factory=dict)  # each row's key, and the action
    reported: Sequence[str] = ()  # owners
    settling: int = 0
    deliveries: list[Delivery] = field(default_factory=list)  # with the writes that did not go in


@dataclass(frozen=True)
class FindingsResult(Result):
    handled: Handled | None = None

    @property
    def about(self) -> str | None:
        return self.source or (self.handled.source if self.handled else None)

    def counts(self) -> dict[str, object]:
        done = self.handled or Handled("")
        counts = {
            "written_count": len(done.written),
            "reported_count": len(done.reported),
            "settling_count": done.settling,
        }
        return super().counts() | {name: count for name, count in counts.items() if count}

    def remarks(self) -> Iterator[Remark]:
        yield from super().remarks()
        if (done := self.handled) and done.written:
            keys = list(done.written)[:_LOGGED]
            yield (
                "info",
                "written",
                {"rows": len(done.written), "keys": keys},
            )
        if done and (owners := done.reported):
            fields = {"source": done.source, "count": len(owners), "owners": owners[:_LOGGED]}
            yield "warning", "drift reported", fields


def most_findings(profile: Profile, source: Source) -> int:
    """How many findings of this source one page can handle."""
    return MOST_OWNERS if profile.action_of(source) == "request" else MOST_ROWS


async def handle(
    page: Page,
    source: Source,
    check: Check,
    findings: Sequence[Finding],
    request_key: str,
    sweep: int,
    earlier: Mapping[str, Recheck] = {},
    *,
    drift: bool = True,
) -> Handled:
    """The caller has the delivery lock. `earlier` are the rechecks that led to these findings.

    Without `drift` they follow from a change that someone announced, and make no owner stuck.
    """
    heading = Heading(source.name, isinstance(source, Derived), check.identity)
    confirmed, suspects = _settled(source, findings, earlier)
    rechecks.file(
        page, heading, [Recheck(f.subject, f.fingerprint) for f in suspects], source.settle
    )

    kinds = Counter(finding.kind for finding in confirmed)
    actions = {kind: page.binding.profile.action_of(source, kind) for kind in kinds}
    groups: dict[str, list[Finding]] = defaultdict(list)
    for finding in confirmed:
        nobody = finding.owner is None and actions[finding.kind] == "request"
        groups["report" if nobody else actions[finding.kind]].append(finding)

    requests = {f.owner: _request(source, f, request_key) for f in reversed(groups["request"])}
    deliveries = await deliver_or_retry(page, list(reversed(requests.values())))
    written: dict[str, str] = {}
    if groups["write"]:
        assert isinstance(check, DeclaredCheck)
        written, failed = await _write(page, heading, check, groups["write"], earlier)
        deliveries += failed

    reported = list(dict.fromkeys(finding.owner or "" for finding in groups["report"]))
    states = {finding.owner or "": "settling" for finding in suspects}
    states |= dict.fromkeys(reported, "reported")
    if drift:
        states |= {delivery.request.owner: delivery.outcome.value for delivery in deliveries}
        mended = [f.owner or "" for f in groups["write"] if f.row in written]
        if (
            len(mended) > _MOST_MARKED
        ):  # the same sixteenth each time, so a mass repair can be stuck
            mended = [owner for owner in mended if crc32(owner.encode()) % 16 == 0]
        states |= dict.fromkeys(mended, "enqueued")
    if states:
        marks.mark(page, source.name, sweep, states, reported)
    # A write that is tried again has been counted, and a change that was announced is no drift.
    again = {subject for subject, recheck in earlier.items() if recheck.attempts}
    found = Counter(f.kind for f in confirmed if f.subject not in again) if again else kinds
    return Handled(
        source.name, found if drift else Counter(), written, reported, len(suspects), deliveries
    )


def _settled(
    source: Source, findings: Sequence[Finding], earlier: Mapping[str, Recheck]
) -> tuple[Sequence[Finding], Sequence[Finding]]:
    """Those that count, and those that have first to be seen again unchanged."""
    if not source.settle:
        return findings, []
    seen = {(recheck.subject, recheck.fingerprint) for recheck in earlier.values()}
    confirmed = {f.subject: f for f in findings if (f.subject, f.fingerprint) in seen}
    suspects = {f.subject: f for f in findings if f.subject not in confirmed}
    return list(confirmed.values()), list(suspects.values())


def _request(source: Source, finding: Finding, key: str) -> Request:
    metadata = json.dumps({"source": source.name})
    if finding.detail:  # it is JSON already, and parsing it would round its numbers
        metadata = f'{metadata[:-1]}, "detail": {finding.detail}}}'
    return Request(str(finding.owner), "drift", key, metadata)


async def _write(
    page: Page,
    heading: Heading,
    check: DeclaredCheck,
    findings: Sequence[Finding],
    earlier: Mapping[str, Recheck],
) -> tuple[dict[str, str], list[Delivery]]:
    """Gives the rows that were written, and those that were left to a recheck."""
    rows = {finding.subject: finding for finding in findings}
    earlier = {key: earlier[key] for key in earlier.keys() & rows.keys()}
    alone = {key for key, recheck in earlier.items() if recheck.alone}
    groups = [[key for key in rows if key not in alone], *([key] for key in sorted(alone))]
    fingerprints = {key: finding.fingerprint for key, finding in rows.items()}
    answers = await write_rows(page, check.comparison, groups, fingerprints, indexed=check.indexed)

    written, again, failed = {}, [], []
    for key, answer in answers.items():
        if isinstance(answer, Failure):
            recheck = earlier.get(key) or Recheck(key, fingerprints[key])
            again.append(recheck.failed(answer.error, answer.attempted))
            outcome = Outcome.BUSY if answer.error == BUSY else Outcome.FAILED
            failed.append(
                Delivery(Request(rows[key].owner or "", "drift", key), outcome, answer.error)
            )
        elif answer:
            written[key] = answer
    rechecks.file(page, heading, again)
    return written, failed
