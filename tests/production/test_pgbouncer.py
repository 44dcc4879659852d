"""A real PgBouncer in transaction mode, with fewer server connections than clients."""

import asyncio
from types import SimpleNamespace
from urllib.parse import urlsplit

import asyncpg
import pytest

from scanner.install.installing import install
from scanner.plan.binding import Binding
from scanner.profile.loading import load_profile
from tests.declared.shop import COUNT, DAILY
from tests.engine.steps import NOW
from tests.faults.proxy import Proxy
from tests.production.steps import DAMAGED_SHOP, connect, mend_list_and_undo
from tests.support.engine import Engine
from tests.support.forum import IN_PLACE, REPAIR, SOURCE
from tests.support.pgbouncer import pgbouncer
from tests.support.waiting import until

DATABASES = """
{db.name} = host=127.0.0.1 port={db.server.port} pool_size=2
single = host=127.0.0.1 port={db.server.port} pool_size=1 dbname={db.name}
"""
# The driver has to ask the server what an enum, a domain or an array of them is.
MOODS = """
create type mood as enum ('low', 'fine', 'high');
create domain feeling as mood;
create table moods (id feeling primary key, member_id integer);
insert into moods values ('low', null), ('fine', null), ('high', 7);
"""
BY_MOOD = {"name": "moods", "table": "moods", "check": "select member_id as owner from page"}
# PgBouncer sets application_name for each client, and PL/pgSQL adds its defaults when it is loaded.
SESSION_STATE = """
select name, setting from pg_settings where name <> 'application_name' and source <> 'default'
union all select 'prepared', name from pg_prepared_statements
union all select 'lock', objid::text from pg_locks
where locktype = 'advisory' and pid = pg_backend_pid()
union all select 'backend', pg_backend_pid()::text
"""
NOTE_SETTINGS = """
create table noted (repairing text, quiet text, work_mem text);
create function note() returns trigger language plpgsql as $$
begin
    insert into noted values (
        current_setting('scanner.repairing'), current_setting('app.quiet'),
        current_setting('work_mem')
    );
    return null;
end $$;
create trigger note after update on posts for each row execute function note();
"""


@pytest.fixture
async def pooled(db):
    """The database's URL through the pooler."""
    async with pgbouncer(db.server, DATABASES.format(db=db), "pool_mode = transaction") as port:
        yield db.url.replace(f":{db.server.port}/", f":{port}/")


async def test_commands_and_two_daemons_share_two_connections(forum, db, cli, pooled):
    await db.execute(MOODS)
    await forum.add_members(range(120), broken=[1])
    cli.use(database_url=pooled, profile=forum.profile(sources=[SOURCE, BY_MOOD]), pace="fixed")
    await cli("install")
    await asyncio.gather(cli("doctor"), cli("sweep"))
    assert await forum.jobs() == [1, 7]

    daemons = await asyncio.gather(cli.daemon(), cli.daemon())
    await forum.fault([4])
    await forum.damage([3, 4])
    await db.execute("insert into due values (5, '2020-01-01Z')")
    await db.execute("select scanner.catalog_changed('forum', '6')")
    await forum.until_jobs([1, 3, 5, 6, 7])
    await until(forum.retries)
    # With no damage left to find, only a retry page can deliver this one.
    await db.execute("update members set post_count = 0; delete from faults")
    await forum.until_jobs([1, 3, 4, 5, 6, 7])
    for daemon in daemons:
        await until(lambda d=daemon: d.metric("scanner_pages_total", outcome="ok"))
        assert await daemon.stop() == 0
        assert "prepared statement" not in daemon.log.read_text()
        assert daemon.events("waiting for the database") == []


