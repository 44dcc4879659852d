"""Seeing a source's rechecks through, for a command that runs to an end."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from scanner.db.transaction import Limits
from scanner.lanes.inbox import InboxLane
from scanner.lanes.recheck import RecheckLane
from scanner.plan.binding import Binding
from scanner.profile.references import Reference
from scanner.profile.sources import Source
from scanner.runner.runner import GIVE_WAY, Runner
from scanner.runner.tally import Tally
from scanner.store import cursors, rechecks, waits
from scanner.store.page import await_delivery_lock, database_time
from scanner.store.pauses import switches_on

_SETTLE_WAITS = 2  # a value that has changed in the first wait may be at rest by the second
_FUSE_WAITS = 5  # the fuse waits for such values too
_BETWEEN_LOOKS = 0.1  # seconds, so that the looks go in batches
_LONGEST_HELD = 10.0  # seconds between a finding's looks, while it waits for the fuse
_PATIENT = Limits(statement=60)  # for counting a large backlog
_BUSY_WAITS = (0.05, 0.2, 0.5)


async def run_due_rechecks(runner: Runner, binding: Binding, source: str, tally: Tally) -> bool:
    """Those that are due by now, with the inbox's. It says whether it got through them."""
    async with runner.db.transaction(read_only=True) as tx:
        moment = await database_time(tx)
    stored = RecheckLane(runner.db, binding, only=source, due_by=moment)
    result = await runner.finish(stored, tally)
    if binding.profile.source(source).watch and not result.trouble:
        changes = InboxLane(runner.db, binding, auto=True, only=source, due_by=moment)
        async for taken in runner.pages(changes):
            tally.add(taken)
            result = taken
            if stored.notice(taken) and (result := await runner.finish(stored, tally)).trouble:
                break
    if result.trouble and not tally.problems:
        tally.problems.append(f"{source} {result.trouble}" if result.error else result.trouble)
    return not result.trouble


async def await_verdicts(
    runner: Runner, binding: Binding, sources: Sequence[str], tally: Tally
) -> None:
    """Until each repair that has been made so far has healed, or has run out of time."""
    async with runner.db.transaction(read_only=True) as tx:
        begun_by = await database_time(tx)
    while True:
        async with runner.db.transaction(read_only=True) as tx:
            seconds = await rechecks.next_verdict(tx, binding.name, sources, begun_by)
        if seconds is None:
            return
        await asyncio.sleep(min(max(seconds, GIVE_WAY), 1))
        for name in {*sources} & {*await switches_on(runner.db, binding.name)}:
            tally.problems.append(f"{name} is paused, so its repairs have no verdict")
        if tally.problems or not all(
            [await run_due_rechecks(runner, binding, s, tally) for s in sources]
        ):
            return


async def finish_rechecks(runner: Runner, binding: Binding, name: str, tally: Tally) -> None:
    """Each that has failed gets another attempt, a locked row a few, and settling is waited for."""
    db, profile, source = runner.db, binding.name, binding.profile.source(name)
    run_due = partial(run_due_rechecks, runner, binding, name, tally)

    async def hurry(error: str = "") -> bool:
        async with db.transaction(limits=replace(db.limits, lock=0)) as tx:
            await await_delivery_lock(tx, profile)
            return await rechecks.hurry(tx, profile, name, error)

    if not RecheckLane.serves(binding.profile):
        return
    settles = source.wait or isinstance(source, Reference)  # as one to a foreign table does
    await hurry()
    going = await run_due()
    if going and settles:
        going = await _see_settled(runner, binding, source, tally)
    was_busy = False
    for seconds in _BUSY_WAITS:
        if going and await hurry(rechecks.ANY_BUSY):
            await asyncio.sleep(seconds)
            going, was_busy = await run_due(), True
    if going and was_busy and settles:  # whoever had the lock may have changed the row
        going = await _see_settled(runner, binding, source, tally)
    if going and tally.written + tally.enqueued:
        await run_due()  # the first look at what the pages above have repaired


async def _see_settled(runner: Runner, binding: Binding, source: Source, tally: Tally) -> bool:
    """Wait for what is settling or waits for the fuse. It says whether the source can go on."""
    name, rounds, round_ends = source.name, 0, 0.0
    while True:
        async with runner.db.transaction(read_only=True, limits=_PATIENT) as tx:
            left = await rechecks.waiting(tx, binding.name, [name])
            if not (left.settling or left.held):
                return True
            wait = await waits.wait_of(tx, binding.name, source)
            rows = await cursors.progress(tx, [binding.name], name, "")
        if (why := rows[binding.name]["why_paused"]) is not None:  # a daemon may have blown it
            tally.problems += [] if tally.problems else [f"{name} is paused{why}"]
            return False
        if not round_ends:
            if (rounds := rounds + 1) > (_FUSE_WAITS if left.held else _SETTLE_WAITS):
                break
            round_ends = time.monotonic() + max(wait, min(left.last, _LONGEST_HELD)) + GIVE_WAY
        await asyncio.sleep(min(max(left.first, _BETWEEN_LOOKS), round_ends - time.monotonic()))
        if time.monotonic() >= round_ends:
            round_ends = 0.0
        if not await run_due_rechecks(runner, binding, name, tally):
            return False
    tally.held += left.held
    return True
