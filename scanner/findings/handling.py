"""Moving a page's findings on, and doing what each move calls for."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from zlib import crc32

from scanner.delivery.deliver import MOST_OWNERS, deliver_or_retry
from scanner.delivery.writes import MOST_ROWS
from scanner.findings.blaming import blame
from scanner.findings.first_look import first_look
from scanner.findings.fuse import judge_fuse
from scanner.findings.inputs import resting_on_drift
from scanner.findings.life import Do, Move, Policy, State, move
from scanner.findings.settling import settle
from scanner.findings.sighting import Look, Sighting
from scanner.findings.verdicts import Verdicts, healed_at_once
from scanner.findings.writing import Written, write
from scanner.profile.model import Profile
from scanner.profile.sources import Source
from scanner.store import activity, marks, rechecks, waits
from scanner.store.page import Page
from scanner.store.rechecks import FoundBy
from scanner.store.requests import Delivery

_MOST_MARKED = 100  # written rows of one page; a mark costs nearly as much as the write
_SOONEST, _LATEST = timedelta(seconds=0.25), timedelta(seconds=10)  # until the fuse is asked again


@dataclass(frozen=True)
class Handled:
    source: str
    found: Counter[str] = field(default_factory=Counter)  # by kind; not those still settling
    written: Mapping[str, str] = field(default_factory=dict)  # each row's key, and the action
    reported: Sequence[str] = ()  # owners
    settling: int = 0  # or waiting for the fuse
    restless: Sequence[str] = ()  # the subjects that have just become so
    deliveries: list[Delivery] = field(default_factory=list)  # with the writes that did not go in
    found_by: FoundBy = FoundBy.SWEEP
    healed: Sequence[float] = ()  # the seconds that each took
    unhealed: Sequence[str] = ()  # owners
    error: str | None = None  # if none of them could be looked at
    blown: str | None = None  # why the fuse has blown
    fixed: int = 0  # as in `Examined`

    def after(self, filled: "Handled") -> "Handled":
        """With the rows that the same page wrote first."""
        return replace(
            self,
            found=filled.found + self.found,
            written={**filled.written, **self.written},
            healed=[*filled.healed, *self.healed],
        )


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
    moves, blown = await _move_on(page, look, _one_for_each_subject(sightings))
    to_do: dict[Do, list[Sighting]] = defaultdict(list)
    for sighting, step in moves:
        to_do[step.do].append(sighting)
    new = [s for s, step in moves if step.counts and s.is_drift and s.owner not in known]

    watched = new if found_by is FoundBy.WATCH else []
    if new and source.causes:
        await blame(page, source, new)
    deliveries = await _request(page, look, to_do[Do.REQUEST])
    written = await write(page, look, to_do[Do.WRITE])
    reported = list(dict.fromkeys(sighting.owner for sighting in to_do[Do.REPORT]))

    _mark(page, look, to_do, reported, deliveries, written)
    healed = [*verdicts.healed, *written.healed, *healed_at_once(page, source.name, deliveries)]
    activity.record(page, source.name, len(watched), len(healed), verdicts.unhealed)
    return Handled(
        source.name,
        found=Counter(sighting.finding.kind for sighting in new),
        written=written.rows,
        reported=reported,
        settling=len(to_do[Do.SETTLE]) + len(to_do[Do.ASK_AGAIN]),
        restless=[
            sighting.finding.subject
            for sighting, step in moves
            if step.state is State.RESTLESS and sighting.behind.state is not State.RESTLESS
        ],
        deliveries=deliveries + written.failed,
        found_by=found_by,
        healed=healed,
        unhealed=verdicts.unhealed,
        blown=blown,
    )


async def _move_on(
    page: Page, look: Look, sightings: Collection[Sighting]
) -> tuple[list[tuple[Sighting, Move]], str | None]:
    """Each one's move, and why the fuse has blown, if it has. Those that wait are filed."""
    profile, source, wait = page.binding.profile, look.source, timedelta()
    if sightings and look.check.settles:
        wait = timedelta(seconds=await waits.wait_of(page.tx, page.binding.name, source))
        wait = wait or timedelta.resolution  # the check wants a second look, however soon

    def move_of(sighting: Sighting, held: bool = False) -> Move:
        policy = Policy(_action(profile, source, sighting), settles=bool(wait), held=held)
        return move(sighting.behind.state, sighting.seen(page.now, wait), policy)

    moves = [(sighting, move_of(sighting)) for sighting in sightings]
    await settle(page, look, [(s, step.state) for s, step in moves if step.do is Do.SETTLE], wait)
    may_wait = sightings if source.careful and wait else ()
    if not (asking := [s for s in may_wait if move_of(s, held=True).state is State.WAITING]):
        return moves, None
    held, blown = await _hold_back(page, look, asking, wait)
    return [(s, move_of(s, s.finding.subject in held)) for s in sightings], blown


