"""Watching the database: whether work can be done, and the snapshot that HTTP serves."""

import time
from collections.abc import Callable, Sequence

import asyncpg

from scanner.cron.jobs import SIDE_BY_SIDE
from scanner.db.database import Database
from scanner.db.failures import Cancelled, TooSlow, describe, state_class
from scanner.db.schema import require_schema
from scanner.db.transaction import Limits
from scanner.errors import DatabaseUnreachable, ProfileError, ScannerError, SchemaError
from scanner.install.registration import moves, pinning_script, register, require_same_tables
from scanner.log import log
from scanner.observe.reading import StatusReader
from scanner.observe.state import State
from scanner.observe.status import READ_ONLY
from scanner.plan.binding import Binding
from scanner.runner.holds import Holds

# Counting a large backlog is slow, so snapshots are spaced to take at most this share of the time.
_SNAPSHOT_SHARE = 0.01
_SNAPSHOT_GAP = (1.5, 45.0)
_RENAME_TIMEOUT = 60.0  # a rename rewrites every row of the journal
_TIMEOUT_PER_SOURCE = 0.02  # all are verified in one transaction, which must have time for them
_REMIND_AFTER = 300.0
_WAITING = "waiting for the database"


class Monitor:
    def __init__(
        self, db: Database, bindings: Sequence[Binding], state: State, holds: Holds
    ) -> None:
        self.state = state
        self.bindings = {binding.name: binding for binding in bindings}
        self.on_ready: Callable[[], None] = lambda: None
        self._db, self.reader = db, StatusReader(db, holds)
        self._verified = False
        self._next_snapshot = 0.0
        self._logged: dict[tuple[str, str], float] = {}  # when each complaint was last made

    @property
    def patience(self) -> float:
        """Longer than connecting and any one transaction can take."""
        return (self._db.limits.total or 0) + self._db.target.connect_timeout + 10

    @property
    def profiles(self) -> list[Binding]:
        """The bindings that are not tenants."""
        return [binding for binding in self.bindings.values() if not binding.tenant]

    def refresh_soon(self) -> None:
        self._next_snapshot = 0.0

    async def check(self) -> None:
        """Raises only at the first contact, for a mistake that waiting would not mend."""
        try:
            was_ready = self.state.ready
            if not was_ready:
                await self.register(self.profiles, verify=not self._verified)
                self._verified = True
            if not was_ready or time.monotonic() >= self._next_snapshot:
                await self._take_snapshot()
                if any(profile.read_only for profile in self.state.snapshot.profiles):
                    raise asyncpg.ReadOnlySQLTransactionError(READ_ONLY)
            elif self.state.snapshot_age > 2 * _SNAPSHOT_GAP[0]:
                async with self._db.transaction(read_only=True) as tx:
                    await require_schema(tx)
        except (ScannerError, asyncpg.PostgresError) as error:
            if not self._verified and _is_mistake(error):
                raise
            self.lost(error)
            return
        if not was_ready:
            log.info("ready", profiles=[binding.name for binding in self.profiles])
            self.state.database_up, self.state.problem = True, None
            self._logged = {k: v for k, v in self._logged.items() if k[0] != _WAITING}
            self.on_ready()

    async def register(self, bindings: Sequence[Binding], *, verify: bool) -> None:
        """Only a start or a reload verifies: later, one dropped table must not stop the rest."""
        profiles, limits = [binding.profile for binding in bindings], self._db.limits
        before = [binding.profile for binding in self.profiles]
        if any(map(moves, profiles)):
            limits = Limits(max(limits.statement, _RENAME_TIMEOUT), limits.lock)
        if verify:
            sources = sum(len(binding.sources) for binding in bindings)
            limits = Limits(max(limits.statement, sources * _TIMEOUT_PER_SOURCE), limits.lock)
        # A rest for this time would put the first page off by nine times as long, by default.
        async with self._db.transaction(limits=limits, paced=False) as tx:
            await require_schema(tx)
            for binding in bindings if verify else ():
                await binding.verify(tx)
                await require_same_tables(tx, binding)
            paused = await register(tx, bindings, profiles, before)
            for binding in bindings if verify else ():
                await tx.script(pinning_script(binding))
        for each in paused:
            each.warn()

    def lost(self, error: Exception) -> None:
        """Stop work until a check passes. An outage is a few lines of log, however long it is."""
        self.state.database_up = not isinstance(error, DatabaseUnreachable)
        self.state.problem = problem = describe(error)
        if isinstance(error, asyncpg.ReadOnlySQLTransactionError):
            self.state.problem = problem = READ_ONLY
            self._db.close_idle()  # a connection keeps the default, and the host, that it got
        self.complain(_WAITING, problem)

    def complain(self, event: str, problem: str) -> None:
        now = time.monotonic()
        if now - self._logged.get((event, problem), -_REMIND_AFTER) >= _REMIND_AFTER:
            self._logged[event, problem] = now
            log.error(event, error=problem)

    async def _take_snapshot(self) -> None:
        began = time.monotonic()
        try:
            snapshot = await self.reader.read(list(self.bindings.values()))
            for profile in snapshot.profiles:
                profile.problems += filter(None, [self.state.unlisted.get(profile.profile)])
            self.state.snapshot, self.state.read_at = snapshot, time.monotonic()
        except (TooSlow, Cancelled, asyncpg.LockNotAvailableError) as error:
            # A backlog that is too large to count must not stop the pages that would clear it.
            self.complain("cannot read the status; the gauges are stale", describe(error))
        for profile in self.state.snapshot.profiles:
            for job in profile.active_cron_jobs:
                self.complain("a cron job is still active", f"{job} {SIDE_BY_SIDE}")
            for problem in profile.problems:
                self.complain("cannot read part of the status", problem)
        ended = time.monotonic()
        shortest, longest = _SNAPSHOT_GAP
        self._next_snapshot = ended + min(max((ended - began) / _SNAPSHOT_SHARE, shortest), longest)


def _is_mistake(error: Exception) -> bool:
    wrong_setup = isinstance(error, SchemaError | ProfileError) or type(error) is ScannerError
    return wrong_setup or state_class(error) == "42"
