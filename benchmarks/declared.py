"""Sweeps of declared values, against the best unpaged query that finds the same rows."""

import asyncio
import time
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import Self

import asyncpg

from benchmarks.results import Figure, at_most, medians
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
_PAGE_TARGETS = ("20ms", "50ms", "1s")


class Tables:
    def __init__(self, server: Server, rows: int) -> None:
        self.rig, self.rows = Rig(server, rows, "declared"), rows
        self.memory = 0.0

    async def create(self, *, whole: bool) -> Self:
        """Unless `whole`, the tables of the last two entries stay empty."""
        await self.rig.connect()
        await self.rig.do("set work_mem = '256MB'")
        await self.rig.do(SQL["schema"].format(rows=str(self.rows)))
        statements = str(SQL["more_schema"].format(rows=str(self.rows))).split(";")
        await self.rig.do(";".join(s for s in statements if whole or "insert" not in s))
        await self.rig.do("vacuum analyze")
        self.rig.scanner("install", profile=_PROFILE)
        return self

    async def damage(self, kind: str) -> None:
        await self.rig.do(SQL["forget"])
        await self.rig.do(SQL[kind])
        await self.rig.do("vacuum members, cards, daily_sales")

    async def start_up(self) -> float:
        await self.rig.do(SQL["forget"])
        await self.rig.do(SQL["pause"])
        return self.rig.scanner("sweep", "--source", "counts", profile=_PROFILE, code=1).seconds

    async def sweep(self, entry: str, damage: str, written: int, *flags: str) -> float:
        await self.damage(damage)
        began = time.perf_counter()
        process = self.rig.start("sweep", "--source", entry, *flags, profile=_PROFILE)
        while process.popen.poll() is None:
            self.memory = max(self.memory, process.peak_memory())
            await asyncio.sleep(0.01)
        seconds = time.perf_counter() - began
        assert process.popen.returncode == 0, process.log.read_text()[-2000:]
        assert await self.rig.db.fetchval(str(SQL["written"])) == written
        return seconds

    async def unpaged(self, name: str, damage: str, memory: str) -> float:
        await self.damage(damage)
        connection = await asyncpg.connect(self.rig.url, server_settings={"work_mem": memory})
        began = time.perf_counter()
        status = await connection.execute(str(SQL[name]))
        seconds = time.perf_counter() - began
        await connection.close()
        assert int(status.split()[-1]) in (self.rows // 1000, self.rows), status
        return seconds

    async def audit_one_owner(self) -> float:
        flags = ("--source", "counts", "--owner", "5001")
        process = self.rig.scanner("audit", *flags, profile=_PROFILE)
        (page,) = process.pages()
        return float(page["seconds"])


async def declared(server: Server, rows: int, runs: int) -> AsyncIterator[Figure]:
    tables = await Tables(server, rows).create(whole=True)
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
        sweeps = {
            target: partial(tables.sweep, entry, damage, rows // 1000, "--page-target", target)
            for target in _PAGE_TARGETS
        }
        took = await medians(runs, {"start": tables.start_up, **rivals, **sweeps})
        best = min(took[name] for name in rivals)
        ours = {target: took[target] - took["start"] for target in _PAGE_TARGETS}
        yield at_most(
            f"Declared: {title}, against the best unpaged query", ours["50ms"], best, goal
        )
        ratios = ", ".join(f"{seconds / best:.2f}x" for seconds in ours.values())
        yield Figure(f"The same with pages of {', '.join(_PAGE_TARGETS)}", ratios)

    took = await medians(
        runs,
        {
            "start": tables.start_up,
            "sweep": partial(tables.sweep, "fill", "empty_the_column", rows),
            "update": partial(tables.unpaged, "fill_the_column", "empty_the_column", "4MB"),
        },
    )
    title = "Filling a column that is wrong in every row, journal included, against one UPDATE"
    yield at_most(title, took["sweep"] - took["start"], took["update"], 4)


async def declared_scaling(server: Server, rows: int, runs: int) -> AsyncIterator[Figure]:
    """The middle size has its own tables, since filling a column has bloated the others."""
    sizes = (rows // 100, rows + 1000, rows * 10)
    tiny, middle, large = [await Tables(server, size).create(whole=False) for size in sizes]
    took = await medians(
        runs,
        {
            "start": middle.start_up,
            "middle": partial(middle.sweep, "counts", "damage_counts", middle.rows // 1000),
            "large": partial(large.sweep, "counts", "damage_counts", large.rows // 1000),
        },
    )
    ours, theirs = (
        (took[name] - took["start"]) / n * 1e6
        for name, n in (("large", large.rows), ("middle", middle.rows))
    )
    yield at_most("Declared: counts, ten times the rows: time per row", ours, theirs, 1.3, "µs")
    yield Figure(
        "The same: peak memory", f"{large.memory:.0f} MB", "under 100 MB", large.memory < 100
    )
    took = await medians(3 * runs, {"large": large.audit_one_owner, "tiny": tiny.audit_one_owner})
    title = f"The page of `audit --owner`, at {large.rows:,} rows against {tiny.rows:,}"
    yield at_most(title, took["large"] * 1000, took["tiny"] * 1000, 1.2, "ms")
