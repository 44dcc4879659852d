"""The source page: sweeps, stored keys, turns and failing checks."""

import uuid

import pytest

from scanner.check.hand_written import HandWrittenCheck
from scanner.db.database import Database
from scanner.db.sql import Sql
from scanner.db.transaction import Limits
from scanner.db.url import parse_target
from scanner.install.installing import install
from tests.engine.steps import GATE, NOW, after, outcomes, stopped_at_gate, visit
from tests.support.engine import Engine
from tests.support.forum import CHECK, SOURCE
from tests.support.lanes import source_page

pytestmark = pytest.mark.installed

THINGS = {"name": "things", "table": "things", "check": "select n as owner from page"}


def sources(*names):
    return [SOURCE | {"name": name} for name in names]


async def add_things(forum, kind, keys):
    """A table in which every row is a finding, whose owner is the row's position."""
    await forum.db.execute(f"create table things (id {kind} primary key, n integer not null)")
    await forum.db.execute(
        f"insert into things select id::{kind}, n"
        " from unnest($1::text[]) with ordinality k (id, n)",
        keys,
    )


@pytest.mark.parametrize(
    ("rows", "pages"), [(0, [0]), (1, [1]), (3, [3]), (4, [3, 1]), (6, [3, 3]), (7, [3, 3, 1])]
)
async def test_a_sweep_takes_no_spare_visit(forum, rows, pages):
    await forum.add_members([1])
    await forum.db.execute(
        f"insert into posts (member_id) select 1 from generate_series(1, {rows})"
    )
    check = "select member_id as owner from page where false"
    engine = await forum.engine(sources=[SOURCE | {"table": "posts", "check": check}])
    for sweep in range(2):
        for examined in pages:
            assert (await forum.cursor())["sweep"] == sweep
            assert (await visit(engine, 3)).examined == examined
    cursor = await forum.cursor()
    assert (cursor["sweep"], cursor["watermark_id"], cursor["last_finished_at"]) == (2, None, NOW)


async def test_rows_behind_the_cursor_or_past_the_watermark_wait_for_the_next_sweep(forum):
    await forum.add_members([10, 20, 30])
    engine = await forum.engine()
    await visit(engine, 2)
    await forum.add_members([5, 25, 40], broken=[5, 25, 40])
    assert outcomes(await visit(engine)) == {25: "enqueued"}
    assert outcomes(await visit(engine)) == {5: "enqueued", 25: "covered", 40: "enqueued"}


async def test_a_sweep_closes_when_its_remaining_rows_are_deleted(forum):
    await forum.add_members([1, 2, 3])
    engine = await forum.engine()
    await visit(engine, 2)
    await forum.db.execute("delete from members where id = 3")
    page = await visit(engine, 2)
    assert (page.examined, page.finished_sweep) == (0, True)


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("integer", ["0", "1"]),
        ("bigint", [str(-(2**63)), "-1", "0", "9", "10", str(2**63 - 1)]),
        ("text", ["", " ", "a'b", "null", "start", "é"]),
        ("uuid", [str(uuid.UUID(int=n)) for n in (0, 1, 2**128 - 1)]),
        ("date", ["-infinity", "2024-01-02", "2024-01-13", "2024-02-01", "2024-03-01", "infinity"]),
        ("timestamptz", ["0044-03-15 BC", *(f"2024-01-02 0{n}:00:00.000001Z" for n in range(4))]),
        ("timestamptz(3)", ["-infinity", "2024-01-02 00:00:00.001Z", "2024-01-02 01:00Z"]),
        ("char(4)", ["", "aa", "ab", "abc", "abcd"]),
        ("numeric(30, 2)", ["-0.5", "9.99", "10", f"{10**25}.01", f"{10**25}.02"]),
        ("numeric", ["0.1", "0.10000000000000000000001", "0.2", "NaN"]),
    ],
)
async def test_every_key_is_examined_once_whatever_the_date_style_and_time_zone(forum, kind, keys):
    await add_things(forum, kind, keys)
    settings = [("SQL, DMY", "Asia/Kolkata"), ("Postgres, MDY", "America/St_Johns")]
    for position in range(1, len(keys) + 1):
        style, zone = settings[position % 2]
        await forum.db.execute(
            f"alter database {forum.db.name} set datestyle = '{style}';"
            f"alter database {forum.db.name} set timezone = '{zone}'"
        )
        page = await visit(await forum.engine(sources=[THINGS]), 1)
        assert outcomes(page) == {position: "enqueued"}
        assert page.finished_sweep == (position == len(keys))


@pytest.mark.parametrize("change", [{"table": "copies"}, {"key": "n"}])
async def test_a_changed_table_or_key_starts_a_new_sweep(forum, change):
    await add_things(forum, "integer", ["1", "2", "3"])
    await forum.db.execute(
        "create unique index on things (n); create table copies (like things including all);"
        "insert into copies table things"
    )
    await visit(await forum.engine(sources=[THINGS]), 2)
    await forum.db.execute("update jobs set started = true")
    page = await visit(await forum.engine(sources=[THINGS | change]), 2)
    assert outcomes(page) == {1: "enqueued", 2: "enqueued"}


