"""The relay page: record what became of the jobs that were sent, and claim the next.

The sending itself goes on between pages, so no transaction waits on a network.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from uuid import UUID, uuid4

from scanner.lanes.lane import Lane, Remark, Result, Sizes, Status
from scanner.relay.dispatch import Dispatch
from scanner.store import outbox
from scanner.store.page import Stop, open_page

_LOGGED = 100


@dataclass(frozen=True)
class RelayResult(Result):
    sent: Sequence[str] = ()  # owners
    refused: Sequence[tuple[str, str]] = ()  # owners, each with the error

    def remarks(self) -> Iterator[Remark]:
        yield from super().remarks()
        if self.sent:
            yield "info", "relayed", {"count": len(self.sent), "owners": self.sent[:_LOGGED]}
        if self.refused:
            owners, errors = zip(*self.refused, strict=True)
            fields = {"owners": owners[:_LOGGED], "errors": [*dict.fromkeys(errors)][:3]}
            yield "warning", "not relayed", {"count": len(owners), **fields}


@dataclass(eq=False, kw_only=True)
class RelayLane(Lane[RelayResult]):
    dispatch: Dispatch
    due_by: datetime | None = None  # claim only those that were due by then
    claiming: bool = True
    lease: UUID = field(default_factory=uuid4)

    kind, result = "relay", RelayResult

    async def work(self, sizes: Sizes, now: datetime | None) -> RelayResult:
        """What was sent is recorded even under a pause, or it would be sent again."""
        recorded = await self._record()
        try:
            claimed = await self._claim(now, sizes(None) > 0)
        except Stop as stop:
            if stop.args[0] != Status.IDLE:
                self.dispatch.give_back()
            return replace(recorded, status=Status(stop.args[0]))
        return replace(recorded, size=claimed, examined=claimed)

    async def _record(self) -> RelayResult:
        dispatch = self.dispatch
        delivered, returned = [*dispatch.delivered], [*dispatch.returned]
        if delivered or returned:
            async with self.db.transaction() as tx:
                ids = [job.id for job in delivered]
                outbox.record(tx, self.lease, ids, [row for _, row in returned])
            # More may have been added meanwhile. After an error, all are kept for the next page.
            del dispatch.delivered[: len(delivered)], dispatch.returned[: len(returned)]
        refused = [(job.owner, row.error) for job, row in returned if row.error]
        return RelayResult(sent=[job.owner for job in delivered], refused=refused)

    async def _claim(self, now: datetime | None, allowed: bool) -> int:
        dispatch, began = self.dispatch, time.monotonic()
        if not (self.claiming and allowed):
            raise Stop(Status.PAUSED)
        if not (dispatch.room or dispatch.busy):
            raise Stop(Status.IDLE)
        async with open_page(self.db, self.binding, now, outbox.any_due(self.due_by)) as page:
            if not (page.opening["due"] and (room := dispatch.room)):
                raise Stop(Status.IDLE)
            size = None if dispatch.breaker.open else room
            jobs = await outbox.claim(page, self.lease, dispatch.lease_seconds, size, self.due_by)
            if not jobs:
                raise Stop(Status.IDLE)
        dispatch.add(jobs, began)
        return len(jobs)
