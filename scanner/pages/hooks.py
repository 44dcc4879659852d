"""Calling a profile's `lock`, `pending` and `sql` hooks for a batch of requests."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from asyncpg import Record

from scanner.db.failures import TooSlow
from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.pages.results import Delivery, Outcome, Request
from scanner.profile.hook import Hook
from scanner.profile.keys import Key
from scanner.profile.repair import Repair

SQL = queries("delivery")


class Lock(Enum):
    HELD = auto()
    BUSY = auto()
    ORPHAN = auto()  # not in the owners table, so there is nothing to lock


def arrays(requests: Sequence[Request]) -> dict[str, list[str]]:
    """A batch as the parallel arrays that statements take."""
    return {
        "owners": [request.owner for request in requests],
        "reasons": [request.reason for request in requests],
        "keys": [request.key for request in requests],
        "metadata": [request.metadata for request in requests],
    }


@lru_cache
def hook_statement(hook: Hook, owner_type: str, reading: Sql | None = None) -> Sql:
    """The hook behind its `request` relation; `reading` is a statement that selects from it."""
    relation = SQL["request"]
    statement = (
        reading.format(hook=hook.as_result(relation)) if reading else hook.statement(relation)
    )
    return statement.format(owner_type=owner_type)


@lru_cache
def _existing(owners: Key) -> Sql:
    return owners.walking(SQL["existing"]).format(owner_type=owners.columns[0].type)


async def existing(tx: Transaction, owners: Key, candidates: Sequence[str]) -> set[str]:
    """Those of the candidates that are in the owners table."""
    rows = await tx.fetch(_existing(owners), owners=candidates)
    return {candidates[row["position"]] for row in rows}


@dataclass
class Hooks:
    tx: Transaction
    repair: Repair
    owners: Key

    async def lock(self, batch: Sequence[Request]) -> dict[Request, Lock]:
        present = {request.owner for request in batch if request.present}
        if unsure := [request.owner for request in batch if not request.present]:
            present |= await existing(self.tx, self.owners, unsure)
        wanted = [request for request in batch if request.owner in present]
        held = set(wanted)
        if self.repair.lock and (wanted or not batch):
            *preparations, last = self.repair.lock
            for hook in preparations:
                await self._call(hook, wanted)
            held = await self._matching(last, wanted)
        return {
            request: Lock.HELD if request in held else Lock.BUSY if request.owner in present
            else Lock.ORPHAN
            for request in batch
        }  # fmt: skip

    async def enqueue(self, batch: Sequence[Request]) -> dict[Request, Delivery]:
        drift = [request for request in batch if request.reason == "drift"]
        covered: set[Request] = set()
        if self.repair.pending and (drift or not batch):
            covered = await self._matching(self.repair.pending, drift)
        deliveries = {r: Delivery(r, Outcome.COVERED) for r in batch if r in covered}
        rest = [request for request in batch if request not in covered]
        if batch and not rest:
            return deliveries
        *preparations, last = self.repair.sql
        for hook in preparations:
            await self._call(hook, rest)
        rows = await self._call(last, rest, SQL["receipts"] if last.returns_rows else None)
        receipts = {row["position"]: (row["job_id"], row["target_version"]) for row in rows}
        for position, request in enumerate(rest):
            job, version = receipts.get(position, (None, None))
            deliveries[request] = Delivery(
                request, Outcome.ENQUEUED, job_id=job, target_version=version
            )
        return deliveries

    async def _matching(self, hook: Hook, batch: Sequence[Request]) -> set[Request]:
        rows = await self._call(hook, batch, SQL["matched"])
        return {batch[row["position"]] for row in rows if row["position"] is not None}

    async def _call(
        self, hook: Hook, batch: Sequence[Request], reading: Sql | None = None
    ) -> list[Record]:
        # Each statement of a list may take the whole timeout, so the list needs a limit too.
        if self.tx.elapsed > 2 * self.tx.limits.statement:
            raise TooSlow("the repair's statements outlasted the page's deadline")
        statement = hook_statement(hook, self.owners.columns[0].type, reading)
        return await self.tx.fetch(statement, **arrays(batch))