async def test_nothing_is_left_for_the_next_client(forum, db, pooled):
    await db.execute(MOODS)
    await forum.add_members(range(9), broken=[1, 2])
    await forum.fault([2])
    await db.execute("insert into due values (5, '2020-01-01Z')")
    url = pooled.replace(db.name, "single")
    other = await asyncpg.connect(url, statement_cache_size=0)
    db.connections.append(other)
    before = set(map(tuple, await other.fetch(SESSION_STATE)))

    profile = load_profile(forum.profile(sources=[SOURCE, BY_MOOD]))
    async with connect(url) as database:
        await install(database, [profile])
        await db.execute("select scanner.catalog_changed('forum', '6')")
        engine = Engine(database, Binding(profile))
        for _ in range(4):
            await engine.scan(size=2)
        await engine.rollover()
    assert await forum.jobs() == [1, 5, 6, 7]
    assert set(map(tuple, await other.fetch(SESSION_STATE))) ^ before == set()


async def test_declared_entries_work_and_leave_no_settings_behind(db, shop, pooled):
    await db.execute(DAMAGED_SHOP + NOTE_SETTINGS)
    url = pooled.replace(db.name, "single")
    other = await asyncpg.connect(url, statement_cache_size=0)
    db.connections.append(other)
    before = set(map(tuple, await other.fetch(SESSION_STATE)))

    shop.declare(
        COUNT | {"settings": {"app.quiet": "on", "work_mem": "7MB"}},
        DAILY | {"time_zone": "Asia/Tokyo"},
        time_zone="Europe/Paris",
    )
    shop.cli.use(database_url=url)
    await shop("install")
    await mend_list_and_undo(shop)
    assert await shop.rows("table noted") == [("on", "on", "7MB")] * 4
    assert set(map(tuple, await other.fetch(SESSION_STATE))) ^ before == set()
    # pg_settings does not list these. Once one has been set, even locally, it reads as empty.
    for name in ("scanner.repairing", "app.quiet"):
        assert await other.fetchval("select current_setting($1)", name) == ""


async def test_two_daemons_write_each_declared_row_once(db, shop, pooled):
    shop.cli.use(database_url=pooled)
    await shop.open(DAMAGED_SHOP, COUNT, DAILY)
    holder = await shop.hold("select from posts where id = 1 for update")
    daemons = await asyncio.gather(shop.cli.daemon(), shop.cli.daemon())
    await until(lambda: db.fetchval("select count(*) from scanner.rechecks"))
    await holder.execute("rollback")
    await until(lambda: db.fetchval("select count(*) >= 5 from scanner.journal"))
    for daemon in daemons:
        assert await daemon.stop() == 0
        assert [event for event in daemon.events() if event["level"] == "error"] == []
    assert (await shop.findings(), len(await shop.history())) == ([], 5)


@pytest.mark.parametrize(
    ("broken", "repair", "most"),
    [([], REPAIR, 8), (range(60), REPAIR, 16), (range(60), IN_PLACE, 18)],
    ids=["clean", "findings", "repaired in place and verified"],
)
async def test_the_round_trips_of_a_scan_call(forum, db, pooled, broken, repair, most):
    await forum.add_members(range(60), broken=broken)
    binding, requests = (await forum.engine(repair=repair)).binding, []
    pooler = SimpleNamespace(port=urlsplit(pooled).port, url=lambda _: pooled)

    async def note(link):
        requests.append(link.request)

    async with Proxy(lambda: pooler) as proxy, connect(proxy.url()) as database:
        engine = Engine(database, binding)
        for _ in range(2):  # a connection describes each statement the first time that it is sent
            await engine.scan(10, NOW)
        proxy.trap = note
        report = await engine.scan(10, NOW)  # the clock stands, so no job's verdict falls due
    assert (report["examined_count"], report["enqueued_count"]) == (10, 10 if broken else 0)
    assert report["retry"]["outcome"] == "idle"
    healed = await db.fetchval("select count(*) from scanner.journal where outcome = 'healed'")
    assert healed == (30 if repair is IN_PLACE else 0)
    # The client waits for an answer after a Query, a Sync or a Flush.
    waits = [r for r in requests if r[:1] == b"Q" or r[-5:] in (b"S\0\0\0\4", b"H\0\0\0\4")]
    assert 5 < len(waits) <= most
