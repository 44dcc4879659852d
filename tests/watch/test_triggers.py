"""Whatever the application writes, and however, the write goes through and its drift is healed."""

import asyncio

import asyncpg
import pytest

from scanner.install.watches import CAPACITY
from tests.declared.shop import Shop
from tests.watch.trigger_bench import PARTITIONED, POSTS, WATCHED, Bench

LIKE = "insert into likes (post_id) values ({})"


@pytest.fixture
def bench(shop, engines):
    return Bench(shop, engines)


async def test_each_kind_of_write_names_its_old_and_new_owners(bench):
    await bench.open()
    for statement, owners in [
        ("insert into likes (post_id) values (1), (1), (1), (2)", [1, 2]),
        ("update likes set post_id = 4 where id = 3", [3, 4]),
        ("delete from likes where post_id = 5", [5]),
        ("update likes set post_id = null where id = 6", [6]),
        ("update likes set post_id = 5 where id = 6", [5]),
        (
            "insert into likes values (7, 8), (100, 9)"
            " on conflict (id) do update set post_id = excluded.post_id",
            [7, 8, 9],
        ),
        ("insert into likes values (1, 2), (101, 3) on conflict do nothing", [3]),
        (f"with gone as (delete from likes where id = 1) {LIKE.format(2)}", [1, 2]),
        (f"begin; savepoint s; {LIKE.format(1)}; rollback to s; {LIKE.format(2)}; commit", [2]),
    ]:
        await bench.write(statement)
        assert await bench.touched() == set(map(str, owners)), statement
        await bench.heals(*owners)


async def test_copy_is_seen(bench):
    await bench.open()
    records = [(1,), (None,), (2,)] * 2000
    await bench.writer.copy_records_to_table("likes", columns=["post_id"], records=records)
    assert await bench.inbox() == 1
    await bench.heals(1, 2)


async def test_merge_is_seen(bench, db):
    if db.get_server_version().major < 15:
        pytest.skip("MERGE came with PostgreSQL 15")
    await bench.open()
    await bench.write("""
        merge into likes using (values (1, 2), (3, null), (100, 4)) v (id, post) on likes.id = v.id
        when matched and post is null then delete
        when matched then update set post_id = post
        when not matched then insert values (v.id, post)
    """)
    await bench.heals(1, 2, 3, 4)


async def test_a_write_that_touches_no_owner_leaves_nothing(bench):
    await bench.open()
    await bench.write("insert into likes (post_id) values (null); delete from likes where id < 0")
    await bench.write("update likes set id = -id where post_id is null")
    assert await bench.write("delete from likes where post_id is null") == "DELETE 1"
    assert (await bench.inbox(), await bench.level()) == (0, 0)


async def test_a_cascade_is_seen_and_blamed_on_what_set_it_off(bench, db):
    await bench.open(f"""{POSTS}
        create table fans (id integer primary key);
        insert into fans values (1), (2);
        alter table likes add fan integer references fans on delete cascade,
            add foreign key (post_id) references posts on delete set null on update cascade;
        update likes set fan = 1 + id % 2 where id < 5;
    """)
    await bench.write("delete from fans")
    await bench.heals(1, 2, 3, 4)
    assert await db.column("select statement from scanner.causes") == ["delete from fans"]
    await bench.write("update posts set id = 50 where id = 5; delete from posts where id = 6")
    assert await bench.touched() == {"5", "50", "6"}
    await bench.heals()


async def test_partitions_are_seen_through_the_parent_and_by_name(bench):
    await bench.open(PARTITIONED)
    for statement, owners in [
        ("insert into likes (post_id) values (1), (6)", [1, 6]),
        ("insert into low (post_id) values (2)", [2]),
        ("insert into high (post_id) values (7)", [7]),
        ("delete from highest where post_id = 8", [8]),
        ("update likes set post_id = 5 where post_id = 3", [3, 5]),
        ("update likes set post_id = 4 where post_id = 5", [4, 5]),
    ]:
        await bench.write(statement)
        assert (await bench.inbox(), await bench.touched()) == (1, set(map(str, owners)))
        await bench.heals(*owners)
    await bench.write("truncate nine")
    await bench.heals_by_a_sweep()


async def test_a_thousand_statements_take_no_subtransaction_ids(bench, db):
    """Over 64 of those in one transaction slow every other connection down."""
    await bench.open()
    async with bench.writer.transaction():
        first = await bench.writer.fetchval("select txid_current()")
        for n in range(1000):
            await bench.write(LIKE.format(1 + n % 3))
    assert await db.fetchval("select txid_current()") == first + 1
    assert await bench.inbox() == 1000
    await bench.heals(1, 2, 3)


