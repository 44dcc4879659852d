"""Careful writes on other kinds of table, and under other ways of running."""

import json
from collections import Counter
from datetime import timedelta

import pytest

from scanner.store import rechecks
from tests.careful.steps import CAREFUL, WATCHED, liked
from tests.support.plans import rows_touched

PARTITIONS = """
create table posts (id integer primary key, likes_count integer) partition by hash (id);
create table posts_0 partition of posts for values with (modulus 2, remainder 0);
create table posts_1 partition of posts for values with (modulus 2, remainder 1);
"""
TEXT_KEY = """
create table posts (
    id integer, likes_count integer,
    slug text primary key generated always as ('it''s "' || id::text || '", é') stored
);
"""
COMPOSITE_KEY = """
create table posts (
    id integer, likes_count integer, shelf text generated always as ((id % 7)::text) stored,
    primary key (shelf, id)
);
"""
FILLED = """
create table likes as select generate_series(1, 2500) as post_id;
create index on likes (post_id);
insert into posts (id, likes_count) select post_id, 1 from likes;
analyze;
"""


@pytest.mark.parametrize(
    "table", [PARTITIONS, TEXT_KEY, COMPOSITE_KEY], ids=["partitions", "text", "composite"]
)
async def test_drift_is_mended_and_a_surge_is_stopped(clocked, table):
    await clocked.open(table + FILLED, CAREFUL)
    await clocked.db.execute("update posts set likes_count = 9 where id % 50 = 0")
    await clocked.sweep(2400)
    await clocked.wait(3)
    assert (await clocked.written(), await clocked.blown()) == (50, "")
    await clocked.sweep(2497, pages=1)
    await clocked.db.execute("truncate likes")
    for _ in range(2):
        await clocked.sweep()
        await clocked.wait(3)
    assert await clocked.blown() and await clocked.written() == 50


@pytest.mark.parametrize("entry", [CAREFUL, WATCHED], ids=["swept", "watched"])
async def test_a_table_of_one_row(clocked, entry):
    await clocked.open(liked(1), entry)
    await clocked.sweep()
    await clocked.db.execute("insert into likes (post_id) values (1)")
    await clocked.work()
    await clocked.sweep()
    await clocked.wait(3)
    assert await clocked.written() == 1


async def test_findings_whose_rows_are_deleted_hold_up_no_other(clocked):
    await clocked.open(liked(200, "id > 20 or id = 3"), CAREFUL)
    await clocked.sweep()
    await clocked.db.execute("delete from posts where id > 20")
    await clocked.wait(4)
    assert (await clocked.written(), await clocked.blown()) == (1, "")


@pytest.mark.parametrize("fuse", ["25%", 20])
async def test_scanners_that_take_turns_and_sweep_without_a_break(clocked, fuse):
    entry = CAREFUL | {"every": 0, "max_findings": fuse}
    await clocked.open(liked(120, "id % 20 = 0"), entry)
    first = clocked.engine
    await clocked.load(entry)

    async def take_turns():
        for engine in [first, clocked.engine] * 12:
            clocked.now += timedelta(seconds=0.4)
            await engine.scan(now=clocked.now)

    await take_turns()
    assert (await clocked.written(), await clocked.blown()) == (6, "")
    await clocked.db.execute("truncate likes")
    await take_turns()
    assert await clocked.blown() and await clocked.written() == 6


async def test_two_reloads_that_each_meet_a_look_pass_for_one_drift(clocked):
    await clocked.open(liked(3), CAREFUL | {"settle": "2s"})
    await clocked.db.execute("delete from likes where post_id = 1")
    await clocked.sweep()
    await clocked.db.execute("insert into likes (post_id) values (1)")
    await clocked.db.execute("delete from likes where post_id = 1")
    await clocked.wait(3)
    assert await clocked.written() == 1


async def test_written_rows_are_looked_up_in_a_backlog_that_has_no_statistics(clocked):
    await clocked.open(liked(50_000, "id % 5 = 0"), CAREFUL)
    await clocked.db.execute("alter table scanner.rechecks set (autovacuum_enabled = off)")
    await clocked.sweep(size=5000)
    keys = [str(key) for key in range(5, 255, 5)]
    values = {"profile": clocked.engine.binding.name, "source": "posts", "subjects": keys}
    text, arguments = rechecks.SQL["clear"].render(values)
    plan = await clocked.db.fetchval(f"explain (analyze, format json) {text}", *arguments)
    rows_touched(json.loads(plan)[0]["Plan"], touched := Counter())
    assert len(keys) <= touched["rechecks"] <= 2 * len(keys)
