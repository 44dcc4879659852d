"""Writing the findings that are due, and moving each on by what came of that."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from scanner.check.declared import DeclaredCheck
from scanner.db.isolation import Failure, batch_and_loners
from scanner.delivery.writes import CHANGED, Answer, write_rows
from scanner.findings.life import Do, Policy, Seen, State, move
from scanner.findings.sighting import Look, Sighting
from scanner.plan.declared import Declared
from scanner.plan.references import PlannedReference
from scanner.store import doubts, rechecks, waits
from scanner.store.page import Page
from scanner.store.rechecks import ANY_BUSY, Recheck
from scanner.store.requests import Delivery, Outcome, Request

_WRITING = Policy("write")


@dataclass(frozen=True)
class Written:
    rows: dict[str, str] = field(default_factory=dict)  # each one's key, and the action
    healed: list[float] = field(default_factory=list)  # the seconds that each took
    in_doubt: list[Sighting] = field(default_factory=list)  # written, and not known to be right
    failed: list[Delivery] = field(default_factory=list)  # left to a recheck


async def write(page: Page, look: Look, sightings: Sequence[Sighting]) -> Written:
    """A value that was computed under its row's lock is right, unless a trigger has changed it."""
    written, check = Written(), look.check
    if not sightings:
        return written
    assert isinstance(check, DeclaredCheck)
    by_key = {sighting.finding.subject: sighting for sighting in sightings}
    answers, doubted = await write_rows(
        page,
        check.comparison,
        batch_and_loners(by_key, lambda key: _has_failed(by_key[key]) and by_key[key].behind.alone),
        {key: [sighting.finding.fingerprint] for key, sighting in by_key.items()},
        indexed=check.indexed,
    )

    again = []
    for key, answer in answers.items():
        sighting, step = by_key[key], move(State.DUE, _seen(answer, doubted), _WRITING)
        if isinstance(answer, dict):
            written.rows.update(answer)
        if step.do is Do.BACK_OFF:
            assert isinstance(answer, Failure)
            again.append(_to_try_again(page, sighting, step.state, answer))
            outcome = Outcome.BUSY if answer.error.startswith(ANY_BUSY) else Outcome.FAILED
            request = Request(sighting.owner, "drift", key)
            written.failed.append(Delivery(request, outcome, answer.error))
        elif step.do is Do.SETTLE:  # what it holds now is not known, so the next look is at once
            again.append(sighting.filed_as(step.state, page.now)._replace(fingerprint=None))
        elif step.do is Do.VERIFY:
            written.in_doubt.append(sighting)
        elif step.do is Do.RECORD_VERDICT and sighting.is_drift:
            began = sighting.behind.began_at or page.now
            written.healed.append(page.seconds_since(began))
    rechecks.file(page, look.heading, again)
    if page.binding.profile.verify_within:
        owned = {each.owner: each for each in written.in_doubt if each.finding.owner is not None}
        rechecks.verify(page, [look.request(each) for each in owned.values()], at_once=True)
    if "update" in written.rows.values():
        waits.count_bounces(page, look.source, len(written.rows))
    if written.rows:
        doubt_its_readers(page, check.plan, {*written.rows.values()})
    return written


def _seen(answer: Answer, doubted: bool) -> Seen:
    if answer is None:
        return Seen.NOTHING
    if isinstance(answer, Failure):
        return Seen.DRIFT if answer is CHANGED else Seen.ERROR
    return Seen.WRITTEN_IN_DOUBT if doubted else Seen.WRITTEN


def _has_failed(sighting: Sighting) -> bool:
    return sighting.behind.state is State.FAILED


def _to_try_again(page: Page, sighting: Sighting, state: State, failure: Failure) -> Recheck:
    """One that has failed before keeps its count of attempts, and so its backoff."""
    recheck = sighting.behind
    if not _has_failed(sighting):
        recheck = sighting.filed_as(state, page.now)._replace(suspects=None)
    return recheck.failed(failure.error, failure.attempted)


def doubt_its_readers(page: Page, plan: Declared, actions: Collection[str]) -> None:
    """Another source that watches the table needs no sweep. No source is woken by itself."""
    entry = plan.entry
    others = (source for source in page.binding.watched if source.name != entry.name)
    watching = [source.name for source in others if entry.table in source.watch]
    if isinstance(plan, PlannedReference) and not plan.feeds_itself:
        watching.append(entry.name)  # the orphans that it removes leave no others
    columns = [each.column.name for each in plan.values]
    columns += [each.column.name for each in plan.stamps]
    doubts.after_writes(
        page,
        entry.name,
        plan.key.table.name,
        columns if "update" in actions else [],
        rows="insert" in actions or "delete" in actions,
        spared=watching,
    )
