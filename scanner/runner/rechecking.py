"""Seeing a source's rechecks through, for a command that runs to an end."""

import asyncio
from dataclasses import replace

from scanner.lanes.lane import Status
from scanner.lanes.recheck import RecheckLane
from scanner.plan.binding import Binding
from scanner.runner.runner import Runner, Tally
from scanner.store import rechecks
from scanner.store.page import await_delivery_lock, database_time

_SETTLE_WAITS = 2  # a value that has changed in the first wait may be at rest by the second
_BUSY_WAITS = (0.05, 0.2, 0.5)


async def finish_rechecks(runner: Runner, binding: Binding, source: str, tally: Tally) -> None:
    """Each that has failed gets another attempt, a locked row a few, and settling is waited for."""
    db, profile, settle = runner.db, binding.name, binding.profile.source(source).settle

    async def run_due() -> bool:
        async with db.transaction(read_only=True) as tx:
            lane = RecheckLane(db, binding, only=source, due_by=await database_time(tx))
        while (result := await runner.insist(lane)).status is Status.OK:
            tally.add(result)
        if result.status is not Status.IDLE and not tally.problems:
            tally.problems.append(
                f"{source} failed: {result.error}" if result.error else "is paused"
            )
        return result.status is Status.IDLE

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
