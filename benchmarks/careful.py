"""What `careful` costs a sweep and a watch, and the memory of the findings that it holds back."""

import random
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.bench import Bench
from benchmarks.forum import QUERY_FORM, WATCH, Forum, seeded
from benchmarks.results import Contender, Figure, at_most, less, p99, rounds
from benchmarks.watching.latency import latencies
from scanner.db.sql import queries
from scanner.profile.sources import FIRST_WAIT

SQL = queries("careful", Path(__file__).parent)
_CAREFUL = "careful = true\n"
_FEW, _MANY = 3, 30  # wrong rows in each hundred


async def _accept(forum: Forum, keys: str = "") -> None:
    """Only a real sweep does, and not the one that `forget` makes up."""
    await forum.install(keys, QUERY_FORM, _CAREFUL)
    await forum.sweep(0)
    assert await forum.rig.db.fetchval(str(SQL["accepted"]))


async def _sweeps(forum: Forum, runs: int) -> AsyncIterator[Figure]:
    plain = Forum(forum.rig, forum.rows, forum.posts)
    plain.profile = forum.profile.with_stem("plain")
    await plain.install(form=QUERY_FORM)
    await _accept(forum)
    start_up = await plain.start_up()

    async def sweep(which: Forum, damaged: bool) -> float:
        return (await which.sweep(await which.damage() if damaged else 0)).seconds - start_up

    def both(damaged: bool) -> dict[str, Contender]:
        return {"plain": partial(sweep, plain, damaged), "careful": partial(sweep, forum, damaged)}

    took = await rounds(runs, both(damaged=False))
    title = f"A careful sweep of {forum.rows:,} right counts, against a plain one"
    yield at_most(title, took["careful"], took["plain"], 1.1)
    took = await rounds(runs, both(damaged=True))
    assert await forum.rig.db.fetchval(str(SQL["learned_wait"])) is None
    title = f"The same with one in a thousand wrong, less its wait of {FIRST_WAIT:g} s"
    yield at_most(title, less(took["careful"], FIRST_WAIT), took["plain"], 1.1)


async def _watching(forum: Forum, runs: int) -> Figure:
    dice, took = random.Random(1), []
    await _accept(forum, WATCH)
    async with forum.daemon():
        for _ in range(runs):
            took += await latencies(forum, dice)
    return Figure(
        f"Watching under `careful`: from a commit to its repair, p99 of {len(took)}",
        f"**{p99(took):.2f} s** (median {median(took):.2f} s, longest {max(took):.2f} s)",
        "at most 4 s",
        p99(took) <= 4,
    )


async def _memory(forum: Forum) -> Figure:
    """One round, since a peak hardly varies. A new definition writes nothing until a sweep ends."""
    await forum.install('max_findings = "50%"\n', QUERY_FORM, _CAREFUL)
    few, many = (forum.rows * percent // 100 for percent in (_FEW, _MANY))
    peaks, seconds = {}, {}
    for percent, findings in ((_FEW, few), (_MANY, many)):
        await forum.rig.do(SQL["make_definitions_new"])
        await forum.rig.db.execute(str(SQL["scatter_drift"]), percent)
        await forum.rig.do("vacuum members")
        process = await forum.sweep(findings)
        assert await forum.rig.db.fetchval(str(SQL["written_after_the_sweep"])) == findings
        peaks[findings], seconds[findings] = process.memory, process.seconds
    ratio = peaks[many] / peaks[few]
    return Figure(
        f"Peak memory of `sweep` with {many:,} findings waiting at once, against {few:,}",
        f"**{ratio:.2f}x** ({peaks[many]:.1f} MB against {peaks[few]:.1f} MB; "
        f"they took {seconds[many]:.0f} s and {seconds[few]:.0f} s)",
        "at most 1.1x, under 100 MB",
        ratio <= 1.1 and peaks[many] < 100,
    )


async def careful(bench: Bench) -> AsyncIterator[Figure]:
    forum = await seeded(bench.server, bench.parts)
    async for figure in _sweeps(forum, bench.runs):
        yield figure
    yield await _watching(forum, bench.runs)
    yield await _memory(forum)