async def _hold_back(
    page: Page, look: Look, settled: Sequence[Sighting], wait: timedelta
) -> tuple[set[str], str | None]:
    """File those that may not be acted on yet. Gives their subjects, and why the fuse has blown."""
    held = await resting_on_drift(page, look, settled, wait)
    _ask_again(page, look, [each for each in settled if each.finding.subject in held])
    rest = [each for each in settled if each.finding.subject not in held]
    if not (rest and (fuse := page.binding.profile.careful_fuse(look.source))):
        return held, None
    judged = await judge_fuse(page, look, fuse, rest, wait)
    _ask_again(page, look, [each for each in rest if each.finding.subject in judged.held])
    return held | judged.held, judged.blown


def _one_for_each_subject(sightings: Sequence[Sighting]) -> Collection[Sighting]:
    """A hand-written check may give an owner several details. One that is unchanged will do."""
    chosen: dict[str, Sighting] = {}
    for sighting in sightings:
        subject = sighting.finding.subject
        if subject not in chosen or sighting.unchanged:
            chosen[subject] = sighting
    return chosen.values()


def _action(profile: Profile, source: Source, sighting: Sighting) -> str:
    finding = sighting.finding
    action = profile.action_for(source, finding.kind, finding.guarded)
    nobody_to_ask_for = action == "request" and finding.owner is None
    return "report" if nobody_to_ask_for else action


def _ask_again(page: Page, look: Look, sightings: Sequence[Sighting]) -> None:
    """The longer one has waited, the longer it waits for its next look."""
    filed = []
    for sighting in sightings:
        recheck = sighting.filed_as(State.WAITING, page.now)
        age = page.now - (recheck.created_at or page.now)
        filed.append(recheck._replace(due_at=page.now + min(max(age / 8, _SOONEST), _LATEST)))
    rechecks.file(page, look.heading, filed)


async def _request(page: Page, look: Look, sightings: Sequence[Sighting]) -> list[Delivery]:
    """One request for each owner, with the detail of its first finding."""
    first: dict[str, Sighting] = {}
    for sighting in sightings:
        first.setdefault(sighting.owner, sighting)
    requests = [look.request(sighting) for sighting in first.values()]
    return await deliver_or_retry(page, requests, look=await first_look(page, look, list(first)))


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
    states = {sighting.owner: "settling" for sighting in (*to_do[Do.SETTLE], *to_do[Do.ASK_AGAIN])}
    states |= dict.fromkeys(reported, "reported")
    swept = {s.owner for s in to_do[Do.REQUEST] if s.behind.found_by is FoundBy.SWEEP}
    swept -= {delivery.request.owner for delivery in deliveries if delivery.healed}
    states |= {d.request.owner: d.outcome.value for d in deliveries if d.request.owner in swept}
    in_doubt = [s.owner for s in written.in_doubt if s.behind.found_by is FoundBy.SWEEP]
    if len(in_doubt) > _MOST_MARKED:
        # The same sixteenth each time, so that a mass repair can be stuck.
        in_doubt = [owner for owner in in_doubt if crc32(owner.encode()) % 16 == 0] or in_doubt[:1]
    states |= dict.fromkeys(in_doubt, "enqueued")
    if states:
        marks.mark(page, look.source.name, look.sweep, states, reported)
