"""Sweeps of declared values, against the best unpaged query that finds the same rows."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Self

import asyncpg

from benchmarks.bench import Bench
from benchmarks.results import Figure, at_most, compared, fastest, less, rounds
from benchmarks.rig import Rig
from scanner.db.sql import queries
from scanner.demo.server import Server

SQL = queries("declared", Path(__file__).parent)
_PROFILE = Path(__file__).with_name("declared.toml")
# Each entry: what it measures, the name of its damage and of its rivals, and its goal.
_ENTRIES = {
    "counts": ("counts", "counts", 1.5),
    "missing": ("missing rows", "missing", 1.5),
    "sums": ("sums", "sums", 2),
    "daily": ("a daily rollup", "daily", 2),
    "column": ("counts in the column form", "counts", 2),
}


class Tables:
    def __init__(self, server: Server, rows: int) -> None:
        self.rig, self.rows = Rig(server, rows, "declared"), rows

    async def create(self) -> Self:
        await self.rig.connect()
        await self.rig.do("set work_mem = '256MB'")
        await self.rig.do(SQL["schema"].format(rows=str(self.rows)))
        await self.rig.do("vacuum analyze")
        self.rig.scanner("install", profile=_PROFILE)
        await self.rig.do("checkpoint")
        return self

    async def damage(self, kind: str) -> None:
        await self.rig.do(SQL["forget"])
        await self.rig.do(SQL[kind])
        await self.rig.do("vacuum members, cards, daily_sales")

    async def start_up(self) -> float:
        return await self.rig.start_up("declared", "counts", _PROFILE)

    async def sweep(self, entry: str, damage: str, written: int, *flags: str) -> float:
        await self.damage(damage)
        process = self.rig.scanner("sweep", "--source", entry, *flags, profile=_PROFILE)
        assert await self.rig.db.fetchval(str(SQL["written"])) == written
        return process.seconds

    async def unpaged(self, name: str, damage: str, memory: str, workers: int = 0) -> float:
        await self.damage(damage)
        settings = {"work_mem": memory, "max_parallel_workers_per_gather": str(workers)}
        connection = await asyncpg.connect(self.rig.url, server_settings=settings)
        began = time.perf_counter()
        status = await connection.execute(str(SQL[name]))
        seconds = time.perf_counter() - began
        await connection.close()
        assert int(status.split()[-1]) in (self.rows // 1000, self.rows), status
        return seconds


def _rivals(tables: Tables, kind: str, damage: str) -> dict[str, Callable[[], Awaitable[float]]]:
    ways = ((f"join_{kind}", "4MB"), (f"join_{kind}", "1GB"), (f"probe_{kind}", "4MB"))
    return {
        f"{name} {memory} {workers}": partial(tables.unpaged, name, damage, memory, workers)
        for name, memory in ways
        for workers in (0, 2)
        if name in SQL
    }


async def jobs(bench: Bench) -> AsyncIterator[Figure]:
    tables = await Tables(bench.server, bench.parts).create()
    start_up, rivals = await tables.start_up(), _rivals(tables, "counts", "damage_counts")
    sweep = partial(tables.sweep, "counts", "damage_counts", tables.rows // 1000, "--jobs")
    sweeps = {jobs: partial(sweep, jobs) for jobs in "12"}
    took = await rounds(bench.runs, {**sweeps, **rivals}, rivals)
    one, two = (less(took[jobs], start_up) for jobs in "12")
    title = "A sweep of counts with `--jobs 2`, against the best unpaged query"
    yield at_most(title, two, took[fastest(took, rivals)], 0.7)
    yield Figure("The same, against one job", compared(two, one))


async def declared(bench: Bench) -> AsyncIterator[Figure]:
    tables = await Tables(bench.server, bench.parts).create()
    start_up = await tables.start_up()
    for entry, (title, kind, goal) in _ENTRIES.items():
        damage = f"damage_{kind}"
        rivals = _rivals(tables, kind, damage)
        sweep = partial(tables.sweep, entry, damage, tables.rows // 1000)
        took = await rounds(bench.runs, {"sweep": sweep, **rivals}, rivals)
        ours, best = less(took["sweep"], start_up), took[fastest(took, rivals)]
        yield at_most(f"A sweep of {title}, against the best unpaged query", ours, best, goal)


async def fill(bench: Bench) -> AsyncIterator[Figure]:
    tables = await Tables(bench.server, bench.parts // 5).create()
    start_up = await tables.start_up()
    sizes: dict[str, list[float]] = {"journal": [], "table": []}

    async def sweep() -> float:
        seconds = await tables.sweep("fill", "empty_the_column", tables.rows)
        (row,) = await tables.rig.db.fetch(str(SQL["sizes"]))
        for name, size in row.items():
            sizes[name].append(size / 1e6)
        return seconds

    update = partial(tables.unpaged, "fill_the_column", "empty_the_column", "4MB")
    took = await rounds(bench.runs, {"sweep": sweep, "update": update})
    title = f"Filling a column in all of {tables.rows:,} rows, journal included, against one UPDATE"
    yield at_most(title, less(took["sweep"], start_up), took["update"], 2)
    title = "The journal of that fill, against the table's rows"
    yield at_most(title, sizes["journal"], sizes["table"], 0.5, "MB")
