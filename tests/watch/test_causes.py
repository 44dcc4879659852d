"""How findings are weighed as evidence against statements, and when that is enough to name one."""

import pytest

from scanner.store import inbox
from tests.watch.test_healing import BUGGY, POSTS, SOUND, WATCHED, WRONG, drain

LIKED = POSTS + "insert into likes (post_id) select id from posts; update posts set likes_count = 1"
UNLIKE = "delete from likes where id = {0}"
FAULTY = "delete from likes where id = ?"
TOO_LITTLE = "too little evidence"
TOTALS = """
create table gadgets (slug text, vetted boolean not null);
create table totals (name text primary key, value bigint not null);
insert into totals values ('gadgets', 0), ('vetted', 0);
create function count_gadget() returns trigger language plpgsql as $$ begin
    update totals set value = value + 1 where name = 'gadgets' or new.vetted;
    return null;
end $$;
create trigger counted after insert on gadgets for each row execute function count_gadget();
"""
IMPORT = "insert into gadgets select 'g' || n, n % 3 = 0 from generate_series(1, 30) n"
COUNTED = {
    "table": "totals",
    "query": "select 'gadgets' as name, count(*) as value from gadgets"
    " union all select 'vetted', count(*) from gadgets where vetted",
    "watch": {"gadgets": "slug", "totals": "name"},
    "causes": True,
    "every": "1h",
}
CAREFUL = {"careful": True, "settle": "50ms"}
settling_or_not = pytest.mark.parametrize("keys", [{}, CAREFUL], ids=["plain", "careful"])


async def ranking(shop):
    return [
        (line["statement"], line["drifted"], line["changes"], line["enough_evidence"])
        for line in (await shop("causes", "--json")).lines
    ]


async def work_off(engine):
    await drain(engine)
    await drain(engine, later=60)  # what was settling


@pytest.fixture
def liked(shop, db, engines):
    async def liked(keys):
        await db.execute(LIKED)
        engine = await engines.open(db, shop.declare(WATCHED | keys))
        if keys.get("careful"):
            await shop("sweep")  # until then, the fuse holds a new definition's findings
        return engine

    return liked


@settling_or_not
async def test_one_repair_is_one_piece_of_evidence(liked, shop, db, keys):
    engine = await liked(keys)
    for post in range(1, 7):
        for _ in range(10):
            await db.execute(SOUND.format(post))
    for post in range(1, 5):
        await db.execute(UNLIKE.format(post))
    await work_off(engine)
    faulty, sound = await ranking(shop)
    assert (faulty, sound[1], sound[3]) == ((FAULTY, 4, 4, False), 4, False)
    assert TOO_LITTLE in (await shop("causes")).stdout.splitlines()[0]
    status = (await shop("status", code=None)).stdout
    assert TOO_LITTLE in status and "likes where" not in status

    for post in range(11, 21):
        await db.execute(SOUND.format(post))
        await db.execute(UNLIKE.format(post))
        await db.execute(SOUND.format(post + 100))
    await work_off(engine)
    faulty, sound = await ranking(shop)
    assert (faulty, sound[1], sound[3]) == ((FAULTY, 14, 14, True), 14, False)
    assert TOO_LITTLE not in (await shop("causes")).stdout
    assert f"(14 of 14 changes): {FAULTY}" in (await shop("status", code=None)).stdout


async def test_statements_that_always_come_together_are_not_told_apart(liked, shop, db):
    engine = await liked({})
    await db.execute("update posts set title = 'a' where id <= 50")
    await db.execute("delete from likes where id <= 50")
    await drain(engine)
    assert [line[1:] for line in await ranking(shop)] == [(50, 50, False)] * 2


async def test_one_finding_is_too_little_and_two_with_no_other_suspect_are_enough(liked, shop, db):
    engine = await liked({})
    for post, enough in ((1, False), (2, True)):
        await db.execute(UNLIKE.format(post))
        await drain(engine)
        assert await ranking(shop) == [(FAULTY, post, post, enough)]