async def test_row_security_raises_instead_of_looking_like_drift(forum):
    await forum.add_members([1])
    admin = await forum.engine()
    role, binding = f"role_{forum.db.name}", admin.binding
    await forum.db.execute(
        f"create role {role} login password '{forum.db.server.password}';"
        f"grant all on all tables in schema public to {role};"
        "insert into posts (member_id) values (1); update members set post_count = 1"
    )
    await install(admin.database, [binding.profile], [role])
    target = parse_target(forum.db.url.replace("//postgres:", f"//{role}:"))
    async with Database(target, Limits(30)) as database:
        assert (await visit(Engine(database, binding))).finished_sweep
        await forum.db.execute("alter table posts enable row level security")
        assert "row-level security" in (await visit(Engine(database, binding))).error
    assert await forum.jobs() == []
    assert (await forum.cursor())["sweep"] == 1


async def test_sources_take_turns_and_a_new_one_starves_nobody(forum):
    await forum.add_members([1])
    engine = await forum.engine(sources=sources("a", "b"))
    assert [(await visit(engine)).source for _ in range(10)] == list("ababababab")
    engine = await forum.engine(sources=sources("a", "b", "c"))
    assert [(await visit(engine)).source for _ in range(7)] == list("cabcabc")


async def test_a_source_that_rested_starves_nobody(forum):
    await forum.add_members([1])
    engine = await forum.engine(sources=[SOURCE | {"name": "a", "every": 0}, *sources("b")])

    async def turns(now):
        arguments = (engine.database, engine.binding, {"a": 5, "b": 5}, now)
        return [(await source_page(*arguments, rest=True)).source for _ in range(6)]

    assert await turns(NOW) == list("abaaaa")
    await forum.add_members(range(2, 50))
    assert await turns(after(hours=1)) == list("bababa")


async def test_a_failing_source_backs_off_while_the_others_go_on(forum):
    await forum.add_members([1])
    bad = SOURCE | {"name": "bad", "check": "select id as owner from page join absent using (id)"}
    engine = await forum.engine(sources=[bad, SOURCE])
    pages = [await visit(engine) for _ in range(4)]
    assert [(p.source, p.ok) for p in pages] == [("bad", False), *[("counts", True)] * 3]
    cursor = await forum.cursor("bad")
    assert (cursor["failures"], cursor["sweep"], cursor["cursor_id"]) == (1, 0, None)
    assert "absent" in cursor["last_error"]
    await forum.db.execute("create table absent (id integer)")
    assert (await visit(engine, now=after(seconds=2))).source == "bad"
    cursor = await forum.cursor("bad")
    assert (cursor["failures"], cursor["sweep"], cursor["last_error"]) == (0, 1, None)


async def test_a_claimed_source_is_passed_over(forum):
    await forum.add_members([1])
    engine = await forum.engine(sources=sources("a", "b"))
    await forum.hold("select from scanner.cursors where source = 'a' for update")
    assert [(await visit(engine)).source for _ in range(2)] == ["b", "b"]


async def test_the_rows_checked_and_the_cursor_come_from_one_snapshot(forum):
    await forum.add_members([10, 20, 30], broken=[10, 20, 30])
    check = f"{CHECK} and ({GATE}) is not null"
    engine = await forum.engine(lock_timeout="30s", sources=[SOURCE | {"check": check}])
    async with stopped_at_gate(forum, visit(engine, 2)):
        await forum.db.execute("delete from members where id = 10")
    assert (await forum.cursor())["cursor_id"] == "20"
    assert outcomes(await visit(engine, 2)) == {30: "enqueued"}


async def test_an_empty_database_is_not_written_to(forum):
    engine = await forum.engine()
    versions = "select xmin::text, xmax::text, * from scanner.cursors"
    before = await forum.db.fetch(versions)
    report = await engine.scan()
    assert (report["ok"], report["outcome"], report["retry"]["outcome"]) == (True, "idle", "idle")
    assert await forum.db.fetch(versions) == before


@pytest.mark.parametrize("plan", ["force_generic_plan", "force_custom_plan"])
async def test_a_page_in_the_middle_of_a_table_reads_only_its_own_rows(forum, plan):
    await forum.add_members(range(20_000))
    await forum.db.execute("analyze members")
    engine = await forum.engine()
    binding, source = engine.binding, engine.binding.profile.source("counts")
    read = Sql.of(
        "select sum(pg_stat_get_xact_tuples_returned(oid)) from pg_class"
        " where relname in ('members', 'members_pkey')"
    )
    async with engine.database.transaction() as tx:
        await tx.script(f"set local plan_cache_mode = {plan}")
        check = HandWrittenCheck(
            source.check, await binding.lookups.key(tx, source), await binding.lookups.owner(tx)
        )
        before = await tx.value(read)
        assert (await check.examine(tx, "10000", "19999", 50, None)).last_key == "10050"
        assert 50 <= await tx.value(read) - before < 150
