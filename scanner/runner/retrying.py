"""Running or dropping the failed work that an operator has chosen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from scanner.db.database import Database
from scanner.db.transaction import Limits
from scanner.lanes.lane import Lane
from scanner.lanes.recheck import RecheckLane
from scanner.lanes.retry import RetryLane
from scanner.plan.binding import Binding
from scanner.relay.senders import sender_for
from scanner.runner.relaying import relay_jobs
from scanner.runner.runner import Runner
from scanner.runner.source_option import named_sources
from scanner.runner.tally import Tally
from scanner.store import failing
from scanner.store.failing import Choice, Counts
from scanner.store.pauses import switches_on

PATIENT = Limits(statement=60, lock=0)  # it may wait for a page, and the list may be long


@dataclass(frozen=True)
class Retried:
    chosen: Counts
    left: Counts  # that match the choice afterwards, whatever its limit
    problems: list[str]


def choose(
    bindings: Sequence[Binding],
    sources: Sequence[str],
    owners: Sequence[str],
    limit: int | None,
    *,
    narrowed: bool = False,
) -> dict[Binding, Choice]:
    """`narrowed` says that the bindings are not all the tenants."""
    named = named_sources(bindings, sources)
    # An owner is stored as its type writes it, and a UUID is often pasted in upper case.
    spelt = [*owners, *(text.strip().lower() for text in owners if "-" in text)] or None
    schemas = [binding.schema for binding in bindings if binding.schema] if narrowed else None
    choices = {}
    for binding in bindings:
        its = [name for name in binding.profile.source_names if name in named] if sources else None
        if its != []:
            choices[binding] = Choice(
                binding, its, spelt, limit, schemas if binding.is_root else None
            )
    return choices


async def drop(db: Database, choice: Choice, *, dry_run: bool) -> Counts:
    async with db.transaction(read_only=dry_run, limits=PATIENT) as tx:
        return await (failing.count if dry_run else failing.drop)(tx, choice)


async def retry_now(runner: Runner, binding: Binding, choice: Choice) -> Retried:
    """Each gets one attempt, within pauses and holds."""
    db, tally = runner.db, Tally()
    sender_for(binding.profile)  # so that a missing secret changes nothing
    async with db.transaction(limits=PATIENT) as tx:
        chosen, moment = await failing.make_due(tx, choice)
    lanes: dict[str, Lane[Any]] = {
        "retry": RetryLane(db, binding, auto=True, due_by=moment),
        "recheck": RecheckLane(db, binding, auto=True, due_by=moment),
    }
    for lane in (lane for kind, lane in lanes.items() if kind in chosen):
        if (result := await runner.finish(lane, tally)).error:
            tally.problems.append(f"failed: {result.error}")
    if "job" in chosen or tally.enqueued:
        await relay_jobs(runner, binding, tally)
    async with db.transaction(read_only=True, limits=PATIENT) as tx:
        left = await failing.count(tx, choice.at_most(None))
    for name in await switches_on(db, binding.name) if left else []:
        if not name or (
            "recheck" in left and name in (choice.sources or binding.profile.source_names)
        ):
            tally.problems.append(
                f"{name or 'it'} is paused, so its work waits for `scanner resume`"
            )
    return Retried(chosen, left, tally.problems)
