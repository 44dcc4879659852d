"""`scanner apply`."""

import asyncio

import pytest

import scanner
from tests.declared.shop import COUNT, DAILY, LIKES
from tests.plans.steps import (
    DAMAGED,
    DAYS,
    POSTS,
    REPORTING,
    RIGHT,
    counts,
    keep_rows,
    planned,
    standings,
)
from tests.support.waiting import until
from tests.tenants.estate import Estate

pytestmark = pytest.mark.installed


async def test_apply_writes_the_plans_rows_and_no_others_and_is_safe_to_repeat(shop):
    await shop.open(POSTS + DAYS, REPORTING, DAILY)
    path = await planned(shop)
    await shop.db.execute("insert into posts values (4, 9)")
    await shop("apply", keep_rows(path, 1, 3))
    assert await counts(shop) == [1, 9, 3, 9]
    assert "posts: 1 row written, 2 right already" in (await shop("apply", path)).stdout
    assert [finding["key"] for finding in await shop.findings()] == [{"id": "4"}]
    assert "daily: 0 rows written, 3 right already" in (await shop("apply", path)).stdout
    history = await shop.history()
    assert sorted(entry["action"] for entry in history) == ["delete", "insert", *["update"] * 4]
    assert len({entry["detail"]["plan"] for entry in history}) == 1


@pytest.mark.parametrize("keys", [{}, {"settle": "10ms"}])
async def test_a_row_is_written_only_if_its_values_are_still_the_plans(shop, keys):
    await shop.open(POSTS, COUNT | keys)
    path = await planned(shop)
    await shop.db.execute(
        "update posts set likes_count = 8 where id = 1; insert into likes (post_id) values (2);"
        "update posts set title = 'a new version of the row' where id = 3"
    )
    said = (await shop("apply", path, code=1)).stdout
    assert await counts(shop) == [8, 9, 3]
    assert "left\tid=1: likes_count is 9, expected 1 (it has changed" in said
    assert "1 row written, 0 right already, 2 left" in said


async def test_no_value_is_taken_from_the_file(shop):
    await shop.open(POSTS, COUNT)
    path = await planned(shop)
    text = path.read_text().replace('"likes_count": "2"', '"likes_count": "77"')
    path.write_text(text.replace('"id": "3"', '"id": "3; drop table likes"'))
    assert "2 left" in (await shop("apply", path, code=1)).stdout
    assert await counts(shop) == [1, 9, 9]


async def test_a_planned_insert_never_becomes_a_delete(shop):
    cards = {"table": "cards", "query": "select id from posts", "missing": "insert"}
    await shop.open(POSTS + "create table cards (id int primary key)", cards | {"extra": "delete"})
    path = await planned(shop)
    await shop.db.execute("insert into cards values (1); delete from posts where id = 1")
    assert "2 rows written, 0 right already, 1 left" in (await shop("apply", path, code=1)).stdout
    assert await shop.db.column("select id from cards order by id") == [1, 2, 3]


async def test_odd_keys_and_values_and_a_table_of_one_row(shop):
    await shop.open(
        r"""
        create table odd (zone text, at timestamptz, body jsonb, primary key (zone, at));
        insert into odd select zone, '2030-01-01 12:00+05', '{"a": 1.10}'
        from unnest(array['', 'é😀', e'"\\\n\t\x01\x7f', e'\u2028', 'NULL']) zone;
        create table total (n integer); insert into total values (0)
        """,
        {"table": "odd", "columns": {"body": "jsonb_build_object(zone, at is null)"}},
        {"table": "total", "columns": {"n": "select count(*) from odd"}},
    )
    assert "odd: 5 rows written" in (await shop("apply", await planned(shop))).stdout
    assert await shop.findings() == []


async def test_a_locked_or_failing_row_is_listed_and_holds_up_no_other(shop):
    await shop.open(
        LIKES + "insert into posts select n, 9 from generate_series(1, 400) n;"
        "alter table posts add check (likes_count > 0 or id % 3 > 0)",
        COUNT,
    )
    path = await planned(shop)
    await shop.hold("select from posts where id = 1 for update")
    said = (await shop("apply", path, "--page-size", 400, code=1)).stdout
    assert "266 rows written, 0 right already, 134 left" in said
    assert (said.count("check constraint"), said.count("busy")) == (133, 1)


