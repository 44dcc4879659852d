"""Running a profile's relay: page after page while there are jobs, within pauses and holds."""

import asyncio
import time
from typing import Self

from scanner.lanes.relay import RelayLane, RelayResult
from scanner.log import log
from scanner.plan.binding import Binding
from scanner.relay.dispatch import Dispatch
from scanner.relay.sender import Sender
from scanner.relay.senders import sender_for
from scanner.relay.signing import short_secrets
from scanner.runner.runner import Runner
from scanner.runner.tally import Tally
from scanner.store import outbox
from scanner.store.page import Status, database_time
from scanner.store.pauses import RELAY_ADVICE

_ATTEMPTS = 3  # of a page
_LOOK_EVERY = 0.25  # seconds, at the pause switch and the holds, while jobs are in hand


class Relay:
    def __init__(self, runner: Runner, binding: Binding, sender: Sender) -> None:
        self._runner, self.binding, self.dispatch = runner, binding, Dispatch(sender)
        # Its pages run beside others, and must not make their binding forget what they rely on.
        self.lane = RelayLane(runner.db, Binding(binding.profile), dispatch=self.dispatch)
        self.held = False
        for warning in short_secrets(binding.profile.repair):
            log.warning("short signing secret", profile=binding.name, advice=warning)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.dispatch.close()

    @property
    def unfinished(self) -> bool:
        """Whether it has jobs in hand, or outcomes to record."""
        return bool(self.dispatch.busy or self.dispatch.delivered or self.dispatch.returned)

    async def step(self, *, claiming: bool) -> RelayResult:
        """One page, and then a wait for the jobs in hand to run low."""
        self.held = bool(await self._runner.holds.holding(self.binding))
        self.lane.claiming = claiming and not self.held
        result = await self._runner.page(self.lane)
        if self.dispatch.busy:
            await self.dispatch.until_hungry(_LOOK_EVERY)
        return result


async def relay_jobs(runner: Runner, binding: Binding, tally: Tally) -> None:
    """Give each waiting job one attempt, and wait for those that another scanner has in hand."""
    if not (sender := sender_for(binding.profile)):
        return
    async with runner.db.transaction() as tx:
        await outbox.hurry(tx, binding.profile.name)
        moment = await database_time(tx)
    async with Relay(runner, binding, sender) as relay:
        relay.lane.due_by, dispatch = moment, relay.dispatch
        failures, given_up, last_worked = 0, False, time.monotonic()
        while True:
            result = await relay.step(claiming=not given_up)
            tally.relayed += len(result.sent)
            failures = failures + 1 if result.status is Status.FAILED else 0
            given_up |= dispatch.breaker.open or dispatch.quiet
            if result.status is Status.OK or relay.unfinished or relay.held:
                last_worked = time.monotonic()
            if not failures and (result.status is Status.OK or relay.unfinished):
                continue
            async with runner.db.transaction() as tx:
                left = await outbox.left(tx, binding.profile.name, moment)
            # A daemon that goes on retrying always has some job in hand, so the wait has an end.
            patient = time.monotonic() - last_worked < dispatch.lease_seconds + 2 * _LOOK_EVERY
            waiting = relay.held or (result.status is Status.IDLE and left.open and patient)
            if not (left.jobs and (failures < _ATTEMPTS if failures else waiting and not given_up)):
                break
            await asyncio.sleep(_LOOK_EVERY)
    tally.unrelayed, tally.relay_error = left.jobs, result.error or left.error
    if left.stopped:
        tally.relay_error = f"the relay has stopped, since {left.stopped}. {RELAY_ADVICE}"
