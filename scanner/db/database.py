"""The application's database: connections to its primary, and its standby if it has one."""

import asyncio
from collections.abc import Coroutine
from typing import Any, Self, TypeVar

from scanner.db.pool import Pool
from scanner.db.replica import Replica
from scanner.db.transaction import Limits
from scanner.db.url import Target

T = TypeVar("T")


class Database(Pool):
    """Its own transactions run on the primary."""

    replica: Replica | None = None  # the standby that sweeps read

    def __init__(self, target: Target, limits: Limits, jobs: int = 1) -> None:
        super().__init__(target, limits, jobs)
        self.free_job = asyncio.Semaphore(jobs)  # shared by all sources and tenants
        self._tasks: set[asyncio.Task[Any]] = set()

    def beside(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Start work that nobody may come to wait for. It is cancelled when this is closed."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self.replica:
            await self.replica.close()
        self.close_idle()
