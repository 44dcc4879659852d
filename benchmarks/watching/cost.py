"""What the triggers take from the throughput of a load that does nothing but watched writes."""

import re
from collections.abc import AsyncIterator
from functools import partial
from statistics import median

from benchmarks.bench import Bench
from benchmarks.forum import CAUSES, WATCH, Forum, seeded
from benchmarks.pgbench import pgbench
from benchmarks.results import Figure, compared, ratios, rounds
from scanner.install.watches import CAPACITY

_CLIENTS, _SECONDS = 8, 2
_POST, _OWN = "--file=post", "--builtin=tpcb-like"
_FOUR_MORE = "".join(
    f"""
[[derived]]
name = "{name}"
table = "members"
columns.visits = "select count(*) from posts where {column} = members.id"
watch = {{ posts = "{column}", members = "id" }}
action = "report"
"""
    for name, column in zip("abcd", ["member_id", "member_id", "likes", "likes"], strict=True)
)
_ACCOUNTS = """
[[derived]]
table = "pgbench_accounts"
columns.abalance = '''
select coalesce(sum(delta), 0) from pgbench_history where aid = pgbench_accounts.aid'''
watch = { pgbench_history = "aid", pgbench_accounts = "aid" }
"""


def _pgbench(forum: Forum, script: str = _POST) -> tuple[int, float]:
    """How many transactions it made, and how many a second."""
    report = pgbench(forum.rig, "--no-vacuum", script, f"--client={_CLIENTS}", f"--time={_SECONDS}")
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


async def watch_cost(bench: Bench) -> AsyncIterator[Figure]:
    forum = await seeded(bench.server, bench.parts // 10)
    script = forum.statement("post", member=":member")
    (bench.server.folder / "post").write_text(f"\\set member random(1, {forum.rows})\n{script}\n")
    pgbench(forum.rig, "--initialize", "--scale=10")
    await forum.rig.do("create index on pgbench_history (aid)")
    own = {
        "Watching: pgbench's own load, against unwatched": partial(_alone, forum, _ACCOUNTS, _OWN)
    }
    posts = {
        "The same for a load whose every statement is watched": partial(_alone, forum, WATCH),
        "That load with `causes`": partial(_alone, forum, CAUSES),
        "That load beside a daemon at default settings": partial(_beside_a_daemon, forum),
    }
    for load, watched in ((_OWN, own), (_POST, posts)):
        plain = partial(_alone, forum, "", load)
        await plain()  # the first updates find every page full
        rates = await rounds(bench.runs + 2, {"plain": plain, **watched})
        for title in watched:
            ours, theirs = rates[title], rates["plain"]
            result = compared(ours, theirs, "a second", "{:.0%}")
            yield Figure(title, result, "at least 85%", median(ratios(ours, theirs)) >= 0.85)

    # With nothing to wait for, all that a trigger costs comes out of the throughput.
    await _set_fsync(forum, "off")
    contenders = {
        "plain": partial(_alone, forum, ""),
        "one": partial(_alone, forum, WATCH),
        "five": partial(_alone, forum, WATCH + _FOUR_MORE),
    }
    rates = await rounds(bench.runs + 2, contenders)
    await _set_fsync(forum, "on")
    yield Figure(
        "That load with `fsync` off", compared(rates["one"], rates["plain"], "a second", "{:.0%}")
    )
    yield Figure(
        "The same with five entries on those tables, against one",
        compared(rates["five"], rates["one"], "a second", "{:.0%}"),
        "at least 90%",
        median(ratios(rates["five"], rates["one"])) >= 0.9,
    )


async def _set_fsync(forum: Forum, value: str) -> None:
    await forum.rig.do(f"alter system set fsync = {value}")
    await forum.rig.do("select pg_reload_conf()")
