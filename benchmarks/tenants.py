"""A schema for each tenant, against the same rows in one table."""

from collections.abc import AsyncIterator
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.forum import SQL as FORUM
from benchmarks.forum import Forum, seeded
from benchmarks.idling import cpu_shares, idling
from benchmarks.results import Figure, at_most, less, rounds
from benchmarks.rig import Rig, until
from scanner.db.sql import queries

SQL = queries("tenants", Path(__file__).parent)
_ROWS, _POSTS = 1000, 3
_IDLE_SECONDS = 60  # the longest that the daemon goes without reading its status


class Tenants(Forum):
    """Its `rows` are those of one tenant."""

    def __init__(self, bench: Bench) -> None:
        super().__init__(Rig(bench.server, bench.parts, "tenants"), _ROWS, _POSTS)
        self.schemas = [f"tenant_{n:04}" for n in range(bench.parts // _ROWS)]

    async def create(self) -> None:
        await self.rig.connect()
        for schema in self.schemas:
            await self.rig.do(SQL["create"].format(schema=schema, tables=self.statement("schema")))
        await self.rig.do("vacuum analyze")
        await self.install(top='schemas = "tenant_*"')
        await self.rig.do("checkpoint")

    async def damage(self) -> int:
        await self.rig.do(";".join(str(SQL["damage"].format(schema=s)) for s in self.schemas))
        await self.rig.do(f"vacuum {', '.join(f'{schema}.members' for schema in self.schemas)}")
        return len(self.schemas)

    async def require_right(self) -> None:
        for schema in self.schemas:
            wrong = SQL["wrong"].format(schema=schema, posts=str(self.posts))
            assert not await self.rig.db.fetchval(str(wrong)), schema

    async def memory_of_a_sweeping_daemon(self) -> float:
        async def swept() -> bool:
            return bool(await self.rig.db.fetchval(str(SQL["swept"])) == len(self.schemas))

        await self.forget()
        await self.rig.do(FORUM["sweep_is_due"])
        await self.damage()
        async with self.daemon("--duty-cycle", "1") as daemon:
            await until(swept, daemon)
            await self.require_right()
            return daemon.peak_memory()


async def tenants(bench: Bench) -> AsyncIterator[Figure]:
    many = Tenants(bench)
    await many.create()
    one = await seeded(bench.server, bench.parts, _POSTS)
    await one.install()
    start_up = await one.start_up()  # what tenants add to it counts against them

    async def sweep(forum: Forum) -> float:
        return (await forum.sweep(await forum.damage())).seconds

    took = await rounds(bench.runs, {"one": lambda: sweep(one), "many": lambda: sweep(many)})
    await many.require_right()
    yield at_most(
        f"A sweep of {len(many.schemas):,} tenants of {_ROWS:,} rows, "
        f"against one table of {one.rows:,}",
        less(took["many"], start_up),
        less(took["one"], start_up),
        10,
    )

    pairs = [(forum.rig, forum.profile) for forum in (many, one)] * bench.runs
    async with idling(pairs, bench.window(10)) as idlers:
        shares = await cpu_shares(one.rig, idlers, bench.window(_IDLE_SECONDS))
        memory = max(idler.process.peak_memory() for idler in idlers[::2])
    cost = [(own + backends) * 1000 for own, backends in shares]
    title = "The same: the CPU of an idle daemon and its backends"
    yield at_most(title, cost[::2], cost[1::2], 2, "ms/s")

    memory = max(memory, await many.memory_of_a_sweeping_daemon())
    title = "The daemon's peak memory with those tenants, idle or sweeping"
    yield Figure(title, f"**{memory:.0f} MB**", "under 150 MB", memory < 150)
