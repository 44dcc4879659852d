"""Moving a page's findings on, and doing what each move calls for."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from zlib import crc32

from scanner.delivery.deliver import MOST_OWNERS, deliver_or_retry
from scanner.delivery.writes import MOST_ROWS
from scanner.findings.blaming import blame, suspects_of
from scanner.findings.life import Do, Policy, State, move
from scanner.findings.sighting import Look, Sighting
from scanner.findings.verdicts import Verdicts
from scanner.findings.writing import Written, write
from scanner.profile.model import Profile
from scanner.profile.sources import Source
from scanner.store import activity, causes, marks, rechecks
from scanner.store.page import Page
from scanner.store.rechecks import FoundBy
from scanner.store.requests import Delivery

_MOST_MARKED = 100  # written rows of one page; a mark costs nearly as much as the write


@dataclass(frozen=True)
class Handled:
    source: str
    found: Counter[str] = field(default_factory=Counter)  # by kind; not those still settling
    written: Mapping[str, str] = field(default_factory=dict)  # each row's key, and the action
    reported: Sequence[str] = ()  # owners
    settling: int = 0
    deliveries: list[Delivery] = field(default_factory=list)  # with the writes that did not go in
    found_by: FoundBy = FoundBy.SWEEP
    healed: Sequence[float] = ()  # the seconds that each took
    unhealed: Sequence[str] = ()  # owners
    error: str | None = None  # if none of them could be looked at


def most_findings(profile: Profile, source: Source) -> int:
    """How many findings of this source one page can handle."""
    return MOST_OWNERS if profile.action_of(source) == "request" else MOST_ROWS


async def handle(
    page: Page,
    look: Look,
    sightings: Sequence[Sighting],
    *,
    found_by: FoundBy = FoundBy.SWEEP,
    known: Collection[str] = (),
    verdicts: Verdicts | None = None,
) -> Handled:
    """The caller has the delivery lock.

    `known` are owners whose drift was counted before, and `verdicts` are the page's own.
    """
    source, verdicts = look.source, verdicts or Verdicts()
    to_do: dict[Do, list[Sighting]] = defaultdict(list)
    new = []
    for sighting in _one_for_each_subject(sightings):
        step = move(sighting.behind.state, sighting.seen, _policy(page, source, sighting))
        to_do[step.do].append(sighting)
        if step.counts and sighting.is_drift and sighting.owner not in known:
            new.append(sighting)

    watched = new if found_by is FoundBy.WATCH else []
    if new and source.causes:
        await blame(page, source, new)
    await _settle(page, look, to_do[Do.SETTLE])
    deliveries = await _request(page, look, to_do[Do.REQUEST])
    written = await write(page, look, to_do[Do.WRITE])
    reported = list(dict.fromkeys(sighting.owner for sighting in to_do[Do.REPORT]))

    _mark(page, look, to_do, reported, deliveries, written)
    healed = [*verdicts.healed, *written.healed]
    activity.record(page, source.name, len(watched), len(healed), verdicts.unhealed)
    return Handled(
        source.name,
        found=Counter(sighting.finding.kind for sighting in new),
        written=written.rows,
        reported=reported,
        settling=len(to_do[Do.SETTLE]),
        deliveries=deliveries + written.failed,
        found_by=found_by,
        healed=healed,
        unhealed=verdicts.unhealed,
    )


def _one_for_each_subject(sightings: Sequence[Sighting]) -> Collection[Sighting]:
    """A hand-written check may give an owner several details. One that is unchanged will do."""
    chosen: dict[str, Sighting] = {}
    for sighting in sightings:
        subject, before = sighting.finding.subject, sighting.behind.fingerprint
        if subject not in chosen or (before and before == sighting.finding.fingerprint):
            chosen[subject] = sighting
    return chosen.values()


def _policy(page: Page, source: Source, sighting: Sighting) -> Policy:
    action = page.binding.profile.action_for(
        source, sighting.finding.kind, sighting.finding.guarded
    )
    if action == "request" and sighting.finding.owner is None:
        action = "report"  # there is nobody to ask for
    return Policy(action, settles=bool(source.wait))


async def _settle(page: Page, look: Look, sightings: Sequence[Sighting]) -> None:
    """Of an owner's rows, only one carries its suspects, so that they are blamed once."""
    filed, suspects = [], await suspects_of(page, look.source, sightings)
    for sighting in sightings:
        recheck = sighting.filed_as(State.SETTLING)
        if its := suspects.pop(sighting.owner, None):
            recheck = recheck._replace(suspects=causes.pack(its))
        filed.append(recheck)
    rechecks.file(page, look.heading, filed, look.source.wait)


async def _request(page: Page, look: Look, sightings: Sequence[Sighting]) -> list[Delivery]:
    """One request for each owner, with the detail of its first finding."""
    first: dict[str, Sighting] = {}
    for sighting in sightings:
        first.setdefault(sighting.owner, sighting)
    return await deliver_or_retry(page, [look.request(sighting) for sighting in first.values()])


def _mark(
    page: Page,
    look: Look,
    to_do: Mapping[Do, Sequence[Sighting]],
    reported: Sequence[str],
    deliveries: Sequence[Delivery],
    written: Written,
) -> None:
    """Note the owners whose drift may still be there.

    An owner that the application keeps breaking is not stuck, so only sweeps count towards that.
    """
    states = {sighting.owner: "settling" for sighting in to_do[Do.SETTLE]}
    states |= dict.fromkeys(reported, "reported")
    swept = {s.owner for s in to_do[Do.REQUEST] if s.behind.found_by is FoundBy.SWEEP}
    states |= {d.request.owner: d.outcome.value for d in deliveries if d.request.owner in swept}
    in_doubt = [s.owner for s in written.in_doubt if s.behind.found_by is FoundBy.SWEEP]
    if len(in_doubt) > _MOST_MARKED:
        # The same sixteenth each time, so that a mass repair can be stuck.
        in_doubt = [owner for owner in in_doubt if crc32(owner.encode()) % 16 == 0] or in_doubt[:1]
    states |= dict.fromkeys(in_doubt, "enqueued")
    if states:
        marks.mark(page, look.source.name, look.sweep, states, reported)
