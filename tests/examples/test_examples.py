"""The worked examples, run as they are shipped."""

import asyncio
import random
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from scanner.resources import SQL_DIR
from tests.queues.workers import Procrastinate
from tests.support.waiting import until

EXAMPLES = SQL_DIR / "profiles/examples"
BY_HAND = Path(__file__).with_name("counter_by_hand.toml")
WRONG_COUNTS = """
select id from authors a left join author_stats s on s.author_id = a.id
where coalesce(article_count, 0) <> (select count(*) from articles where author_id = a.id)
"""
DRIFTED_SALES = """
insert into shops select generate_series(1, 4);
insert into sales (shop_id, day, cents)
select id, '2030-01-01', cents from shops, unnest(array[100, 250]) cents;
insert into daily_sales values (2, '2030-01-01', 1), (3, '2030-01-01', 350),
    (3, '2030-01-02', 5), (4, '2030-01-01', 350)
"""
BLOCKED = """
select pid from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'
"""


async def example(db, name):
    await db.execute((EXAMPLES / f"{name}.sql").read_text())
    return EXAMPLES / f"{name}.toml"


async def drifted_authors(db, count):
    """Each has three articles and a count of 99."""
    await db.execute(
        f"""
        insert into authors select generate_series(1, {count});
        insert into articles (author_id) select id from authors, generate_series(1, 3);
        update author_stats set article_count = 99
        """
    )


@pytest.mark.parametrize("stats_row", ["wrong", "missing"])
async def test_the_declared_counter_keeps_an_increment(db, engines, cli, stats_row):
    profile = await example(db, "counter_cache")
    await drifted_authors(db, 2)
    await db.execute("delete from articles where author_id = 2")
    if stats_row == "missing":
        await db.execute("delete from author_stats where author_id = 1")
    engine = await engines.open(db, profile)

    writer = await db.connect()
    await writer.execute("begin; insert into articles (author_id) values (1)")
    assert not (await engine.scan())["ok"]
    await writer.execute("commit")
    await cli("sweep", database_url=db.url, profile=profile)
    assert await db.column("select article_count from author_stats order by author_id") == [4, 0]


async def test_the_declared_rollup_mends_missing_wrong_and_stale_days(db, cli):
    cli.use(database_url=db.url, profile=await example(db, "rollup"))
    await db.execute(DRIFTED_SALES)
    for command in ("doctor", "install", "sweep"):
        await cli(command)
    rows = await db.fetch("select shop_id, cents from daily_sales order by 1")
    assert list(map(tuple, rows)) == [(shop, 350) for shop in (1, 2, 3, 4)]


async def test_the_tree_is_mended_to_its_leaves(db, cli):
    cli.use(database_url=db.url, profile=await example(db, "tree"))
    await db.execute(
        "insert into categories values (3, null, 'a', ''), (2, 3, 'b', ''), (1, 2, 'c', '')"
    )
    await cli("install")
    await cli("sweep", "--until-clean")
    assert await db.column("select path from categories order by 1") == ["/a", "/a/b", "/a/b/c"]


async def test_the_ledger_is_only_reported(db, cli):
    cli.use(database_url=db.url, profile=await example(db, "ledger"))
    await db.execute("insert into accounts values (1, 0), (2, 5)")
    await cli("install")
    assert "only reported, for 1 owner" in (await cli("sweep", code=1)).stdout
    assert await db.column("select balance from accounts order by id") == [0, 5]


@pytest.mark.parametrize("stats_row", ["wrong", "missing"])
@pytest.mark.parametrize(("locked", "count"), [(True, 4), (False, 3)])
async def test_only_the_lock_keeps_an_increment(db, engines, tmp_path, stats_row, locked, count):
    await example(db, "counter_cache")
    profile = BY_HAND
    if not locked:
        text = re.sub(r"(?ms)^lock = \[.*?^\]\n", "", profile.read_text())
        (profile := tmp_path / "unlocked.toml").write_text(text)
    await drifted_authors(db, 1)
    if stats_row == "missing":
        await db.execute("delete from author_stats")
    engine = await engines.open(db, profile, lock_timeout="30s")

    writer = await db.connect()
    await writer.execute("begin; insert into articles (author_id) values (1)")
    scan = asyncio.create_task(engine.scan())
    await until(lambda: scan.done() or db.fetchval(BLOCKED))
    await writer.execute("commit")
    if not (await scan)["enqueued_count"]:
        await engine.scan(now=datetime.now(UTC) + timedelta(hours=1))
    assert await db.column("select article_count from author_stats") == [count]


async def test_no_recount_is_wrong_among_busy_writers(db, engines):
    await example(db, "counter_cache")
    await drifted_authors(db, 20)
    await db.execute("delete from author_stats where author_id % 2 = 0")
    engine = await engines.open(db, BY_HAND)
    done = asyncio.Event()

    async def write(seed):
        connection, authors = await db.connect(), random.Random(seed)
        while not done.is_set():
            async with connection.transaction():
                await connection.execute(
                    "insert into articles (author_id) values ($1)", authors.randint(1, 20)
                )

    async def all_repaired():
        await engine.scan(size=5)
        repaired = await db.column("select owner_id::bigint from scanner.requests")
        # A later sweep would hide a lost increment, so look after every page.
        assert not set(repaired) & set(await db.column(WRONG_COUNTS))
        return len(repaired) == 20

    writers = asyncio.gather(*map(write, range(4)))
    try:
        await until(lambda: db.fetchval("select count(*) > 70 from articles"))
        await until(all_repaired)
    finally:
        done.set()
        await writers
    assert await db.column(WRONG_COUNTS) == []


async def test_the_worker_rebuilds_missing_wrong_and_stale_days(db, engines):
    await example(db, "rollup")
    await db.execute(DRIFTED_SALES)
    worker = Procrastinate(db)
    await worker.install()
    engine = await engines.open(db, EXAMPLES / "rollup_by_worker.toml")
    for _ in range(4):
        assert (await engine.scan())["ok"]
    assert await worker.count() == 3

    async def rebuild(owner, request_key, reason, metadata):
        await db.execute("select rebuild_daily_sales($1)", int(owner))

    await worker.work("rebuild_daily_sales", rebuild)
    rows = await db.fetch("select shop_id, cents from daily_sales order by 1")
    assert list(map(tuple, rows)) == [(shop, 350) for shop in (1, 2, 3, 4)]


async def test_only_orphans_are_deleted(db, cli):
    cli.use(database_url=db.url, profile=await example(db, "orphans"))
    await db.execute(
        "insert into projects values (1);"
        "insert into attachments (project_id) values (1), (2), (2), (3), (null)"
    )
    await cli("install")
    await cli("sweep")
    assert await db.column("select project_id from attachments order by 1") == [1, None]
