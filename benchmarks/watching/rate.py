"""How fast one daemon at full duty works off an inbox."""

import time
from collections.abc import AsyncIterator
from functools import partial
from statistics import median

from benchmarks.bench import Bench
from benchmarks.forum import WATCH, Forum, seeded
from benchmarks.results import Figure, rounds, spread
from scanner.install.watches import CAPACITY


async def _rate(forum: Forum, owners: int, each: int) -> float:
    await forum.forget()
    await forum.rig.do(forum.statement("touch", owners=str(owners), each=str(each)))
    await forum.rig.do("vacuum analyze members")
    damaged = await forum.value("damaged")
    assert await forum.value("inbox") == owners // each
    async with forum.daemon("--duty-cycle", "1") as daemon:
        await forum.worked_off()
        seconds = time.time() - daemon.moment("ready", 0)
    assert await forum.value("written") == damaged
    assert not (await forum.value("damaged") or await forum.value("swept"))
    return owners / seconds


async def watch_rate(bench: Bench) -> AsyncIterator[Figure]:
    owners = min(bench.parts // 2000 * 100, CAPACITY // 2)
    forum = await seeded(bench.server, bench.parts)
    await forum.install(WATCH)
    contenders = {
        "Watching: touched owners that a daemon works off in a second, one to a statement": partial(
            _rate, forum, owners, 1
        ),
        "The same, 100 to a statement": partial(_rate, forum, 3 * owners, 100),
    }
    rates = await rounds(bench.runs, contenders)
    for title, rate in rates.items():
        result = spread(rate, "{:,.0f}")
        yield Figure(title, result, "at least 10,000", median(rate) >= 10_000)
