"""`renamed_from`, and the pauses that a rename without it must not lift."""

import signal

import pytest

from tests.declared.shop import COUNT, LIKES
from tests.leaving.steps import WATCHED, counts, fill, left, pauses, triggers
from tests.support.waiting import until

RENAMED = WATCHED | {"name": "likes", "renamed_from": "posts"}
STORE = {"name": "store", "renamed_from": "shop"}
FAILED = "reload failed; keeping the old profiles"


async def reload(daemon):
    before = len(daemon.events("reloaded"))
    daemon.signal(signal.SIGHUP)
    await until(lambda: len(daemon.events("reloaded")) > before or daemon.events(FAILED))
    assert not daemon.events(FAILED)


@pytest.mark.parametrize("printed", [False, True])
async def test_a_rename_carries_every_table_over_and_can_be_repeated(shop, db, printed):
    await shop.open(LIKES, WATCHED)
    await fill(db)
    await db.execute("insert into likes (post_id) values (1)")
    before = await counts(db, "shop")
    assert all(before.values()), "a new control table needs a row here, and a rule in register.sql"
    of_source = await counts(db, "shop", "posts")
    shop.declare(RENAMED, **STORE)
    for _ in range(2):
        done = await shop("install", *["--print"] * printed)
        if printed:
            await db.execute(done.stdout)
        assert await counts(db, "store") == before
        assert await counts(db, "store", "likes") == of_source
        assert await left(db, "shop") == {"profiles", "pauses"}
        assert await pauses(db) == {"store/likes": "on purpose", "shop": "renamed to store"}
    status = (await shop("status", "--json")).json
    (source,) = status["profiles"][0]["sources"]
    assert (source["sweep"], source["watch"]["blind"], status["unclaimed"]) == (2, [], [])
    assert await db.column("select metadata ->> 'source' from scanner.retries") == ["likes"]
    assert await db.column("select owners from scanner.inbox") == [["1"]]
    assert await triggers(db) == 4


async def test_a_merge_loses_no_waiting_work(shop, db):
    await shop.open(LIKES, WATCHED)
    await db.execute("insert into likes (post_id) values (7)")
    shop.declare(WATCHED, name="store")
    await shop("install")
    for profile, owner in (("shop", 1), ("shop", 2), ("store", 2), ("store", 3)):
        await fill(db, profile, owner=owner)
    await db.execute("update scanner.rechecks set state = 'verifying' where profile = 'store'")
    shop.declare(WATCHED, **STORE)
    await shop("install")
    after = await counts(db, "store")
    expected = {"outbox": 4, "journal": 4, "retries": 3, "rechecks": 3, "catalog": 3}
    assert after.items() >= (expected | {"catalog_inbox": 5, "cursors": 1, "watches": 1}).items()
    assert await db.column(
        "select subject from scanner.rechecks where state <> 'verifying' order by 1"
    ) == [*"12"]
    assert await db.column("select owners from scanner.inbox join scanner.watches using (feed)")
    assert await left(db, "shop") == {"profiles", "pauses"}
    assert await triggers(db) == 4


async def test_the_old_name_cannot_write_and_can_be_taken_back(shop, db):
    await shop.open(LIKES + "insert into posts values (1, 9)", COUNT)
    shop.declare(COUNT, **STORE)
    await shop("install")
    shop.declare(COUNT)
    await shop("install")
    assert "renamed to store" in (await shop("sweep", code=1)).stdout
    assert await db.column("select likes_count from posts") == [9]
    shop.declare(COUNT, **STORE)
    assert (await shop("status", "--json")).json["unclaimed"] == []
    await shop("pause", "--reason", "renamed to nothing")
    shop.declare(COUNT, renamed_from="store")
    await shop("install")
    assert await pauses(db) == {"shop": "renamed to nothing", "store": "renamed to shop"}


