"""What a page does with its findings: let them settle, write them, request a repair, or report."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from zlib import crc32

from scanner.check.declared import DeclaredCheck
from scanner.check.findings import Check, Finding, Window
from scanner.db.isolation import Failure
from scanner.delivery.deliver import MOST_OWNERS, deliver_or_retry
from scanner.delivery.writes import MOST_ROWS, write_rows
from scanner.findings.touches import later_suspects
from scanner.findings.verdicts import Verdicts
from scanner.profile.model import Profile
from scanner.profile.sources import Derived, Source
from scanner.store import activity, causes, marks, rechecks
from scanner.store.page import Page
from scanner.store.rechecks import BUSY, Heading, Recheck
from scanner.store.requests import Delivery, Outcome, Request

_MOST_MARKED = 100  # written rows of one page; a mark costs nearly as much as the write


@dataclass(frozen=True)
class Handled:
    source: str
    found: Counter[str] = field(default_factory=Counter)  # by kind; not those still settling
    written: Mapping[str, str] = field(default_factory=dict)  # each row's key, and the action
    reported: Sequence[str] = ()  # owners
    settling: int = 0
    deliveries: list[Delivery] = field(default_factory=list)  # with the writes that did not go in
    found_by: str = "sweep"
    healed: Sequence[float] = ()  # the seconds that each took
    unhealed: Sequence[str] = ()  # owners


@dataclass(frozen=True)
class Occasion:
    """How a page came by its findings."""

    request_key: str
    sweep: int
    rechecks: Mapping[str, Recheck] = field(default_factory=dict)  # that led to them, by subject
    by_row: bool = False
    drift: bool = True  # if not, they follow from a change that someone announced
    watched: bool = False
    known: Collection[str] = ()  # owners whose drift has been counted before
    window: Window | None = None

    def behind(self, finding: Finding) -> Recheck | None:
        return self.rechecks.get(finding.subject if self.by_row else finding.owner or "")

    def earlier(self, finding: Finding) -> Recheck | None:
        """The recheck of this very finding, and not of all its owner's rows."""
        return self.behind(finding) if self.by_row or finding.row is None else None

    def touched_at(self, finding: Finding) -> datetime | None:
        return recheck.touched_at if (recheck := self.behind(finding)) else None


def most_findings(profile: Profile, source: Source) -> int:
    """How many findings of this source one page can handle."""
    return MOST_OWNERS if profile.action_of(source) == "request" else MOST_ROWS


async def handle(
    page: Page,
    source: Source,
    check: Check,
    findings: Sequence[Finding],
    occasion: Occasion,
    verdicts: Verdicts | None = None,
) -> Handled:
    """The caller has the delivery lock. `verdicts` are the page's own, to be counted with these."""
    heading, verdicts = (
        Heading(source.name, isinstance(source, Derived), check.identity),
        verdicts or Verdicts(),
    )
    confirmed, unsettled = _settled(source, findings, occasion)
    new = _new(confirmed, occasion)
    if new and occasion.watched and source.causes:
        await _blame(page, source, new, occasion)
    rechecks.file(page, heading, _to_settle(unsettled, occasion), source.settle)

    actions = {k: page.binding.profile.action_of(source, k) for k in {f.kind for f in confirmed}}
    groups: dict[str, list[Finding]] = defaultdict(list)
    for finding in confirmed:
        nobody = finding.owner is None and actions[finding.kind] == "request"
        groups["report" if nobody else actions[finding.kind]].append(finding)

    requests = {f.owner: _request(source, check, f, occasion) for f in reversed(groups["request"])}
    deliveries = await deliver_or_retry(page, list(reversed(requests.values())))
    written: dict[str, str] = {}
    healed = [*verdicts.healed]
    if groups["write"]:
        assert isinstance(check, DeclaredCheck)
        written, failed, took = await _write(page, heading, check, groups["write"], occasion)
        deliveries, healed = deliveries + failed, healed + took

    reported = list(dict.fromkeys(finding.owner or "" for finding in groups["report"]))
    states = {finding.owner or "": "settling" for finding in unsettled}
    states |= dict.fromkeys(reported, "reported")
    # An owner that the application keeps breaking is not stuck, so only sweeps count towards that.
    if occasion.drift and not occasion.watched:
        states |= {delivery.request.owner: delivery.outcome.value for delivery in deliveries}
        mended = [f.owner or "" for f in groups["write"] if f.row in written]
        if len(mended) > _MOST_MARKED:
            # The same sixteenth each time, so that a mass repair can be stuck.
            mended = [owner for owner in mended if crc32(owner.encode()) % 16 == 0]
        states |= dict.fromkeys(mended, "enqueued")
    if states:
        marks.mark(page, source.name, occasion.sweep, states, reported)

    activity.record(page, source.name, len(new) * occasion.watched, len(healed), verdicts.unhealed)
    return Handled(
        source.name,
        Counter(finding.kind for finding in new),
        written,
        reported,
        len(unsettled),
        deliveries,
        "watch" if occasion.watched else "sweep",
        healed,
        verdicts.unhealed,
    )


