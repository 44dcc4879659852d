"""A function that first reads a table after `truncate` and a reload sees it empty."""

import asyncio

import pytest

import scanner
from scanner.db.connection import Connection
from tests.declared.shop import COUNT, LIKES
from tests.support.waiting import until

pytestmark = pytest.mark.installed

SCHEMA = (
    LIKES
    + """
    insert into posts values (1, 2), (2, 2);
    insert into likes (post_id) values (1), (1), (2), (2);
    create table jobs (owner integer);
    create function likes_of(integer) returns bigint stable language plpgsql as $$
    begin
        if current_setting('scanner.repairing', true) = 'on' then
            perform pg_advisory_xact_lock_shared(7);
        end if;
        return (select count(*) from likes where post_id = $1);
    end $$;
    """
)
RELOAD = "truncate likes; insert into likes (post_id) values (1), (1), (2), (2)"
BY_COLUMNS = COUNT | {"columns": {"likes_count": "likes_of(id)"}}
BY_QUERY = {"table": "posts", "query": "select id, likes_of(id) as likes_count from posts"}
CHECK = "select id as owner from page where likes_count <> likes_of(id)"
PROFILES = {
    "columns": {"derived": [BY_COLUMNS]},
    "query": {"derived": [BY_QUERY]},
    "report": {"derived": [BY_COLUMNS | {"action": "report"}]},
    "by hand": {
        "owners": {"table": "posts"},
        "sources": [{"name": "likes", "table": "posts", "check": CHECK}],
        "repair": {"sql": "insert into jobs select owner from request"},
    },
}


async def waits_for(shop, kind):
    waiting = "select count(*) from pg_locks where not granted and locktype = $1"
    await until(lambda: shop.db.fetchval(waiting, kind))


@pytest.mark.parametrize("profile", PROFILES.values(), ids=PROFILES)
async def test_a_reload_under_a_look_gives_no_finding(shop, profile):
    await shop.open(SCHEMA, **profile)
    for command in ("audit", "sweep"):
        reloader = await shop.hold(RELOAD)
        running = asyncio.create_task(shop(command, lock_timeout="4s"))
        await waits_for(shop, "relation")
        await reloader.execute("commit")
        await running
    assert await shop.history() == []


@pytest.mark.parametrize("entry", [BY_COLUMNS, BY_QUERY], ids=["columns", "query"])
async def test_a_reload_under_a_write_writes_no_zero(shop, entry):
    await shop.open(SCHEMA + "update posts set likes_count = 9 where id = 1", entry)
    gate = await shop.hold("select pg_advisory_xact_lock(7)")
    running = asyncio.create_task(shop("sweep", lock_timeout="4s"))
    await waits_for(shop, "advisory")
    await gate.execute(f"{RELOAD}; commit")
    await running
    assert [write["after"] for write in await shop.history()] == [{"likes_count": "2"}]


@pytest.mark.parametrize(
    ("entry", "runs"), [(COUNT, 1), (BY_COLUMNS, 2)], ids=["plain", "function"]
)
async def test_only_a_formula_that_calls_a_function_is_run_again(shop, monkeypatch, entry, runs):
    await shop.open(SCHEMA + "update posts set likes_count = 9 where id = 1", entry)
    sent, fetch = [], Connection.fetch

    def noting(connection, text, arguments):
        sent.append(text)
        return fetch(connection, text, arguments)

    monkeypatch.setattr(Connection, "fetch", noting)
    assert (await asyncio.to_thread(scanner.sweep, shop.db.url, shop.path)).written == 1
    comparisons = [text for text in sent if "scanner_pairs" in text and text[:7] != "explain"]
    assert len(comparisons) == 2 * runs
