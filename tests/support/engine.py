"""The engine in the test's own process, on the same functions that the commands call."""

from contextlib import AsyncExitStack

from scanner.db.database import Database
from scanner.db.transaction import Limits
from scanner.db.url import parse_target
from scanner.durations import parse_duration
from scanner.pages.calls import rollover_call, scan_call
from scanner.profile.binding import Binding
from scanner.profile.install import install
from scanner.profile.loading import load_profiles


class Engine:
    def __init__(self, database, binding):
        self.database, self.binding = database, binding

    async def scan(self, size=50, now=None):
        return (await scan_call(self.database, self.binding, size, now)).as_json()

    async def rollover(self, limit=10, size=50, now=None):
        return (await rollover_call(self.database, self.binding, limit, size, now)).as_json()


class Engines(AsyncExitStack):
    async def open(self, db, profile, statement_timeout="30s", lock_timeout="50ms"):
        """Install the profile, and give an engine with connections of its own."""
        limits = Limits(parse_duration(statement_timeout), parse_duration(lock_timeout))
        database = await self.enter_async_context(Database(parse_target(db.url), limits))
        (loaded,) = load_profiles(str(profile))
        await install(database, [loaded])
        return Engine(database, Binding(loaded))
