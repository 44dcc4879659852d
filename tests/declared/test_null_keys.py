"""Unique keys on columns that allow NULL. test_property.py tries them in every shape."""

import re
import tomllib
from pathlib import Path

import pytest

import scanner
from tests.engine.steps import visit
from tests.support.keys import logging_engine
from tests.support.plans import explaining

MANUAL = Path(__file__).parents[2] / "docs/start/derived.md"
STOCK = """
create table moves (sku text, amount integer);
create index on moves (sku);
create table stock (id serial primary key, sku text unique, level bigint);
insert into moves values ('a', 1), ('b', 2), (null, 9);
insert into stock (sku, level) values ('a', 1), ('b', 2), (null, 7), (null, 8);
"""
LEVELS = {
    "table": "stock",
    "query": "select sku, sum(amount) as level from moves group by sku",
    "missing": "insert",
    "extra": "delete",
}
BY_HAND = {
    "name": "stock",
    "table": "stock",
    "key": "sku",
    "check": "select sku as owner from page where level > 5",
}
OWNERS = {"table": "stock", "key": "sku"}
SAID = "2 rows not compared, for a NULL in the key: add a `where`"


async def source_status(shop):
    (source,) = (await shop.status())["sources"]
    return source["standing"], source["not_compared"]


async def test_the_manuals_example(shop, db):
    section = MANUAL.read_text().partition("### Keys that allow NULL")[2]
    schema, profile = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:2]
    rows = """
        insert into replies (topic_id) values (1), (1), (2), (null);
        insert into counters (subject_type, subject_id, name, value, created_at) values
            ('Topic', 1, 'replies', 5, now()), ('Topic', 3, 'replies', 1, now()),
            ('Topic', 1, 'views', 40, now()), (null, null, 'mails', 7, now())"""
    await shop.open(schema + rows, *tomllib.loads(profile)["derived"])
    assert "not compared" not in (await shop("sweep")).stdout
    assert await shop.rows("select subject_id, name, value from counters order by 1, 2") == [
        (1, "replies", 2),
        (1, "views", 40),
        (2, "replies", 1),
        (3, "replies", 0),
        (None, "mails", 7),
    ]
    assert await source_status(shop) == ("right", 0)


@pytest.mark.parametrize("declared", [True, False], ids=["declared", "by hand"])
async def test_the_count_shows_until_the_doctors_where_is_set(shop, declared):
    def declare(**keys):
        if declared:
            return shop.declare(LEVELS | keys)
        return shop.declare(sources=[BY_HAND | keys], owners=OWNERS)

    await shop.db.execute(STOCK)
    declare()
    await shop("install")
    assert SAID in (await shop("audit")).stderr
    assert SAID in (await shop("sweep")).stdout
    assert (await shop("status")).stdout.count(SAID) == 1
    assert await source_status(shop) == ("unknown", 2)

    declare(**tomllib.loads(re.search(r"set: (where = .*)", (await shop("doctor")).stdout)[1]))
    assert "not compared" not in (await shop("sweep")).stdout
    assert await source_status(shop) == ("right", 0)
    remarks = (await shop("doctor")).stdout
    assert "not compared" not in remarks and "warning:" not in remarks
    assert ("is no owner" in remarks) == (not declared)


async def test_plans_and_python_give_the_count(shop, db, tmp_path):
    await shop.open(STOCK, LEVELS)
    assert SAID in (await shop("plan", "-o", tmp_path / "fix.plan")).stdout
    assert scanner.plan(db.url, shop.path, tmp_path / "fix.plan").not_compared == 2
    totals = scanner.sweep(db.url, shop.path)
    assert (totals.ok, totals.examined, totals.not_compared) == (True, 2, 2)
    with pytest.warns(UserWarning, match=f"shop/stock: {SAID}"):
        assert list(scanner.audit(db.url, shop.path)) == []


async def test_a_table_whose_keys_are_all_null_is_not_taken_for_empty(shop):
    await shop.open(STOCK + "delete from stock where sku > ''", sources=[BY_HAND], owners=OWNERS)
    assert SAID in (await shop("sweep")).stdout


async def test_a_row_that_breaks_where_is_counted_and_stops_nothing(shop):
    await shop.open(STOCK, LEVELS | {"where": "1 / (level - 7) < 5"})
    assert SAID in (await shop("sweep")).stdout


async def test_a_skipped_row_takes_no_null_key_with_it(shop):
    failing = {"table": "stock", "key": "sku", "columns": {"level": "1 / (level - 1)"}}
    await shop.open(STOCK, failing | {"action": "report"})
    summary = (await shop("audit", code=1)).stderr
    assert "1 rows skipped" in summary and SAID in summary


async def test_a_large_count_is_given_as_a_lower_bound(shop):
    many = "insert into stock (level) select generate_series(1, 100001)"
    await shop.open(STOCK + many, LEVELS)
    assert "at least 100,000 rows not compared" in (await shop("audit")).stderr


async def test_a_key_that_tells_every_row_apart_is_preferred(shop):
    schema = "create table codes (a int unique, b int not null unique, n int)"
    rows = "insert into codes values (null, 1, 0)"
    await shop.open(f"{schema}; {rows}", {"table": "codes", "columns": {"n": "b"}})
    assert [finding["key"] for finding in await shop.findings()] == [{"b": "1"}]


PAIRS = """
create table things (kind text, id integer, name text, n integer, unique (kind, id, name));
insert into things select kind, nullif(n, n / 50 * 50), case when n % 7 > 0 then 'x' end, n
    from unnest(array['a', 'b', null]) kind, generate_series(1, 1500) n;
analyze things
"""


async def test_counting_reads_no_more_than_the_window(forum, db, monkeypatch):
    await db.execute(PAIRS)
    engine = await logging_engine(forum, key=["kind", "id", "name"])
    touched = explaining(monkeypatch)
    page = await visit(engine, 100)  # it also has the rows whose kind is NULL
    while not page.finished_sweep:
        touched.clear()
        page = await visit(engine, 100)
        assert 0 < touched["things"] < 1000
    null_keys = "select count(*) from things where num_nulls(kind, id, name) > 0"
    assert page.cursor.sweep_not_compared == await db.fetchval(null_keys)


async def test_the_counts_of_tenants_are_summed(shop):
    tenants = (f"create schema t{n}; set local search_path = t{n}; {STOCK}" for n in (1, 2))
    await shop.open(f"begin; {''.join(tenants)} commit", LEVELS, schemas="t*")
    assert "stock has 4 rows not compared" in (await shop("sweep")).stdout
    assert await source_status(shop) == ("unknown", 4)
