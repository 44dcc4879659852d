"""A watched schema, with the engine in the test's own process and a writer that may not wait."""

import uuid

import pytest

from scanner.db.database import Database
from scanner.db.transaction import Limits
from scanner.db.url import parse_target
from scanner.observe.reading import read_status
from scanner.runner.holds import Holds
from scanner.store.page import Status
from tests.declared.shop import COUNT, LIKES
from tests.support.lanes import recheck_page, source_page

WATCHED = COUNT | {"watch": {"likes": "post_id"}, "causes": True, "every": "1h"}
ROWS = """
insert into posts select n, 1 from generate_series(1, 9) n;
insert into likes (post_id) select generate_series(1, 9);
"""
POSTS = LIKES + ROWS
PARTITIONED = f"""
create table posts (id integer primary key, likes_count integer, title text);
create table likes (id serial, post_id integer) partition by range (post_id);
create table low partition of likes for values from (1) to (5);
create table high (gone text, post_id integer, id integer not null default 0)
    partition by list (post_id);
alter table high drop gone;
create table highest partition of high default;
alter table likes attach partition high for values from (5) to (9);
create table nine partition of likes for values from (9) to (10);
{ROWS}
"""
WRONG = """
select id from posts where likes_count <> (select count(*) from likes where post_id = posts.id)
order by id
"""


class Bench:
    def __init__(self, shop, engines):
        self.shop, self.db, self.engines = shop, shop.db, engines

    async def open(self, schema=POSTS, entry=WATCHED):
        """Install, and sweep once: for the next hour only a sweep that is owed can run."""
        await self.db.execute(schema)
        await self.install(entry)
        assert await self.sweep()
        self.writer = await self.connect()
        return self

    async def install(self, *entries):
        self.engine = await self.engines.open(self.db, self.shop.declare(*entries or [WATCHED]))

    async def connect(self):
        """The trigger would swallow a lock timeout, but not a statement's."""
        connection = await self.db.connect()
        await connection.execute("set statement_timeout = '30s'")
        return connection

    async def role(self):
        name = f"role_{uuid.uuid4().hex}"
        await self.db.execute(f"create role {name} login password '{self.db.server.password}'")
        return name

    def url_of(self, role):
        return self.db.url.replace("//postgres:", f"//{role}:")

    async def run_as(self, role):
        database = Database(parse_target(self.url_of(role)), Limits(30, 0.05))
        self.engine.database = await self.engines.enter_async_context(database)

    async def write(self, statement):
        return await self.writer.execute(statement)

    async def touched(self):
        query = "select distinct o from scanner.inbox, unnest(owners) o where o is not null"
        return set(await self.db.column(query))

    async def inbox(self):
        return await self.db.fetchval("select count(*) from scanner.inbox")

    async def level(self):
        return await self.db.fetchval("select scanner.inbox_level(feed) from scanner.watches")

    async def raise_level(self, level):
        await self.db.execute(
            "select scanner.set_inbox_level(feed, $1) from scanner.watches", level
        )

    async def wrong(self):
        return await self.db.column(WRONG)

    async def recheck(self):
        return await recheck_page(self.engine.database, self.engine.binding, 5000)

    async def drain(self):
        """Work the inbox off. No recheck may be left, failing or otherwise."""
        for _ in range(50):
            result = await self.recheck()
            if result.status is not Status.OK:
                break
        assert result.status is Status.IDLE, result
        assert await self.inbox() == 0
        assert (
            await self.db.fetch("select * from scanner.rechecks where state <> 'verifying'") == []
        )

    async def sweep(self):
        """Whether a daemon would sweep now, in which case it has."""
        sizes = dict.fromkeys(self.engine.binding.profile.source_names, 5000)
        for pages in range(50):
            result = await source_page(self.engine.database, self.engine.binding, sizes, rest=True)
            if result.status is Status.IDLE:
                return pages > 0
            assert result.status is Status.OK, result
        pytest.fail("it never stops sweeping")

    async def heals(self, *owners):
        """Exactly these are wrong, and watching mends them with no sweep."""
        assert await self.wrong() == list(owners)
        await self.drain()
        assert await self.wrong() == []
        assert not await self.sweep()

    async def heals_by_a_sweep(self):
        assert await self.wrong()
        await self.drain()
        assert (await self.status()).sweep_owed
        assert await self.sweep()
        assert await self.wrong() == []
        assert not (await self.status()).sweep_owed

    async def status(self):
        db = self.engine.database
        (status,) = (await read_status(db, [self.engine.binding], Holds(db))).profiles
        assert status.problems == []
        return status.sources[0].watch

    async def blind(self):
        return "; ".join((await self.status()).blind)
