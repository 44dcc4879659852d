"""How soon a daemon at default settings gets to work, when its profile has very many entries."""

import asyncio
import time
from collections.abc import AsyncIterator

from benchmarks.bench import Bench
from benchmarks.results import Figure
from benchmarks.rig import Process, Rig, until
from benchmarks.watching.installing import ENTRIES, many_entries

_CHANGES = 20
_APART = 0.5  # seconds between a repair and the next change


async def _time_to_heal(rig: Rig, daemon: Process, entry: int) -> float:
    async def healed() -> bool:
        return bool(await rig.db.fetchval(f"select children = 1 from parent_{entry}"))

    await rig.do(f"insert into child_{entry} values (1)")
    began = time.perf_counter()
    await until(healed, daemon, every=0.02)
    return time.perf_counter() - began


async def many_entries_daemon(bench: Bench) -> AsyncIterator[Figure]:
    rig, profile = await many_entries(bench)
    rig.scanner("install", profile=profile)
    began = time.time()
    async with rig.daemon(profile=profile) as daemon:

        async def started() -> bool:
            return bool(daemon.events("page"))

        async def swept() -> bool:
            return len({each["source"] for each in daemon.events("sweep finished")}) == ENTRIES

        await until(started, daemon)
        seconds = daemon.moment("page", 0) - began
        yield Figure(
            f"From the start of a daemon with {ENTRIES} watched entries to its first page",
            f"**{seconds:.1f} s**",
            "at most 10 s",
            seconds <= 10,
        )
        waits = []
        for entry in range(0, ENTRIES, ENTRIES // _CHANGES):
            waits.append(await _time_to_heal(rig, daemon, entry))
            await asyncio.sleep(_APART)
        yield Figure(
            f"From a commit to its repair during that daemon's first sweep, longest of {_CHANGES}",
            f"**{max(waits):.1f} s**",
            "at most 3 s",
            max(waits) <= 3,
        )
        await until(swept, daemon, every=1, patience=900)
        seconds = daemon.moment("sweep finished", ENTRIES - 1) - began
        yield Figure(
            f"Until it has swept all {ENTRIES} tiny tables, at the default duty cycle",
            f"**{seconds:.0f} s**",
        )
