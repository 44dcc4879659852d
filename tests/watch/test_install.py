"""`install` makes the triggers that the profile wants, and gives way to the application."""

import asyncio

import asyncpg
import pytest
from structlog.testing import capture_logs

from scanner.db import giving_way
from scanner.errors import ScannerError
from scanner.install.triggers import triggers_script
from scanner.install.watches import recording_script
from tests.declared.shop import COUNT
from tests.support.waiting import until
from tests.watch.trigger_bench import PARTITIONED, POSTS, WATCHED, Bench

BOTH = WATCHED | {"watch": {"likes": "post_id", "posts": "id"}}
TRIGGERS = """
select pg_get_triggerdef(oid), pg_get_functiondef(tgfoid), tgenabled from pg_trigger
where not tgisinternal order by 1
"""
TABLES = "select distinct tgrelid::regclass::text from pg_trigger where not tgisinternal order by 1"
OBJECTS = """
select proname::text from pg_proc where starts_with(proname, 'scanner_watch_')
union all select relname::text from pg_class where relkind = 'S' and starts_with(relname, 'inbox_')
"""
LIKE = "insert into likes (post_id) values (1)"


@pytest.fixture
def bench(shop, engines):
    return Bench(shop, engines)


async def test_installing_again_needs_no_lock_on_a_watched_table(bench, shop, monkeypatch):
    monkeypatch.setattr(giving_way, "_ATTEMPTS", 1)
    await bench.open(PARTITIONED)
    await bench.write(LIKE)
    before = await shop.rows(TRIGGERS)
    other = await shop.hold("lock table likes")
    await bench.write(f"{recording_script(bench.engine.binding)}; {triggers_script()}")
    assert await bench.blind() == ""
    await other.execute("rollback; begin; lock table likes in exclusive mode")
    await bench.install()  # the whole of it also reads the formula's tables
    await other.execute(f"rollback; begin; {LIKE}")
    assert await shop.rows(TRIGGERS) == before
    await bench.install(WATCHED | {"causes": False})  # only the function changes
    await other.execute("commit")
    assert await shop.rows(TRIGGERS) != before
    await bench.heals(1)


async def test_what_is_no_longer_wanted_is_removed(bench, shop, db):
    await bench.open(entry=BOTH)
    assert await db.column(TABLES) == ["likes", "posts"]
    await bench.write(LIKE)
    await bench.install(WATCHED)
    assert (await db.column(TABLES), await bench.inbox()) == (["likes"], 1)
    shop.declare(COUNT)
    assert "its triggers remain" in (await shop("doctor", code=None)).stdout
    await bench.install(COUNT)
    await bench.write(LIKE)
    assert (await db.column(TABLES), await db.column(OBJECTS), await bench.inbox()) == ([], [], 0)


async def test_another_profiles_triggers_are_left_alone(bench, shop, db, engines):
    await bench.open()
    await engines.open(db, shop.declare(BOTH, name="other"))
    await engines.open(db, shop.declare(COUNT, name="other"))
    assert await db.column(TABLES) == ["likes"]
    await bench.write(LIKE)
    await bench.heals(1)


async def test_installing_again_mends_a_blind_trigger(bench, db):
    await bench.open()
    for change in (
        "alter table likes disable trigger user",
        "drop sequence scanner.inbox_level_1",
        "alter table likes rename to old; create table likes (like old including all);"
        "insert into likes table old",
    ):
        await db.execute(change)
        await bench.install()
        assert (await bench.blind(), await db.column(TABLES)) == ("", ["likes"])
        # Writes may have gone unseen while it had no triggers.
        assert await bench.sweep() == ("sequence" not in change)
        await bench.write(LIKE)
        await bench.heals(1)


