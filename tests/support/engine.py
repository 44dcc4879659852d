"""The engine in the test's own process, on the same functions that the commands call."""

from contextlib import AsyncExitStack

from scanner.db.database import Database
from scanner.db.transaction import Limits
from scanner.db.url import parse_target
from scanner.durations import parse_duration
from scanner.install.installing import install
from scanner.plan.binding import Binding
from scanner.profile.loading import load_profiles
from scanner.runner.once import run_once
from scanner.runner.runner import Runner
from scanner.settings import Settings


class Engine:
    def __init__(self, database, binding):
        self.database, self.binding, self._lanes = database, binding, []

    async def scan(self, size=50, now=None):
        return await self._once("scan", now, page_size=size)

    async def rollover(self, limit=10, size=50, now=None):
        return await self._once("rollover", now, page_size=size, rollover_limit=limit)

    async def _once(self, schedule, now, **sizes):
        runner = Runner(Settings.model_construct(**sizes), self.database, auto=False)
        if not self._lanes or self._lanes[0].binding is not self.binding:
            self._lanes = runner.lanes(self.binding)
        lanes = [lane for lane in self._lanes if schedule in lane.schedules]
        return await run_once(runner, lanes, now)


class Engines(AsyncExitStack):
    async def open(self, db, profile, statement_timeout="30s", lock_timeout="50ms"):
        """Install the profile, and give an engine with connections of its own."""
        limits = Limits(parse_duration(statement_timeout), parse_duration(lock_timeout))
        database = await self.enter_async_context(Database(parse_target(db.url), limits))
        (loaded,) = load_profiles(str(profile))
        await install(database, [loaded])
        return Engine(database, Binding(loaded))
