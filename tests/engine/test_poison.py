"""When a check fails: shrinking, skipped rows, and the errors that must skip nothing."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.forum import SOURCE

pytestmark = pytest.mark.installed

# A post count of -1 is poison, and any other but 0 is drift.
DIVIDES = "select id as owner from page where 1000 / (post_count + 1) <> 1000"
SLEEPS = (
    "select id as owner from page"
    " where case when post_count = -1 then pg_sleep(60) is null else post_count <> 0 end"
)


async def poisoned(forum, ids, check=DIVIDES, **limits):
    await forum.db.execute("update members set post_count = -1 where id = any($1)", list(ids))
    return await forum.engine(sources=[{**SOURCE, "check": check}], **limits)


async def sweep(forum, engine, size=50):
    before = (await forum.cursor())["sweep"]
    for _ in range(100):
        await engine.scan(size)
        if (await forum.cursor())["sweep"] > before:
            return
    raise AssertionError(dict(await forum.cursor()))


async def skipped(forum):
    return await forum.db.column("select row_key::integer from scanner.skipped order by 1")


@pytest.mark.parametrize("poison", [[0], [37], [99], [20, 21, 22, 70], list(range(40, 49))])
async def test_only_the_poison_rows_are_skipped_until_they_are_mended(forum, poison):
    await forum.add_members(range(100), broken=[1, 36, 38, 98])
    engine = await poisoned(forum, poison)
    await sweep(forum, engine)
    assert (await skipped(forum), await forum.jobs()) == (poison, [1, 36, 38, 98])
    assert (await forum.cursor())["examined"] == 100 - len(poison)
    assert "division by zero" in await forum.db.fetchval("select last_error from scanner.skipped")

    await sweep(forum, engine)
    assert await skipped(forum) == poison
    await forum.damage(poison)
    await sweep(forum, engine)
    assert await skipped(forum) == []
    assert set(poison) < set(await forum.jobs())


async def test_a_row_that_times_out_is_skipped(forum):
    await forum.add_members(range(3), broken=[2])
    await sweep(forum, await poisoned(forum, [1], SLEEPS, statement_timeout="1s"), size=2)
    assert (await skipped(forum), await forum.jobs()) == ([1], [2])


async def test_ten_in_a_row_fail_the_source(forum):
    await forum.add_members(range(30))
    engine = await poisoned(forum, range(5, 30))
    for _ in range(30):
        await engine.scan()
    cursor = await forum.cursor()
    assert (await skipped(forum), cursor["cursor_id"]) == (list(range(5, 14)), "13")
    assert "10 rows in a row" in cursor["last_error"]
    assert cursor["next_attempt_at"] is not None


async def test_a_table_of_one_poison_row_never_adds_up_to_ten(forum):
    await forum.add_members([1])
    engine = await poisoned(forum, [1])
    for _ in range(11):
        await sweep(forum, engine)
    assert await skipped(forum) == [1]


async def test_a_check_that_fails_on_an_empty_page_too_skips_nothing(forum):
    await forum.add_members(range(3))
    engine = await poisoned(forum, [], "select 1 / (count(*) * 0) as owner from page")
    for hour in range(5):
        await engine.scan(1, datetime(2030, 1, 1, hour, tzinfo=UTC))
    cursor = await forum.cursor()
    assert (await skipped(forum), cursor["suspect_rows"], cursor["failures"]) == ([], None, 5)


@pytest.mark.parametrize(
    ("migration", "ending", "limits"),
    [
        ("lock members", "commit", {}),
        ("lock posts", "commit", {}),
        ("lock posts", "commit", {"statement_timeout": "200ms", "lock_timeout": "1m"}),
        (
            "alter table members drop post_count; commit",
            "alter table members add post_count bigint default 0;"
            " update members set post_count = 9 where id = 7",
            {},
        ),
        ("alter table posts rename to old; commit", "alter table old rename to posts", {}),
    ],
)
async def test_a_migration_skips_nothing_and_work_resumes(forum, migration, ending, limits):
    await forum.add_members(range(10), broken=[7])
    engine = await forum.engine()
    await engine.scan(2)
    other, hurried = await forum.hold(migration), await forum.engine(**limits) if limits else engine
    later = [datetime.now(UTC) + timedelta(hours=n) for n in range(4)]
    for now in later[:3]:
        assert not (await hurried.scan(1, now))["ok"]
    cursor = await forum.cursor()
    assert (await skipped(forum), cursor["cursor_id"], cursor["suspect_rows"]) == ([], "1", None)

    await other.execute(ending)
    assert (await engine.scan(50, later[3]))["examined_count"] == 8
    assert await forum.jobs() == [7]


async def test_an_owner_too_long_to_store_costs_only_its_own_row(forum):
    await forum.db.execute("""
        create table people (name text primary key);
        create table notes (id integer primary key, person text);
        insert into notes values (1, 'a'), (3, 'b'),
            (2, (select string_agg(md5(n::text), '') from generate_series(1, 200) n))
    """)
    source = {**SOURCE, "table": "notes", "check": "select person as owner from page"}
    engine = await forum.engine(
        owners={"table": "people"}, sources=[source], repair={"sql": "select"}, rollover=None
    )
    await sweep(forum, engine)
    assert await skipped(forum) == [2]
    assert await forum.db.column("select owner_id from scanner.requests order by 1") == ["a", "b"]


async def test_the_commands_report_skipped_rows(forum, scanner):
    await forum.add_members(range(100), broken=[50])
    await poisoned(forum, [3])
    done = await scanner("audit", "--json", code=1)
    assert (done.json["owner"], "1 rows skipped" in done.stderr) == ("50", True)
    assert "1 rows skipped" in (await scanner("sweep", code=1)).stdout
    assert "3: division by zero" in (await scanner("status")).stdout
    await (await scanner.daemon()).until_metric("scanner_skipped_rows", 1, source="counts")
