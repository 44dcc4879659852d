"""The one loop that runs pages, a page at a time, giving each waiting lane its turn.

A lane is one kind of page of one profile. The scheduler only marks lanes as waiting, so ticks
that pass during a slow page never pile up. Under `auto` pace a lane that had work goes to the back
of the line, so no kind of page waits for another's backlog.
"""

import asyncio
import math
import time
from collections.abc import Sequence
from contextlib import suppress

from scanner.daemon.cooling import Cooling
from scanner.daemon.monitor import Monitor
from scanner.db.database import Database
from scanner.errors import DatabaseUnreachable, SchemaError
from scanner.observe.logs import PageLog
from scanner.observe.metrics import Metrics
from scanner.pace.duty import DutyCycle
from scanner.pace.holds import Holds
from scanner.pace.sizing import AutoPace, FixedPace
from scanner.pages.catalog import catalog_page
from scanner.pages.delivery import GIVE_WAY
from scanner.pages.look import kinds_with_work
from scanner.pages.prune import prune_page
from scanner.pages.results import Kind, PageResult, Status
from scanner.pages.retry import retry_page
from scanner.pages.rollover import rollover_page
from scanner.pages.source import source_page
from scanner.profile.binding import Binding


class Worker:
    def __init__(
        self,
        db: Database,
        monitor: Monitor,
        pace: AutoPace | FixedPace,
        duty: DutyCycle,
        holds: Holds,
        metrics: Metrics,
    ) -> None:
        self._db, self._monitor, self._metrics, self._log = db, monitor, metrics, PageLog()
        self._pace, self._duty, self._holds = pace, duty, holds
        self._auto = isinstance(pace, AutoPace)
        # In the order of their turns, with whether each is known to have work.
        self._waiting: dict[tuple[str, Kind], bool] = {}
        self._woken, self._stopping = asyncio.Event(), asyncio.Event()
        self._cooling = Cooling()
        self._pruning: set[str] = set()  # profiles that may have more to prune

    def wake(self, kinds: Sequence[Kind]) -> None:
        for name in self._monitor.bindings:
            for kind in kinds:
                self._waiting.setdefault((name, kind), not self._auto)
        self._woken.set()

    def stop(self) -> None:
        """Finish the page in flight, and start no other."""
        self._stopping.set()
        self._woken.set()

    async def run(self) -> None:
        state, idle = self._monitor.state, 0.0
        while not self._stopping.is_set():
            if not self._waiting:
                state.beat("worker", math.inf)
                self._woken.clear()
                began = time.monotonic()
                await self._woken.wait()
                idle += time.monotonic() - began
                continue
            name, kind = lane = next(iter(self._waiting))
            binding = self._monitor.bindings.get(name)
            if not (binding and self._may_work):
                del self._waiting[lane]
                continue
            state.beat("worker", self._monitor.patience * (3 + len(binding.profile.holds)))
            try:
                if self._waiting[lane]:
                    await self._take_turn(binding, kind)
                else:
                    await self._look(binding)
            except (DatabaseUnreachable, SchemaError) as error:
                self._monitor.lost(error)
            await self._rest(self._duty.rest(self._db.busy, idle))
            idle = 0.0

    @property
    def _may_work(self) -> bool:
        state = self._monitor.state
        return state.ready and not state.unsaved_pause and not self._stopping.is_set()

    async def _look(self, binding: Binding) -> None:
        kinds = await kinds_with_work(self._db, binding)
        for kind in Kind:
            lane = binding.name, kind
            if self._waiting.get(lane) is False:
                if kind in kinds:
                    self._waiting[lane] = True
                else:
                    del self._waiting[lane]

    async def _take_turn(self, binding: Binding, kind: Kind) -> None:
        lane = binding.name, kind
        del self._waiting[lane]
        if not self._cooling.over(binding.name, kind):
            return
        if await self._holds.holding(binding.profile) or not self._may_work:
            return
        result = await self._page(binding, kind)
        self._cooling.observe(result)
        self._pace.observe(result)
        self._metrics.record(result)
        self._log.record(result)
        if result.finished_sweep:
            self._pruning.add(binding.name)
        pruning = kind is Kind.SOURCE and await self._prune(binding)
        # When one source fails or blows its fuse, the others may still have work.
        more = pruning or result.source or result.status in (Status.OK, Status.YIELDED)
        if self._auto and more:
            self._waiting.pop(lane, None)
            self._waiting[lane] = True
            if result.status is Status.YIELDED:
                await self._rest(GIVE_WAY)

    async def _prune(self, binding: Binding) -> bool:
        """One batch after a finished sweep, and another each turn for as long as they find any."""
        if binding.name not in self._pruning or not self._may_work:
            return False
        result = await prune_page(self._db, binding)
        self._log.record_pruning(result)
        if not result.examined and result.status is not Status.YIELDED:
            self._pruning.discard(binding.name)
        return binding.name in self._pruning

    async def _page(self, binding: Binding, kind: Kind) -> PageResult:
        name = binding.name
        if kind is Kind.SOURCE:
            sources = [s for s in binding.profile.source_names if self._cooling.over(name, kind, s)]
            sizes = {source: self._pace.size(name, kind, source) for source in sources}
            return await source_page(self._db, binding, sizes, rest=self._auto)
        size = self._pace.size(name, kind)
        if kind is Kind.RETRY:
            return await retry_page(self._db, binding, size)
        if kind is Kind.CATALOG:
            return await catalog_page(self._db, binding, size, scopes=size if self._auto else 1)
        return await rollover_page(self._db, binding, size)

    async def _rest(self, seconds: float) -> None:
        if seconds:
            self._monitor.state.beat("worker", seconds + self._monitor.patience)
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._stopping.wait()
