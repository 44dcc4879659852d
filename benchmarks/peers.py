"""`scanner sweep` beside what teams run today: a recount UPDATE, and a materialized view."""

import asyncio
import random
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import asyncpg

from benchmarks.bench import Bench
from benchmarks.forum import QUERY_FORM, Forum, seeded
from benchmarks.results import Contender, Figure, compared, fastest, rounds, spread
from scanner.db.sql import queries

SQL = queries("peers", Path(__file__).parent)
_CLIENTS, _PAUSE = 4, 0.02
_ON_WRONG_ROWS = 0.1  # of the visits. Drift comes from writes, so it is found on active members.
_UPDATES = (
    ("update_by_join", "4MB"),
    ("update_by_subquery", "4MB"),
    ("update_by_difference", "4MB"),
    ("update_by_difference", "1GB"),
)
_REFRESHES = (("refresh", "4MB"), ("refresh", "1GB"))


class Race:
    """Each contender starts with the same counts wrong, and must end with every count right."""

    def __init__(self, forum: Forum) -> None:
        self.forum = forum
        self.waits: dict[str, list[float]] = defaultdict(list)  # each run's longest, in ms

    def sql(self, name: str, **parts: str) -> str:
        return str(SQL[name].format(recount=SQL["recount"], rows=str(self.forum.rows), **parts))

    async def sweep(self) -> float:
        async def run() -> float:
            return (await self.forum.sweep(self.forum.rows // 1000)).seconds

        return await self._timed("sweep", "members", run)

    async def statement(self, name: str, memory: str) -> float:
        async def run() -> float:
            began = time.perf_counter()
            settings = {"work_mem": memory}
            connection = await asyncpg.connect(self.forum.rig.url, server_settings=settings)
            status = await connection.execute(self.sql(name))
            await connection.close()
            assert name == "refresh" or status == f"UPDATE {self.forum.rows // 1000}", status
            return time.perf_counter() - began

        counts = "member_counts" if name == "refresh" else "members"
        return await self._timed(f"{name} {memory}", counts, run)

    async def nothing(self) -> float:
        async with self._application("nothing", "members"):
            return await asyncio.sleep(2, 2.0)

    async def _timed(self, name: str, counts: str, run: Contender) -> float:
        rig = self.forum.rig
        await rig.do(self.sql("uncounted_posts"))
        await rig.do(self.sql("fall_behind"))
        await rig.do("vacuum members, posts, member_counts")
        async with self._application(name, counts):
            seconds = await run()
        right = await rig.db.fetchrow(self.sql("digest", counts=f"({SQL['recount']})"))
        assert await rig.db.fetchrow(self.sql("digest", counts=counts)) == right, name
        return seconds

    @asynccontextmanager
    async def _application(self, name: str, counts: str) -> AsyncIterator[None]:
        visit, rows, done = self.sql("visit", counts=counts), self.forum.rows, asyncio.Event()

        async def client(connection: "asyncpg.Connection[asyncpg.Record]", seed: int) -> float:
            dice, longest = random.Random(seed), 0.0
            while not done.is_set():
                step = 1000 if dice.random() < _ON_WRONG_ROWS else 1
                began = time.perf_counter()
                await connection.execute(visit, dice.randrange(step, rows + 1, step))
                longest = max(longest, time.perf_counter() - began)
                await asyncio.sleep(dice.expovariate(1 / _PAUSE))
            await connection.close()
            return longest

        connections = [await asyncpg.connect(self.forum.rig.url) for _ in range(_CLIENTS)]
        for connection in connections:
            await connection.execute(visit, 1)  # a backend's first statement is slow
        async with asyncio.TaskGroup() as tasks:
            clients = [tasks.create_task(client(c, n)) for n, c in enumerate(connections)]
            yield
            done.set()
        self.waits[name].append(max(task.result() for task in clients) * 1000)


async def peers(bench: Bench) -> AsyncIterator[Figure]:
    forum = await seeded(bench.server, bench.parts)
    race = Race(forum)
    await forum.rig.do(race.sql("view"))
    await forum.rig.do("vacuum analyze member_counts")
    await forum.install(form=QUERY_FORM)

    # A peer runs in the fastest of its forms, by one trial of each.
    contenders: dict[str, Contender] = {"nothing": race.nothing, "sweep": race.sweep}
    for forms in (_UPDATES, _REFRESHES):
        trials = {" ".join(form): partial(race.statement, *form) for form in forms}
        best = fastest(await rounds(1, trials), trials)
        contenders[best] = trials[best]
    race.waits.clear()
    took = await rounds(bench.runs, contenders)

    _, _, update, refresh = contenders
    titles = {update: "one recount `UPDATE`", refresh: "`REFRESH MATERIALIZED VIEW CONCURRENTLY`"}
    for name, title in titles.items():
        measure = f"Total time of `scanner sweep`, start-up included, against {title}"
        yield Figure(measure, compared(took["sweep"], took[name]))
    for name, title in {"sweep": "`scanner sweep`", **titles, "nothing": "none of them"}.items():
        measure = f"The application's longest wait beside {title}"
        yield Figure(measure, spread(race.waits[name], "{:,.0f} ms"))