@pytest.mark.parametrize(("before", "after"), [(COUNT, BOTH), (BOTH, COUNT)], ids=["make", "drop"])
async def test_it_gives_way_to_a_busy_table_and_says_so(bench, shop, monkeypatch, before, after):
    monkeypatch.setattr(giving_way, "_ATTEMPTS", 2)
    await bench.open(entry=before)
    triggers = await shop.rows(TRIGGERS)
    other = await shop.hold("update posts set title = 'busy' where id = 9")
    installing = asyncio.create_task(bench.install(after))
    while not installing.done():
        await bench.write(f"{LIKE}; update posts set title = 'free' where id = 1")
    with pytest.raises(ScannerError, match=r"triggers are not yet.*posts is busy.*gave way"):
        await installing
    assert ("posts" in await bench.db.column(TABLES)) == (before is BOTH)

    monkeypatch.setattr(giving_way, "_ATTEMPTS", 30)
    with capture_logs() as logs:
        installing = asyncio.create_task(bench.install(after))
        await until(lambda: logs)
        await other.execute("commit")
        await installing
    assert logs[0]["reason"] == "posts is busy"
    assert await shop.rows(TRIGGERS) != triggers


async def test_a_busy_table_keeps_no_other_tables_writers_waiting(bench, shop, db):
    """While `install` waits for one table, it holds no lock on those that it has been to."""
    await db.execute(POSTS + "".join(f"create table t{n} (id integer);" for n in range(5)))
    watch = {f"t{n}": "id" for n in range(5)}
    setup = "create index if not exists by_title on posts (title)"
    other = await shop.hold("insert into t4 values (1)")
    profile = shop.declare(WATCHED | {"watch": watch}, setup=setup)
    installing = asyncio.create_task(bench.engines.open(db, profile))
    held = """
        select array_agg(distinct relation::regclass::text) from pg_locks
        where mode ~ '^(Share(RowExclusive)?|(Access)?Exclusive)Lock' and locktype = 'relation'
            and database = (select oid from pg_database where datname = current_database())
        having bool_or(not granted)
    """
    assert await until(lambda: db.fetchval(held)) == ["t4"]
    assert await db.column(TABLES) == ["t0", "t1", "t2", "t3"]
    await other.execute("commit")
    await installing
    assert await db.column(TABLES) == list(watch)


async def test_a_function_that_cannot_be_beside_its_table_is_warned_of(bench, shop, db):
    role = await bench.role()
    await db.execute(f"""{POSTS}
        revoke create on schema public from public;
        grant create on database {db.name} to {role}; grant all on posts, likes to {role};
    """)
    shop.declare(WATCHED)
    home = "select pronamespace::regnamespace::text from pg_proc where proname ~ '^scanner_watch'"
    await shop("install", database_url=bench.url_of(role))
    assert await db.column(home) == ["scanner"]
    assert "Grant CREATE on the schema public" in (await shop("doctor", code=None)).stdout
    await db.execute(f"grant create on schema public to {role}")
    await shop("install", database_url=bench.url_of(role))
    assert await db.column(home) == ["public"]
    assert "will not load" not in (await shop("doctor", code=None)).stdout


async def test_the_owners_grants_on_a_whole_schema_still_work(bench, shop, db):
    owner, installer, writer = [await bench.role() for _ in range(3)]
    await db.execute(f"""
        alter schema public owner to {owner}; grant create on database {db.name} to {installer};
        set role {owner}; {POSTS}; grant all on schema public to {installer};
        grant all on posts, likes to {installer}; reset role;
    """)
    shop.declare(WATCHED)
    application, notices = await db.connect(), []
    application.add_log_listener(lambda _, message: notices.append(message))
    await application.execute(f"set role {owner}")
    for verb in ("grant execute {} to", "revoke execute {} from", "grant execute {} to"):
        await shop("install", database_url=bench.url_of(installer))
        await application.execute(f"{verb.format('on all functions in schema public')} {writer}")
    await shop("install", database_url=bench.url_of(installer))
    assert notices == []


async def test_a_limit_on_temporary_files_can_fail_a_write_and_is_warned_of(bench, shop, db):
    await bench.open()
    assert "temp_file_limit" not in (await shop("doctor", code=None)).stdout
    role = await bench.role()
    await db.execute(f"alter role {role} in database {db.name} set temp_file_limit = '100kB'")
    assert f"is set (100kB for {role})" in (await shop("doctor", code=None)).stdout
    await bench.write("set temp_file_limit = '100kB'; set work_mem = '64kB'")
    with pytest.raises(asyncpg.ConfigurationLimitExceededError):
        await bench.write(
            "insert into likes select n, 1 from generate_series(10, 20) a,"
            " lateral generate_series(a * 1000, a * 1000 + 999) n"
        )


