"""Holds: conditions that stop new pages while they last, and lift by themselves."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import asyncpg
from pydantic import BaseModel

from scanner.db.database import Database
from scanner.db.failures import Cancelled, TooSlow, describe
from scanner.db.replica import HOLD
from scanner.db.sql import Sql, queries
from scanner.errors import ProfileError
from scanner.log import log
from scanner.plan.binding import Binding
from scanner.settings import Settings

SQL = queries("holds")

_REPLICA_FRESH = 5.0  # seconds; pages read it more often, and those readings are shared
_BLIND = "this role cannot see other roles' activity: GRANT pg_monitor to it"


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
    _readings: dict[str | None, tuple[list[HoldStatus], float]] = field(default_factory=dict)

    @classmethod
    def of(cls, settings: Settings, db: Database) -> "Holds":
        return cls(db, settings.max_replica_lag, settings.max_active_backends)

    async def holding(self, binding: Binding) -> list[str]:
        """Those that stop every lane. The replica's stops only sweeps, which see to that."""
        holds = [*await self._remembered(None, self.read_built_in), *await self.read_own(binding)]
        return [hold.hold for hold in holds if hold.held]

    async def read(self, binding: Binding) -> list[HoldStatus]:
        return [*await self.read_shared(), *await self.read_own(binding)]

    async def read_shared(self) -> list[HoldStatus]:
        """Those that are the same for every profile, and so are read once for all."""
        holds = await self._remembered(None, self.read_built_in)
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
        return await self._remembered(binding.name, ask)

    async def _remembered(
        self, name: str | None, ask: Callable[[], Awaitable[list[HoldStatus]]]
    ) -> list[HoldStatus]:
        old, expires = self._readings.get(name, ([], 0.0))
        if (began := time.monotonic()) < expires:
            return old
        holds = await ask()

        # Cheap holds are read often, since a backlog can fill a queue within a second.
        cost = time.monotonic() - began
        fresh_for = max(min(100 * cost, 1.0), 5 * cost)
        _log_changes(name, self._readings.get(name, (old,))[0], holds)
        self._readings[name] = holds, began + cost + fresh_for
        return holds

    async def read_built_in(self) -> list[HoldStatus]:
        holds = []
        if lag := self.max_replica_lag:
            holds.append(await self._replica_lag(lag))
        if most := self.max_active_backends:
            reason = f"more than {most} backends are active"
            holds.append(await self._ask("active_backends", SQL["active_backends"], reason, most))
        return holds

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
        schema = binding.schema if binding else None
        try:
            async with self.db.transaction(read_only=True, schema=schema) as tx:
                await tx.use_zone(binding.profile.time_zone if binding else None)
                answer = await tx.value(statement, limit=limit)
        except (TooSlow, Cancelled, asyncpg.LockNotAvailableError) as error:
            return HoldStatus(hold=name, held=True, reason=f"no answer: {describe(error)}")
        except (asyncpg.PostgresError, ProfileError) as error:
            return HoldStatus(hold=name, error=describe(error))
        if answer is None and limit:
            return HoldStatus(hold=name, error=_BLIND)
        if not isinstance(answer, bool | None):
            return HoldStatus(hold=name, error="it must return true or false")
        return HoldStatus(hold=name, held=bool(answer), reason=reason if answer else None)


def _log_changes(profile: str | None, before: list[HoldStatus], after: list[HoldStatus]) -> None:
    known = {hold.hold: hold for hold in before}
    for new in after:
        old = known.get(new.hold) or HoldStatus(hold=new.hold)
        if new.error and new.error != old.error:
            log.error("hold is broken", profile=profile, hold=new.hold, error=new.error)
        if new.held and not old.held:
            log.warning("held", profile=profile, hold=new.hold, reason=new.reason)
        elif old.held and not new.held:
            log.info("hold lifted", profile=profile, hold=new.hold)
