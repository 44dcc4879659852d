"""Calling a profile's `lock`, `pending` and `sql` hooks for a batch of requests."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from asyncpg import Record

from scanner.db.failures import TooSlow
from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.plan.keys import Key
from scanner.profile.hook import Hook
from scanner.profile.repair import Repair
from scanner.store.requests import Delivery, Outcome, Request, short_arrays

SQL = queries("hooks")
_NO_LOCK = Hook.parse(str(SQL["no_lock"]))


class Lock(Enum):
    HELD = auto()
    BUSY = auto()
    ORPHAN = auto()  # not in the owners table, so there is nothing to lock


@lru_cache
def hook_statement(
    hook: Hook, owner_type: str, reading: Sql | None, among: Key | None = None
) -> Sql:
    """The hook behind its `request` relation; `reading` is a statement that selects from it."""
    relation = SQL["request"].format(present=among.walking(SQL["present"]) if among else "true")
    whole = reading.format(hook=hook.as_result(relation)) if reading else hook.statement(relation)
    return whole.format(owner_type=owner_type)


def require_time(tx: Transaction) -> None:
    """Each statement of a list may take the whole timeout, so the list needs a limit too."""
    if tx.elapsed > 2 * tx.limits.statement:
        raise TooSlow("the repair's statements outlasted the page's deadline")


@dataclass
class Hooks:
    tx: Transaction
    repair: Repair
    owner_type: str
    owners: Key | None  # without their table, every owner counts as present

    async def lock(self, batch: Sequence[Request]) -> dict[Request, Lock]:
        *preparations, last = self.repair.lock or [_NO_LOCK]
        if preparations:
            locks = await self._locking(_NO_LOCK, batch)
            present = [request for request in batch if locks[request] is Lock.HELD]
            for hook in preparations if present or not batch else []:
                await self._call(hook, present)
        return await self._locking(last, batch)

    async def _locking(self, hook: Hook, batch: Sequence[Request]) -> dict[Request, Lock]:
        if hook is _NO_LOCK and all(request.present for request in batch):
            return dict.fromkeys(batch, Lock.HELD)
        ((absent, held),) = await self._call(hook, batch, SQL["locked"])
        locks = dict.fromkeys(batch, Lock.HELD)
        locks.update((batch[n], Lock.BUSY) for n in set(range(len(batch))).difference(held))
        locks.update((batch[n], Lock.ORPHAN) for n in absent)
        return locks

    async def enqueue(self, batch: Sequence[Request]) -> dict[Request, Delivery]:
        drift = [request for request in batch if request.reason == "drift"]
        covered: set[Request] = set()
        if self.repair.pending and (drift or not batch):
            rows = await self._call(self.repair.pending, drift, SQL["matched"])
            covered = {drift[position] for (position,) in rows if position is not None}
        deliveries = {r: Delivery(r, Outcome.COVERED) for r in batch if r in covered}
        rest = [request for request in batch if request not in covered]
        if batch and not rest:
            return deliveries
        *preparations, last = self.repair.sql
        for hook in preparations:
            await self._call(hook, rest)
        rows = await self._call(last, rest, SQL["receipts"] if last.returns_rows else None)
        enqueued, in_place = Outcome.ENQUEUED, self.repair.in_place
        made = [Delivery(request, enqueued, in_place=in_place) for request in rest]
        for position, job, version in rows:
            if position is not None:
                made[position].job_id, made[position].target_version = job, version
        deliveries.update(zip(rest, made, strict=True))
        return deliveries

    async def _call(
        self, hook: Hook, batch: Sequence[Request], reading: Sql | None = None
    ) -> list[Record]:
        require_time(self.tx)
        among = self.owners if reading is SQL["locked"] else None
        statement = hook_statement(hook, self.owner_type, reading, among)
        present = among and all(request.present for request in batch)
        return await self.tx.fetch(statement, present=present, **short_arrays(batch))