async def test_a_wait_for_the_scanner_is_not_blamed_on_the_application(bench, shop, monkeypatch):
    monkeypatch.setattr(giving_way, "_ATTEMPTS", 1)
    await bench.open()
    await shop.hold("update scanner.watches set missed = 1")
    with pytest.raises(ScannerError, match="the scanner's inbox is busy"):
        await bench.install(COUNT)


async def test_the_printed_script_makes_the_same_triggers(bench, shop, databases):
    odd = '"it\'s $$ 100% :x {x} \\"'
    schema = f"{PARTITIONED} create table {odd} ({odd} integer)"
    await bench.open(schema, WATCHED | {"watch": {"likes": "post_id", odd: odd}})
    script = (await shop("install", "--print", database_url=None)).stdout
    other = await databases.create()
    await other.execute(schema)
    for _ in range(2):
        await other.execute(f"set lock_timeout = '7s'; begin; {script}")
        assert await other.fetchval("show lock_timeout") == "7s"
        await other.execute("commit")
        assert list(map(tuple, await other.fetch(TRIGGERS))) == await shop.rows(TRIGGERS) != []


async def test_default_privileges_open_nothing(bench, db):
    role = f"anon_{db.name}"
    await db.execute(f"create role {role}")
    for kind in ("tables", "sequences", "functions", "schemas"):
        await db.execute(f"alter default privileges grant all on {kind} to public, {role}")
    await bench.open()
    await bench.install(BOTH, WATCHED | {"name": "again", "action": "report"})
    assert len(await db.column(OBJECTS)) == 4
    allowed = """
        select proname from pg_proc
        where (pronamespace = 'scanner'::regnamespace or starts_with(proname, 'scanner_'))
            and has_function_privilege($1, oid, 'execute')
        union all
        select relname from pg_class where relnamespace = 'scanner'::regnamespace and case relkind
            when 'S' then has_sequence_privilege($1, oid, 'usage, select, update')
            when 'r' then has_table_privilege($1, oid, 'select, insert, update, delete, truncate')
        end
    """
    assert await db.column(allowed, role) == []


async def test_a_plain_owner_installs_and_a_granted_role_works_the_inbox(bench, shop, db):
    owner, daemon = await bench.role(), await bench.role()
    await db.execute(f"""
        grant create on database {db.name} to {owner}; grant create on schema public to {owner};
        set role {owner}; {POSTS}; reset role;
        grant select on likes to {daemon}; grant select, update on posts to {daemon};
    """)
    shop.declare(COUNT)
    await shop("install", "--grant", daemon, database_url=bench.url_of(owner))
    await bench.open("select", COUNT)
    shop.declare(BOTH)
    await shop("install", database_url=bench.url_of(owner))
    await bench.install(BOTH)
    await bench.run_as(daemon)
    assert await bench.sweep()
    await bench.write(LIKE)
    await bench.heals(1)
    await bench.raise_level(10**6)
    await bench.write(LIKE)
    await bench.heals_by_a_sweep()
    assert await bench.blind() == ""


async def test_a_mistake_is_named_and_installs_nothing(bench, shop, db):
    await db.execute(f"""{PARTITIONED}
        create view seen as table likes;
        create materialized view kept as table likes;
        create table parent (post_id integer);
        create table child () inherits (parent);
        create table lists (post_ids integer[]);
        create foreign data wrapper nowhere; create server far foreign data wrapper nowhere;
        create table spread (post_id integer) partition by list (post_id);
        create foreign table abroad partition of spread default server far;
    """)
    plain = "is not a plain or partitioned table"
    for watch, message in [
        ({"lykes": "post_id"}, "the table lykes does not exist"),
        ({"likes": ["id", "post"]}, "likes has no column post "),
        ({"likes": "ctid"}, "likes has no column ctid"),
        ({"low": "post_id"}, "low is a partition: name the table that it belongs to"),
        *(({t: "post_id"}, f"{t} {plain}") for t in ("seen", "kept", "parent", "child", "spread")),
    ]:
        with pytest.raises(ScannerError, match=f"posts: watch: {message}"):
            await bench.install(WATCHED | {"watch": watch})
    assert await db.fetchval("select to_regnamespace('scanner')") is None
