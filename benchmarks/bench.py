"""What each group of benchmarks is given: the server, the size, and shared databases."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

import asyncpg

from benchmarks.rig import SQL, Rig
from scanner.demo.server import Server

FULL_SIZE = 1_000_000
LAST_RELEASE = "1a7fc9f"
T = TypeVar("T")


@dataclass
class Bench:
    server: Server
    parts: int
    runs: int
    folder: Path  # for the page and the plot
    release: str = LAST_RELEASE  # a git ref, to compare this commit with
    _shared: dict[object, Any] = field(default_factory=dict)
    _kept: set[str] = field(default_factory=set)

    def window(self, seconds: int) -> int:
        """How long to observe for. A trial at a small size takes less, down to a quarter."""
        return max(1, round(seconds * min(1, max(0.25, self.parts / FULL_SIZE))))

    async def shared(self, seed: Callable[..., Awaitable[T]], *sizes: int) -> T:
        """What `seed(server, *sizes)` returns. It is made once, and kept for later groups."""
        if (seed, sizes) not in self._shared:
            before = await self._databases()
            self._shared[seed, sizes] = await seed(self.server, *sizes)
            self._kept |= await self._databases() - before
        return cast(T, self._shared[seed, sizes])

    async def stats(self, parts: int | None = None) -> Rig:
        return await self.shared(_stats, parts or self.parts)

    async def tidy(self, *, keep_shared: bool) -> None:
        """Drop a group's databases and write out the rest, so that they burden no later group."""
        if not keep_shared:
            self._shared.clear()
            self._kept.clear()
        admin = await asyncpg.connect(self.server.url())
        for name in await self._databases() - self._kept:
            await admin.execute(f"drop database {name} with (force)")
        await admin.execute("checkpoint")
        await admin.close()

    async def _databases(self) -> set[str]:
        admin = await asyncpg.connect(self.server.url())
        names = {name for (name,) in await admin.fetch(str(SQL["databases"]))}
        await admin.close()
        return names


async def _stats(server: Server, parts: int) -> Rig:
    return await Rig(server, parts).create()