async def test_a_rename_beside_a_busy_daemon_stops_it_and_strands_nothing(shop, db):
    rows = "insert into posts select n, (n % 10 = 0)::integer from generate_series(1, 20000) n"
    await shop.open(LIKES + rows, COUNT)
    daemon = await shop.cli.daemon(pace="fixed", scan_interval="10ms")
    await until(lambda: db.fetchval("select count(*) from scanner.journal"))
    shop.declare(COUNT, **STORE)
    await shop("install")
    written = await db.fetchval("select count(*) from scanner.journal")
    await daemon.until_metric("scanner_paused", 1, profile="shop")
    assert await left(db, "shop", "posts") == set()
    assert await db.fetchval("select 2000 - sum(likes_count) from posts") == written < 2000


async def test_a_daemon_with_only_a_grant_carries_renames_on_sighup_and_at_start(shop, db):
    role = db.name
    await db.execute(f"{LIKES}; create role {role} login password '{db.server.password}'")
    await db.execute(f"grant all on posts, likes to {role}")
    shop.declare(WATCHED)
    await shop("install", "--grant", role)
    await shop("pause", "--source", "posts", "--reason", "on purpose")
    url = db.url.replace("//postgres:", f"//{role}:")
    daemon = await shop.cli.daemon(database_url=url)
    shop.declare(RENAMED)
    await reload(daemon)
    assert await pauses(db) == {"shop/likes": "on purpose"}
    await daemon.stop()
    shop.declare(RENAMED, **STORE)
    await shop.cli.daemon(database_url=url)
    assert await pauses(db) == {"store/likes": "on purpose", "shop": "renamed to store"}
    await db.execute("insert into likes (post_id) values (1)")
    assert await db.column("select owners from scanner.inbox") == [["1"]]


async def test_a_paused_source_that_is_renamed_on_sighup_does_not_write_again(shop, db):
    await shop.open(LIKES + "insert into posts values (1, 9, null), (2, 0, 'x')", COUNT)
    await shop("pause", "--source", "posts")
    daemon = await shop.cli.daemon()
    shop.declare(COUNT | {"name": "likes"})
    await reload(daemon)
    await daemon.until_metric("scanner_source_paused", 1, source="likes")
    (warning,) = daemon.events("started paused")
    assert "posts has a pause" in warning["reason"] and "renamed_from" in warning["reason"]

    # Nothing but the reload itself ties this one to the paused profile.
    shop.declare(COUNT | {"name": "totals"}, name="store")
    await reload(daemon)
    await daemon.until_metric("scanner_paused", 1, profile="store")
    assert await db.column("select likes_count from posts order by id") == [9, 0]
    await shop("resume")
    await reload(daemon)
    await until(lambda: db.fetchval("select likes_count = 0 from posts where id = 1"))


async def test_install_pauses_what_may_be_a_rename_until_renamed_from_says_so(shop, db):
    await shop.open(LIKES, COUNT)
    await shop("pause", "--source", "posts", "--reason", "on purpose")
    shop.declare(COUNT | {"name": "other"}, name="unrelated")
    assert "paused" not in (await shop("install")).stderr
    shop.declare(COUNT, name="store")
    assert "started paused: shop has a pause" in (await shop("install")).stderr
    shop.declare(COUNT | {"name": "likes"}, **STORE)
    assert "scanner resume --source likes" in (await shop("install")).stderr
    assert {*await pauses(db)} == {"shop", "store/posts", "store/likes"}
    shop.declare(RENAMED, **STORE)
    await shop("install")
    assert await pauses(db) == {"store/likes": "on purpose", "shop": "renamed to store"}


@pytest.mark.parametrize(
    ("entries", "keys"),
    [
        ([COUNT], {"renamed_from": "shop"}),
        ([COUNT, RENAMED], {}),
        ([RENAMED, RENAMED | {"name": "more"}], {}),
    ],
)
async def test_renamed_from_may_not_name_what_is_loaded(shop, entries, keys):
    shop.declare(*entries, **keys)
    assert "renamed_from: " in (await shop("install", "--print", code=2)).stderr
