"""What the daemon costs the stats application, at work and at rest."""

import asyncio
from collections.abc import AsyncIterator

from benchmarks.bench import Bench
from benchmarks.idling import cpu_shares, idling
from benchmarks.pgbench import latencies
from benchmarks.results import Figure, at_most, p99, rounds, spread
from benchmarks.rig import SQL

_RATE, _SECONDS, _WARM_UP = 400, 8, 4
_IDLE_SECONDS = 20


async def under_load(bench: Bench) -> AsyncIterator[Figure]:
    rig, busy = await bench.stats(), []
    for name in ("read_stats", "save_session"):
        script = f"\\set n random(0, {rig.parts // 10 - 1})\n{SQL[name].format(n=':n')}\n"
        (rig.server.folder / name).write_text(script)

    def load() -> float:
        scripts = ("--file=read_stats@4", "--file=save_session@1")
        return p99(latencies(rig, _RATE, bench.window(_SECONDS), *scripts))

    async def alone() -> float:
        await rig.forget()
        return load()

    async def beside_the_daemon() -> float:
        await rig.forget()
        restless = rig.profile(r"^\[\[sources\]\]$", '[[sources]]\nevery = "0s"')
        async with rig.daemon(profile=restless) as daemon:
            await daemon.ready()
            await asyncio.sleep(_WARM_UP)  # for its pages to reach their full size
            latency = load()
        # The last page's rest is not in the span, so neither is that page.
        *pages, last = daemon.events("page")
        span = daemon.moment("page", -1) - last["seconds"] - daemon.moment("ready", 0)
        busy.append(sum(page["seconds"] for page in pages) / span)
        return latency

    load()  # so that the first round does not pay for each page's first write since a checkpoint
    took = await rounds(bench.runs, {"alone": alone, "beside": beside_the_daemon})
    measure = "An application's p99 during sweeps at default pace, against no scanner"
    yield at_most(measure, took["beside"], took["alone"], 1.25, "ms")
    share = spread(busy, "{:.1%}")
    yield Figure("The time in pages meanwhile", share, "at most 10%", max(busy) <= 0.1)


async def idle(bench: Bench) -> AsyncIterator[Figure]:
    rig = await bench.stats()
    await rig.forget()
    async with idling([(rig, rig.profile())], bench.window(5)) as idlers:
        writes = -await rig.value("next_transaction")
        ((own, backends),) = await cpu_shares(rig, idlers, bench.window(_IDLE_SECONDS))
        writes += await rig.value("next_transaction")
    result = f"**{own:.2%}** of a core, and {backends:.2%} in PostgreSQL; {writes} writes"
    yield Figure("An idle daemon", result, "under 1%, no writes", own < 0.01 and not writes)
