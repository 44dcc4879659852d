"""The reference application with the `stats` profile installed."""

from scanner.demo.application import Application
from scanner.demo.recompute import wrong_users
from tests.support.lanes import source_page


class Stats:
    @classmethod
    async def create(cls, db, engines):
        self = cls()
        self.db, self.app = db, Application(db.connection)
        if not await db.fetchval("select to_regclass('stats_jobs')"):  # its template may have it
            await self.app.create()
        self.engine = await engines.open(db, "stats")
        return self

    async def users(self, count, sessions=3, seed="test"):
        return sorted(await self.app.generate(seed, count, sessions))

    async def inflict(self, kind, who):
        await self.app.ask("inflict", kind=kind, who=who)

    async def page(self, source, size=50):
        return await source_page(self.engine.database, self.engine.binding, {source: size})

    async def sweep(self, *sources, size=500):
        for source in sources or self.engine.binding.profile.source_names:
            while not (page := await self.page(source, size)).finished_sweep:
                assert page.status == "ok", page

    async def fan_out(self, size=50):
        while (await self.engine.rollover(size=size))["catalog"]["outcome"] != "idle":
            pass

    async def requested(self, reason=None):
        return await self.db.column(
            "select user_id from stats_jobs where reason = coalesce($1, reason) order by 1", reason
        )

    async def wrong(self):
        return await wrong_users(self.app)

    async def hold(self, statement, *arguments):
        """Run the statement in another connection's transaction, and leave that open."""
        other = await self.db.connect()
        await other.execute("begin")
        await other.execute(statement, *arguments)
        return other

    async def dump(self, *tables):
        """The rows as text, with the versions that any write would change."""
        query = "select t::text || xmin::text from {} t order by 1"
        return [await self.db.column(query.format(table)) for table in tables]
