"""One daemon with a folder of 100 profiles, against one with a single profile."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from statistics import median
from typing import Self

from benchmarks.bench import Bench
from benchmarks.idling import idling, statement_rates
from benchmarks.results import Figure, at_most
from benchmarks.rig import Rig, until
from scanner.db.sql import queries

SQL = queries("profiles", Path(__file__).parent)
_MANY, _OWNERS = 100, 10
_IDLE_SECONDS = 60  # the longest that the daemon goes without reading its status
_CHANGES = 16  # in each round
_PROFILE = """name = "{name}"
owners.table = "{name}"
sources = [{{name = "all", table = "{name}", check = "{check}", every = "1h"}}]
repair.sql = "{repair}"
"""


class Profiles:
    """A database in which each profile has a table of its own, and all share a queue."""

    def __init__(self, bench: Bench, count: int) -> None:
        self.rig = Rig(bench.server, count, "profiles")
        self.folder = bench.server.folder / self.rig.name
        self.names = [f"app_{n}" for n in range(count)]

    async def create(self) -> Self:
        await self.rig.connect()
        await self.rig.do(SQL["jobs"])
        self.folder.mkdir()
        for name in self.names:
            await self.rig.do(SQL["tables"].format(name=name, owners=str(_OWNERS)))
            repair = SQL["repair"].format(name=name)
            text = _PROFILE.format(name=name, check=SQL["check"], repair=repair)
            (self.folder / f"{name}.toml").write_text(text)
        await self.rig.do("vacuum analyze")
        self.rig.scanner("install", profile=self.folder)
        self.rig.scanner("sweep", profile=self.folder)
        return self

    async def deliver_change(self, name: str) -> float:
        """From the commit of a change until every owner of that profile has a job."""

        async def delivered() -> bool:
            return bool(await self.rig.db.fetchval(str(SQL["delivered"]), name) == _OWNERS)

        await self.rig.db.execute(str(SQL["change"]), name)
        began = time.perf_counter()
        await until(delivered, every=0.01, patience=60)
        seconds = time.perf_counter() - began
        await self.rig.do(SQL["forget"])
        return seconds

    async def median_delivery(self, pauses: Sequence[float], dice: random.Random) -> float:
        took = []
        for pause in pauses:
            await asyncio.sleep(pause)
            took.append(await self.deliver_change(dice.choice(self.names)))
        return median(took)


async def idle_statements(bench: Bench) -> AsyncIterator[Figure]:
    both = [await Profiles(bench, count).create() for count in (_MANY, 1)]
    for it in both:
        await it.rig.do(SQL["log_statements"].format(database=it.rig.name))
    pairs = [(it.rig, it.folder) for it in both] * bench.runs
    async with idling(pairs, bench.window(5)) as idlers:
        rates = await statement_rates(bench.server.log, idlers, bench.window(_IDLE_SECONDS))
    title = f"Statements that an idle daemon sends, {_MANY} profiles against one"
    yield at_most(title, rates[::2], rates[1::2], 2, "a second")


async def catalog_latency(bench: Bench) -> AsyncIterator[Figure]:
    both = [await Profiles(bench, count).create() for count in (_MANY, 1)]
    dice, changes, medians = random.Random(1), bench.window(_CHANGES), []
    async with idling([(it.rig, it.folder) for it in both], bench.window(3)):
        for _ in range(bench.runs):
            # The daemon asks for work once a second. The pauses cover that second evenly.
            pauses = [(n + dice.random()) / changes for n in range(changes)]
            dice.shuffle(pauses)
            medians.append(await asyncio.gather(*(it.median_delivery(pauses, dice) for it in both)))
    many, one = zip(*medians, strict=True)
    title = f"Time to deliver a catalog change, {_MANY} profiles against one"
    yield at_most(f"{title}, over {changes * bench.runs} changes", many, one, 1.5)
