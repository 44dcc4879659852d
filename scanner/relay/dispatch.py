"""Sending claimed jobs a few at a time, and keeping what became of them until it is recorded."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Sequence

from scanner.relay.breaker import Breaker
from scanner.relay.sender import Refusal, Sender
from scanner.store.outbox import Job, Returned

_MOST_WAITING = 500
_FRESH = 2.0  # seconds after its claim in which a job may still be started
_SPARE = 3.0  # seconds of a lease, for recording


class Dispatch:
    def __init__(self, sender: Sender) -> None:
        self.sender, self.breaker = sender, Breaker()
        self.lease_seconds = _FRESH + sender.timeout + _SPARE
        self.delivered: list[Job] = []
        self.returned: list[tuple[Job, Returned]] = []
        self._waiting: deque[tuple[float, Job]] = deque()
        self._sending: set[asyncio.Task[None]] = set()
        self._hungry = asyncio.Event()
        self._finished = 0  # since the last claim

    @property
    def busy(self) -> bool:
        return bool(self._waiting or self._sending)

    @property
    def quiet(self) -> bool:
        return bool(self.breaker.gone) or time.monotonic() < self.breaker.quiet_until

    @property
    def room(self) -> int:
        """How many jobs to claim now: about twice what has just been sent."""
        if self.quiet or self.breaker.open:
            return int(not (self.quiet or self.busy))
        wanted = min(self.sender.concurrency + 2 * self._finished, _MOST_WAITING)
        return max(wanted - len(self._waiting), 0)

    def add(self, jobs: Sequence[Job], claimed_at: float) -> None:
        self._finished = 0
        if self.quiet:  # the endpoint asked for that while these were being claimed
            claimed_at = -math.inf
        self._waiting.extend((claimed_at, job) for job in jobs)
        self._give_back_stale()
        working = sum(not task.done() for task in self._sending)
        for _ in range(min(self.sender.concurrency - working, len(self._waiting))):
            self._sending.add(asyncio.create_task(self._work()))

    async def until_hungry(self, seconds: float) -> None:
        """Wait until the jobs in hand run low, or this long. A sender's own fault is raised."""
        self._hungry.clear()
        waiter = asyncio.create_task(self._hungry.wait())
        try:
            await asyncio.wait(
                [waiter, *self._sending], timeout=seconds, return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            waiter.cancel()
        for task in [task for task in self._sending if task.done()]:
            self._sending.discard(task)
            task.result()
        self._give_back_stale()

    def give_back(self) -> None:
        """Start none of the jobs that are waiting."""
        while self._waiting:
            self._untried(self._waiting.popleft()[1])

    async def close(self) -> None:
        """Jobs in flight are cut off, and come back when their lease ends."""
        for task in self._sending:
            task.cancel()
        await asyncio.gather(*self._sending, return_exceptions=True)
        await self.sender.close()

    def _give_back_stale(self) -> None:
        while self._waiting and time.monotonic() - self._waiting[0][0] > _FRESH:
            self._untried(self._waiting.popleft()[1])

    def _untried(self, job: Job) -> None:
        self.returned.append((job, Returned(job.id, None, None, job.in_doubt)))

    async def _work(self) -> None:
        while self._waiting:
            _, job = self._waiting.popleft()
            if 0 < len(self._waiting) <= self._finished // 3:
                self._hungry.set()
            self._note(job, await self.sender.send(job))
            self._give_back_stale()

    def _note(self, job: Job, refusal: Refusal | None) -> None:
        self._finished += 1
        self.breaker.observe(refusal, not job.attempts, time.monotonic())
        if refusal is None:
            self.delivered.append(job)
            return
        doubt = job.in_doubt or refusal.in_doubt
        self.returned.append((job, Returned(job.id, refusal.error, refusal.wait, doubt)))
        if self.quiet:
            self.give_back()
