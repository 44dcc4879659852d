"""The relay page: record what became of the jobs that were sent, and claim the next.

The sending itself goes on between pages, so no transaction waits on a network.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from uuid import UUID, uuid4

from scanner.lanes.lane import Lane, Sizes
from scanner.lanes.result import Remark, Result
from scanner.relay.dispatch import Dispatch
from scanner.store import outbox, pauses
from scanner.store.page import Status, Stop, open_page
from scanner.store.pauses import RELAY_ADVICE

_LOGGED = 100


@dataclass(frozen=True)
class RelayResult(Result):
    sent: Sequence[str] = ()  # owners
    refused: Sequence[tuple[str, str]] = ()  # owners, each with the error
    stopped: str | None = None  # why this page has stopped the relay

    def remarks(self) -> Iterator[Remark]:
        yield from super().remarks()
        if self.sent:
            yield "info", "relayed", {"count": len(self.sent), "owners": self.sent[:_LOGGED]}
        if self.refused:
            owners, errors = zip(*self.refused, strict=True)
            fields = {"owners": owners[:_LOGGED], "errors": [*dict.fromkeys(errors)][:3]}
            yield "warning", "not relayed", {"count": len(owners), **fields}
        if self.stopped:
            yield "error", "relay stopped", {"reason": self.stopped, "advice": RELAY_ADVICE}


@dataclass(eq=False, kw_only=True)
class RelayLane(Lane[RelayResult]):
    """Its size is the dispatch's to choose, so a page size of 0 does not stop it."""

    dispatch: Dispatch
    due_by: datetime | None = None  # claim only those that were due by then
    claiming: bool = True
    lease: UUID = field(default_factory=uuid4)
    _sent: list[str] = field(default_factory=list, init=False)
    _refused: list[tuple[str, str]] = field(default_factory=list, init=False)
    _stopped: str | None = field(default=None, init=False)

    kind, result = "relay", RelayResult

    async def page(self, sizes: Sizes, now: datetime | None = None) -> RelayResult:
        """What has been recorded is reported, however the claim after it ends."""
        result = await super().page(sizes, now)
        result = replace(result, sent=self._sent, refused=self._refused, stopped=self._stopped)
        self._sent, self._refused, self._stopped = [], [], None
        if result.status in (Status.PAUSED, Status.FAILED):  # after a failure, it may be paused too
            self.dispatch.give_back()
        return result

    async def work(self, sizes: Sizes, now: datetime | None) -> RelayResult:
        """What was sent is recorded even under a pause, or it would be sent again."""
        if not self.claiming:
            self.dispatch.give_back()
        await self._record()
        claimed = await self._claim(now)
        return RelayResult(size=claimed, examined=claimed)

    async def _record(self) -> None:
        dispatch = self.dispatch
        delivered, returned = [*dispatch.delivered], [*dispatch.returned]
        if not (delivered or returned):
            return
        gone, stopped = dispatch.breaker.gone, False
        async with self.db.transaction() as tx:
            if gone:
                stopped = await pauses.stop_relay(tx, self.binding.profile.name, gone)
            ids = [job.id for job in delivered]
            outbox.record(tx, self.lease, ids, [row for _, row in returned])
        if gone:
            dispatch.breaker.gone = None
            self._stopped = gone if stopped else None
        # More may have been added meanwhile. After an error, all are kept for the next page.
        del dispatch.delivered[: len(delivered)], dispatch.returned[: len(returned)]
        self._sent += [job.owner for job in delivered]
        self._refused += [(job.owner, row.error) for job, row in returned if row.error]

    async def _claim(self, now: datetime | None) -> int:
        dispatch = self.dispatch
        if not self.claiming:
            raise Stop(Status.PAUSED)
        if not (dispatch.room or dispatch.busy):
            raise Stop(Status.IDLE)
        async with open_page(self.db, self.binding, now, outbox.any_due(self.due_by)) as page:
            if page.opening["stopped"]:
                raise Stop(Status.PAUSED)
            if not (page.opening["due"] and (room := dispatch.room)):
                raise Stop(Status.IDLE)
            size = None if dispatch.breaker.open else room
            jobs = await outbox.claim(page, self.lease, dispatch.lease_seconds, size, self.due_by)
            if not jobs:
                raise Stop(Status.IDLE)
        dispatch.add(jobs, time.monotonic() - page.tx.elapsed)
        return len(jobs)
