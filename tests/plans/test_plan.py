"""`scanner plan`."""

import asyncio
import json
from datetime import timedelta
from decimal import Decimal

import scanner
from tests.declared.shop import COUNT, DAILY, LIKES
from tests.plans.steps import DAMAGED, DAYS, POSTS, REPORTING, counts, planned, rows_of
from tests.tenants.estate import BY_HAND, OWNERS


async def test_a_plan_only_reads_and_has_the_audits_lines_in_key_order(shop):
    await shop.db.execute(POSTS + DAYS + "insert into posts values (100, 1), (20, 1)")
    await shop.db.execute(f"alter database {shop.db.name} set default_transaction_read_only = on")
    shop.declare(REPORTING | {"settle": "10ms"}, DAILY)
    path = await planned(shop, "--page-size", 1)
    header, *lines = path.read_text().splitlines()
    assert lines == (await shop("audit", "--json", code=1)).stdout.splitlines()
    assert [row["owner"] for row in rows_of(path)] == ["1", "2", "3", "20", "100", "1", "2", "3"]
    assert json.loads(header)["database"]["name"] == shop.db.name
    assert list(json.loads(header)["definitions"]["shop"]) == ["posts", "daily"]
    assert (await planned(shop, name="again.plan")).read_bytes() == path.read_bytes()
    assert {row["source"] for row in rows_of(await planned(shop, "--source", "daily"))} == {"daily"}


async def test_what_would_not_be_written_is_left_out_and_said(shop):
    await shop.db.execute(
        POSTS + DAYS + "create materialized view seen as select 1 as id, 0 as n;"
        "create unique index on seen (id)"
    )
    view = {"table": "seen", "columns": {"n": "id"}, "action": "report"}
    daily = {"table": "daily", "query": DAILY["query"]}
    shop.declare(view, daily, sources=[BY_HAND], owners=OWNERS)
    said = (await shop("plan", "-o", "fix.plan")).stdout
    assert [row["kind"] for row in rows_of(shop.cli.folder / "fix.plan")] == ["wrong"]
    assert "2 rows missing or extra" in said
    assert "shop/counts was left out" in said
    assert "shop/seen was left out" in said and "materialized view" in said


async def test_the_summary_ranks_each_columns_changes(shop):
    await shop.db.execute(
        DAYS + "create table t (id int primary key, n numeric, m numeric, a date, b date, s text);"
        "insert into t values (1, 0, 1.50, '2030-01-01', '2030-01-03', '1'),"
        " (2, 500, 0, null, null, '1'),"
        " (3, 0, 3, null, null, '1'), (4, 7, null, null, null, '1'), (5, null, 1, null, null, '1'),"
        " (6, 'NaN', 1, null, null, '1')"
    )
    shop.declare({"table": "t", "columns": {"n": "m", "a": "b", "s": "'2'::text"}}, DAILY)
    made = await asyncio.to_thread(scanner.plan, shop.db.url, shop.path, shop.cli.folder / "p")
    found = {
        c.column: (c.rows, c.inserts, c.deletes, c.nulled, c.smallest, c.median, c.largest)
        for c in made.columns
    }
    assert found == {
        "n": (6, 0, 0, 1, Decimal("1.50"), 3, -500),
        "a": (1, 0, 0, 0, *[timedelta(days=2)] * 3),
        "s": (6, 0, 0, 0, None, None, None),
        "cents": (3, 1, 1, 0, 1, 1, 1),
    }
    printed = [line.split() for line in (await shop("plan", "-o", "p")).stdout.splitlines()]
    assert ["n", "6", "0", "0", "1", "+1.50", "+3", "-500"] in printed


async def test_a_plan_that_fails_leaves_the_file_as_it_was(shop):
    await shop.db.execute(POSTS + DAYS)
    shop.declare(COUNT)
    path = await planned(shop)
    before, files = path.read_bytes(), {*shop.cli.folder.iterdir()}
    shop.declare(COUNT, DAILY)
    await shop.db.execute("update posts set likes_count = 8")
    await shop.hold("lock table sales")
    assert "No plan was written" in (await shop("plan", "-o", path, code=1)).stderr
    shop.declare(COUNT, DAILY | {"query": "select shop_id, day, 1 / 0 as cents from daily"})
    assert "No plan was written" in (await shop("plan", "-o", path, code=1)).stderr
    assert (path.read_bytes(), {*shop.cli.folder.iterdir()}) == (before, files)


async def test_an_output_that_cannot_be_written_is_named(shop):
    await shop.db.execute(POSTS)
    shop.declare(COUNT)
    for output in (".", "-", "nowhere/fix.plan"):
        assert "cannot write the plan" in (await shop("plan", "-o", output, code=2)).stderr
    assert await counts(shop) == DAMAGED


async def test_the_part_of_a_long_value_that_differs_is_shown(shop):
    await shop.db.execute(
        LIKES + "insert into posts values (1, 0, repeat('a', 5000) || 'OLD' || repeat('z', 5000))"
    )
    shop.declare({"table": "posts", "columns": {"title": "replace(title, 'OLD', 'NEW')"}})
    for done in (await shop("audit", code=1), await shop("plan", "-o", "fix.plan")):
        assert "aOLDz" in done.stdout and "aNEWz" in done.stdout and len(done.stdout) < 1000
