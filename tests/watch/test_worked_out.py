"""`watch = true`: what it works out, how its joins are followed, and what doctor says of it."""

import pytest

from scanner.findings import following
from tests.support.lanes import source_page
from tests.support.waiting import until
from tests.tenants.estate import COUNT, Estate
from tests.watch.trigger_bench import Bench

TAGS = """
create table tags (id integer primary key, name varchar(30) unique not null, closed int default 0);
create table tasks (id integer primary key, closed boolean, names varchar[], tag_ids integer[]);
create table taggings (tag_id integer, task_id integer, primary key (tag_id, task_id));
create index on taggings (task_id);
insert into tags select n, 'tag ' || n from generate_series(1, 40) n;
insert into tasks select n, false from generate_series(1, 9) n;
insert into taggings values (1, 1), (2, 1), (3, 2);
"""
CLOSED = (
    "select count(*) from taggings join tasks on tasks.id = task_id"
    " where tag_id = tags.id and tasks.closed"
)
CLOSE = "update tasks set closed = true where id = 1"
COUNTS = "select id from tags where closed > 0 order by id"


def entry(formula=CLOSED, **keys):
    return {"table": "tags", "columns": {"closed": formula}, "watch": True, "every": "1h"} | keys


@pytest.fixture
def bench(shop, engines):
    return Bench(shop, engines)


async def counted_with_no_sweep(bench):
    await bench.drain()
    assert not await bench.sweep()
    return await bench.db.column(COUNTS)


async def test_closed_tasks_for_each_tag(bench, shop):
    await bench.open(TAGS, entry(causes=True))
    await bench.write(CLOSE)
    assert await counted_with_no_sweep(bench) == [1, 2]
    (cause,) = (await shop("causes", "--json")).lines
    assert (cause["statement"], cause["drifted"]) == ("update tasks set closed = ? where id = ?", 2)
    said = (await shop("doctor")).stdout
    assert "public.tasks: by id, then public.taggings from task_id to tag_id" in said
    assert "warning" not in said


@pytest.mark.parametrize(
    "later",
    ["delete from taggings where tag_id = 1", "update taggings set task_id = 9 where tag_id = 1"],
)
async def test_a_row_of_the_join_may_go_before_it_is_followed(bench, later):
    await bench.open(TAGS + CLOSE, entry())
    await bench.write(f"update tasks set closed = false; {later}")
    assert await counted_with_no_sweep(bench) == []


async def test_a_row_of_the_join_may_commit_after_it_was_followed(bench):
    await bench.open(TAGS, entry())
    late = await bench.shop.hold("insert into taggings values (7, 1)")
    await bench.write(CLOSE)
    assert await counted_with_no_sweep(bench) == [1, 2]
    await late.execute("commit")
    assert await counted_with_no_sweep(bench) == [1, 2, 7]


@pytest.mark.parametrize("obstacle", ["too many", "locked"])
async def test_a_join_that_cannot_be_followed_becomes_a_sweep(bench, monkeypatch, obstacle):
    await bench.open(TAGS, entry())
    await bench.write(CLOSE)
    if obstacle == "locked":
        await bench.write("begin; lock table taggings")
    else:
        monkeypatch.setattr(following, "MOST_JOINED", 0)
    await bench.drain()
    await bench.write("rollback")
    assert await bench.db.column(COUNTS) == []
    assert await bench.sweep()
    assert await bench.db.column(COUNTS) == [1, 2]


@pytest.mark.parametrize(
    "declared",
    [
        entry("select count(*) from tasks where names @> array[tags.name]"),
        entry("select count(*) from tasks where tags.id = any (tag_ids)"),
        entry(
            "select count(*) from tasks where tag_ids && array[tags.id]", watch={"tasks": "tag_ids"}
        ),
        {
            "table": "tags",
            "key": "name",
            "query": "select name, count(*) as closed from tasks, unnest(names) name group by 1",
            "otherwise": {"closed": "0"},
            "watch": True,
            "every": "1h",
        },
    ],
)
async def test_arrays(bench, declared):
    await bench.open(TAGS, declared)
    for rows, ids in [("id = 1", [4, 5]), ("true", [6]), ("id < 3", []), ("true", [])]:
        await bench.write(f"""
            update tasks set tag_ids = array{ids}::integer[] || null::integer,
                names = array(select 'tag ' || unnest(array{ids}::integer[])) where {rows}
        """)
        assert await counted_with_no_sweep(bench) == ([6] if rows == "id < 3" else ids)


