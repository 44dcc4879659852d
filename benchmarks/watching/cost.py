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
_POST, _OWN = "--file=post", "--builtin=tpcb-like"
_ACCOUNTS = """
[[derived]]
table = "pgbench_accounts"
columns.abalance = '''
select coalesce(sum(delta), 0) from pgbench_history where aid = pgbench_accounts.aid'''
watch = { pgbench_history = "aid", pgbench_accounts = "aid" }
"""


def _run(forum: Forum, *arguments: str) -> str:
    server = forum.rig.server
    return subprocess.run(
        [
            *(str(server.binaries / "pgbench"), *arguments, "--username=postgres"),
            *("--host=127.0.0.1", f"--port={server.port}", forum.rig.name),
        ],
        env=os.environ | {"PGPASSWORD": server.password},
        cwd=server.folder,
        capture_output=True,
        check=True,
        text=True,
    ).stdout


def _pgbench(forum: Forum, script: str = _POST) -> tuple[int, float]:
    """How many transactions it made, and how many a second."""
    report = _run(forum, "--no-vacuum", script, f"--client={_CLIENTS}", f"--time={_SECONDS}")
    count, rate = re.findall(r"(?:actually processed:|tps =) ([\d.]+)", report)
    return int(count), float(rate)


async def _alone(forum: Forum, keys: str, script: str = _POST) -> float:
    await forum.install(keys)
    count, rate = _pgbench(forum, script)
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
        script = forum.statement("post", member=":member")
        (server.folder / "post").write_text(f"\\set member random(1, {forum.rows})\n{script}\n")
        _run(forum, "--initialize", "--scale=10")
        await forum.rig.do("create index on pgbench_history (aid)")
        own = {
            "Watching: pgbench's own load, against unwatched": partial(
                _alone, forum, _ACCOUNTS, _OWN
            )
        }
        posts = {
            "The same for a load whose every statement is watched": partial(_alone, forum, WATCH),
            "That load with `causes`": partial(_alone, forum, CAUSES),
            "That load beside a daemon at default settings": partial(_beside_a_daemon, forum),
        }
        for load, watched in ((_OWN, own), (_POST, posts)):
            plain = partial(_alone, forum, "", load)
            await plain()  # the first updates find every page full
            rates = await medians(2 * runs - 1, {"plain": plain, **watched})
            for title in watched:
                ours, theirs = rates[title], rates["plain"]
                result = (
                    f"**{ours / theirs:.0%}** ({ours:,.0f} against {theirs:,.0f} transactions/s)"
                )
                yield Figure(title, result, "at least 85%", ours / theirs >= 0.85)
