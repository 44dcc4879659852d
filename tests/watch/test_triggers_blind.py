"""A migration under the triggers fails no write, and what they can no longer see is reported."""

import pytest

from tests.watch.trigger_bench import PARTITIONED, POSTS, WATCHED, Bench


@pytest.fixture
def bench(shop, engines):
    return Bench(shop, engines)


async def write_each_way(bench, table="likes"):
    assert await bench.write(f"insert into {table} (id) values (100)") == "INSERT 0 1"
    assert await bench.write(f"update {table} set id = 101 where id = 100") == "UPDATE 1"
    assert await bench.write(f"delete from {table} where id = 101") == "DELETE 1"


@pytest.mark.parametrize(
    ("change", "table", "problem"),
    [
        ("alter table likes rename post_id to post", "likes", "likes has no column post_id"),
        ("alter table likes drop post_id", "likes", "likes has no column post_id"),
        ("alter table likes rename to hearts", "hearts", "the table likes does not exist"),
        ("alter table likes disable trigger user", "likes", "is missing or disabled"),
        (
            "alter table likes rename to old; create table likes (like old)",
            "likes",
            "is missing or disabled",
        ),
        ("alter table likes alter post_id type int[] using array[post_id]", "likes", "its type"),
        (
            "alter table likes alter post_id type date using date '2024-01-01' + post_id",
            "likes",
            "run `scanner install`",
        ),
        ("create table more () inherits (likes)", "more", "not a plain or partitioned table"),
        (
            "create table every (like likes) partition by hash (id);"
            "alter table every attach partition likes for values with (modulus 1, remainder 0)",
            "every",
            "likes is a partition",
        ),
        ("drop sequence scanner.inbox_level_1", "likes", "run `scanner install`"),
    ],
)
async def test_a_migration_fails_no_write_and_shows_as_blind(bench, db, change, table, problem):
    await bench.open()
    await write_each_way(bench)  # the writer now holds plans for the table as it was
    assert await bench.blind() == ""
    await db.execute(change)
    await write_each_way(bench, table)
    bench.writer = await bench.connect()
    await write_each_way(bench, table)
    assert problem in await bench.blind()


async def test_doctor_and_status_say_so_until_the_profile_is_mended(bench, shop, db):
    await bench.open()
    await db.execute("alter table likes rename post_id to post")
    assert "blind: likes has no column post_id" in (await shop("status", code=None)).stdout
    assert "it is blind" in (await shop("doctor", code=1)).stdout
    mended = WATCHED | {
        "columns": {"likes_count": "select count(*) from likes where post = posts.id"},
        "watch": {"likes": "post"},
    }
    shop.declare(mended)
    assert "not as the profile says" in (await shop("doctor", code=None)).stdout
    await bench.install(mended)
    assert "blind" not in (await shop("doctor", code=None)).stdout
    await bench.write("insert into likes (post) values (1)")
    await bench.drain()
    assert await db.fetchval("select likes_count from posts where id = 1") == 2


async def test_a_widened_column_or_a_changed_neighbour_is_still_seen(bench, db):
    await bench.open(POSTS + "alter table likes add spare text")
    for change in (
        "alter post_id type bigint",
        "drop spare",
        "add extra integer default 7",
        "add new bigint; update likes set new = post_id; alter table likes drop post_id;"
        "alter table likes rename new to post_id",
    ):
        await write_each_way(bench)
        await db.execute(f"alter table likes {change}")
        await bench.write("update likes set post_id = 3 - post_id where id = 1")
        await bench.write("insert into likes (post_id) values (3), (3000000000)")
        await bench.heals(1, 2, 3)
        assert await bench.blind() == ""


async def test_a_new_partition_is_blind_by_name_until_the_next_install(bench, db):
    await bench.open(PARTITIONED + "insert into posts values (10, 0)")
    await db.execute("create table later partition of likes default")
    await bench.write("insert into likes (post_id) values (10)")
    await bench.heals(10)
    assert "a trigger on later is missing" in await bench.blind()
    await db.execute("alter table likes detach partition nine")
    await bench.install()
    assert await bench.blind() == ""
    await bench.write("delete from later; delete from nine")
    assert await bench.touched() == {"10"}


async def test_a_virtual_column_which_no_trigger_can_read_is_refused(bench, shop, db):
    if db.get_server_version().major < 18:
        pytest.skip("virtual columns came with PostgreSQL 18")
    await db.execute(POSTS + "alter table likes add post integer generated always as (post_id)")
    shop.declare(WATCHED | {"watch": {"likes": "post"}})
    assert "likes.post is virtual" in (await shop("install", code=None)).stderr


async def test_dropping_the_scanner_leaves_the_application_whole(bench, db):
    await bench.open()
    await write_each_way(bench)
    await db.execute("drop schema scanner cascade")
    await write_each_way(bench)
    assert "what was left of the scanner" in (await bench.shop("uninstall", "--yes")).stdout
    assert await db.fetchval("select count(*) from pg_trigger where not tgisinternal") == 0
    assert await db.fetch("select from pg_proc where starts_with(proname, 'scanner')") == []
