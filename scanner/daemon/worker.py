"""The one loop that runs pages, a page at a time, giving each waiting lane its turn.

The scheduler only puts lanes in line, so ticks that pass during a slow page never pile up. Under
`auto` pace a lane that had work goes to the back of the line, so none waits for another's backlog.
"""

import asyncio
import math
import time
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from typing import Any

from scanner.daemon.cooling import Cooling
from scanner.daemon.monitor import Monitor
from scanner.errors import DatabaseUnreachable, SchemaError
from scanner.lanes.lane import Lane, Status
from scanner.observe.metrics import Metrics
from scanner.plan.binding import Binding
from scanner.runner.runner import GIVE_WAY, Runner


class Worker:
    def __init__(self, runner: Runner, monitor: Monitor, metrics: Metrics) -> None:
        self._runner, self._monitor, self._metrics = runner, monitor, metrics
        # Profiles and kinds in the order of their turns, and whether each is known to have work.
        self._line: dict[tuple[str, str], bool] = {}
        self._lanes: dict[str, tuple[Binding, dict[str, Lane[Any]]]] = {}
        self._woken, self._stopping = asyncio.Event(), asyncio.Event()
        self._cooling = Cooling()

    def wake(self, schedules: Collection[str]) -> None:
        for name, binding in self._monitor.bindings.items():
            for lane in self._lanes_of(binding).values():
                if any(schedule in schedules for schedule in lane.schedules):
                    self._line.setdefault((name, lane.kind), not self._runner.auto)
        self._woken.set()

    def stop(self) -> None:
        """Finish the page in flight, and start no other."""
        self._stopping.set()
        self._woken.set()

    async def run(self) -> None:
        state, idle = self._monitor.state, 0.0
        while not self._stopping.is_set():
            if not self._line:
                state.beat("worker", math.inf)
                self._woken.clear()
                began = time.monotonic()
                await self._woken.wait()
                idle += time.monotonic() - began
                continue
            name, kind = place = next(iter(self._line))
            binding = self._monitor.bindings.get(name)
            if not (binding and kind in self._lanes_of(binding) and self._may_work):
                del self._line[place]
                continue
            state.beat("worker", self._monitor.patience * (3 + len(binding.profile.holds)))
            try:
                if self._line[place]:
                    del self._line[place]
                    await self._take_turn(self._lanes_of(binding)[kind])
                else:
                    await self._drop_the_idle(binding)
            except (DatabaseUnreachable, SchemaError) as error:
                self._monitor.lost(error)
            await self._rest(self._runner.duty.rest(self._runner.db.busy, idle))
            idle = 0.0

    @property
    def _may_work(self) -> bool:
        state = self._monitor.state
        return state.ready and not state.unsaved_pause and not self._stopping.is_set()

    def _lanes_of(self, binding: Binding) -> dict[str, Lane[Any]]:
        """A lane may remember things, so it is made anew only when its profile is reloaded."""
        known, lanes = self._lanes.get(binding.name, (None, {}))
        if known is not binding:
            lanes = {lane.kind: lane for lane in self._runner.lanes(binding)}
            self._lanes[binding.name] = binding, lanes
        return lanes

    async def _drop_the_idle(self, binding: Binding) -> None:
        name, lanes = binding.name, self._lanes_of(binding)
        unsure = [lane for kind, lane in lanes.items() if self._line.get((name, kind)) is False]
        busy = await self._runner.with_work(unsure)
        for lane in unsure:
            self._line[name, lane.kind] = True
            if lane not in busy:
                del self._line[name, lane.kind]

    async def _take_turn(self, lane: Lane[Any]) -> None:
        runner, name = self._runner, lane.binding.name
        cooled = partial(self._cooling.over, name, lane.kind)
        if not cooled() or await runner.holds.holding(lane.binding.profile) or not self._may_work:
            return
        result = await runner.page(lane, allowed=cooled)
        self._cooling.observe(result)
        self._metrics.record(result)
        for kind, other in self._lanes_of(lane.binding).items():
            if other.notice(result):
                self._line[name, kind] = True
        # When one source fails or blows its fuse, the others may still have work.
        if runner.auto and (result.source or result.status in (Status.OK, Status.YIELDED)):
            self._line.pop((name, lane.kind), None)
            self._line[name, lane.kind] = True
            if result.status is Status.YIELDED:
                await self._rest(GIVE_WAY)

    async def _rest(self, seconds: float) -> None:
        if seconds:
            self._monitor.state.beat("worker", seconds + self._monitor.patience)
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._stopping.wait()