async def behind(db):
    """Ten owners are checked for a sound statement, while the faulty one is still in the inbox."""
    await db.execute("update posts set title = 'a' where id <= 10")
    for _ in range(3):
        await db.execute("update posts set title = null where id > 10")
    for _ in range(3):
        await db.execute("insert into likes (post_id) select generate_series(1, 10)")


@settling_or_not
async def test_a_culprit_in_the_inbox_is_blamed_once_for_all_its_repeats(liked, shop, db, keys):
    engine = await liked(keys)
    await behind(db)
    await work_off(engine)
    (statement, *counts), *_ = await ranking(shop)
    assert statement.startswith("insert into likes") and counts[:2] == [10, 10]


async def test_nothing_is_named_when_the_inbox_is_too_long_to_read(liked, shop, db, monkeypatch):
    monkeypatch.setattr(inbox, "_MOST_READ", 1)
    engine = await liked({})
    await behind(db)
    await drain(engine)
    assert await ranking(shop) == [("update posts set title = ? where id <= ?", 10, 10, False)]


async def test_a_busy_row_that_keeps_settling_keeps_its_first_suspect(liked, shop, db):
    engine = await liked({"settle": "30s"})
    await db.execute(UNLIKE.format(1))
    for n in range(3):
        await drain(engine)
        for alias in range(40):
            await db.execute(f"update posts as p{alias} set title = '{n}' where id = 1")
        await db.execute(SOUND.format(1))
    await work_off(engine)
    assert await db.fetchval("select drifted from scanner.causes where statement = $1", FAULTY) == 1


@settling_or_not
@pytest.mark.parametrize("tables", [["gadgets"], ["gadgets", "totals"]], ids=["swept", "watched"])
async def test_a_truncate_is_named_and_not_the_insert_that_follows(shop, db, keys, tables):
    watch = {table: COUNTED["watch"][table] for table in tables}
    await shop.open(TOTALS + IMPORT, COUNTED | keys | {"watch": watch})
    await shop("sweep")
    await db.execute("truncate gadgets")
    await db.execute(IMPORT)
    assert "2 rows written" in (await shop("sweep")).stdout
    assert await ranking(shop) == [("truncate gadgets", 2, 2, True)]

    await db.execute("update totals set value = 0")  # the sweep has closed the case
    assert "2 rows written" in (await shop("sweep")).stdout
    assert ("truncate gadgets", 2, 2, True) in await ranking(shop)


async def test_a_truncate_that_is_still_in_the_inbox_is_blamed_by_a_sweep(liked, shop, db):
    engine = await liked({})
    await db.execute("truncate likes")
    await engine.scan(20)
    assert await ranking(shop) == [("truncate likes", 20, 20, True)]


async def test_a_statement_too_large_to_list_is_named_for_what_the_sweep_finds(shop, db):
    await shop.open(POSTS, WATCHED | {"max_findings": 1000})
    await shop("sweep")
    await db.execute("insert into likes (post_id) select generate_series(291, 10300)")
    await db.execute(SOUND.format(300))
    await shop("sweep")
    large, sound = await ranking(shop)
    assert large[0].startswith("insert into likes") and large[1:] == (10, 10, True)
    assert (sound[1], sound[3], await db.fetchval(WRONG)) == (1, False, 0)


@settling_or_not
async def test_a_truncate_is_not_blamed_for_what_was_reported_before(shop, db, keys):
    await shop.open(POSTS, WATCHED | keys | {"action": "report"})
    await db.execute("update posts set likes_count = 5 where id <= 3")
    await db.execute(SOUND.format(9))
    await db.execute(BUGGY.format(20))
    await shop("sweep", code=None)
    await db.execute("truncate likes")
    await shop("sweep", code=None)
    assert ("truncate likes", 1, 1, False) in await ranking(shop)
