"""A reference's sweep, against the unpaged anti-join that finds the same orphans."""

import time
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

import asyncpg

from benchmarks.bench import Bench
from benchmarks.results import Figure, at_most, fastest, less, rounds
from benchmarks.rig import Rig
from scanner.db.sql import queries

SQL = queries("references", Path(__file__).parent)
_PROFILE = Path(__file__).with_name("references.toml")


async def references(bench: Bench) -> AsyncIterator[Figure]:
    rig, orphans = Rig(bench.server, bench.parts, "orphans"), bench.parts // 1000
    await rig.connect()
    await rig.do(SQL["schema"].format(rows=str(bench.parts)))
    await rig.do("vacuum analyze")
    rig.scanner("install", profile=_PROFILE)
    start_up = await rig.start_up("references", "comments", _PROFILE)

    async def restore() -> None:
        await rig.do(SQL["restore"].format(rows=str(bench.parts)))
        await rig.do("vacuum comments")

    async def sweep() -> float:
        await restore()
        process = rig.scanner("sweep", profile=_PROFILE)
        assert await rig.db.fetchval(str(SQL["written"])) == orphans
        return process.seconds

    async def unpaged(memory: str) -> float:
        await restore()
        connection = await asyncpg.connect(rig.url, server_settings={"work_mem": memory})
        began = time.perf_counter()
        found = await connection.fetch(str(SQL["anti_join"]))
        seconds = time.perf_counter() - began
        await connection.close()
        assert len(found) == orphans
        return seconds

    rivals = {memory: partial(unpaged, memory) for memory in ("4MB", "1GB")}
    took = await rounds(bench.runs, {"sweep": sweep, **rivals}, rivals)
    title = "A sweep that deletes one orphan in a thousand, against the unpaged anti-join"
    yield at_most(title, less(took["sweep"], start_up), took[fastest(took, rivals)], 1.5)