async def test_one_huge_array_becomes_a_sweep(bench):
    await bench.open(TAGS, entry("select count(*) from tasks where tags.id = any (tag_ids)"))
    await bench.write(
        "insert into tasks (id, tag_ids) values (0, array(select generate_series(40, 20000)))"
    )
    assert await bench.touched() == set()
    await bench.drain()
    assert await bench.sweep()
    assert await bench.db.column(COUNTS) == [40]


async def test_a_stream_of_writes_neither_restarts_a_sweep_nor_stays_in_the_inbox(bench, db):
    await bench.open(TAGS, entry("select count(*) from tasks where closed", max_findings="off"))
    finished = 0
    for _ in range(12):
        await bench.write("update tasks set closed = true")
        await bench.drain()
        engine = bench.engine
        page = await source_page(engine.database, engine.binding, {"tags": 10}, rest=True)
        finished += page.finished_sweep
    assert finished >= 2
    assert await db.column("select distinct closed from tags") == [9]


async def test_a_table_may_be_swept_for_one_entry_and_followed_for_another(bench, db):
    await db.execute(TAGS + "create table totals (n bigint); insert into totals values (0)")
    every_task = {"table": "totals", "columns": {"n": "select count(*) from tasks"}, "watch": True}
    by_array = entry("select count(*) from tasks where tags.id = any (tag_ids)")
    await bench.install(by_array, every_task | {"every": "1h"})
    await bench.sweep()
    await db.execute(
        "insert into tasks (id) values (20); insert into tasks (id, tag_ids) values (21, '{3}')"
    )
    await bench.drain()
    assert await db.column(COUNTS) == [3]
    assert await bench.sweep()
    assert await db.fetchval("select n from totals") == 11
    assert await db.column("select sweep from scanner.cursors order by source") == [1, 2]


async def test_an_entry_that_is_built_on_another_needs_no_sweep(bench, db):
    await db.execute(TAGS + "alter table taggings add copied integer default 0")
    copy = {"copied": "select closed from tags where id = tag_id"}
    await bench.install(
        entry(), {"table": "taggings", "columns": copy, "watch": True, "every": "1h"}
    )
    await bench.sweep()
    await db.execute(CLOSE)
    assert await counted_with_no_sweep(bench) == [1, 2]
    assert await db.column("select copied from taggings order by tag_id") == [1, 1, 0]


async def test_a_hand_written_source(shop, db):
    check = f"select id as owner from page tags where closed <> ({CLOSED})"
    source = {"name": "closed", "table": "tags", "check": check, "watch": True}
    await shop.open(TAGS, owners={"table": "tags"}, sources=[source])
    said = (await shop("doctor")).stdout
    assert "public.tasks: by id, then public.taggings from task_id to tag_id" in said
    assert "brings a sweep" not in said


async def test_a_changed_view_or_formula_is_blind_until_install(bench, db):
    view = "create or replace view done as select tag_id from taggings"
    await bench.open(TAGS + view, entry("select count(*) from done where tag_id = tags.id"))
    await db.execute("alter table taggings add note text; analyze")
    assert await bench.blind() == ""
    await db.execute(f"{view} join tasks on id = task_id where closed")
    assert "has changed since the triggers were made" in await bench.blind()
    await bench.install(entry("select count(*) from done where tag_id = tags.id"))
    assert await bench.blind() == ""
    assert await bench.sweep()
    bench.shop.declare(entry("select count(*) from taggings where task_id = tags.id"))
    assert "it is blind: its formula" in (await bench.shop("doctor", code=None)).stdout


