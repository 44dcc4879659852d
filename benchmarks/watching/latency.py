"""The time from a write that causes drift until another client sees it repaired."""

import asyncio
import random
import time
from collections.abc import AsyncIterator
from statistics import median

import asyncpg

from benchmarks.bench import Bench
from benchmarks.forum import SQL, WATCH, Forum, seeded
from benchmarks.results import Figure, at_most, p99

_DRIFTS, _RATE = 100, 20  # in each run, and a second
_POLL = 0.01
_SWEEP_WARM_UP = 3  # seconds, for its pages to reach their full size


async def latencies(forum: Forum, dice: random.Random) -> list[float]:
    committed: dict[int, float] = {}
    took: list[float] = []
    writer = await asyncpg.connect(forum.rig.url)

    async def break_some() -> None:
        for member in dice.sample(range(1, forum.rows + 1), _DRIFTS):
            await asyncio.sleep(dice.expovariate(_RATE))
            await writer.execute(str(SQL["uncounted_post"]), member)
            committed[member] = time.perf_counter()

    async with asyncio.timeout(600), asyncio.TaskGroup() as tasks:
        tasks.create_task(break_some())
        while len(took) < _DRIFTS:
            await asyncio.sleep(_POLL)
            for (member,) in await forum.rig.db.fetch(str(SQL["right"]), list(committed)):
                took.append(time.perf_counter() - committed.pop(member))
    await writer.close()
    return took


async def _run(forum: Forum, dice: random.Random, *, sweeping: bool = False) -> list[float]:
    await forum.install(WATCH + 'every = "0s"\n' * sweeping)
    async with forum.daemon():
        await asyncio.sleep(_SWEEP_WARM_UP * sweeping)
        before = await forum.value("swept")
        took = await latencies(forum, dice)
        assert (await forum.value("swept") > before) == sweeping
    return took


async def watch_latency(bench: Bench) -> AsyncIterator[Figure]:
    dice = random.Random(1)
    tiny = await bench.shared(seeded, bench.parts // 100, 1)
    large = await bench.shared(seeded, bench.parts * 10, 1)
    few, many, swept = [], [], []
    for _ in range(bench.runs):
        few.append(await _run(tiny, dice))
        many.append(await _run(large, dice))
        swept.append(await _run(large, dice, sweeping=True))
    every = [seconds for run in few for seconds in run]
    yield Figure(
        f"Watching: from a commit to its repair at default settings, p99 of {len(every)}",
        f"**{p99(every):.2f} s** (median {median(every):.2f} s)",
        "at most 3 s",
        p99(every) <= 3,
    )
    small, resting, sweeping = ([p99(run) for run in runs] for runs in (few, many, swept))
    title = f"The same at {large.rows:,} rows, against {tiny.rows:,}"
    yield at_most(title, resting, small, 1.5)
    title = f"The same while those {large.rows:,} are swept, against no sweep"
    yield at_most(title, sweeping, resting, 1.5)
