"""A careful entry does not copy another entry's drift into its own column."""

import pytest

from scanner.lanes.source import SourceLane

SCHEMA = """
create table posts (id int primary key, topic_id int, subject text);
create table topics (id int primary key, first_post_id int, subject text);
create table totals (id int primary key, firsts bigint);
insert into posts select n, n, 's' || n from generate_series(1, 20) n;
insert into topics select n, n, 's' || n from generate_series(1, 20) n;
insert into totals values (1, 210);
"""
WATCH = {"watch": {"topics": "id"}}
FIRST = {
    "name": "first",
    "table": "topics",
    "columns": {"first_post_id": "select min(id) from posts where topic_id = topics.id"},
}
SUBJECT = {
    "name": "subject",
    "table": "topics",
    "columns": {"subject": "select subject from posts where id = topics.first_post_id"},
}
TOTAL = {"table": "totals", "columns": {"firsts": "select sum(first_post_id) from topics"}}
DAMAGE = "update topics set first_post_id = 9 where id = 1"
WRITERS = "select source from scanner.journal order by id"


async def sweeps_that_are_due(clocked):
    while (await clocked.page(SourceLane)).status == "ok":
        pass


@pytest.mark.parametrize("first", [FIRST | WATCH, FIRST], ids=["watched", "not watched"])
async def test_a_right_value_is_not_written_from_a_wrong_one_in_its_row(clocked, first):
    await clocked.open(SCHEMA, SUBJECT | WATCH, first, careful=True)
    await sweeps_that_are_due(clocked)
    await clocked.db.execute(DAMAGE)
    for _ in range(3):
        await clocked.wait(3)
        await sweeps_that_are_due(clocked)
    assert await clocked.db.column(WRITERS) == ["first"]
    assert await clocked.db.fetch("table scanner.rechecks") == []


async def test_nor_from_one_in_another_table_that_is_being_mended(clocked):
    await clocked.open(SCHEMA, TOTAL, FIRST, careful=True)
    await clocked.db.execute(DAMAGE)
    await clocked.page(SourceLane)
    await clocked.wait(1, step=0.5)
    await clocked.page(SourceLane)
    await clocked.wait(5, step=0.5)
    assert await clocked.db.column(WRITERS) == ["first"]


async def test_entries_that_read_each_other_do_not_wait_for_ever(clocked):
    loop = FIRST | {"columns": {"first_post_id": "id + 0 * length(subject)"}}
    await clocked.open(SCHEMA, SUBJECT, loop, careful=True)
    await clocked.db.execute(DAMAGE)
    for _ in range(3):
        await sweeps_that_are_due(clocked)
        await clocked.wait(5)
    assert await clocked.shop.rows("select * from topics where id = 1") == [(1, 1, "s1")]


async def test_sweep_comes_back_to_an_entry_that_is_built_on_a_later_one(shop):
    quick = {"settle": "100ms"}
    await shop.open(SCHEMA, SUBJECT | quick, FIRST | quick, careful=True)
    await shop.db.execute(f"{DAMAGE}; update topics set subject = 'wrong' where id = 1")
    assert "must wait" in (await shop("sweep", "--source", "subject", code=1)).stdout
    await shop("sweep")
    assert await shop.db.column(WRITERS) == ["first", "subject"]
    assert await shop.findings() == []
