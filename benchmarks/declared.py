"""Sweeps of declared values, against the best unpaged query that finds the same rows."""

import time
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import Self

import asyncpg

from benchmarks.bench import Bench
from benchmarks.results import Figure, at_most, fastest, less, rounds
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

    async def sweep(self, entry: str, damage: str, written: int) -> float:
        await self.damage(damage)
        process = self.rig.scanner("sweep", "--source", entry, profile=_PROFILE)
        assert await self.rig.db.fetchval(str(SQL["written"])) == written
        return process.seconds

    async def unpaged(self, name: str, damage: str, memory: str) -> float:
        await self.damage(damage)
        connection = await asyncpg.connect(self.rig.url, server_settings={"work_mem": memory})
        began = time.perf_counter()
        status = await connection.execute(str(SQL[name]))
        seconds = time.perf_counter() - began
        await connection.close()
        assert int(status.split()[-1]) in (self.rows // 1000, self.rows), status
        return seconds


async def declared(bench: Bench) -> AsyncIterator[Figure]:
    tables = await Tables(bench.server, bench.parts).create()
    start_up = await tables.start_up()
    for entry, (title, kind, goal) in _ENTRIES.items():
        damage = f"damage_{kind}"
        rivals = {
            f"{name} {memory}": partial(tables.unpaged, name, damage, memory)
            for name, memory in (
                (f"join_{kind}", "4MB"),
                (f"join_{kind}", "1GB"),
                (f"probe_{kind}", "4MB"),
            )
            if name in SQL
        }
        sweep = partial(tables.sweep, entry, damage, tables.rows // 1000)
        took = await rounds(bench.runs, {"sweep": sweep, **rivals}, rivals)
        ours, best = less(took["sweep"], start_up), took[fastest(took, rivals)]
        yield at_most(f"A sweep of {title}, against the best unpaged query", ours, best, goal)


async def fill(bench: Bench) -> AsyncIterator[Figure]:
    tables = await Tables(bench.server, bench.parts // 5).create()
    start_up = await tables.start_up()
    took = await rounds(
        bench.runs,
        {
            "sweep": partial(tables.sweep, "fill", "empty_the_column", tables.rows),
            "update": partial(tables.unpaged, "fill_the_column", "empty_the_column", "4MB"),
        },
    )
    title = f"Filling a column in all of {tables.rows:,} rows, journal included, against one UPDATE"
    yield at_most(title, less(took["sweep"], start_up), took["update"], 4)
