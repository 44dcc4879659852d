"""The journal, `history` and `undo`."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from tests.declared.shop import COUNT, DAILY, LIKES, SALES
from tests.engine.steps import GATE, WAITING
from tests.support.waiting import until

pytestmark = pytest.mark.installed

POSTS = LIKES + "insert into posts select n, 9 from generate_series(1, 3) n"
COUNTS = "select likes_count from posts order by id"
UNDO = ("undo", "--source", "posts", "--since", "1h")


async def test_history_lists_exact_values_newest_first(shop):
    await shop.open(
        SALES
        + """
        insert into sales values (1, '2030-01-01', 5), (2, '2030-01-01', 5);
        insert into daily values (2, '2030-01-01', 4, null), (3, '2030-01-01', 4, e'a\\nb')
        """,
        DAILY,
    )
    await shop("sweep")
    deleted, inserted, updated = entries = await shop.history()
    assert [entry["id"] for entry in entries] == [3, 2, 1]
    assert deleted["before"] == {"shop_id": "3", "day": "2030-01-01", "cents": "4", "note": "a\nb"}
    assert (inserted["action"], inserted["before"], deleted["after"]) == ("insert", None, None)
    assert updated | {"at": None} == {
        "id": 1,
        "at": None,
        "profile": "shop",
        "source": "daily",
        "owner": "2",
        "action": "update",
        "key": {"shop_id": "2", "day": "2030-01-01"},
        "detail": None,
        "before": {"cents": "4"},
        "after": {"cents": "5"},
        "undone": False,
        "outcome": "healed",
    }
    assert await shop.history("--owner", 1) == [inserted]
    assert await shop.history("--limit", 1, "--since", updated["at"]) == [deleted]
    assert await shop.history("--since", "2999-01-01") == []
    lines = (await shop("history")).stdout.splitlines()
    assert len(lines) == 3 and lines[2].endswith(": cents 4 -> 5\thealed")
    assert "such as 2h" in (await shop("history", "--since", "lately", code=2)).stderr


async def test_undo_restores_only_what_the_scanner_wrote_last(shop):
    await shop.open(POSTS, COUNT)
    await shop("sweep")
    await shop.db.execute(
        "update posts set likes_count = 1 where id = 2; update posts set title = 'x'"
    )
    dry = await shop(*UNDO, "--dry-run", code=1)
    assert (await shop.rows(COUNTS), (await shop.status())["sources"][0]["paused"]) == (
        [(0,), (1,), (0,)],
        False,
    )
    done = await shop(*UNDO, code=1)
    assert done.stdout == dry.stdout.replace("would undo", "undone")
    assert "left\tupdate\tid=2: likes_count 9 -> 0 (likes_count changed since)" in done.stdout
    assert await shop.rows(COUNTS) == [(9,), (1,), (9,)]
    assert [entry["undone"] for entry in await shop.history()] == [True, False, True]

    await shop.db.execute("update posts set likes_count = 0 where id = 1")
    assert (await shop(*UNDO, code=1)).stdout.count("\n") == 1
    assert "is paused (undo)" in (await shop("sweep", code=1)).stdout
    assert await shop.rows(COUNTS) == [(0,), (1,), (9,)]


async def test_several_writes_of_one_row_go_back_in_order_while_all_is_paused(shop):
    await shop.open(POSTS, COUNT)
    for value in ("1", "2", "3"):
        shop.declare(COUNT | {"columns": {"likes_count": value}})
        await shop("sweep")
    shop.declare(COUNT | {"columns": {"likes_count": "no_such_function()"}})
    await shop("pause")
    assert (await shop(*UNDO, "--dry-run")).stdout.count("would undo") == 9
    await shop("undo", "--id", 1, code=1)
    await shop("undo", "--id", 9)
    assert await shop.rows(COUNTS) == [(3,), (3,), (2,)]
    holder = await shop.hold("select from posts where id = 1 for update")
    assert "holds the row's lock" in (await shop(*UNDO, "--page-size", 2, code=1)).stdout
    await holder.execute("rollback")
    await shop(*UNDO)
    assert await shop.rows(COUNTS) == [(9,)] * 3


async def test_a_deleted_row_comes_back_whole_and_an_inserted_one_keeps_its_children(shop):
    await shop.open(
        """
        create table tags (
            id integer generated always as identity primary key, name text not null unique,
            loud text generated always as (upper(name)) stored, data json, list integer[], at
                timestamptz
        );
        insert into tags (name, data, list, at) values ('old', 'null', '[2:2]={1}', now())
        """,
        {"table": "tags", "query": "select 'new' as name", "missing": "insert", "extra": "delete"},
    )
    before = await shop.rows("select t::text from tags t")
    await shop("sweep")
    await shop.db.execute(
        "create table uses (tag integer references tags on delete cascade); insert into uses"
        " select id from tags"
    )
    undo = ("undo", "--source", "tags", "--since", "1h")
    assert "other rows would be deleted" in (await shop(*undo, code=1)).stdout
    await shop.db.execute(
        f"delete from uses; alter database {shop.db.name} set timezone = 'Asia/Tokyo'"
    )
    await shop(*undo)
    assert await shop.rows("select t::text from tags t") == before


async def test_a_page_in_flight_writes_nothing_after_an_undo(shop, engines):
    await shop.open(POSTS, COUNT | {"columns": {"likes_count": f"length(({GATE})::text)"}})
    engine, keeper = (
        await engines.open(shop.db, shop.path, lock_timeout="60s"),
        await shop.hold(GATE),
    )
    page = asyncio.create_task(engine.scan())
    await until(lambda: shop.db.fetchval(WAITING))
    await shop(*UNDO)
    await keeper.execute("rollback")
    assert (await page)["outcome"] == "paused"
    assert await shop.rows(COUNTS) == [(9,)] * 3


@pytest.mark.parametrize(
    ("days", "keep", "left"), [(29, None, 3), (31, None, 0), (31, "off", 3), (2, "1d", 0)]
)
async def test_old_entries_are_pruned(shop, days, keep, left):
    await shop.open(POSTS, COUNT)
    await shop("sweep")
    then = datetime.now(UTC) - timedelta(days=days)
    await shop.db.execute("update scanner.journal set at = $1", then)
    await shop("sweep", journal_keep=keep)
    assert len(await shop.history()) == left


async def test_undo_refuses_clearly(shop):
    source = {"name": "by_hand", "table": "posts", "check": "select id as owner from page"}
    await shop.open(POSTS, COUNT, owners={"table": "posts"}, sources=[source])
    for arguments, message in [
        ((), "give --source"),
        (("--since", "1h"), "give --source"),
        (("--id", 5), "no entry 5"),
        (("--source", "post", "--since", "1h"), "did you mean posts?"),
        (("--source", "posts", "--since", "soon"), "such as 2h"),
        (("--source", "posts", "--since", "2026"), "such as 2h"),
        (("--source", "by_hand", "--since", "1h"), "no [[derived]] entry"),
    ]:
        assert message in (await shop("undo", *arguments, code=2)).stderr
    assert await shop.rows("table scanner.pauses") == []
