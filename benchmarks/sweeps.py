"""How fast sources are swept."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import asyncpg

from benchmarks.results import Figure, at_most, medians, p99
from benchmarks.rig import SQL, Process, Rig, until
from scanner.db.sql import Sql
from scanner.profile.hook import Hook
from scanner.profile.loading import load_profiles

TARGET = 0.05


class Sweeps:
    """The contenders. Like the command, each query runs on a new connection."""

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.durations: list[float] = []

    async def start_up(self) -> float:
        """A sweep of a paused profile starts, connects, reads its cursor and exits."""
        await self.rig.do(SQL["pause"])
        return self.rig.scanner("sweep", "--source", "parts", code=1).seconds

    async def sweep(self, source: str = "parts", profile: Path | None = None) -> float:
        await self.rig.forget()
        process = self.rig.scanner("sweep", "--source", source, profile=profile)
        self.durations += [page["seconds"] for page in process.pages()]
        if source == "parts" and not profile:
            found = await self.rig.value("owners_with_jobs")
            assert found == self.rig.parts // 1000, found
        elif not profile:
            assert not await self.rig.value("owners_with_jobs")
        return process.seconds

    async def audit(self) -> float:
        return self.rig.scanner("audit", "--source", "parts", code=1).seconds

    async def query(self, statement: Sql | str) -> float:
        await self.rig.forget()
        connection = await asyncpg.connect(self.rig.url)
        began = time.perf_counter()
        await connection.execute(str(statement))
        seconds = time.perf_counter() - began
        await connection.close()
        return seconds

    async def unpaged(self, check: Hook) -> float:
        return await self.query(SQL["unpaged"].format(hook=check.as_result(SQL["unpaged_page"])))


async def parts(rig: Rig, runs: int) -> AsyncIterator[Figure]:
    it = Sweeps(rig)
    took = await medians(
        runs,
        {
            "start": it.start_up,
            "sweep": it.sweep,
            "unpaged": partial(it.unpaged, load_profiles("stats")[0].sources[1].check),
            "join": partial(it.query, SQL["plain_join"]),
            "audit": it.audit,
            "loop": partial(it.query, "call row_by_row()"),
        },
    )
    sweep, audit = took["sweep"] - took["start"], took["audit"] - took["start"]
    yield at_most("Sweep of `parts`, against its check unpaged", sweep, took["unpaged"], 2.5)
    yield at_most("The same, against a plain unpaged anti-join", sweep, took["join"], 2.5)
    faster = took["loop"] / sweep
    result = f"**{faster:.1f}x faster** ({took['loop']:.3g} s for the loop)"
    yield Figure("The same, against a row-by-row loop", result, "6x faster", faster >= 6)
    yield Figure("Finding alone (`audit`)", f"{audit:.3g} s, {rig.parts / audit:,.0f} rows/s")
    yield Figure("What committing and delivering add", f"{sweep - audit:.3g} s")
    yield at_most(
        "Its pages' p99, against the target", p99(it.durations) * 1e3, TARGET * 1e3, 2, "ms"
    )


async def other_sources(rig: Rig, runs: int) -> AsyncIterator[Figure]:
    it = Sweeps(rig)
    names = ("sessions", "rollups", "owners")
    took = await medians(runs, {"start": it.start_up} | {n: partial(it.sweep, n) for n in names})
    swept = {row[0]: row[1] for row in await rig.db.fetch(str(SQL["swept_rows"]))}
    for name in names:
        rows = swept[name]
        yield Figure(f"Sweep of `{name}`", f"{rows / (took[name] - took['start']):,.0f} rows/s")


async def hashing_check(rig: Rig, runs: int) -> AsyncIterator[Figure]:
    it, check = Sweeps(rig), str(SQL["hashing_check"])

    async def sweep() -> float:
        literal = json.dumps(check)
        return await it.sweep("parts", rig.profile(r'{ file = "parts.sql" }', literal))

    took = await medians(runs, {"start": it.start_up, "sweep": sweep})
    rate = rig.parts / (took["sweep"] - took["start"])
    yield Figure("A check that joins 20,000 rows with no index", f"{rate:,.0f} rows/s")


async def scaling(small: Rig, large: Rig, runs: int) -> AsyncIterator[Figure]:
    one, ten = Sweeps(small), Sweeps(large)
    took = await medians(runs, {"start": one.start_up, "one": one.sweep, "ten": ten.sweep})
    per_row = [
        (took[n] - took["start"]) / r.parts * 1e6 for n, r in (("ten", large), ("one", small))
    ]
    yield at_most("Ten times the rows: time per row", per_row[0], per_row[1], 1.5, "µs")
    peak = await medians(1, {"one": partial(_memory, small), "ten": partial(_memory, large)})
    figure = at_most("Ten times the rows: peak memory", peak["ten"], peak["one"], 1.1, "MB")
    met = figure.met and peak["ten"] < 100
    yield Figure(figure.measure, figure.result, f"{figure.goal}, under 100 MB", met)


async def _memory(rig: Rig) -> float:
    await rig.forget()
    process, peak = rig.start("sweep", "--source", "parts"), 0.0
    while process.popen.poll() is None:
        peak = max(peak, process.peak_memory())
        await asyncio.sleep(0.05)
    return peak


async def two_scanners(rig: Rig, runs: int) -> AsyncIterator[Figure]:
    async def swept() -> bool:
        return not await rig.value("unswept")

    async def all_sources(count: int) -> float:
        await rig.forget()
        async with AsyncExitStack() as stack:
            daemons: list[Process] = [
                await stack.enter_async_context(rig.daemon("--duty-cycle", "1", profile=profile))
                for profile in [rig.profile()] * count
            ]
            await until(swept)
        finishers = [daemon for daemon in daemons if daemon.events("sweep finished")]
        end = max(daemon.moment("sweep finished", -1) for daemon in finishers)
        return end - min(daemon.moment("ready", 0) for daemon in daemons)

    took = await medians(runs, {"one": partial(all_sources, 1), "two": partial(all_sources, 2)})
    one, two = took.values()
    result = f"{one / two:.2f}x the rate ({two:.3g} s against {one:.3g} s)"
    yield Figure("Two daemons at full duty against one, all four sources", result)
