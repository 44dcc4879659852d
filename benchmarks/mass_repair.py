"""What an application feels while the daemon rewrites the very counters that it increments."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.forum import SQL as FORUM
from benchmarks.forum import seeded
from benchmarks.pgbench import latencies
from benchmarks.results import Figure, at_most, p99, rounds
from scanner.db.sql import queries

SQL = queries("mass_repair", Path(__file__).parent)
_LEVELS = ("read committed", "repeatable read", "serializable")
_RATE, _SECONDS, _WARM_UP = 500, 7, 2
_MORE_ROUNDS = 3  # times the usual number, since a p99 is far noisier than a total
_ACTIVE = 30_000  # the members with the lowest keys, which is where the repair begins


async def mass_repair(bench: Bench) -> AsyncIterator[Figure]:
    forum = await seeded(bench.server, bench.parts)
    rig = forum.rig
    await forum.install('max_findings = "off"\n')

    async def break_every_count() -> None:
        await forum.forget()
        await rig.do(FORUM["sweep_is_due"])
        await rig.do(SQL["break_every_count"])
        await rig.do("vacuum members")

    def load(level: str, seconds: int = bench.window(_SECONDS)) -> float:
        script = SQL["post"].format(level=level, member=":member")
        (rig.server.folder / "post").write_text(f"\\set member random(1, {_ACTIVE})\n{script}\n")
        return p99(latencies(rig, _RATE, seconds, "--file=post", "--max-tries=1000"))

    async def alone(level: str) -> float:
        await break_every_count()
        return load(level)

    async def beside_the_daemon(level: str) -> float:
        await break_every_count()
        async with forum.daemon() as daemon:
            await asyncio.sleep(_WARM_UP)  # for its pages to reach their full size
            before = await forum.value("written")
            latency = load(level)
            assert await forum.value("written") > before, "nothing was repaired meanwhile"
            assert not daemon.events("sweep finished"), "the repair ended before the load did"
        assert not await rig.db.fetchval(str(SQL["lost_increments"]))
        return latency

    await break_every_count()
    await rig.do("checkpoint")
    load(_LEVELS[0], 2)  # so that the first round does not pay for each page's first write
    for level in _LEVELS:
        took = await rounds(
            bench.runs * _MORE_ROUNDS,
            {"alone": partial(alone, level), "beside": partial(beside_the_daemon, level)},
        )
        title = f"An application's p99 during a mass repair, against no scanner: {level.upper()}"
        yield at_most(title, took["beside"], took["alone"], 1.25, "ms")
