"""From every earlier schema version to this one, and from this one to the next."""

import asyncio
import hashlib
import json
from contextlib import contextmanager

import pytest

from scanner.db import schema
from scanner.db.schema import MIGRATIONS, VERSION
from scanner.install.installing import install, install_script
from scanner.plan.binding import Binding
from scanner.profile.loading import load_profile
from tests.declared.shop import COUNT, LIKES, Shop
from tests.engine.steps import NOW
from tests.production.steps import connect, url_of
from tests.support.engine import Engine
from tests.support.forum import REPAIR
from tests.support.releases import released
from tests.support.waiting import until

RELEASED = {
    "0001_control_tables": "7a06bf2ec58c3c76b44676b2f20fafda4f40581035565ca96a7827d4ba9f9339",
    "0002_outbox": "78ff8055e09343255fc4fc73b502041eb1c9acd7a47716c840c8a8acf0309fea",
    "0003_rollovers": "4d08ce287b426ca8636dc50cb5ce8be76b7bc5baa3a5fced8aabe777df8126ad",
    "0004_fuse": "f81aeed04199e555bd94b3887286697ad3a44d8bc007c4831ec844d566391cca",
    "0005_skipped_and_stuck": "16ea23b8645e5c65ff9b0988d1c00d5d12eeb01ce959215a6f2df0f0e1bbaca6",
    "0006_takeovers": "d7290e4144a99d33f5b2976779ec6f38c3c17092765cfd67e11f273f1ae2d773",
    "0007_declared_values": "e3df52696272b3b41fe84e8a669f2cc77a527a84f556c57cc92a3e0fd91260f4",
    "0008_watching": "bf32ed7a2e87a53d900f23c105ff30f142f11b5f57d06e70eb1fc78c1ff5e93b",
    "0009_relay": "cb8ba77585902c2b5f2a2e2e74c25070c081c99903737a7d983118a9a946679e",
    "0010_tenants": "67c2e054b87d2915a064fca6270aa1faf2d263f7c83b3f01fb02eb32f4942ea8",
    "0011_shared_triggers": "cf70b1e5c3d2d639b8569a39caca1d650b23f2ea97b82ba87d7d58645fe1a583",
    "0012_states_and_standing": "08075e2bff77929b19069ee57b1a813321e8106665a83f46e248696310af29cc",
    "0013_careful_writes": "4e8b60a95ebfe102e1abada5764f6b84538b5f2e37122d2a4ffde1d7fd493ba9",
    "0014_evidence_for_causes": "7eedc71ac99dd736e9800d79faacfc1554d8e2879f572ca128464cda0f9335e2",
    "0015_rechecks_by_time": "d2d2f7cbda092186018113bb929527e0bb411e00ab00ff9a8f762f16d4ec8b43",
    "0016_null_keys": "fb341af228fdc42d80dfe3a13306ea1206ef83692276541b7a2c95d70e35a9a7",
    "0017_notices": "e797e211e9301e63281387e9333296c6a7d92484563fa497b1926744b887cb57",
    "0018_end_of_a_resume": "6e8bcfee7a76791879e3482086e77418b8778a31b975fbdcc3e709f36149cfd6",
    "0019_journal_pages": "69812e17e7eef9abdf23e42008e13697476ab0b9a7a271fb9631e2af83e186ad",
    "0020_room_for_receipts": "a690bd80101d891d05c3274fc9e390aca0c637bf01b98517ab752a2b0af1ac22",
}
TOKEN = "'00000000-0000-0000-0000-000000000001'"
WALK = "'public.members (id integer)'"
# Rows as the release that made each table wrote them. The members are 1 to 9.
IN_PROGRESS = {
    "profiles": "(profile) values ('forum'), ('resting')",
    "pauses": "(profile, reason) values ('resting', 'until Monday')",
    "cursors": "(profile, source, calls, examined, walk, cursor_id, watermark_id, sweep,"
    " sweep_started_at, sweep_examined)"
    f" values ('forum', 'counts', 1, 5, {WALK}, '5', '9', 1, now(), 5)",
    "requests": "(profile, owner_id, reason, request_key) values ('forum', '1', 'drift', 'sent')",
    "retries": "(profile, owner_id, reason, request_key, attempts, last_error, next_attempt_at)"
    " values ('forum', '2', 'drift', 'owed', 3, 'busy', '2020-01-01Z')",
    "catalog_inbox": "(profile, scope_id) values ('forum', '3')",
    "catalog": "(profile, latest_token, scan_token, cursor_id, watermark_id)"
    f" values ('forum', {TOKEN}, {TOKEN}, '7', '9')",
    "outbox": "(profile, owner_id, payload) values ('forum', '4', '{}')",
    "rollovers": "(profile, owner_id, next_refresh_at, next_day) values"
    " ('forum', '5', '2020-01-01Z', '2020-01-01'), ('forum', '6', '2030-01-02Z', '2030-01-02')",
    "rollover_walks": f"(profile, walk, dropping, cursor_id) values ('forum', {WALK}, false, '6')",
    "skipped": "values ('forum', 'counts', '3', 1, 'division by zero')",
    "marks": "values ('forum', '1', 'counts', 1, 3, true)",
    "pruning": "values ('forum', '1', 7)",
    "takeovers": "values ('forum', 1, 'nightly', '0 3 * * *', true, true)",
    "rechecks": f"values ('forum', 'counts', false, '1', {WALK}, null, 'seen', 0, null,"
    " '2999-01-01Z', now())",
    "journal": "(profile, source, owner_id, action) values ('forum', 'counts', '1', 'request')",
    "journal_pages": "values ('forum', 'counts', 8, 8, now(), 'members', 'id', null, false, '{8}',"
    " '{1}', '{update}', '{null}', '{null}', '{null}', '{healed}')",
    "watches": "(profile, source, installed) values ('resting', 'counts', '{}')",
    "inbox": "values (1, 1, now(), '{1}')",
    "causes": "values ('forum', 'counts', 1, 'truncate t', 'app', 'web', 9, 3, now(), now())",
    "doubts": "values ('forum', 'counts', '', 1, 'work has been dropped', now())",
    "fuses": "values ('forum', 'counts', 'digest', true)",
    "notices": "values ('forum', 'counts', 'wrong', '{}')",
    "notice_outbox": "(profile, owner_id, payload) values ('forum', 'Slack', '{}')",
    "waits": "values ('forum', 'counts', 8, 'bounce', 1, now())",
    "activity": "values ('forum', 'counts', now(), 3, 2, 1, '{1}')",
}
# The journal's rows are read and written under its old name, which is now a view.
TABLES = (
    "select replace(tablename, 'journal_rows', 'journal') from pg_tables"
    " where schemaname = 'scanner' and tablename <> 'migrations'"
)
WAITING = (
    "select count(*) from pg_stat_activity"
    " where datname = current_database() and wait_event_type = 'Lock'"
)
GATE = "select pg_advisory_xact_lock(1)"
ASKED = "select reason, array_agg(member_id order by member_id) from jobs group by 1"
WRONG = "select id from members where post_count <> 0 order by id"
EARLIER = range(1, VERSION)