async def test_a_million_rows_ask_for_a_sweep(bench, db):
    await bench.open(POSTS + "alter table likes drop id; drop index likes_post_id_idx")
    await db.execute("delete from posts where id > 1")
    await bench.write("insert into likes select 1 from generate_series(1, 1000000)")
    assert await db.column("select owners from scanner.inbox") == [None]
    await bench.heals_by_a_sweep()


async def test_over_ten_thousand_owners_or_a_truncate_ask_for_a_sweep(bench, db):
    await bench.open()
    await bench.write("insert into likes (post_id) select generate_series(9, 10008)")
    assert len(await bench.touched()) == 10_000
    await bench.heals(9)
    for statement in (
        "insert into likes (post_id) select generate_series(1, 10001)",
        "truncate likes",
    ):
        await bench.write(statement)
        assert await db.column("select owners from scanner.inbox") == [None]
        await bench.heals_by_a_sweep()


async def test_no_isolation_level_gains_a_failure_or_a_wait(bench):
    await bench.open()
    writers = [await bench.connect() for _ in range(3)]
    for level in ("read committed", "repeatable read", "serializable"):
        for writer in writers:
            await writer.execute(f"begin isolation level {level}; {LIKE.format(1)}")
        await bench.write(LIKE.format(2))
        await bench.raise_level(CAPACITY // 2)
        await bench.heals(2)  # the inbox and its level change under the writers' snapshots
        for writer in writers:
            await writer.execute(LIKE.format(3))
        locks = "select count(*) from pg_locks where mode = 'SIReadLock' and database = "
        here = "(select oid from pg_database where datname = current_database())"
        assert await bench.db.fetchval(locks + here) == 0
        for writer in writers:
            await writer.execute("commit")
        await bench.heals(1, 3)


async def test_writers_and_the_scanner_at_once_lose_nothing(bench):
    await bench.open()

    async def write(level):
        writer = await bench.connect()
        for n in range(100):
            await writer.execute(f"begin isolation level {level}; {LIKE.format(1 + n % 9)}")
            await writer.execute("commit" if n % 7 else "rollback")

    writing = asyncio.gather(*map(write, ["read committed", "repeatable read", "serializable"]))
    while not writing.done():
        await bench.recheck()
    await writing
    await bench.drain()
    assert (await bench.wrong(), await bench.sweep()) == ([], False)


async def test_a_role_with_no_grants_and_odd_settings_can_write(bench, db):
    await bench.open()
    role = await bench.role()
    await db.execute(f"grant insert on likes to {role}")
    await bench.write(f"""
        set session authorization {role}; set application_name = 'web-12345';
        set search_path = ''; set standard_conforming_strings = off; set row_security = off;
        create temporary table inbox (); create temporary table scanner_new (post_id integer);
    """)
    await bench.write("insert into public.likes values (100, 1)")
    with pytest.raises(asyncpg.InsufficientPrivilegeError):
        await bench.write("select from scanner.inbox")
    await bench.heals(1)
    assert await bench.shop.rows("select role, application from scanner.causes") == [
        (role, "web-?")
    ]


@pytest.mark.parametrize("installer", [True, False], ids=["the installer", "another role"])
async def test_lastval_stays_the_writers_own(bench, db, installer):
    await bench.open()
    if not installer:
        role = await bench.role()
        await db.execute(f"grant insert on likes to {role}; grant usage on likes_id_seq to {role}")
        await bench.write(f"set session authorization {role}")
    await bench.write("insert into likes values (100, 1)")
    with pytest.raises(asyncpg.ObjectNotInPrerequisiteStateError, match="not yet defined"):
        await bench.write("select lastval()")
    await bench.write(LIKE.format(2))
    assert await bench.writer.fetchval("select lastval()") == 10
    await bench.heals(1, 2)


async def test_without_causes_no_statement_reaches_the_inbox(bench):
    await bench.open(entry=WATCHED | {"causes": False})
    await bench.write(LIKE.format(1))
    rows = await bench.shop.rows("select owners, statement, role, application from scanner.inbox")
    assert rows == [(["1"], None, None, None)]


async def test_sources_that_watch_one_table_share_a_row_and_each_gets_its_own_owners(bench, db):
    await bench.open(POSTS + "alter table likes add shared_to integer; alter table posts add n int")
    shares = {
        "name": "shares",
        "table": "posts",
        "columns": {"n": "select count(*) from likes where shared_to = posts.id"},
        "watch": {"likes": "shared_to"},
        "every": "1h",
    }
    await bench.install(WATCHED, shares)
    assert await bench.sweep()
    assert await db.fetchval("select count(*) from pg_trigger where not tgisinternal") == 4
    for rows, liked, shared in [
        ("(1, 2)", "1", "2"),
        ("(null, 3)", "", "3"),
        ("(4, 5), (4, null), (6, 5)", "46", "5"),
    ]:
        await bench.write(f"insert into likes (post_id, shared_to) values {rows}")
        assert await bench.inbox() == 1
        looked = {"posts": 0, "shares": 0}
        while (result := await bench.recheck()).examined:
            looked[result.handled.source] += result.examined
            assert sorted(result.handled.written) == list(
                liked if result.handled.source == "posts" else shared
            )
        assert looked == {"posts": len(liked), "shares": len(shared)}
    assert await db.column("select distinct source from scanner.causes") == ["posts"]
    assert not await bench.sweep()

    await db.execute("alter table likes rename shared_to to gone")
    assert "shares the triggers on likes with shares, whose column shared_to" in await bench.blind()


async def test_a_paused_source_keeps_its_changes_and_holds_no_other_up(bench, shop, db):
    await bench.open()
    await bench.install(WATCHED | {"name": "paused", "action": "report"}, WATCHED)
    assert await bench.sweep()
    await shop("pause", "--source", "paused")
    await bench.write(LIKE.format(1))
    while (await bench.recheck()).examined:
        pass
    assert (await bench.wrong(), await bench.inbox()) == ([], 0)
    waiting = "select source, subject from scanner.rechecks where state <> 'verifying'"
    assert await shop.rows(waiting) == [("paused", "1")]


async def test_a_source_that_only_a_newer_scanner_knows_is_owed_a_sweep(bench, db):
    await bench.open()
    older = bench.engine
    await bench.install(WATCHED, WATCHED | {"name": "newer", "action": "report"})
    assert await bench.sweep()
    newer, bench.engine = bench.engine, older
    await bench.write(LIKE.format(1))
    await bench.heals(1)
    bench.engine = newer
    assert await bench.sweep()
    assert await db.column("select source from scanner.cursors where sweep = 2") == ["newer"]


async def test_with_no_daemon_the_inbox_stops_growing_and_a_sweep_follows(bench):
    await bench.open()
    await bench.raise_level(CAPACITY - 3)
    for post in range(1, 9):
        await bench.write(LIKE.format(post))
    assert await bench.touched() == {"1", "2", "3"}
    assert (await bench.status()).sweep_owed
    await bench.heals_by_a_sweep()
    await bench.write(LIKE.format(9))
    await bench.heals(9)


async def test_the_inbox_is_bounded_in_bytes_too(bench, db):
    await bench.open()
    await bench.raise_level(CAPACITY - 1000)
    for _ in range(100):
        await bench.write(f"{LIKE.format(1)} /* {'é' * 9000} */")
    size = await db.fetchval("select sum(octet_length(statement)) from scanner.inbox")
    assert 900 * 512 < size <= 1000 * 512
    await bench.heals_by_a_sweep()


async def test_an_overflow_outlives_a_page_that_fails(bench, db):
    """Lowering the level cannot be rolled back."""
    await bench.open()
    await bench.raise_level(CAPACITY)
    await bench.write(LIKE.format(1))
    await db.execute("alter table scanner.watches add constraint no check (missed = 0)")
    assert not (await bench.recheck()).ok
    await bench.raise_level(0)
    await db.execute("alter table scanner.watches drop constraint no")
    await bench.heals_by_a_sweep()


async def test_writes_that_were_rolled_back_do_not_fill_the_inbox(bench):
    await bench.open()
    await bench.raise_level(CAPACITY // 4 - 10)
    await bench.write(f"begin; {'; '.join([LIKE.format(1)] * 20)}; rollback")
    assert (await bench.inbox(), await bench.level() > CAPACITY // 4) == (0, True)
    await bench.heals()
    assert await bench.level() == 0


@pytest.mark.parametrize(
    "holding", ["lock table scanner.inbox", "reindex index scanner.inbox_oldest"]
)
async def test_a_locked_inbox_holds_no_write_up(bench, holding):
    await bench.open()
    other = await bench.shop.hold(holding)
    await bench.write(LIKE.format(1))
    await other.execute("rollback")
    assert await bench.inbox() == 0
    await bench.heals_by_a_sweep()


async def test_a_scanner_that_hangs_in_a_page_holds_no_write_up(bench):
    await bench.open()
    await bench.write(LIKE.format(1))
    other = await bench.shop.hold("""
        delete from scanner.inbox;
        update scanner.watches set sweep_owed_at = now();
        select scanner.set_inbox_level(feed, 0) from scanner.watches
    """)
    await bench.write(LIKE.format(2))
    await other.execute("rollback")
    await bench.heals(1, 2)


async def test_a_publication_of_all_tables_stops_neither_side(bench):
    await bench.open()
    await bench.write("create publication everything for all tables")
    await bench.write("update likes set post_id = 2 where id = 1")
    await bench.heals(1, 2)
    await bench.write("truncate likes")
    await bench.heals_by_a_sweep()


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("date", "2024-02-03"),
        ("timestamptz", "2024-02-03 23:30:00.5+00"),
        ("uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
        ("interval", "-1 days -02:00:00"),
        ("digest", "\\x00ff5c"),
        ("float8", "0.1234567890123456"),
        ("text", ' {"NULL", é\\ '),
    ],
)
async def test_an_owner_is_spelt_the_same_under_any_writers_settings(bench, kind, value):
    await bench.open(f"""
        create domain digest as bytea;
        create table posts (id {kind} primary key, likes_count integer);
        create table likes (post_id {kind});
        insert into posts values ('{value}', 0);
    """)
    await bench.write("""
        set datestyle = 'SQL, DMY'; set timezone = 'Asia/Kolkata'; set bytea_output = escape;
        set intervalstyle = sql_standard; set extra_float_digits = -5;
    """)
    await bench.write("insert into likes select id from posts")
    assert await bench.touched() == {value}
    assert await bench.writer.fetchval("show timezone") == "Asia/Kolkata"
    await bench.drain()
    assert await bench.shop.rows("select changes, drifted from scanner.causes") == [(1, 1)]
    assert await bench.db.column("select likes_count from posts") == [1]


@pytest.mark.parametrize(
    "name", ["""a'b"c\\ %s %1$I 100%""", "$$ $sql$ :x {x} {family} é\n--", "a from scanner_new b"]
)
async def test_any_name_can_be_watched(bench, db, name):
    quoted = '"' + name.replace('"', '""') + '"'
    table = f"{quoted}.{quoted}"
    schema = f"""
        create schema {quoted};
        create table posts (id integer primary key, likes_count integer);
        create table {table} ({quoted} integer, scanner_owners integer, found integer);
        create view likes as select {quoted} as post_id from {table};
        insert into posts values (1, 0), (2, 0);
    """
    await bench.open(schema, WATCHED | {"watch": {table: [quoted, "scanner_owners", "found"]}})
    await bench.write(LIKE.format(1))
    await bench.heals(1)
    await bench.write("update likes set post_id = 2")
    await bench.heals(1, 2)
    assert await bench.blind() == ""


async def test_a_value_that_no_owner_can_be_holds_no_other_up(bench):
    schema = """
        create table posts (id integer primary key, likes_count integer);
        create table events (subject text collate "POSIX", other text collate "C");
        create view likes as
            select case when subject ~ '^[0-9]$' then subject::integer end as post_id from events;
        insert into posts values (1, 0), (2, 0);
    """
    await bench.open(schema, WATCHED | {"watch": {"events": ["subject", "other"]}})
    await bench.write("insert into events values ('1', ''), ('x', '99999999999'), ('77', 'NULL')")
    await bench.heals(1)
    long = "select string_agg(md5(n::text), '') from generate_series(1, 500) n"
    await bench.write(f"insert into events values ('2', ({long}))")
    await bench.drain()
    assert await bench.wrong() == []
    assert await bench.sweep()  # too long to file, and it might have been an owner


async def test_a_megabyte_statement_is_cut_and_masked(bench, db):
    await bench.open()
    values = ", ".join(f"('hunter2 {'x' * 1000}', 1)" for _ in range(1000))
    await bench.write(f"insert into likes (post_id) select n from (values {values}) v (s, n)")
    assert await db.column("select length(statement) from scanner.inbox") == [8000]
    await bench.heals(1)
    assert await db.column("select statement from scanner.causes") == [
        "insert into likes (post_id) select n from (values (...)"
    ]


async def test_bytes_that_are_not_utf8_hold_nothing_up(databases, cli, engines):
    db = await databases.create(options="encoding 'SQL_ASCII'")
    bench = await Bench(Shop(db, cli), engines).open(
        POSTS + "alter table likes add é text", WATCHED | {"watch": {"likes": ["post_id", "é"]}}
    )
    for padding in ("", " "):  # one of them is cut inside a character
        await bench.write(f"{LIKE.format(1)}{padding} /* {'é' * 5000} */")
    await bench.heals(1)
    assert await db.column("select changes from scanner.causes") == [2]
    await bench.write(r"insert into likes (post_id, é) values (2, E'\xe9')")
    await bench.drain()
    assert (await bench.wrong(), await bench.sweep()) == ([], True)
