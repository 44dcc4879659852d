"""Enrolling owners in scanner.rollovers, and dropping them."""

import asyncio
from dataclasses import replace

import pytest

from scanner.lanes.rollover import enrolment
from scanner.lanes.rollover.hooks import zones_statement
from scanner.plan.binding import Binding
from scanner.plan.walking import look_up_statement
from tests.engine.steps import NOW, after
from tests.engine.test_rollover_days import drain
from tests.support.lanes import rollover_page
from tests.support.plans import explaining

pytestmark = pytest.mark.installed

WHERE = {"where": "post_count = 0"}


@pytest.fixture(autouse=True)
def _short_pages(monkeypatch):
    monkeypatch.setattr(enrolment, "WALK_SIZE", 10)


async def enrolled(db):
    return await db.column("select owner_id::integer from scanner.rollovers order by 1")


async def test_the_first_call_already_delivers(forum):
    await forum.add_members([1, 2])
    engine = await forum.engine(rollover={})
    assert (await engine.rollover())["enqueued_count"] == 2
    assert (await engine.rollover())["outcome"] == "idle"


async def test_owners_come_and_go(forum, db):
    await forum.add_members(range(35), broken=[3])
    engine = await forum.engine(rollover=WHERE)
    await drain(engine, NOW)
    await db.execute("""
        delete from members where id = 30;
        update members set post_count = 99 - post_count where id in (3, 20);
        insert into scanner.rollovers values ('forum', 'of-another-type', 'infinity')
    """)
    await drain(engine, after(hours=1))
    assert await enrolled(db) == [n for n in range(35) if n not in (20, 30)]
    assert await forum.jobs() == list(range(35))


async def test_a_due_owner_who_no_longer_belongs_is_dropped_unasked(forum, db):
    await forum.add_members(range(25))
    engine = await forum.engine(rollover=WHERE)
    await drain(engine, NOW)
    await db.execute("delete from jobs; delete from members where id = 23")
    await forum.damage([24])
    assert (await engine.rollover(limit=25, now=after(days=1)))["ok"]
    assert await forum.jobs() == await enrolled(db) == list(range(23))


async def test_separate_processes_reach_every_owner(forum, db):
    await forum.add_members(range(45))
    engine = await forum.engine(rollover={})
    await drain(engine, NOW)
    await forum.add_members([-1, 99])
    await db.execute("delete from members where id = 9")
    for _ in range(10):
        await rollover_page(engine.database, Binding(engine.binding.profile), 10, NOW)
    assert await enrolled(db) == await db.column("select id from members order by 1")


@pytest.mark.parametrize("owners", [0, 5, 45])
async def test_idle_pages_write_nothing(forum, db, owners):
    await forum.add_members(range(owners), broken=[2])
    engine = await forum.engine(rollover=WHERE)
    await drain(engine, NOW)
    await db.execute(f"alter database {db.name} set default_transaction_read_only = on")
    engine.database.close_idle()
    for hours in range(1, 4):
        assert await drain(engine, after(hours=hours)) == {}


async def test_two_scanners_ask_for_each_owner_once(forum):
    await forum.add_members(range(60))
    engines = [await forum.engine(rollover={}) for _ in range(2)]

    async def run(engine):
        while (page := await engine.rollover(limit=7, now=NOW))["outcome"] != "idle":
            assert page["ok"], page

    await asyncio.gather(*map(run, engines))
    assert await forum.jobs() == list(range(60))


async def test_a_page_reads_few_rows_although_where_has_no_index(forum, db, monkeypatch):
    await forum.add_members(range(20_000), broken=range(5, 19_000))
    engine = await forum.engine(rollover=WHERE)
    await db.execute("""
        insert into scanner.rollovers
        select 'forum', n, '2029-12-31' from generate_series(9000, 19999) n;
        analyze members
    """)
    touched = explaining(monkeypatch)
    for _ in range(3):
        touched.clear()
        assert (await rollover_page(engine.database, engine.binding, 10, NOW)).examined == 10
        assert touched["members"] <= 60 and touched["rollovers"] <= 60


async def test_a_broken_where_fails_the_page_and_enrols_nobody(forum, db):
    await forum.add_members([1, 2])
    engine = await forum.engine(rollover={"where": "not banned"})
    assert 'rollover.where: column "banned"' in (await engine.rollover())["error"]
    assert await enrolled(db) == []


async def test_the_sections_statements_can_be_prepared(forum, db):
    zones = "select owner, 'UTC' as timezone from request"
    engine = await forum.engine(rollover=WHERE | {"timezone_sql": zones})
    async with engine.database.transaction() as tx:
        owners = await engine.binding.lookups.owners(tx)
    rollover = engine.binding.profile.rollover
    for statement in (
        look_up_statement(replace(owners, where=rollover.where)),
        zones_statement(owners, rollover.timezone_sql),
    ):
        assert await db.fetch(statement.render({"owners": []})[0], []) == []
