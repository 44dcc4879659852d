"""The one loop that runs pages, a page at a time, giving each waiting lane its turn.

The scheduler only puts lanes in line, so ticks that pass during a slow page never pile up. Under
`auto` pace a lane that had work goes to the back of the line, so none waits for another's backlog.

A watched profile's inbox and rechecks may go out of turn, even in a rest, which they lengthen.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Collection, Sequence, Set
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

from scanner.daemon.backoff import Backoff
from scanner.daemon.monitor import Monitor
from scanner.daemon.work_finder import WorkFinder
from scanner.errors import DatabaseUnreachable, SchemaError
from scanner.lanes.lane import Lane
from scanner.lanes.result import Result
from scanner.plan.binding import Binding
from scanner.runner.runner import GIVE_WAY, Runner
from scanner.store.page import Status

_MOST_LENT = 1.0  # seconds of rest that pages out of turn may add, before the line moves again


class Worker:
    def __init__(
        self, runner: Runner, monitor: Monitor, listeners: Sequence[Callable[[Result], None]]
    ) -> None:
        """Each of the listeners hears of every page."""
        self._runner, self._monitor, self._listeners = runner, monitor, listeners
        # Profiles and kinds in the order of their turns, and whether each is known to have work.
        self._line: dict[tuple[str, str], bool] = {}
        self._lanes: dict[str, tuple[Binding, dict[str, Lane[Any]]]] = {}
        self._woken, self._stopping = asyncio.Event(), asyncio.Event()
        self._backoff, self._finder = Backoff(), WorkFinder(runner.db)
        self._to_look: set[str] = set()  # the schedules that have ticked since the last look
        self._urgent: dict[str, None] = {}  # the bindings whose watched changes are to be looked at
        self._reloaded_at: datetime | None = None
        self._rest_until = self._lent = self._idle = 0.0

    def reloaded(self, moment: datetime) -> None:
        """The new definitions start their own sweeps, and wait for none that began before."""
        self._reloaded_at = moment
        self._lanes.clear()

    def wake(self, schedules: Collection[str]) -> None:
        bindings, schedules = self._monitor.bindings, {*schedules}
        if len(bindings) > 1:
            # The fixed pace makes every call, whether there is work or not.
            looked_for = schedules if self._runner.auto else schedules & {"watch"}
            self._to_look |= looked_for
            schedules -= looked_for
        for binding in bindings.values() if schedules else ():
            self._line_up(binding, schedules)
        self._woken.set()

    def _line_up(self, binding: Binding, schedules: Set[str], kind: str | None = None) -> None:
        """All its lanes on these schedules, or the one `kind` that is known to have work."""
        for lane in self._lanes_of(binding).values():
            place = binding.name, lane.kind
            woken = schedules & {*lane.schedules} if kind in (None, lane.kind) else set()
            if "watch" in woken:
                self._urgent[binding.name] = None
            elif woken:
                self._line[place] = bool(kind) or self._line.get(place, not self._runner.auto)

    async def _look(self) -> None:
        bindings, schedules, self._to_look = {**self._monitor.bindings}, self._to_look, set()
        if not self._may_work:
            return
        self._monitor.state.beat("worker", 3 * self._monitor.patience)
        try:
            found = await self._finder.find(
                bindings.values(), schedules, lambda binding: self._lanes_of(binding).values()
            )
        except DatabaseUnreachable as error:
            self._monitor.lost(error)
            return
        for name, kind in found or ():
            self._line_up(bindings[name], schedules, kind)
        everyone = [*bindings.values()]
        for binding in everyone if found is None else self._finder.whose_turn(everyone, schedules):
            self._line_up(binding, schedules)
        for name in self._lanes.keys() - bindings.keys():
            del self._lanes[name]

    def stop(self) -> None:
        """Finish the page in flight, and start no other."""
        self._stopping.set()
        self._woken.set()

    async def run(self) -> None:
        while not self._stopping.is_set():
            resting = max(self._rest_until - time.monotonic(), 0)
            if not (resting or self._line):
                self._lent = 0
            if "watch" in self._to_look or (self._to_look and not resting):
                await self._look()
            if self._urgent and self._lent < _MOST_LENT:
                name = next(iter(self._urgent))
                del self._urgent[name]
                self._lent += await self._step((name, "inbox"), self._go_out_of_turn, resting)
            elif resting or not self._line:
                await self._wait(resting)
            else:
                await self._step(next(iter(self._line)), self._go_in_turn, 0)
                self._lent = 0

    async def _step(
        self, place: tuple[str, str], go: Callable[[Lane[Any]], Awaitable[None]], resting: float
    ) -> float:
        """Gives the rest that the step has added to what was left of the last."""
        name, kind = place
        binding = self._monitor.bindings.get(name)
        if not (binding and kind in self._lanes_of(binding) and self._may_work):
            self._line.pop(place, None)
            return 0
        self._beat(binding)
        try:
            await go(self._lanes_of(binding)[kind])
        except (DatabaseUnreachable, SchemaError) as error:
            self._monitor.lost(error)
        owed, self._idle = self._runner.duty.rest(self._runner.db.busy, self._idle), 0
        if rest := resting + owed:
            self._rest_until = time.monotonic() + rest
        return owed

    async def _go_in_turn(self, lane: Lane[Any]) -> None:
        if self._line[place := (lane.binding.name, lane.kind)]:
            del self._line[place]
            result = await self._take_turn(lane)
            if lane.kind == "source" and (
                not result or result.status in (Status.IDLE, Status.HELD)
            ):
                self._finder.found_nothing(lane.binding.name, len(self._monitor.bindings))
        else:
            await self._drop_the_idle(lane.binding)

    async def _go_out_of_turn(self, inbox: Lane[Any]) -> None:
        """A page takes one source, and one source's write may wake the next."""
        binding = inbox.binding
        lanes = [lane for lane in self._lanes_of(binding).values() if "watch" in lane.schedules]
        waiting = await self._runner.with_work(lanes)
        for _ in range(len(lanes) * (len(binding.profile.watched) + 1)):
            if not waiting:
                return
            self._beat(binding)
            self._line.pop((binding.name, (lane := waiting.pop(0)).kind), None)
            result = await self._take_turn(lane)
            if not result or result.status is not Status.OK:
                continue
            if max(result.examined, result.effort.walked or 0) >= result.size:
                return  # a backlog waits in line
            waiting += [
                other
                for other in lanes
                if other not in waiting
                and (other.notice(result) or (other is lane and not result.drained))
            ]

    def _beat(self, binding: Binding) -> None:
        self._monitor.state.beat(
            "worker", self._monitor.patience * (3 + len(binding.profile.holds))
        )

    async def _wait(self, seconds: float) -> None:
        """For the end of a rest, or with no seconds for work. Any tick cuts it short."""
        self._monitor.state.beat(
            "worker", seconds + self._monitor.patience if seconds else math.inf
        )
        self._woken.clear()
        began = time.monotonic()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds or None):
                await self._woken.wait()
        self._idle += 0 if seconds else time.monotonic() - began

    @property
    def _may_work(self) -> bool:
        state = self._monitor.state
        return state.ready and not state.unsaved_pause and not self._stopping.is_set()

    def _lanes_of(self, binding: Binding) -> dict[str, Lane[Any]]:
        """A lane may remember things, so it is made anew only when its profile is reloaded."""
        known, lanes = self._lanes.get(binding.name, (None, {}))
        if known is not binding:
            lanes = {lane.kind: lane for lane in self._runner.lanes(binding, self._reloaded_at)}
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

    async def _take_turn(self, lane: Lane[Any]) -> Result | None:
        runner, name = self._runner, lane.binding.name
        cooled = partial(self._backoff.over, name, lane.kind)
        if not cooled() or await runner.holds.holding(lane.binding) or not self._may_work:
            return None
        result: Result = await runner.page_beside_vacuums(lane, allowed=cooled)
        self._backoff.observe(result)
        for listener in self._listeners:
            listener(result)
        for kind, other in self._lanes_of(lane.binding).items():
            if other.notice(result):
                self._line[name, kind] = True
        # When one source fails or blows its fuse, the others may still have work.
        more = result.source or result.status in (Status.OK, Status.YIELDED)
        if runner.auto and more and not result.drained:
            self._line.pop((name, lane.kind), None)
            self._line[name, lane.kind] = True
            if result.status is Status.YIELDED:
                await asyncio.sleep(GIVE_WAY)
        return result
