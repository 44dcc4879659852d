"""Filling a column in every row: the write that needs no check, and its journal of pages."""

import asyncio

import pytest

from tests.careful.steps import liked
from tests.declared.shop import COUNT

ROWS = 3000
EMPTY = liked(ROWS) + "update posts set likes_count = null;"
FILL = COUNT | {"max_findings": "off"}
PACE = ("--page-size", "200", "--page-target", "2s")
AS_QUERY = {
    "table": "posts",
    "query": "select post_id as id, count(*) as likes_count from likes group by 1",
    "max_findings": "off",
}
FILLED = "select count(*) from posts where likes_count = 1"
ENTRIES = "select count(*) from scanner.journal"
NOT_HEALED = "select owner_id, outcome from scanner.journal where outcome is distinct from 'healed'"
PACKED = "select coalesce(sum(cardinality(ids)), 0) from scanner.journal_pages"


async def filled(shop, schema=EMPTY, entry=FILL, code=0):
    await shop.open(schema, entry)
    return await shop("sweep", *PACE, code=code)


@pytest.mark.parametrize("entry", [FILL, AS_QUERY], ids=["columns", "query"])
async def test_each_row_is_written_counted_and_journalled_once(shop, entry):
    done = await filled(shop, EMPTY + "update posts set likes_count = 1 where id % 10 = 0", entry)
    assert "3,000 rows examined, 2,700 rows written" in done.stdout
    assert await shop.db.fetchval(FILLED) == ROWS
    assert await shop.rows(
        "select count(*), count(distinct id), count(distinct owner_id) from scanner.journal"
        """ where key = jsonb_build_object('id', owner_id) and before = '{"likes_count": null}'"""
        """ and after = '{"likes_count": "1"}' and (action, outcome) = ('update', 'healed')"""
    ) == [(2700, 2700, 2700)]
    assert await shop.db.fetchval(PACKED) > 2500
    (source,) = (await shop.status())["sources"]
    assert (source["standing"], source["last_sweep_findings"]) == ("right", 2700)


async def test_a_row_that_cannot_be_written_is_a_finding_like_any_other(shop):
    guarded = FILL | {"guard": {"likes_count": "expected < 2"}}
    schema = f"""{EMPTY} insert into likes (post_id) values (700);
        alter table posts add check (id <> 2500 or likes_count is null)"""
    await shop.open(schema, guarded)
    await shop.hold("select from posts where id = 900 for update")
    done = await shop("sweep", *PACE, code=1)
    assert "2 waiting for a retry" in done.stdout
    left = await shop.db.column("select id from posts where likes_count is null order by 1")
    assert left == [700, 900, 2500]
    assert await shop.db.column("select owner_id from scanner.marks where reported") == ["700"]
    assert await shop.db.fetchval(ENTRIES) == ROWS - 3


async def test_a_fill_loses_no_increment(shop):
    await shop.open(liked(ROWS) + "update posts set likes_count = -1000000", FILL)
    like = """with liked as (insert into likes (post_id) values ($1))
        update posts set likes_count = likes_count + 1 where id = $1"""
    sweeping = asyncio.create_task(shop("sweep", "--page-size", "150", code=None))

    async def write(first):
        connection, post = await shop.db.connect(), first
        while not sweeping.done():
            async with connection.transaction():
                await connection.execute(like, post := (post + 97) % ROWS + 1)
                await asyncio.sleep(0.002)

    await asyncio.gather(sweeping, *map(write, range(4)))
    wrong = "likes_count >= 0 and likes_count <> (select count(*) from likes where post_id = p.id)"
    assert await shop.db.column(f"select id from posts p where {wrong}") == []
    assert await shop.db.fetchval(PACKED) > ROWS / 2


async def test_the_fuse_stops_a_fill_until_it_is_resumed(shop):
    await filled(shop, entry=COUNT, code=1)
    assert await shop.db.fetchval(FILLED) <= 100
    await shop("resume", "--source", "posts")
    await shop("sweep", *PACE)
    assert await shop.db.fetchval(FILLED) == await shop.db.fetchval(ENTRIES) == ROWS


async def test_writes_past_a_trigger_are_packed_and_get_their_verdicts(shop):
    await shop.open(
        f"""{EMPTY}
        create function spoil() returns trigger language plpgsql as
            $$ begin if new.id = 1234 then new.likes_count := 7; end if; return new; end $$;
        create trigger spoil before update on posts for each row execute function spoil()""",
        FILL,
    )
    await shop("sweep", *PACE, code=None)
    assert await shop.db.fetchval(PACKED) > 2500
    assert await shop.rows(NOT_HEALED) == [("1234", None)]

    await shop.db.execute("update scanner.rechecks set due_at = now(), verify_until = now()")
    await shop("once", "scan", code=None)
    assert await shop.rows(NOT_HEALED) == [("1234", "unhealed")]
    assert not await shop.db.fetchval("select bool_or(verifying) from scanner.journal_pages")


async def test_history_and_undo_go_through_pages_and_rows_alike(shop):
    await filled(shop)
    await shop.db.execute("update posts set likes_count = 5 where id = 1500")
    await shop("sweep")
    lines = await shop.history("--limit", "2500")
    every = await shop.db.column("select id from scanner.journal order by id desc limit 2500")
    assert [line["id"] for line in lines] == every
    again, first = await shop.history("--owner", "1500")
    assert (again["before"], first["before"]) == ({"likes_count": "5"}, {"likes_count": None})

    (one,) = await shop.history("--owner", "2000")
    await shop("undo", "--id", one["id"])
    assert await shop.db.column("select id from posts where likes_count is null") == [2000]
    undone = "select owner_id from scanner.journal where undone_at is not null"
    assert await shop.db.column(undone) == ["2000"]

    await shop.db.execute("update posts set likes_count = 1 where id = 1500")
    await shop("undo", "--source", "posts", "--since", "1h", code=1)
    assert await shop.rows("select id, likes_count from posts where likes_count > 0") == [(1500, 5)]
    assert len(await shop.db.column(undone)) == ROWS


@pytest.mark.parametrize("text", ['a,b "c" {d}\\', "NULL", "", " "])
async def test_any_text_comes_back_from_a_page_as_it_was(shop, text):
    await shop.open(
        liked(400), {"table": "posts", "columns": {"title": "'x'"}, "max_findings": "off"}
    )
    await shop.db.execute("update posts set title = $1", text)
    await shop("sweep", *PACE)
    assert await shop.db.fetchval(PACKED) == 400
    await shop("undo", "--source", "posts", "--since", "1h")
    assert await shop.db.column("select distinct title from posts") == [text]


async def test_a_person_may_erase_one_entry_and_old_pages_are_pruned(shop):
    await filled(shop)
    erased = await shop.db.execute("delete from scanner.journal where owner_id in ('77', '78')")
    assert (erased, await shop.db.fetchval(ENTRIES)) == ("DELETE 2", ROWS - 2)
    assert await shop.history("--owner", "77") == [] != await shop.history("--owner", "79")
    assert "2,998" in (await shop("forget", "shop", code=None)).stdout

    await shop.db.execute("update scanner.journal_pages set at = at - interval '40 days'")
    kept = ROWS - 2 - await shop.db.fetchval(PACKED)
    await shop("sweep")
    assert await shop.db.fetchval(ENTRIES) == kept < 500
