"""A repair in place is judged in the page that makes it, where that is certain and quick."""

import pytest

from scanner.db.sql import Sql
from scanner.store.journal import SQL as JOURNAL
from tests.engine.steps import NOW, after, visit
from tests.support.forum import IN_PLACE, RECOUNT, SOURCE
from tests.support.lanes import recheck_page

pytestmark = pytest.mark.installed

SHORT_AND_LONG = pytest.mark.parametrize("rows", [8, 1500], ids=["short window", "long window"])


async def judged(db):
    """The owners that the journal has as healed, and those that wait for a verdict."""
    healed = "select owner_id::int from scanner.journal where outcome = 'healed' and not verifying"
    waiting = "select subject::int from scanner.rechecks where state = 'verifying' order by 1"
    return sorted(await db.column(healed)), await db.column(waiting)


@SHORT_AND_LONG
async def test_only_an_owner_that_is_still_found_gets_a_recheck_and_a_mark(forum, db, rows):
    await forum.add_members(range(rows), broken=[2, 3, 7])
    engine = await forum.engine(repair=IN_PLACE | {"sql": RECOUNT + " and m.id <> 3"})
    assert len((await visit(engine, rows)).handled.healed) == 2
    assert await judged(db) == ([2, 7], [3])
    assert await db.column("select owner_id from scanner.marks") == ["3"]
    assert await db.fetchval("select sum(healed) from scanner.activity") == 2


@SHORT_AND_LONG
async def test_a_check_that_returns_the_wrong_id_does_not_pass(forum, db, rows):
    await forum.add_members(range(rows), broken=[3, 4, rows - 1])
    wrong = SOURCE | {"check": SOURCE["check"].replace("p.id as owner", "p.id + 1 as owner")}
    repair = IN_PLACE | {"sql": RECOUNT + " and m.id <> 4"}  # so row 4 goes on giving owner 5
    await visit(await forum.engine(sources=[wrong], repair=repair), rows)
    assert await judged(db) == ([], [4, 5, rows])


async def test_an_owner_is_not_healed_while_its_rows_beyond_the_window_are_wrong(forum, db):
    await forum.add_members([1, 2])
    await db.execute("alter table posts add bad boolean default true")
    await db.execute("insert into posts (member_id) values (1), (2), (1)")
    check = "select member_id as owner from page where bad"
    source = {"name": "counts", "table": "posts", "owner": "member_id", "check": check}
    repair = {"sql": "update posts set bad = false from request where owner = member_id and id < 3"}
    await visit(await forum.engine(sources=[source], repair=repair), 2)
    assert await judged(db) == ([2], [1])

    await db.execute("drop index posts_member_id_idx; update posts set bad = true")
    await db.execute("truncate scanner.journal_rows, scanner.rechecks")
    engine = await forum.engine(sources=[source], repair=repair)
    for _ in range(2):  # with no index, the look would read the whole table under the locks
        await visit(engine, 2)
    assert await judged(db) == ([], [1, 2])


async def test_a_repair_that_a_deferred_trigger_takes_back_is_not_healed(forum, db):
    await forum.add_members([1, 2], broken=[1, 2])
    await db.execute("""
        create function stubborn() returns trigger language plpgsql as
            'begin update members set post_count = post_count + 9 where id = 2; return null; end';
        create constraint trigger stubborn after update on members initially deferred
            for each row when (new.id = 2 and new.post_count = 0) execute function stubborn();
    """)
    await visit(await forum.engine(repair=IN_PLACE))
    assert await judged(db) == ([1], [2])
    assert await db.column("select post_count from members order by id") == [0, 9]


async def test_a_look_that_raises_costs_neither_the_repair_nor_its_verdict(forum, db):
    await forum.add_members([1], broken=[1])
    source = SOURCE | {"check": "select id as owner from page where 99 / post_count = 1"}
    page = await visit(await forum.engine(sources=[source], repair=IN_PLACE))
    assert page.ok and await db.column("select post_count from members") == [0]
    assert await judged(db) == ([], [1])


async def test_an_earlier_repair_that_did_not_work_shares_one_verdict_with_the_next(forum, db):
    await forum.add_members([1], broken=[1])
    await forum.fault([1])
    repair = IN_PLACE | {"sql": RECOUNT + " and not exists (select from faults)"}
    engine = await forum.engine(repair=repair)
    await engine.scan(now=NOW)
    await db.execute("delete from faults")
    await engine.scan(now=NOW)
    assert await judged(db) == ([1, 1], [])
    await recheck_page(engine.database, engine.binding, 50, after(hours=1))
    assert await db.fetchval("select sum(healed) from scanner.activity") == 1


@pytest.mark.parametrize("entries", [3000, 30_000])
async def test_a_verdict_reads_only_its_owners_entries_with_no_statistics(forum, db, entries):
    engine = await forum.engine()
    await db.execute("alter table scanner.journal_rows set (autovacuum_enabled = off)")
    await db.execute(
        "insert into scanner.journal_rows (profile, source, owner_id, action, verifying)"
        " select 'forum', 'counts', n, 'request', true from generate_series(1, $1) n",
        entries,
    )
    read = "select seq_tup_read + idx_tup_fetch from pg_stat_xact_user_tables"
    read += " where relname = 'journal_rows'"
    async with engine.database.transaction() as tx:
        before = await tx.value(Sql.of(read))
        owners = {"healed": ["1", "2"], "unhealed": ["3"]}
        await tx.fetch(JOURNAL["judge"], profile="forum", source="counts", **owners)
        assert 3 <= await tx.value(Sql.of(read)) - before < 20
