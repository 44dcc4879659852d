"""What the daemon costs the application, at work and at rest."""

import asyncio
import os
import subprocess
from collections.abc import AsyncIterator
from pathlib import Path

from benchmarks.results import Figure, at_most, medians, p99
from benchmarks.rig import SQL, Rig, until

_RATE, _SECONDS = 400, 10
_IDLE_SECONDS = 30


async def under_load(rig: Rig, runs: int) -> AsyncIterator[Figure]:
    folder, busy = rig.server.folder, []
    for name in ("read_stats", "save_session"):
        script = SQL[name].format(n=":n")
        (folder / name).write_text(f"\\set n random(0, {rig.parts // 10 - 1})\n{script}\n")

    async def alone() -> float:
        await rig.forget()
        return await load()

    async def load() -> float:
        subprocess.run(
            [
                *(rig.server.binaries / "pgbench", "--no-vacuum", "--client=8", "--random-seed=1"),
                *(f"--rate={_RATE}", f"--time={_SECONDS}", "--log", "--log-prefix=latency"),
                *("--file=read_stats@4", "--file=save_session@1", "--username=postgres"),
                *("--host=127.0.0.1", f"--port={rig.server.port}", rig.name),
            ],
            env=os.environ | {"PGPASSWORD": rig.server.password},
            cwd=folder,
            capture_output=True,
            check=True,
        )
        (log,) = folder.glob("latency.*")
        latencies = [int(line.split()[2]) / 1000 for line in log.read_text().splitlines()]
        log.unlink()
        return p99(latencies)

    async def beside_the_daemon() -> float:
        await rig.forget()
        restless = rig.profile(r"^\[\[sources\]\]$", '[[sources]]\nevery = "0s"')
        async with rig.daemon(profile=restless) as daemon:
            await asyncio.sleep(10)  # for its pages to reach their full size
            latency = await load()
        span = daemon.moment("page", -1) - daemon.moment("ready", 0)
        busy.append(sum(page["seconds"] for page in daemon.events("page")) / span)
        return latency

    took = await medians(runs, {"alone": alone, "beside": beside_the_daemon})
    measure = "An application's p99 during sweeps at default pace, against no scanner"
    yield at_most(measure, took["beside"], took["alone"], 1.25, "ms")
    yield Figure("The time in pages meanwhile", f"{max(busy):.1%}", "at most 10%", max(busy) <= 0.1)


async def idle(rig: Rig) -> AsyncIterator[Figure]:
    await rig.forget()
    await rig.do(SQL["rest_sources"])
    async with rig.daemon(level="info") as daemon:

        async def ready() -> bool:
            return bool(daemon.events("ready"))

        await until(ready)
        await asyncio.sleep(5)
        pids = [daemon.popen.pid, *(row[0] for row in await rig.db.fetch(str(SQL["backends"])))]
        before, writes = list(map(_cpu_seconds, pids)), -await rig.value("next_transaction")
        await asyncio.sleep(_IDLE_SECONDS)
        own, *backends = (
            (_cpu_seconds(pid) - used) / _IDLE_SECONDS
            for pid, used in zip(pids, before, strict=True)
        )
        writes += await rig.value("next_transaction")
    result = f"**{own:.2%}** of a core, and {sum(backends):.2%} in PostgreSQL; {writes} writes"
    yield Figure("An idle daemon", result, "under 1%, no writes", own < 0.01 and not writes)


def _cpu_seconds(pid: int) -> float:
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
