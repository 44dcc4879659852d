"""What the triggers take from the throughput of a load that does nothing but watched writes."""

import os
import re
import subprocess
from collections.abc import AsyncIterator
from functools import partial

from benchmarks.results import Figure, medians
from benchmarks.watching.forum import CAUSES, WATCH, Forum, seeded
from scanner.demo.server import Server
from scanner.plan.watches import CAPACITY

_CLIENTS, _SECONDS = 8, 3


def _pgbench(forum: Forum) -> tuple[int, float]:
    """How many transactions it made, and how many a second."""
    server, script = forum.rig.server, forum.statement("post", member=":member")
    (server.folder / "post").write_text(f"\\set member random(1, {forum.rows})\n{script}\n")
    report = subprocess.run(
        [
            *(server.binaries / "pgbench", "--no-vacuum", "--file=post", "--username=postgres"),
            *(f"--client={_CLIENTS}", f"--time={_SECONDS}"),
            *("--host=127.0.0.1", f"--port={server.port}", forum.rig.name),
        ],
        env=os.environ | {"PGPASSWORD": server.password},
        cwd=server.folder,
        capture_output=True,
        check=True,
        text=True,
    ).stdout
    count, rate = re.findall(r"(?:actually processed:|tps =) ([\d.]+)", report)
    return int(count), float(rate)


async def _alone(forum: Forum, keys: str) -> float:
    await forum.install(keys)
    count, rate = _pgbench(forum)
    assert await forum.value("inbox") == (2 * count if keys else 0), "a full inbox costs less"
    return rate


async def _beside_a_daemon(forum: Forum) -> float:
    await forum.install(WATCH)
    async with forum.daemon():
        count, rate = _pgbench(forum)
    assert await forum.value("inbox") < 2 * count < CAPACITY
    return rate


async def watch_cost(server: Server, rows: int, runs: int) -> AsyncIterator[Figure]:
    async with seeded(server, rows // 10) as forum:
        watched = {
            "Watching: pgbench's write throughput, against unwatched": partial(
                _alone, forum, WATCH
            ),
            "The same with `causes`": partial(_alone, forum, CAUSES),
            "The same without `causes`, beside a daemon at default settings": partial(
                _beside_a_daemon, forum
            ),
        }
        await _alone(forum, "")  # the first updates find every page full
        rates = await medians(2 * runs - 1, {"plain": partial(_alone, forum, ""), **watched})
    for title in watched:
        ours, plain = rates[title], rates["plain"]
        result = f"**{ours / plain:.0%}** ({ours:,.0f} against {plain:,.0f} transactions/s)"
        yield Figure(title, result, "at least 85%", ours / plain >= 0.85)
