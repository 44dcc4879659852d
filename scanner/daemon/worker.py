"""The one loop that runs pages, a page at a time, giving each waiting lane its turn.

A lane is one kind of page of one profile. The scheduler only marks lanes as waiting, so ticks
that pass during a slow page never pile up.
"""

import asyncio
import math
import time
from collections.abc import Callable, Sequence

from scanner.daemon.monitor import Monitor
from scanner.daemon.pace import FixedPace
from scanner.db.database import Database
from scanner.errors import DatabaseUnreachable, SchemaError
from scanner.pages.catalog import catalog_page
from scanner.pages.results import Kind, PageResult
from scanner.pages.retry import retry_page
from scanner.pages.rollover import rollover_page
from scanner.pages.source import source_page
from scanner.profile.binding import Binding

_LONGEST_COOLING = 30.0


class Cooling:
    """Backoff for failures that the database could not record, such as a killed connection.

    Without it a source whose check is always killed would take every turn.
    """

    def __init__(self) -> None:
        self._failures: dict[tuple[str, Kind, str | None], tuple[int, float]] = {}

    def observe(self, result: PageResult) -> None:
        lane = (result.profile, result.kind, result.source)
        count, _ = self._failures.pop(lane, (0, 0.0))
        if result.unrecorded:
            wait = min(2.0 ** min(count, 10) / 2, _LONGEST_COOLING)
            self._failures[lane] = count + 1, time.monotonic() + wait
        else:
            self._failures.pop((result.profile, result.kind, None), None)

    def over(self, profile: str, kind: Kind, source: str | None = None) -> bool:
        return self._failures.get((profile, kind, source), (0, 0.0))[1] <= time.monotonic()


class Worker:
    def __init__(
        self, db: Database, monitor: Monitor, pace: FixedPace, report: Callable[[PageResult], None]
    ) -> None:
        self._db, self._monitor, self._pace, self._report = db, monitor, pace, report
        self._waiting: dict[tuple[str, Kind], None] = {}  # a set that keeps its order
        self._woken = asyncio.Event()
        self._cooling = Cooling()
        self._stopping = False

    def wake(self, kinds: Sequence[Kind]) -> None:
        for name in self._monitor.bindings:
            self._waiting.update(dict.fromkeys((name, kind) for kind in kinds))
        self._woken.set()

    def stop(self) -> None:
        """Finish the page in flight, and start no other."""
        self._stopping = True
        self._woken.set()

    async def run(self) -> None:
        state = self._monitor.state
        while not self._stopping:
            if not self._waiting:
                state.beat("worker", math.inf)
                self._woken.clear()
                await self._woken.wait()
                continue
            name, kind = lane = next(iter(self._waiting))
            del self._waiting[lane]
            binding = self._monitor.bindings.get(name)
            if binding and state.ready and not state.unsaved_pause:
                state.beat("worker", self._monitor.patience)
                await self._take_turn(binding, kind)

    async def _take_turn(self, binding: Binding, kind: Kind) -> None:
        if not self._cooling.over(binding.name, kind):
            return
        try:
            result = await self._page(binding, kind)
        except (DatabaseUnreachable, SchemaError) as error:
            self._monitor.lost(error)
            return
        self._cooling.observe(result)
        self._report(result)

    async def _page(self, binding: Binding, kind: Kind) -> PageResult:
        name = binding.name
        if kind is Kind.SOURCE:
            sources = [s for s in binding.profile.source_names if self._cooling.over(name, kind, s)]
            sizes = {source: self._pace.size(name, kind, source) for source in sources}
            return await source_page(self._db, binding, sizes)
        size = self._pace.size(name, kind)
        if kind is Kind.RETRY:
            return await retry_page(self._db, binding, size)
        if kind is Kind.CATALOG:
            return await catalog_page(self._db, binding, size)
        return await rollover_page(self._db, binding, size)
