"""`bounds`, wherever a check runs, and the profiles that had that name in use already."""

import json

import pytest

from scanner.check.step import check_of
from tests.engine.steps import visit
from tests.support.forum import SOURCE
from tests.support.keys import SHAPES, logging_engine, sweep
from tests.support.lanes import recheck_page
from tests.support.plans import explaining

# Each page logs whether `bounds` agrees with the page's own rows.
AGREEING = """
with logged as (
    insert into seen select (
        b.row_count = (select count(*) from page)
        and b.row_count = (select count(*) from page where {0} is null or {0} between first and last)
        and (select count(*) from page where {0} = first) * (select count(*) from page where {0} = last) > 0
    )::integer
    from bounds b
)
select 0 as owner from page where false
"""  # noqa: E501
BY_RANGE = """
select p.id as owner from page p left join (
    select member_id, count(*) from posts
    where member_id between (select first from bounds) and (select last from bounds)
    group by member_id
) counted on counted.member_id = p.id
where p.post_count <> coalesce(counted.count, 0)
"""
SHOWING = "select 1 as owner, to_jsonb(b) as detail from bounds b"


@pytest.mark.parametrize("kind", SHAPES)
async def test_they_are_the_ends_of_each_page_in_the_order_of_its_index(forum, kind):
    shape = SHAPES[kind]
    await shape.create(forum.db)
    await forum.db.execute(shape.insert("generate_series(1, 11)"))
    # Only where the index has a collation of its own does the check need to name one.
    first = shape.index if shape.index.startswith("id collate") else shape.names[0]
    check = AGREEING.format(first + "::mood" * (kind == "enum domain"))
    engine = await logging_engine(forum, key=shape.names, check=check, where="n <> 5")
    assert [page.examined for page in await sweep(engine, 4)] == [4, 4, 2]
    assert await forum.db.column("select n from seen") == [1, 1, 1]


async def shown(engine, size, cursor=None):
    """The `bounds` of one window."""
    async with engine.database.transaction() as tx:
        check = await check_of(tx, engine.binding, engine.binding.profile.sources[0])
        seen = await check.examine(tx, cursor, await check.watermark(tx), size, 10)
    (finding,) = seen.findings
    found = json.loads(finding.detail)
    return found["first"], found["last"], found["row_count"]


@pytest.mark.parametrize(
    ("order", "sizes"),
    [
        ("a", {2: (1, 2), 4: (1, 3), 9: (1, 3)}),
        ("a nulls first", {2: (None, None), 4: (1, 2), 9: (1, 3)}),
        ("a desc", {2: (1, 2), 4: (1, 3), 9: (1, 3)}),
        ("a desc nulls last", {2: (None, None), 3: (1, 1), 5: (1, 3)}),
    ],
)
async def test_nulls_are_left_out_and_an_empty_page_has_none(forum, order, sizes):
    if forum.db.get_server_version().major < 15:
        pytest.skip("NULLS NOT DISTINCT is new in PostgreSQL 15")
    await forum.db.execute(
        "create table things (a int, b int not null);"
        f"create unique index on things ({order}, b) nulls not distinct;"
        "insert into things values (1, 1), (2, 2), (3, 3), (null, 4), (null, 5)"
    )
    engine = await logging_engine(forum, key=["a", "b"], check=SHOWING)
    for size, ends in sizes.items():
        assert await shown(engine, size) == (*ends, min(size, 5))
    assert await shown(engine, 0) == (None, None, 0)


async def test_a_check_reads_a_second_table_by_range(forum, monkeypatch):
    await forum.add_members(range(5000))
    await forum.db.execute(
        "insert into posts (member_id) select id from members; update members set post_count = 1;"
        "update members set post_count = 2 where id in (100, 119); analyze"
    )
    engine = await forum.engine(sources=[SOURCE | {"check": BY_RANGE}])
    await visit(engine, 100)
    touched = explaining(monkeypatch)
    await visit(engine, 20)
    assert await forum.jobs() == [100, 119]
    assert 20 <= touched["posts"] <= 22


async def test_a_repair_is_verified_by_them(forum):
    await forum.add_members(range(9), broken=[2, 7])
    mend = "update members set post_count = 0 from request where owner = id and id = 2"
    engine = await forum.engine(sources=[SOURCE | {"check": BY_RANGE}], repair={"sql": mend})
    await visit(engine, now=None)
    await recheck_page(engine.database, engine.binding, 50)
    outcomes = await forum.db.column("select outcome from scanner.journal order by owner_id")
    assert outcomes == ["healed", None]


async def test_the_commands_that_run_a_check_provide_them(forum, cli):
    await forum.add_members(range(9), broken=[2, 7])
    await forum.db.execute("insert into posts (member_id) values (0), (8)")
    await forum.db.execute("update members set post_count = 1 where id in (0, 8)")
    profile = forum.profile(sources=[SOURCE | {"check": BY_RANGE}])
    cli.use(database_url=forum.db.url, profile=profile, page_size=2)
    assert [f["owner"] for f in (await cli("audit", "--json", code=1)).lines] == ["2", "7"]
    some = await cli("audit", "--json", "--owner", "0", "--owner", "7", "--owner", "8", code=1)
    assert [f["owner"] for f in some.lines] == ["7"]
    assert [row["owner"] for row in await forum.db.fetch((await cli("sql")).stdout)] == ["2", "7"]
    await cli("install")
    assert "sources.counts" not in (await cli("doctor")).stdout


@pytest.mark.parametrize(
    ("setup", "head"),
    [
        ("create table bounds as select 3 as top", ""),
        ("create view bounds as select 3 as top", ""),
        ("create table bounds as select 3 as top", "with bounds as (table bounds)"),
        ("select", "with Bounds (top) as (select 3)"),
        ("select", 'with recursive other as (select), "bounds" as (select 3 as top)'),
    ],
)
async def test_a_table_or_a_cte_of_that_name_keeps_it(forum, setup, head):
    await forum.add_members(range(6))
    await forum.db.execute(setup)
    check = (
        f"{head} select id as owner from page, bounds, scanner_bounds where id > top and id < last"
    )
    await visit(await forum.engine(sources=[SOURCE | {"check": check}]))
    assert await forum.jobs() == [4]


async def test_a_check_that_does_not_name_them_gets_none(forum):
    engine = await forum.engine()
    async with engine.database.transaction() as tx:
        check = await check_of(tx, engine.binding, engine.binding.profile.sources[0])
    assert "bounds" not in check.statement(None, "1").render({"size": 1, "most": 1})[0]
