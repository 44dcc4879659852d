"""`scanner forget`."""

import asyncio

import pytest

from tests.declared.shop import LIKES
from tests.leaving.steps import WATCHED, counts, fill, left, triggers
from tests.support.waiting import until

WAITING = "select exists (select from pg_locks where relation = 'likes'::regclass and not granted)"


async def test_a_profile_is_forgotten_with_no_file_and_only_with_yes(shop, db):
    await shop.open(LIKES, WATCHED, name="kept")
    await shop.open("select", WATCHED)
    await db.execute("insert into likes (post_id) values (1)")
    for profile in ("shop", "kept"):
        await fill(db, profile)
    before = await counts(db, "kept")
    asked = await shop("forget", code=2)
    for words in ("never sent: 1", "(on purpose)", "undo history: 1 write", "handback", "on likes"):
        assert words in asked.stdout
    assert "Stop every daemon" in asked.stderr and await counts(db, "shop") == before
    shop.path.unlink()
    await shop("forget", "shop", "--yes")
    assert (await left(db, "shop"), await counts(db, "kept")) == (set(), before)
    assert (await triggers(db), await db.fetchval("select count(*) from scanner.inbox")) == (4, 1)


async def test_a_source_is_forgotten_alone(shop, db):
    await shop.open(LIKES, WATCHED, WATCHED | {"name": "more"})
    await fill(db)
    await fill(db, source="more", owner=2)
    await db.execute("create publication everything for all tables")  # it can forbid deletes
    before = await counts(db, "shop", "posts")
    await shop("forget", "--source", "more", "--yes")
    assert await left(db, "shop", "more") == set()
    assert await counts(db, "shop", "posts") == before
    assert await db.column("select owner_id from scanner.requests") == ["1"]
    assert await triggers(db) == 4


@pytest.mark.parametrize("command", ["forget", "uninstall"])
async def test_a_busy_table_is_given_way_to(shop, db, command):
    await shop.open(LIKES, WATCHED)
    holder = await shop.hold("insert into likes (post_id) values (1)")
    running = asyncio.ensure_future(shop(command, "--yes"))
    await until(lambda: db.fetchval(WAITING))
    await db.execute("insert into likes (post_id) values (2)", timeout=5)
    await holder.execute("commit")
    assert "likes is busy" in (await running).stderr
    assert await triggers(db) == 0


async def test_mistakes_are_explained(shop):
    shop.declare(WATCHED)
    assert "not installed" in (await shop("forget", "--yes", code=2)).stderr
    await shop.open(LIKES, WATCHED)
    for arguments, words in (
        (["shpo"], "did you mean shop?"),
        (["--source", "x'"], "there are: posts"),
        (["--source", ""], "cannot be empty"),
        ([""], "cannot be empty"),
    ):
        assert words in (await shop("forget", *arguments, "--yes", code=2)).stderr
