"""Seeing a source's rechecks through, for a command that runs to an end."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from scanner.lanes.inbox import InboxLane
from scanner.lanes.recheck import RecheckLane
from scanner.plan.binding import Binding
from scanner.runner.runner import GIVE_WAY, Runner
from scanner.runner.tally import Tally
from scanner.store import rechecks
from scanner.store.page import await_delivery_lock, database_time
from scanner.store.pauses import switches_on

_SETTLE_WAITS = 2  # a value that has changed in the first wait may be at rest by the second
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


async def finish_rechecks(runner: Runner, binding: Binding, source: str, tally: Tally) -> None:
    """Each that has failed gets another attempt, a locked row a few, and settling is waited for."""
    db, profile, settle = runner.db, binding.name, binding.profile.source(source).wait

    run_due = partial(run_due_rechecks, runner, binding, source, tally)

    async def hurry(error: str = "") -> bool:
        async with db.transaction(limits=replace(db.limits, lock=0)) as tx:
            await await_delivery_lock(tx, profile)
            return await rechecks.hurry(tx, profile, source, error)

    if not RecheckLane.serves(binding.profile):
        return
    await hurry()
    going = await run_due()
    for _ in range(_SETTLE_WAITS if settle else 0):
        async with db.transaction(read_only=True) as tx:
            waiting = await rechecks.waiting(tx, profile, [source])
        if going and waiting.settling:
            await asyncio.sleep(min(max(waiting.seconds, 0), settle))
            going = await run_due()
    for seconds in _BUSY_WAITS:
        if going and await hurry(rechecks.BUSY):
            await asyncio.sleep(seconds)
            going = await run_due()
    if going and tally.written + tally.enqueued:
        await run_due()  # the first look at what the pages above have repaired
