"""A group is written whole or not at all, and taken back whole."""

import asyncio
import json
import random

import pytest

from scanner import api
from scanner.plan.groups import LONGEST_GROUP
from tests.groups.steps import ORDER, PLACES, ROWS, gap, playlists
from tests.support.waiting import until

INDEXES = {
    "plain": "create index on tracks (list_id, place)",
    "none": "select",
    "unique": "create unique index on tracks (list_id, place)",
    "deferred": "alter table tracks add unique (list_id, place) deferrable initially deferred",
}
BY_COUNTING = {
    "table": "tracks",
    "together": "list_id",
    "columns": {
        "place": "select count(*) from tracks t where t.list_id = tracks.list_id"
        " and (t.place, t.id) <= (tracks.place, tracks.id)"
    },
}


@pytest.mark.parametrize(
    ("index", "entry"), [*((name, PLACES) for name in INDEXES), ("plain", BY_COUNTING)]
)
async def test_gaps_close_the_order_stays_and_undo_opens_them_again(shop, index, entry):
    await shop.open(playlists(200, 12, INDEXES[index]) + gap("list_id % 10 = 0"), entry)
    rows, order = await shop.rows(ROWS), await shop.rows(ORDER)
    assert len(await shop.findings()) == 20 * 10
    assert "200 rows written" in (await shop("sweep", "--page-size", "5")).stdout
    assert (await shop.findings(), await shop.rows(ORDER)) == ([], order)
    await shop("undo", "--source", "tracks", "--since", "1h", "--page-size", "3")
    assert await shop.rows(ROWS) == rows


async def test_a_unique_index_that_forbids_the_write_is_given_as_the_reason(shop):
    backwards = "select id, list_id, 4 - id as place from tracks"
    schema = playlists(1, 0, INDEXES["unique"]) + "insert into tracks values (1, 1, 1), (3, 1, 3)"
    await shop.open(schema, PLACES | {"query": backwards})
    await shop("sweep", code=1)
    assert await shop.rows(ROWS) == [(1, 1, 1), (3, 1, 3)]
    assert "A unique index forbids this group's write" in (await shop("status", code=None)).stdout


@pytest.mark.parametrize(
    "holding",
    [
        "update tracks set place = place where list_id = 1 and place = 1",  # a row that is right
        "select from lists where id = 1 for no key update",
        "insert into tracks (list_id, place) values (1, 6)",
    ],
)
async def test_a_list_that_the_application_is_at_waits_and_holds_up_no_other(shop, holding):
    await shop.open(playlists(3, 5) + gap(), PLACES)
    other = await shop.hold(holding)
    await shop("sweep", code=1)
    assert {line["owner"] for line in await shop.findings()} == {"1"}
    assert {entry["owner"] for entry in await shop.history()} == {"2", "3"}
    await other.execute("rollback")
    await shop("sweep")
    assert await shop.findings() == []


async def test_lists_keep_their_order_while_the_application_moves_and_deletes_items(shop):
    await shop.open(playlists(3, 60), PLACES | {"every": "10ms", "max_findings": "off"})
    orders = {list_id: list(ids) for list_id, ids in await shop.rows(ORDER)}

    async def user(list_id):
        """It reads two positions, and shifts what is between them. A delete leaves its gap."""
        app, dice, ids = await shop.db.connect(), random.Random(list_id), orders[list_id]
        place_of = "select place from tracks where id = $1"
        for step in range(200):
            async with app.transaction():
                await app.execute("select from lists where id = $1 for update", list_id)
                if step % 5 == 0:
                    await app.execute("delete from tracks where id = $1", ids.pop(0))
                    continue
                first, second = sorted(dice.sample(range(len(ids)), 2))
                new, old = [await app.fetchval(place_of, ids[n]) for n in (first, second)]
                await app.execute(
                    "update tracks set place = case place when $3 then $2 else place + 1 end"
                    " where list_id = $1 and place between $2 and $3",
                    *(list_id, new, old),
                )
                ids.insert(first, ids.pop(second))
            await asyncio.sleep(dice.random() / 50)

    async def no_gaps():
        return not await shop.rows(
            "select from tracks group by list_id having max(place) > count(*)"
        )

    await shop.cli.daemon(pace="auto", scan_interval="20ms", duty_cycle=1)
    await asyncio.gather(*map(user, orders))
    meanwhile = await shop.db.fetchval("select count(*) from scanner.journal")
    await until(no_gaps)
    assert meanwhile > 0
    assert dict(await shop.rows(ORDER)) == orders


async def test_a_group_of_ten_thousand_is_written_and_a_larger_than_the_limit_reported(shop):
    schema = playlists(2, 10_001) + gap()
    longer = (
        f"insert into tracks (list_id, place) select 2, generate_series(10002, {LONGEST_GROUP + 2})"
    )
    await shop.open(schema + longer, PLACES)
    rows, patient = await shop.rows(ROWS), ("--statement-timeout", "60s")
    done = await shop("sweep", *patient, code=1)
    assert "9,999 rows written" in done.stdout and "only reported, for 1 owner" in done.stdout
    (line,) = await shop.findings("--limit", "1", *patient)
    assert (line["owner"], line["why_guarded"]) == ("2", "its group has over 20,000 rows")
    await shop("undo", "--source", "tracks", "--since", "1h", *patient)
    assert await shop.rows(ROWS) == rows


