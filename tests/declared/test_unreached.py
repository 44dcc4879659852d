"""A query that no range of keys can narrow is run a few times a sweep, and has a cure."""

import asyncio
import re
from urllib.parse import urlsplit

import pytest

from scanner import api
from scanner.db.transaction import Transaction

MARK = "/* the query */"
STOCK = """
    create table moves (id integer primary key, item integer not null, units integer, stock bigint);
    create index on moves (item, id);
    insert into moves select id, id % 50, 1, (id + 49) / 50 from generate_series(1, 12000) id;
    update moves set units = 2 where id = 9000;
"""
RUNNING = "sum(units) over (partition by item order by id) as stock from moves"
STAFF = """
    create table staff (id integer primary key, boss integer);
    create index on staff (boss);
    insert into staff select id, nullif(id / 8, 0) from generate_series(1, 4000) id;
    create table reports (boss integer, person integer, primary key (boss, person));
    insert into reports with recursive r (boss, person) as (
        select id, id from staff
        union all select r.boss, s.id from r join staff s on s.boss = person
    ) table r;
    update staff set boss = 2 where id = 100;
"""
REPORTS = """with recursive r (boss, person) as (
    select id, id from staff union all select r.boss, s.id from r join staff s on s.boss = person
) select * from r"""
LATERAL = """select top.id as boss, w.* from staff top, lateral (
    with recursive w (person) as (
        select top.id union all select s.id from w join staff s on s.boss = person
    ) select * from w
) w"""
REMOTE = """
    create extension postgres_fdw;
    create server there foreign data wrapper postgres_fdw
        options (host '127.0.0.1', port '{0.port}', dbname '{1}');
    create user mapping for current_user server there
        options (user '{0.username}', password '{0.password}');
    create table far_accounts as select id, id % 7 as region from generate_series(1, 30000) id;
    create unique index on far_accounts (id);
    create foreign table accounts (id integer, region integer) server there
        options (table_name 'far_accounts');
    create table orders (id integer primary key, account integer, region integer);
    insert into orders select id, id * 3, id * 3 % 7 + (id = 5)::integer
    from generate_series(1, 5000) id;
"""
REGIONS = "select o.id, a.region from orders o join accounts a on a.id = o.account"
LOOKED_UP = """select o.id, a.region from orders o,
    lateral (select region from accounts where id = o.account offset 0) a"""
ROWS_TOO = {"missing": "insert", "extra": "delete"}
# A schema, an entry, the advice, and the entry that follows it.
CASES = {
    "window": (
        STOCK,
        {"table": "moves", "query": f"select id, {RUNNING}"},
        'together = "item"',
        {"together": "item", "query": f"select id, item, {RUNNING}"},
    ),
    "recursion": (
        STAFF,
        {"table": "reports", "query": REPORTS, **ROWS_TOO},
        "LATERAL",
        {"query": LATERAL},
    ),
    "foreign": (REMOTE, {"table": "orders", "query": REGIONS}, "LATERAL", {"query": LOOKED_UP}),
}


async def build(shop, schema, entry):
    url = urlsplit(shop.db.url)
    await shop.open(f"{schema.format(url, url.path[1:])} analyze", entry)


@pytest.mark.parametrize("careful", [False, True])
@pytest.mark.parametrize("case", CASES)
async def test_a_sweep_runs_the_query_at_most_twenty_times(shop, monkeypatch, case, careful):
    schema, entry, *_ = CASES[case]
    await build(shop, schema, entry | {"query": f"{MARK} {entry['query']}", "careful": careful})
    runs, fetch = [], Transaction.fetch

    async def counting(tx, statement, /, **values):
        text, _ = statement.render(values)
        if MARK in text and not text.startswith("explain (verbose"):
            runs.append(text)
        return await fetch(tx, statement, **values)

    monkeypatch.setattr(Transaction, "fetch", counting)
    totals = await asyncio.to_thread(api.sweep, shop.db.url, shop.path)
    assert totals.ok and totals.written
    assert 3 <= len(runs) <= 20
    assert await shop.findings() == []


@pytest.mark.parametrize("case", CASES)
async def test_doctors_advice_cures_it(shop, case):
    schema, entry, advice, cured = CASES[case]
    await build(shop, schema, entry)
    assert advice in (await shop("doctor", code=1)).stdout
    shop.declare(entry | cured)
    assert "no problems" in (await shop("doctor")).stdout


async def test_remote_estimates_cure_it_too(shop):
    await build(shop, *CASES["foreign"][:2])
    (statement,) = re.findall("Run: (.*)", (await shop("doctor", code=1)).stdout)
    await shop.db.execute(statement)
    assert "no problems" in (await shop("doctor")).stdout


async def test_a_table_that_is_read_for_each_row_does_not_make_pages_long(shop):
    schema = f"{STOCK} create table items as select generate_series(1, 60) as id, 0 as n;"
    entry = {
        "table": "items",
        "columns": {"n": "select count(*) from moves where units = items.id"},
    }
    await build(shop, f"{schema} alter table items add primary key (id);", entry)
    done = await shop("audit", "--page-size", "2", code=1, log_level="debug")
    assert max(map(int, re.findall(r'"size": (\d+)', done.stderr))) < 1000