async def test_doctor_says_what_cannot_be_watched_and_what_a_map_leaves_out(shop):
    hidden = """
    create materialized view kept as select tag_id from taggings;
    create function bonus(integer) returns bigint language plpgsql stable
        as 'begin return (select count(*) from tasks where id = $1); end';
    drop index taggings_task_id_idx;
    """
    await shop.open(
        TAGS + hidden,
        entry("select count(*) from kept where tag_id = tags.id", name="a", action="report"),
        entry("bonus(id)", name="b", action="report"),
        entry(name="c", action="report", watch={"taggings": "tag_id", "tags": "id"}),
        entry(name="d"),
    )
    said = (await shop("doctor", code=None)).stdout
    assert "a.watch: public.kept is a materialized view, which cannot be watched" in said
    assert "b.watch: the function bonus() hides what it reads" in said
    assert "public.tags: a write brings a sweep forward, since bonus() may read" in said
    assert "c.watch: it leaves out public.tasks" in said
    assert "CREATE INDEX CONCURRENTLY ON public.taggings (task_id);" in said


@pytest.mark.parametrize(
    "tie",
    [
        "at::date = days.day",
        "at = days.day",
        "code::integer = days.n",
        "code = days.n::text collate loose",
        "price::integer = days.n",
    ],
)
async def test_an_equality_that_joins_unlike_values_is_not_followed(bench, db, tie):
    if "loose" in tie and not await db.fetchval(
        "select count(*) from pg_collation where collprovider = 'i'"
    ):
        pytest.skip("this server has no ICU")
    schema = """
    create table days (day date primary key, n integer, total bigint);
    create table events (at timestamp, code text, price numeric);
    """
    if "loose" in tie:
        schema += "create collation loose (provider = icu, locale = 'und', deterministic = false)"
    formula = {"total": f"select count(*) from events where {tie}"}
    await bench.open(schema, {"table": "days", "columns": formula, "watch": True, "every": "1h"})
    assert await db.fetchval("select tables ->> 'public.events' from scanner.watches") == '[""]'


async def test_a_truncate_is_named_where_rows_have_no_owner(bench, shop, db):
    schema = """
    create table parts (spare boolean);
    create table totals (name text primary key, n bigint);
    insert into totals values ('all', 0), ('spare', 0);
    """
    query = """
    select 'all' as name, count(*) as n from parts
    union all select 'spare', count(*) from parts where spare
    """
    keys = {"watch": True, "causes": True, "every": "1h"}
    await bench.open(
        schema + "insert into parts values (true)", {"table": "totals", "query": query} | keys
    )
    for write in (
        "truncate parts",
        "insert into parts values (true)",
        "update totals set n = n + 1",
    ):
        await bench.write(write)
    await bench.drain()
    await bench.sweep()
    (cause,) = (await shop("causes", "--json")).lines
    assert (cause["statement"], cause["enough_evidence"]) == ("truncate parts", True)


async def test_a_printed_script_a_rename_and_leaving(bench, shop, db):
    await db.execute(TAGS)
    shop.declare(entry())
    await db.execute((await shop("install", "--print")).stdout)
    assert "blind" not in (await shop("doctor")).stdout
    await db.execute(CLOSE)
    await bench.install(entry(name="labels", renamed_from="tags"))
    await bench.drain()
    assert await db.column(COUNTS) == [1, 2]
    await shop("uninstall", "--yes")
    assert await db.fetchval("select count(*) from pg_trigger") == 0


async def test_a_surge_through_a_join_blows_a_careful_fuse(bench, shop, db):
    everywhere = "insert into taggings select id, 9 from tags"
    await bench.open(TAGS + everywhere, entry(careful=True, settle="50ms"))
    await bench.write("update tasks set closed = true where id = 9")
    await bench.recheck()
    assert await db.fetchval("select count(*) from scanner.rechecks where found_by = 'watch'") == 40

    async def blown():
        await bench.recheck()
        return await db.fetchval("select reason from scanner.pauses")

    await until(blown)
    assert await db.column(COUNTS) == []


async def test_each_tenant_has_a_map_of_its_own_tables(db, cli):
    estate = Estate(db, cli)
    await estate.add("t_a", "t_B")
    await estate.start(COUNT | {"watch": True, "every": "1h"})
    await estate("sweep")
    await estate.cli.daemon()
    await db.execute('insert into "t_B".likes (post_id) values (1)')
    await until(lambda: estate.right("t_B"))
    assert await db.column("select distinct sweep from scanner.cursors") == [1]