async def _blame(page: Page, source: Source, new: Sequence[Finding], occasion: Occasion) -> None:
    behind = {recheck.subject: recheck for recheck in map(occasion.behind, new) if recheck}
    suspects = [recheck.suspects or () for recheck in behind.values()]
    if not source.settle:  # what has settled has not been changed since
        suspects += await later_suspects(page, source.name, [f.owner or "" for f in new])
    causes.blame(page, source.name, suspects)


def _new(findings: Sequence[Finding], occasion: Occasion) -> Sequence[Finding]:
    """A write that is tried again has been counted, and a change that was announced is no drift."""
    if not (occasion.drift and occasion.rechecks):
        return findings if occasion.drift else []
    tried = {r.subject for r in occasion.rechecks.values() if r.attempts and occasion.by_row}
    return [f for f in findings if f.subject not in tried and (f.owner or "") not in occasion.known]


def _settled(
    source: Source, findings: Sequence[Finding], occasion: Occasion
) -> tuple[Sequence[Finding], Sequence[Finding]]:
    """Those that count, and those that have first to be seen again unchanged."""
    if not source.settle:
        return findings, []
    confirmed = {
        f.subject: f
        for f in findings
        if (r := occasion.earlier(f)) and r.fingerprint == f.fingerprint
    }
    unsettled = {f.subject: f for f in findings if f.subject not in confirmed}
    return list(confirmed.values()), list(unsettled.values())


def _to_settle(findings: Sequence[Finding], occasion: Occasion) -> list[Recheck]:
    """Of an owner's rows, only one carries its suspects, so that they are blamed once."""
    filed, carried = [], set()
    for finding in findings:
        recheck = Recheck(finding.subject, finding.fingerprint)
        if behind := occasion.behind(finding):
            suspects = None if behind.subject in carried else behind.suspects
            recheck = recheck._replace(touched_at=behind.touched_at, suspects=suspects)
            carried.add(behind.subject)
        filed.append(recheck)
    return filed


def request_for(source: Source, finding: Finding, key: str) -> Request:
    metadata = json.dumps({"source": source.name})
    if finding.detail:  # it is JSON already, and parsing it would round its numbers
        metadata = f'{metadata[:-1]}, "detail": {finding.detail}}}'
    return Request(str(finding.owner), "drift", key, metadata, source=source.name)


def _request(source: Source, check: Check, finding: Finding, occasion: Occasion) -> Request:
    request = request_for(source, finding, occasion.request_key)
    request.touched_at = occasion.touched_at(finding)
    request.origin = (check.identity, str(occasion.window)) if occasion.window else None
    return request


async def _write(
    page: Page,
    heading: Heading,
    check: DeclaredCheck,
    findings: Sequence[Finding],
    occasion: Occasion,
) -> tuple[dict[str, str], list[Delivery], list[float]]:
    """Gives the rows that were written, those left to a recheck, and the time each took to heal.

    A value that was computed under its row's lock is right, unless a trigger has changed it.
    """
    rows = {finding.subject: finding for finding in findings}
    earlier = {key: r for key in rows if occasion.by_row and (r := occasion.rechecks.get(key))}
    alone = {key for key, recheck in earlier.items() if recheck.alone}
    groups = [[key for key in rows if key not in alone], *([key] for key in sorted(alone))]
    prints = {key: finding.fingerprint for key, finding in rows.items()}
    answers, doubted = await write_rows(
        page, check.comparison, groups, prints, indexed=check.indexed
    )

    written, again, failed = {}, [], []
    for key, answer in answers.items():
        if isinstance(answer, Failure):
            recheck = earlier.get(key) or Recheck(key, prints[key])
            recheck = recheck._replace(touched_at=occasion.touched_at(rows[key]), suspects=None)
            again.append(recheck.failed(answer.error, answer.attempted))
            outcome = Outcome.BUSY if answer.error == BUSY else Outcome.FAILED
            failed.append(
                Delivery(Request(rows[key].owner or "", "drift", key), outcome, answer.error)
            )
        elif answer:
            written[key] = answer
    rechecks.file(page, heading, again)
    if doubted:
        owned = {f.owner: f for f in map(rows.__getitem__, written) if f.owner is not None}
        source = check.plan.entry
        if page.binding.profile.verify_within:
            rechecks.verify(
                page, [_request(source, check, f, occasion) for f in owned.values()], at_once=True
            )
        return written, failed, []
    if not occasion.rechecks:
        return written, failed, [page.tx.elapsed] * len(written)
    behind = (occasion.behind(rows[key]) for key in written if occasion.drift)
    began = (r and (r.touched_at or r.created_at) for r in behind)
    return written, failed, [page.seconds_since(moment or page.now) for moment in began]
