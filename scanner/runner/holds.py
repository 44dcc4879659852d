"""Holds: conditions that stop new pages while they last, and lift by themselves."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import asyncpg
from pydantic import BaseModel

from scanner.db.database import Database
from scanner.db.failures import Cancelled, TooSlow, describe
from scanner.db.replica import HOLD
from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.lanes.lane import Lane
from scanner.log import log
from scanner.plan.binding import Binding
from scanner.rates import rate_words
from scanner.runner.vacuums import Vacuumed, waiting_for, writers_in
from scanner.runner.wal_budget import WalBudget
from scanner.settings import Settings

SQL = queries("holds")

_REPLICA_FRESH = 5.0  # seconds; pages read it more often, and those readings are shared
_BLIND = "this role cannot see other roles' activity: GRANT pg_monitor to it"
_WAL, _ARCHIVE, _VACUUM = "wal_rate", "archive_queue", "vacuum"
_FIRST_SAMPLE = 0.5  # seconds over which a new process measures the WAL
_WAL_QUIET = 10.0  # seconds without that hold, before the log says that it has lifted
_IF_REFUSED = {
    _WAL: "GRANT EXECUTE on that function to this role, or turn SCANNER_MAX_WAL_RATE off",
    _ARCHIVE: "GRANT pg_monitor to this role, or if the host refuses it even then, turn "
    "SCANNER_MAX_ARCHIVE_QUEUE off",
    _VACUUM: "GRANT SELECT on that view to this role, or turn SCANNER_YIELD_TO_VACUUM off",
}

# Of a reading: the binding whose own holds it has, or the built-in hold that is read by itself.
_Key = tuple[str | None, str | None]


class HoldStatus(BaseModel):
    hold: str
    held: bool = False
    reason: str | None = None
    error: str | None = None  # it is broken, and so does not hold


@dataclass
class Holds:
    """Reads the holds, remembers them briefly, and logs each change."""

    db: Database
    max_replica_lag: float | None = None
    max_active_backends: int | None = None
    max_wal_rate: float | None = None
    max_archive_queue: int | None = None
    yield_to_vacuum: bool = False
    _readings: dict[_Key, tuple[list[HoldStatus], float]] = field(default_factory=dict)
    _logged: dict[tuple[str | None, str, bool], HoldStatus] = field(default_factory=dict)
    _wal: WalBudget | None = None
    _wal_turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    _wal_held_at: float = -math.inf
    _vacuums: list[Vacuumed] = field(default_factory=list)

    @classmethod
    def of(cls, settings: Settings, db: Database) -> "Holds":
        return cls(
            db,
            settings.max_replica_lag,
            settings.max_active_backends,
            settings.max_wal_rate,
            settings.max_archive_queue,
            settings.yield_to_vacuum,
        )

    async def holding(self, binding: Binding) -> list[str]:
        """Those that stop every lane. The replica's stops only sweeps, which see to that."""
        holds = [*await self._read_server(), *await self.read_own(binding)]
        return [hold.hold for hold in holds if hold.held]

    async def stop(self, lane: Lane[Any]) -> bool:
        """Whether the lane has to wait, for any hold."""
        return bool(await self.holding(lane.binding) or await self.yielding(lane))

    async def yielding(self, lane: Lane[Any]) -> set[str | None]:
        """The lane's sources that wait for a vacuum. None is its page that has no source."""
        if not (self.yield_to_vacuum and (writers := writers_in(lane))):
            return set()
        (hold,) = await self.read_vacuum(lane.binding)
        if not hold.held:
            return set()
        waiting = waiting_for(self._vacuums, lane.binding)
        return writers & waiting.keys() if waiting else writers  # or else there was no answer

    async def read_shared(self) -> list[HoldStatus]:
        """Those that are the same for every profile, and so are read once for all."""
        holds = await self._read_server()
        if not self.db.replica:
            return holds
        problem = await self.db.replica.read(_REPLICA_FRESH)
        reason = f"{problem} (only sweeps wait)" if problem else None
        return [*holds, HoldStatus(hold=HOLD, held=bool(problem), reason=reason)]

    async def read_own(self, binding: Binding) -> list[HoldStatus]:
        async def ask() -> list[HoldStatus]:
            reason = "its condition is true"
            return [
                await self._ask(hold.name, hold.sql.alone(), reason, binding=binding)
                for hold in binding.profile.holds
            ]

        if binding.is_root or not binding.profile.holds:
            return []
        return await self._remembered((binding.name, None), ask)

    async def read_vacuum(self, binding: Binding) -> list[HoldStatus]:
        """Nothing if that hold is off. One reading of the server serves every binding."""
        if not self.yield_to_vacuum:
            return []
        (hold,) = await self._remembered((None, _VACUUM), self._read_vacuums)
        if hold.held or hold.error:
            return [hold]
        if waiting := waiting_for(self._vacuums, binding):
            tables = ", ".join(sorted({f"{each.schema}.{each.name}" for each in waiting.values()}))
            reason = f"a vacuum is running on {tables} (only what writes there waits)"
            hold = HoldStatus(hold=_VACUUM, held=True, reason=reason)
        self._log_change(binding.name, hold, built_in=True)
        return [hold]

    async def read_built_in(self) -> list[HoldStatus]:
        """Afresh, and with nothing logged. The vacuum's says only whether it can be read."""
        holds = await self._read_limits()
        holds += await self._read_wal() if self.max_wal_rate else []
        return holds + (await self._read_vacuums() if self.yield_to_vacuum else [])

    async def _read_server(self) -> list[HoldStatus]:
        holds = await self._remembered((None, None), self._read_limits)
        if not self.max_wal_rate:
            return holds
        # Before nearly every page, or a second of pages at full speed would be one burst.
        async with self._wal_turn:
            return holds + await self._remembered((None, _WAL), self._read_wal, longest=0)

    async def _remembered(
        self, key: _Key, ask: Callable[[], Awaitable[list[HoldStatus]]], longest: float = 1.0
    ) -> list[HoldStatus]:
        old, expires = self._readings.get(key, ([], 0.0))
        if (began := time.monotonic()) < expires:
            return old
        sampling = key == (None, _WAL) and not self._wal
        holds = await ask()

        # Cheap holds are read often, since a backlog can fill a queue within a second.
        ended = time.monotonic()
        cost = 0 if sampling else ended - began
        self._readings[key] = holds, ended + max(min(100 * cost, longest), 5 * cost)
        for hold in holds:
            self._log_change(key[0], hold, built_in=key[0] is None)
        return holds

    async def _read_limits(self) -> list[HoldStatus]:
        holds = []
        if lag := self.max_replica_lag:
            holds.append(await self._replica_lag(lag))
        if most := self.max_active_backends:
            reason = f"more than {most} backends are active"
            holds.append(await self._ask("active_backends", SQL["active_backends"], reason, most))
        if most := self.max_archive_queue:
            holds.append(await self._judged(_ARCHIVE, partial(_archive_queue, most)))
        return holds

    async def _read_wal(self) -> list[HoldStatus]:
        async def judge(tx: Transaction) -> HoldStatus:
            assert self.max_wal_rate
            position, now = await tx.value(SQL["wal_position"]), time.monotonic()
            if position is None:
                return HoldStatus(hold=_WAL, error="this server does not tell its WAL position")
            self._wal = self._wal or WalBudget(self.max_wal_rate, position, now)
            self._wal.observe(position, now)
            if not self._wal.overdrawn:
                return HoldStatus(hold=_WAL)
            reason = f"the server has written more than {rate_words(self.max_wal_rate)} of WAL"
            return HoldStatus(hold=_WAL, held=True, reason=reason)

        if not self._wal:
            first = await self._judged(_WAL, judge)
            if first.held or first.error:
                return [first]
            await asyncio.sleep(_FIRST_SAMPLE)
        return [await self._judged(_WAL, judge)]

    async def _read_vacuums(self) -> list[HoldStatus]:
        found: list[Vacuumed] = []

        async def judge(tx: Transaction) -> HoldStatus:
            if not await tx.value(SQL["sees_vacuums"]):
                return HoldStatus(hold=_VACUUM, error=_BLIND)
            found.extend(Vacuumed(*row) for row in await tx.fetch(SQL["vacuums"]))
            return HoldStatus(hold=_VACUUM)

        hold = await self._judged(_VACUUM, judge)
        self._vacuums = found
        return [hold]

    async def _replica_lag(self, limit: float) -> HoldStatus:
        """The replica that sweeps read does not count, or its lag would stop every lane."""

        async def ask(swept: int | None) -> HoldStatus:
            reason = f"a replica is more than {limit:g}s behind"
            return await self._ask(
                "replica_lag", SQL["replica_lag"].bind(swept=swept), reason, limit
            )

        if (hold := await ask(None)).held and (replica := self.db.replica):
            await replica.read()
            return await ask(replica.streamed_to)
        return hold

    async def _ask(
        self,
        name: str,
        statement: Sql,
        reason: str,
        limit: float | None = None,
        binding: Binding | None = None,
    ) -> HoldStatus:
        async def judge(tx: Transaction) -> HoldStatus:
            await tx.use_zone(binding.profile.time_zone if binding else None)
            answer = await tx.value(statement, limit=limit)
            if answer is None and limit:
                return HoldStatus(hold=name, error=_BLIND)
            if not isinstance(answer, bool | None):
                return HoldStatus(hold=name, error="it must return true or false")
            return HoldStatus(hold=name, held=bool(answer), reason=reason if answer else None)

        return await self._judged(name, judge, binding)

    async def _judged(
        self,
        name: str,
        judge: Callable[[Transaction], Awaitable[HoldStatus]],
        binding: Binding | None = None,
    ) -> HoldStatus:
        schema = binding.schema if binding else None
        try:
            async with self.db.transaction(read_only=True, schema=schema) as tx:
                return await judge(tx)
        except (TooSlow, Cancelled, asyncpg.LockNotAvailableError) as error:
            return HoldStatus(hold=name, held=True, reason=f"no answer: {describe(error)}")
        except (asyncpg.PostgresError, ProfileError) as error:
            refused = not binding and isinstance(error, asyncpg.InsufficientPrivilegeError)
            cure = f": {_IF_REFUSED[name]}" if refused and name in _IF_REFUSED else ""
            return HoldStatus(hold=name, error=describe(error) + cure)

    def _log_change(self, profile: str | None, new: HoldStatus, *, built_in: bool) -> None:
        """The WAL's hold comes and goes between the pages of a fill, and is logged as one."""
        key = profile, new.hold, built_in  # a profile's own hold may have a built-in one's name
        old = self._logged.get(key) or HoldStatus(hold=new.hold)
        if built_in and new.hold == _WAL and not new.error:
            if new.held:
                self._wal_held_at = time.monotonic()
            elif time.monotonic() < self._wal_held_at + _WAL_QUIET:
                return
        self._logged[key] = new
        if new.error and new.error != old.error:
            log.error("hold is broken", profile=profile, hold=new.hold, error=new.error)
        if new.held and not old.held:
            log.warning("held", profile=profile, hold=new.hold, reason=new.reason)
        elif old.held and not new.held:
            log.info("hold lifted", profile=profile, hold=new.hold)


async def _archive_queue(most: int, tx: Transaction) -> HoldStatus:
    waiting = await tx.value(SQL["archive_queue"])
    if waiting is None:
        error = "this server archives no WAL (see archive_mode): turn SCANNER_MAX_ARCHIVE_QUEUE off"
        return HoldStatus(hold=_ARCHIVE, error=error)
    if waiting <= most:
        return HoldStatus(hold=_ARCHIVE)
    reason = f"{waiting:,} WAL segments wait to be archived, and the limit is {most:,}"
    return HoldStatus(hold=_ARCHIVE, held=True, reason=reason)
