"""`same.NAME` and `guard.NAME`."""

import asyncio
import json

import pytest

import scanner
from tests.declared.shop import COUNT, DAILY, LIKES, SALES
from tests.support.waiting import until

pytestmark = pytest.mark.installed

SCORES = """
create table players (id integer primary key, best integer, tags text[]);
create table truth (id integer primary key, best integer, tags text[]);
"""
FORMS = {
    "columns": {
        "columns": {c: f"select {c} from truth where id = players.id" for c in ("best", "tags")}
    },
    "query": {"query": "table truth"},
}
SAME = {"best": "stored >= expected", "tags": "stored @> expected and expected @> stored"}
NEAR = "abs(expected - stored) <= 5"
PLAYERS = "select id, best, tags from players order by 1"


async def printed(shop):
    rows = await shop.db.fetch((await shop("sql")).stdout)
    return {row["owner"]: json.loads(row["detail"]).get("guarded") for row in rows}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
async def test_a_difference_that_is_the_same_is_never_found_or_written(shop, form):
    await shop.open(
        SCORES
        + """
        insert into truth select n, 5, '{a,b}' from generate_series(1, 4) n;
        insert into players values
            (1, 9, '{b,a}'), (2, 4, '{b,a}'), (3, 9, '{a}'), (4, null, '{a,b}')
        """,
        {"table": "players", "same": SAME, **form},
    )
    found = {f["owner"]: f["expected"] for f in await shop.findings()}
    assert found == {"2": {"best": "5"}, "3": {"tags": "{a,b}"}, "4": {"best": "5"}}
    assert await printed(shop) == dict.fromkeys("234")
    await shop("sweep")
    assert await shop.rows(PLAYERS) == [
        (1, 9, ["b", "a"]),
        (2, 5, ["b", "a"]),
        (3, 9, ["a", "b"]),
        (4, 5, ["a", "b"]),
    ]


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
async def test_a_guarded_row_is_reported_and_never_written(shop, form):
    await shop.open(
        SCORES
        + """
        insert into truth values (1, 5, '{a}'), (2, 5, '{a}'), (3, 5, '{a}'), (4, null, '{a}');
        insert into players values (1, 9, '{a}'), (2, 99, '{}'), (3, null, '{a}'), (4, null, '{}')
        """,
        {"table": "players", "guard": {"best": NEAR}, **form},
    )
    guarded = {"1": None, "2": True, "3": True, "4": None}
    assert {f["owner"]: f.get("guarded") for f in await shop.findings()} == guarded
    assert await printed(shop) == guarded
    in_python = await asyncio.to_thread(list, scanner.audit(shop.db.url, shop.path))
    assert [finding.guarded for finding in in_python] == [False, True, True, False]
    assert "best is NULL, expected 5 (guarded)\n" in (await shop("audit", code=1)).stdout

    await shop("sweep", code=1)
    await shop("request", "--source", "players", 2, 3, code=None)
    mended = [(1, 5, ["a"]), (2, 99, []), (3, None, ["a"]), (4, None, ["a"])]
    assert await shop.rows(PLAYERS) == mended
    assert (await shop.status())["sources"][0]["standing"] == "wrong"


@pytest.mark.parametrize(
    ("keys", "shops", "guarded"),
    [
        ({"guard": {"cents": NEAR}}, [2], ["1", "2"]),
        ({"guard": {"cents": "expected is not null"}}, [1, 2], ["2"]),
        ({"guard": {"cents": f"stored is null or expected is null or {NEAR}"}}, [1], []),
        ({"guard": {"cents": NEAR}, "missing": "report", "extra": "report"}, [2], []),
        ({"same": {"cents": "true"}}, [1], []),
    ],
)
async def test_inserts_and_deletes_are_guarded_and_are_never_the_same(shop, keys, shops, guarded):
    rows = "insert into sales values (1, '2030-01-01', 5); insert into daily values (2, 'today', 4)"
    await shop.open(SALES + rows, DAILY | keys)
    assert [f["owner"] for f in await shop.findings() if f.get("guarded")] == guarded
    await shop("sweep", code=int(shops != [1]))
    assert await shop.db.column("select shop_id from daily order by 1") == shops


async def test_a_guarded_row_is_not_requested(shop):
    await shop.open(
        LIKES + "insert into posts values (1, 1), (2, 99); create table jobs (owner integer)",
        COUNT | {"action": "request", "guard": {"likes_count": NEAR}},
        repair={"sql": "insert into jobs select owner from request", "verify_within": "off"},
    )
    await shop("sweep", code=1)
    assert await shop.db.column("table jobs") == [1]


@pytest.mark.parametrize(
    ("keys", "code"),
    [({"guard": {"likes_count": NEAR}}, 1), ({"same": {"likes_count": "stored > 50"}}, 0)],
    ids=["guard", "same"],
)
async def test_both_hold_for_a_row_that_changes_between_the_look_and_the_lock(shop, keys, code):
    waiting = {"likes_count": "select 0 from pg_advisory_xact_lock_shared(7)"}
    await shop.open(LIKES + "insert into posts values (1, 1)", COUNT | {"columns": waiting, **keys})
    holder = await shop.db.connect()
    await holder.execute("select pg_advisory_lock(7)")
    sweep = asyncio.create_task(shop("sweep", code=code, lock_timeout="4s"))
    await until(lambda: shop.db.fetchval("select count(*) from pg_locks where not granted"))
    await holder.execute("update posts set likes_count = 99")
    await holder.execute("select pg_advisory_unlock(7)")
    await sweep
    assert await shop.db.column("select likes_count from posts") == [99]