async def test_one_guarded_row_holds_its_whole_group(shop):
    damage = gap() + "update tracks set place = 50 where list_id = 1 and place = 5"
    await shop.open(
        playlists(2, 5) + damage, PLACES | {"guard": {"place": "stored - expected < 9"}}
    )
    await shop("sweep", code=1)
    assert {entry["owner"] for entry in await shop.history()} == {"2"}
    assert [line["guarded"] for line in await shop.findings()] == [True] * 3


async def test_a_trigger_that_ignores_one_row_keeps_the_group_as_it_was(shop):
    trigger = """
        create function stay() returns trigger language plpgsql as 'begin return null; end';
        create trigger stay before update on tracks for each row
        when (old.list_id = 1 and old.place = 4) execute function stay();
    """
    await shop.open(playlists(2, 5) + gap() + trigger, PLACES)
    await shop("sweep", code=1)
    assert len(await shop.findings()) == 3
    assert {entry["owner"] for entry in await shop.history()} == {"2"}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("update tracks set place = 9 where list_id = 1 and place = 4", "place changed since"),
        ("insert into tracks (list_id, place) values (1, 5)", "gained or lost rows"),
        ("delete from scanner.journal where id = 1", "no longer has all"),
    ],
)
async def test_undo_leaves_all_of_a_group_that_has_changed(shop, change, reason):
    await shop.open(playlists(2, 5) + gap(), PLACES)
    await shop("sweep")
    await shop.db.execute(change)
    first = await shop.rows("select * from tracks where list_id = 1 order by id")
    assert reason in (await shop("undo", "--source", "tracks", "--since", "1h", code=1)).stdout
    assert await shop.rows("select * from tracks where list_id = 1 order by id") == first
    assert await shop.db.fetchval("select max(place) from tracks where list_id = 2") == 5


async def test_undoing_one_entry_undoes_its_group(shop):
    await shop.open(playlists(3, 5) + gap(), PLACES)
    await shop("sweep")
    await shop("undo", "--id", "5")
    assert [line["owner"] for line in await shop.findings()] == ["2"] * 3


async def test_a_plan_leaves_out_the_group_of_a_deleted_line(shop):
    await shop.open(playlists(4, 5) + gap(), PLACES | {"action": "report"})
    rows, path = await shop.rows(ROWS), shop.cli.folder / "plan.jsonl"
    await shop("plan", "-o", str(path))
    header, *lines = path.read_text().splitlines()
    assert [json.loads(line)["group"] for line in lines[:3]] == [{"list_id": "1"}] * 3
    kept = lines[1:]
    random.Random(1).shuffle(kept)
    path.write_text("\n".join([header, *kept]))
    await shop.db.execute("insert into tracks (id, list_id, place) values (99, 2, 9)")

    done = await shop("apply", str(path), "--page-size", "2", code=1)
    assert "6 rows written, 0 right already, 3 left" in done.stdout
    assert "2 rows left out, with groups that lack a line" in done.stdout
    found = list(api.audit(shop.db.url, shop.path))
    assert {(each.group["list_id"], each.group_findings) for each in found} == {("1", 3), ("2", 4)}
    await shop("undo", "--plan", str(path))
    assert await shop.rows(ROWS) == [*rows, (99, 2, 9)]


async def test_a_careful_fuse_counts_groups(clocked):
    entry = PLACES | {"careful": True, "every": "1h", "watch": {"tracks": "list_id"}}
    longer = "insert into tracks (list_id, place) select 1, generate_series(6, 3000);"
    await clocked.open(playlists(100, 5) + longer + gap("list_id <= 2"), entry)
    await clocked.sweep()
    await clocked.wait(3)
    assert (await clocked.written(), await clocked.blown()) == (2998 + 3, "")
    await clocked.catch_up()
    await clocked.db.execute(gap("list_id = 7"))
    await clocked.wait(4)
    assert await clocked.written() == 2998 + 3 + 3
    await clocked.catch_up()
    await clocked.db.execute(gap("list_id > 50"))
    await clocked.wait(4)
    assert await clocked.blown() and await clocked.written() == 2998 + 3 + 3


async def test_a_request_and_the_plain_select_go_by_group(shop):
    await shop.open(playlists(3, 5) + gap(), PLACES)
    rows = await shop.rows((await shop("sql")).stdout)
    assert sorted(row[1] for row in rows) == [*"111222333"]
    await shop("request", "--source", "tracks", "2")
    assert {line["owner"] for line in await shop.findings()} == {"1", "3"}
    assert len(await shop.findings("--owner", "3")) == 3
