"""How fast hand-written sources are swept."""

import json
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack
from functools import partial
from statistics import median

import asyncpg

from benchmarks.bench import Bench
from benchmarks.results import (
    Figure,
    Series,
    amount,
    at_most,
    compared,
    less,
    p99,
    ratios,
    rounds,
    scaled,
    spread,
)
from benchmarks.rig import SQL, Process, Rig, until
from scanner.db.sql import Sql
from scanner.profile.hook import Hook
from scanner.profile.loading import load_profiles

_TARGET_MS = 50


class Sweeps:
    """The contenders. Like the command, each query runs on a new connection."""

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.pages: list[Series] = []  # of each sweep with the profile's own check

    async def start_up(self) -> float:
        await self.rig.forget()
        return await self.rig.start_up("stats", "parts")

    async def sweep(
        self, source: str, owners: int = 0, check: Sql | None = None, flags: Sequence[str] = ()
    ) -> float:
        """It must find so many `owners`. A `check` takes the place of that of `parts`."""
        await self.rig.forget()
        built_in = '{ file = "parts.sql" }'
        profile = self.rig.profile(built_in, json.dumps(str(check))) if check else None
        process = self.rig.scanner("sweep", "--source", source, *flags, profile=profile)
        if not (check or flags):
            self.pages.append([page["seconds"] for page in process.pages()])
        found = await self.rig.value("owners_with_jobs")
        assert found == owners, found
        return process.seconds

    async def query(self, statement: Sql | str) -> float:
        await self.rig.forget()
        connection = await asyncpg.connect(self.rig.url)
        began = time.perf_counter()
        status = await connection.execute(str(statement))
        seconds = time.perf_counter() - began
        await connection.close()
        assert status in ("CALL", f"SELECT {self.rig.parts // 1000}"), status
        return seconds

    async def unpaged(self, check: Hook) -> float:
        return await self.query(SQL["unpaged"].format(hook=check.as_result(SQL["unpaged_page"])))


def against_the_target(measure: str, pages: Sequence[Series]) -> Figure:
    slow = [p99(seconds) * 1000 for seconds in pages]
    return at_most(measure, slow, [_TARGET_MS] * len(slow), 2, "ms")


async def parts(bench: Bench) -> AsyncIterator[Figure]:
    rig = await bench.stats()
    it, broken = Sweeps(rig), rig.parts // 1000
    start_up = await it.start_up()
    await it.query(SQL["plain_join"])  # so that no contender is the first to read the tables
    took = await rounds(
        bench.runs,
        {
            "unpaged": partial(it.unpaged, load_profiles("stats")[0].sources[1].check),
            "sweep": partial(it.sweep, "parts", broken),
            "join": partial(it.query, SQL["plain_join"]),
            "long": partial(it.sweep, "parts", broken, flags=["--page-target", "250ms"]),
            "probing": partial(it.sweep, "parts", broken, SQL["probing_check"]),
            "loop": partial(it.query, "call row_by_row()"),
        },
    )
    sweep, probing = less(took["sweep"], start_up), less(took["probing"], start_up)
    yield at_most("Sweep of `parts`, against the plain unpaged anti-join", sweep, took["join"], 1.5)
    long = compared(less(took["long"], start_up), took["join"])
    yield Figure("The same with `--page-target 250ms`", long)
    yield at_most(
        "At the default target, against its own check unpaged", sweep, took["unpaged"], 2.5
    )
    loop = scaled(took["loop"], rig.parts / await rig.value("loop_rows"))
    faster = ratios(loop, sweep)
    yield Figure(
        "The same: its rate, against that of a row-by-row loop",
        spread(faster, "{:.1f}x", f"{amount(loop, 's')} at the loop's rate"),
        "at least 6x",
        median(faster) >= 6,
    )
    yield against_the_target("Its pages' p99, against the target", it.pages)
    measure = "A check that probes two indexes for each row, against its own unpaged hash join"
    yield at_most(measure, probing, took["join"], 3.5)


async def other_sources(bench: Bench) -> AsyncIterator[Figure]:
    rig = await bench.stats(bench.parts // 10)
    it = Sweeps(rig)
    start_up = await it.start_up()
    for title, source, check in (
        ("Sweep of `sessions`", "sessions", None),
        ("Sweep of `rollups`", "rollups", None),
        ("Sweep of `owners`", "owners", None),
        ("A check that joins 20,000 rows with no index", "parts", SQL["hashing_check"]),
    ):
        seconds = await it.sweep(source, check=check) - start_up
        rows = await rig.db.fetchval(str(SQL["swept_rows"]), source)
        yield Figure(f"{title}, over {rows:,} rows", f"{rows / seconds:,.0f} rows/s")


async def two_scanners(bench: Bench) -> AsyncIterator[Figure]:
    rig = await bench.stats(bench.parts // 10)

    async def swept() -> bool:
        return not await rig.value("unswept")

    async def all_sources(count: int) -> float:
        await rig.forget()
        async with AsyncExitStack() as stack:
            daemons: list[Process] = [
                await stack.enter_async_context(rig.daemon("--duty-cycle", "1", profile=profile))
                for profile in [rig.profile()] * count
            ]
            await until(swept, *daemons)
        finishers = [daemon for daemon in daemons if daemon.events("sweep finished")]
        end = max(daemon.moment("sweep finished", -1) for daemon in finishers)
        return end - min(daemon.moment("ready", 0) for daemon in finishers)

    took = await rounds(
        bench.runs, {"one": partial(all_sources, 1), "two": partial(all_sources, 2)}
    )
    one, two = took.values()
    yield Figure(
        f"The rate of two daemons at full duty against one, all sources, {rig.parts:,} parts",
        spread(ratios(one, two), note=f"{amount(two, 's')} against {amount(one, 's')}"),
    )