@pytest.mark.parametrize(
    "pause",
    [
        (),
        ("--source", "posts"),
        ("--source", "posts", "--reason", "looking"),
        ("--source", "posts", "--reason", "fuse: looking"),
    ],
)
async def test_a_blown_fuse_does_not_stop_it_and_a_persons_pause_does(shop, pause):
    await shop.open(POSTS, COUNT | {"max_findings": 1})
    await shop("sweep", code=1)
    path = await planned(shop)
    assert "stays paused" in (await shop("apply", keep_rows(path, 1))).stdout
    await shop("pause", *pause)
    assert "is paused" in (await shop("apply", path, code=1)).stderr
    assert await counts(shop) == [1, 9, 9]


async def test_a_pause_stops_an_apply_that_is_under_way(shop):
    await shop.open(
        POSTS + "create function pause() returns trigger language plpgsql as $$ begin"
        " insert into scanner.pauses values ('shop', 'posts'); return null; end $$;"
        "create trigger pause after update on posts for each row execute function pause()",
        COUNT,
    )
    said = (await shop("apply", await planned(shop), "--page-size", 1, code=1)).stdout
    assert "is paused; 2 rows not reached" in said
    assert await counts(shop) == [1, 9, 9]


async def test_another_database_or_definition_is_refused_before_any_write(shop, databases):
    await shop.open(POSTS + DAYS, REPORTING, DAILY)
    path = await planned(shop)
    other = await databases.create()
    await other.execute(POSTS + DAYS)
    await shop("install", database_url=other.url)
    refused = await shop("apply", path, database_url=other.url, code=2)
    assert "another database" in refused.stderr
    shop.declare(REPORTING, DAILY | {"where": "shop_id > 0"})
    assert "another definition of shop/daily" in (await shop("apply", path, code=2)).stderr
    shop.declare(REPORTING)
    assert "shop/daily is not among" in (await shop("apply", path, code=2)).stderr
    assert await counts(shop) == DAMAGED
    shop.declare(COUNT | {"every": "1h"}, DAILY)
    await shop("apply", path)
    assert await counts(shop) == RIGHT


@pytest.mark.parametrize("action", ["report", "write"])
async def test_the_entry_and_its_readers_are_swept_again_at_once(shop, action):
    total = {"table": "total", "columns": {"n": "select sum(likes_count) from posts"}}
    await shop.open(
        POSTS + "create table total (n integer); insert into total values (27)",
        REPORTING | {"every": "1h"},
        total | {"action": action, "every": "1h"},
    )
    await shop("sweep", code=1)
    assert await standings(shop) == ["wrong", "right"]
    await shop("apply", await planned(shop))
    assert "right" not in await standings(shop)
    await shop.cli.daemon()

    async def swept():
        return await standings(shop) == ["right", "right" if action == "write" else "wrong"]

    await until(swept)


async def test_each_tenant_gets_its_own_rows(db, cli):
    estate = Estate(db, cli)
    await estate.add("t_a", "t_b", "t_c")
    await estate.start(REPORTING)
    path = await planned(estate, "--schema", "t_a", "--schema", "t_b")
    await estate("apply", path, "--schema", "t_b")
    assert [await estate.right(name) for name in ("t_a", "t_b", "t_c")] == [False, True, False]
    await estate("apply", path)
    await estate("undo", "--plan", path, "--schema", "t_b")
    assert [await estate.right(name) for name in ("t_a", "t_b", "t_c")] == [True, False, False]


async def test_from_python_before_and_after_the_engine_is_loaded(shop):
    from scanner import plan
    from scanner.plan import ranges

    await shop.open(POSTS, REPORTING)
    arguments = shop.db.url, shop.path, shop.cli.folder / "fix.plan"
    assert (await asyncio.to_thread(scanner.plan, *arguments)).rows == 3
    assert plan is scanner.plan and ranges.__name__ == "scanner.plan.ranges"
    await shop.db.execute("update posts set likes_count = 2 where id < 3")
    applied = await asyncio.to_thread(scanner.apply, *arguments)
    assert (applied.ok, applied.written, applied.right, applied.left) == (False, 1, 1, 1)
    assert applied.problems == ("shop/posts: id=1: it has changed since the plan was made",)
    with pytest.raises(scanner.ScannerError, match="not a plan"):
        await asyncio.to_thread(scanner.apply, shop.db.url, shop.path, shop.path)


async def test_a_guard_keeps_a_row_out_of_the_plan_and_holds_when_it_is_applied(shop):
    await shop.open(POSTS, REPORTING | {"guard": {"likes_count": "expected > 1"}})
    assert "1 row that a guard holds back" in (await shop("plan", "-o", "fix.plan")).stdout
    path = shop.cli.folder / "fix.plan"
    path.write_text(path.read_text() + (await shop("audit", "--json", code=1)).stdout)
    assert "2 rows written, 0 right already, 1 left" in (await shop("apply", path, code=1)).stdout
    assert await counts(shop) == [9, 2, 3]
