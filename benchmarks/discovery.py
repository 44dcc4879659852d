"""`scanner discover`: how much of what was planted it finds, and how long it takes.

`python -m benchmarks.discovery 107 112` scores only those seeds.
"""

import asyncio
import json
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

import typer

from benchmarks.bench import Bench
from benchmarks.results import Figure, at_most, rounds, row
from benchmarks.rig import SERVER_SETTINGS, Rig
from scanner.db.sql import queries
from scanner.demo.server import Server
from tests.discover.random_schemas import plant
from tests.discover.random_shapes import plant_shapes
from tests.discover.scoring import Claim, Score, score, values

SQL = queries("discovery", Path(__file__).parent)
_SEEDS = range(100, 140)  # none of them is the tests'
_SCHEMAS = 29  # of seven tables each
_FORUM = {"post_count", "hidden_count", "total_cents", "last_post_at"}


class Discovery(Rig):
    """A database, and the claims of the latest run on it."""

    claims: list[Claim]

    async def discover(self) -> float:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("SCANNER_", "PG"))}
        began = time.perf_counter()
        done = await asyncio.to_thread(
            subprocess.run,
            [sys.executable, "-m", "scanner", "discover", "--json"],
            env=inherited | {"SCANNER_DATABASE_URL": self.url},
            cwd=self.server.folder,
            capture_output=True,
            text=True,
            timeout=600,
        )
        seconds = time.perf_counter() - began
        if done.returncode:
            raise RuntimeError(f"{self.name}: {done.stderr[-2000:]}")
        self.claims = values(map(json.loads, done.stdout.splitlines()))
        return seconds


def _share(part: int, whole: int) -> str:
    return f"**{part / max(whole, 1):.1%}** ({part} of {whole})"


async def _rates(server: Server, seeds: Sequence[int]) -> AsyncIterator[Figure]:
    cores = asyncio.Semaphore(2)  # nothing is timed here

    async def scored(seed: int) -> Score:
        async with cores:
            rig = Discovery(server, seed, "seed")
            await rig.connect()
            # Each set of tables is unrelated to the other, though their ids overlap.
            planted = await plant(rig.db, seed) + await plant_shapes(rig.db, seed)
            await rig.discover()
            result = await score(rig.db, planted, rig.claims)
            await rig.db.close()
        for mistake in result.mistakes():
            print(f"seed {seed}: {mistake}", file=sys.stderr, flush=True)
        return result

    async with asyncio.TaskGroup() as tasks:
        scoring = [tasks.create_task(scored(seed)) for seed in seeds]
    total = Score()
    for task in scoring:
        total += task.result()

    found, false = len(total.found), len(total.false)
    title = f"Discovery: planted columns found in {len(seeds)} random schemas"
    share = _share(found, found + len(total.missed))
    yield Figure(title, share, "at least 90%", total.found_share >= 0.9)
    share = _share(false, found + false)
    yield Figure("The same: claims that are false", share, "under 2%", total.false_share < 0.02)
    false_sure = sum(claim["confidence"] == "sure" for claim in total.false)
    yield Figure("The same: false claims that are `sure`", f"**{false_sure}**")
    if missed := Counter(f"{value.family} ({value.relation})" for value in total.missed):
        commonest = ", ".join(f"{n} {kind}" for kind, n in missed.most_common(5))
        yield Figure("The same: the commonest misses", commonest)


def discovery(bench: Bench) -> AsyncIterator[Figure]:
    return _rates(bench.server, _SEEDS[: bench.window(len(_SEEDS))])


async def discovery_tables(bench: Bench) -> AsyncIterator[Figure]:
    """Every table has rows and relations, and most hold derived values, as few databases' do."""
    schemas = bench.window(_SCHEMAS)
    rig = Discovery(bench.server, schemas, "schemas")
    await rig.connect()
    planted = [value for n in range(schemas) for value in await plant(rig.db, 200 + n, f"app_{n}")]
    seconds = await rig.discover()
    result = await score(rig.db, planted, rig.claims)
    await rig.db.close()
    title = f"Discovery: {7 * schemas} tables with {len(planted)} derived columns"
    found = f"{len(result.found)} found, {len(result.false)} false"
    yield Figure(title, f"**{seconds:.1f} s** ({found})", "under 60 s", seconds < 60)


async def discovery_scaling(bench: Bench) -> AsyncIterator[Figure]:
    """The times are the whole command's, and count only if it finds the same at both sizes."""
    sizes = (bench.parts // 10, bench.parts * 10)
    small, large = rigs = [Discovery(bench.server, size, "forum") for size in sizes]
    for rig in rigs:
        await rig.connect()
        await rig.do("set work_mem = '256MB'")
        await rig.do(SQL["forum"].format(members=str(rig.parts // 10)))
        await rig.do("vacuum analyze")
        await rig.do("checkpoint")
        await rig.db.close()
    took = await rounds(bench.runs, {"small": small.discover, "large": large.discover})
    for rig in rigs:
        assert {claim["column"] for claim in rig.claims} == _FORUM, rig.claims
    title = f"Discovery: {large.parts:,} child rows against {small.parts:,}"
    yield at_most(title, took["large"], took["small"], 2)


def main(seeds: list[int]) -> None:
    async def show(server: Server) -> None:
        async for figure in _rates(server, seeds):
            print(row(figure))

    with Server(SERVER_SETTINGS) as server:
        asyncio.run(show(server))


if __name__ == "__main__":
    typer.run(main)