@contextmanager
def release(migrations):
    """In this process, be the release that has these migrations."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", migrations)
        patch.setattr(schema, "VERSION", len(migrations))
        yield


async def install_version(db, version, *grants):
    with release(MIGRATIONS[:version]):
        await db.execute(schema.schema_script(grants))


async def by_command(db, profile):
    async with connect(db.url) as database:
        await install(database, [profile])


async def by_script(db, profile):
    await (await db.connect()).execute(install_script([profile], []))


async def rows(db, table):
    return list(map(json.loads, await db.column(f"select to_jsonb(t) from scanner.{table} t")))


async def assert_kept(db, before):
    for table, old in before.items():
        kept = [{name: row[name] for name in (old or [row])[0]} for row in await rows(db, table)]
        for row in (*old, *kept) if table == "profiles" else ():
            row.pop("tables", None)  # which `install` notes anew
        assert sorted(kept, key=str) == sorted(old, key=str), table


async def until_waiting(db, count):
    await until(lambda: db.fetchval(f"select ({WAITING}) >= $1", count))


def test_released_migrations_never_change():
    digests = {path.stem: hashlib.sha256(path.read_bytes()).hexdigest() for path in MIGRATIONS}
    assert {name: digests.get(name) for name in RELEASED} == RELEASED
    assert [int(path.name[:4]) for path in MIGRATIONS] == list(range(1, VERSION + 1))


@pytest.mark.parametrize("upgrade", [by_command, by_script])
@pytest.mark.parametrize("version", EARLIER)
async def test_work_in_progress_survives_and_completes(forum, db, new_role, version, upgrade):
    await forum.add_members(range(1, 10), broken=[4, 7])
    role = await new_role("daemon")
    await db.execute(f"grant all on all tables in schema public to {role}")
    await install_version(db, version, role)
    tables = await db.column(TABLES)
    assert set(tables) <= set(IN_PROGRESS), "give the new table a row in IN_PROGRESS"
    for table, values in IN_PROGRESS.items():
        if table in tables:
            await db.execute(f"insert into scanner.{table} {values}")
    before = {table: await rows(db, table) for table in tables}

    profile = load_profile(forum.profile(rollover={}, repair=REPAIR | {"pending": None}))
    await upgrade(db, profile)

    await assert_kept(db, before)
    for table in await db.column(TABLES):
        for privilege in ("select", "insert", "update", "delete"):
            granted = "select has_table_privilege($1, $2, $3)"
            assert await db.fetchval(granted, role, f"scanner.{table}", privilege), table

    async with connect(url_of(db, role)) as database:
        engine = Engine(database, Binding(profile))
        assert (await engine.scan(now=NOW))["ok"]
        for _ in range(4):
            assert (await engine.rollover(now=NOW))["ok"]
    # The sweep and the catalog pass go on from where they were, so neither reaches member 4.
    assert dict(await db.fetch(ASKED)) == {
        "drift": [2, 7],
        "catalog": [3, 8, 9],
        "rollover": [n for n in range(1, 10) if n != 6 or "rollovers" not in tables],
    }
    for table in ("retries", "catalog", "catalog_inbox"):
        assert await rows(db, table) == []


async def test_each_table_has_a_row_for_the_next_upgrade(db):
    await install_version(db, VERSION)
    assert set(await db.column(TABLES)) == set(IN_PROGRESS)
    for table, values in IN_PROGRESS.items():
        await db.execute(f"insert into scanner.{table} {values}")


async def test_work_that_the_real_version_6_left_is_finished(forum, db, cli):
    old = released(cli, 6)
    await forum.add_members(range(1, 10), broken=[1, 2, 7])
    cli.use(database_url=db.url, profile=forum.profile(), pace="fixed", page_size=3)
    await old("install")
    await db.execute("select scanner.catalog_changed('forum')")
    await old("once", "rollover")
    await db.execute("update jobs set started = true")  # or they would cover the drift
    await forum.fault([2])
    await old("once", "scan", code=1)
    await db.execute("select scanner.catalog_changed('forum', '5')")
    assert await db.fetchval("select max(version) from scanner.migrations") == 6
    for table in ("cursors", "catalog"):
        assert await db.column(f"select cursor_id from scanner.{table}") == ["3"]
    before = {table: await rows(db, table) for table in await db.column(TABLES)}
    assert all(before[table] for table in ("retries", "marks", "requests", "catalog_inbox"))

    assert "scanner install" in (await cli("sweep", code=2)).stderr
    await cli("install")
    await assert_kept(db, before)
    await old("once", "scan", code=2)

    # The sweep goes on from where it was, so it does not come to member 3 again.
    await forum.damage([3])
    await db.execute("delete from faults")
    for schedule in ["scan"] * 2 + ["rollover"] * 4:
        await cli("once", schedule, "--now", NOW.isoformat())
    asked = dict(await db.fetch(ASKED))
    assert (asked["drift"], asked["catalog"]) == ([1, 2, 7], [1, 2, 3, 4, 5, 5, 6, 7, 8, 9])
    for table in ("retries", "catalog", "catalog_inbox"):
        assert await rows(db, table) == []
    assert (await forum.cursor())["sweep"] == 1

    count = {"post_count": "select count(*) from posts where member_id = members.id"}
    forum.profile(derived=[{"table": "members", "columns": count}])
    await cli("install")
    await cli("sweep", "--source", "members")
    assert await db.column(WRONG) == []
    history = (await cli("history", "--json", "--source", "members")).lines
    assert sorted(entry["owner"] for entry in history) == ["1", "2", "3", "7"]
    await cli("undo", "--source", "members", "--since", "1h")
    assert await db.column(WRONG) == [1, 2, 3, 7]


@pytest.mark.parametrize("upgrade", [by_command, by_script])
async def test_the_real_version_10s_triggers_are_replaced_and_lose_nothing(db, cli, upgrade):
    shop, old = Shop(db, cli), released(cli, 10)
    watched = COUNT | {"watch": {"likes": "post_id", "posts": "id"}, "causes": True}
    await db.execute(LIKES + "insert into posts select n, 0 from generate_series(1, 9) n")
    shop.declare(watched | {"action": "report"}, name="unloaded")
    await old("install")
    profile = load_profile(shop.declare(watched, watched | {"name": "twin", "action": "report"}))
    await old("install")
    await db.execute("insert into likes values (50, 1)")
    assert await db.fetchval("select lastval()") == 1  # the fault that the upgrade has to end
    triggers = "select count(*) from pg_trigger where not tgisinternal"
    assert await db.fetchval(triggers) == 24

    await upgrade(db, profile)

    assert await db.fetchval(triggers) == 8
    assert await db.fetch("select from pg_proc where starts_with(proname, 'watch_')") == []
    await db.execute("select nextval('likes_id_seq') from generate_series(1, 70)")
    await db.execute("insert into likes (post_id) values (2)")
    assert await db.fetchval("select lastval()") == 71
    assert await db.fetchval("select count(*) from scanner.inbox where watch is null") == 2
    assert (await shop.status())["sources"][0]["watch"]["blind"] == []
    await shop("sweep", "--source", "posts")
    blamed = "select sum(drifted) from scanner.causes where source = 'posts'"
    assert await db.fetchval(blamed) == 2  # the change from before the upgrade too


async def test_the_real_version_10s_rechecks_get_their_states_and_are_finished(db, cli):
    shop, old = Shop(db, cli), released(cli, 10)
    await db.execute(LIKES + "insert into posts select n, 0 from generate_series(1, 9) n")
    await db.execute("alter table posts add constraint no check (likes_count <> 1)")
    patient = {"name": "patient", "table": "posts", "columns": {"title": "'a'"}, "settle": "1h"}
    shop.declare(COUNT | {"watch": {"likes": "post_id"}}, patient | {"where": "id = 9"})
    await old("install")
    await db.execute("insert into likes (post_id) values (1)")
    await old("once", "scan", code=1)
    await db.execute("update scanner.rechecks set due_at = now() + interval '5 minutes'")
    await old("once", "scan")
    await db.execute("insert into likes (post_id) values (4), (4)")
    await db.execute("insert into likes (post_id) values (2), (2)")
    await old("once", "scan", "--page-size", "1", code=1)  # which has room for 4, and not for 2
    await old("pause", "--source", "posts")
    await old("request", "--source", "posts", "3", code=1)
    before = {table: await rows(db, table) for table in ("rechecks", "cursors", "marks")}

    await cli("install")

    await assert_kept(db, before)
    stored = "select subject, state, found_by from scanner.rechecks order by 1"
    assert [state[:2] for state in await shop.rows(stored)] == [
        ("1", "failed"),
        ("2", "touched"),
        ("3", "asked"),
        ("9", "settling"),
    ]
    await db.execute("alter table posts drop constraint no")
    await cli("resume", "--source", "posts")
    await cli("sweep", "--source", "posts")
    assert await shop.rows(stored) == [("9", "settling", "sweep")]
    assert await db.column("select likes_count from posts where id < 4 order by id") == [1, 2, 0]
    standings = [source["standing"] for source in (await shop.status())["sources"]]
    assert standings == ["right", "mending"]


@pytest.mark.parametrize("version", EARLIER)
async def test_racing_upgrades_wait_for_a_page_that_has_only_begun(forum, db, version):
    await install_version(db, version)
    profile = load_profile(forum.profile())
    page = await forum.hold("select max(version) from scanner.migrations")
    racing = asyncio.gather(*(way(db, profile) for way in (by_script, by_command) * 2))
    await until_waiting(db, 4)
    # No migration has locked anything yet, so the page can go on to any table in any order.
    for table in await db.column(TABLES):
        await page.execute(f"lock table scanner.{table} in row exclusive mode nowait")
    await db.execute("select scanner.catalog_changed('forum')")
    assert await page.fetchval("select max(version) from scanner.migrations") == version
    await page.execute("commit")
    await racing
    ledger = await db.column("select name from scanner.migrations order by version")
    assert ledger == [path.stem for path in MIGRATIONS]


@pytest.mark.parametrize("pace", ["fixed", "auto"])
async def test_a_daemon_finishes_its_page_then_refuses_the_newer_schema(forum, db, scanner, pace):
    await forum.add_members([1, 2, 3], broken=[1])
    await forum.fault([1], GATE)
    gate = await forum.hold(GATE)
    daemon = await scanner.daemon(lock_timeout="1m", statement_timeout="1m", pace=pace)
    await until_waiting(db, 1)

    future = forum.folder / "9999_future.sql"
    future.write_text(
        "alter table scanner.requests add x int; alter table scanner.cursors add x int"
    )
    profile = load_profile(forum.profile())
    with release([*MIGRATIONS, future]):
        racing = asyncio.gather(*(way(db, profile) for way in (by_script, by_command, by_command)))
        await until_waiting(db, 4)
        await gate.execute("commit")
        await racing
    assert await forum.jobs() == [1]

    cursor = await forum.cursor()
    await forum.damage([2])
    await db.execute("insert into due values (3, '2020-01-01Z')")
    await until(lambda: daemon.answers("/readyz", 503))
    await until(lambda: "upgrade the scanner" in daemon.log.read_text())
    refused = await scanner("run", code=2, http_port=0)
    assert f"version {VERSION + 1}, newer than this release" in refused.stdout + refused.stderr
    assert await daemon.answers("/readyz", 503) and await daemon.answers("/healthz")
    assert (await forum.jobs(), await forum.cursor()) == ([1], cursor)
    assert "deadlock" not in daemon.log.read_text()
