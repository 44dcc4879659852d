"""Every kind of key, as a source's and as the owners', and the keys that are refused."""

import json
import re

import asyncpg
import pytest

from scanner.errors import ProfileError
from tests.engine.steps import NOW, after, retry, visit
from tests.support.advice import follow
from tests.support.forum import SOURCE
from tests.support.keys import CASELESS, SHAPES, SINGLE, Shape, logging_engine, sweep
from tests.support.plans import explaining

pytestmark = pytest.mark.installed

SEEN = "select n from seen order by n"


@pytest.mark.parametrize("kind", SHAPES)
async def test_a_sweep_examines_each_row_once_and_a_page_reads_few(forum, monkeypatch, kind):
    shape, db = SHAPES[kind], forum.db
    await shape.create(db)
    await db.execute(shape.insert("generate_series(1, 9)"))
    engine = await logging_engine(forum, key=shape.names)
    assert [page.examined for page in await sweep(engine, 1)] == [1] * 9
    assert await db.column(SEEN) == list(range(1, 10))

    await db.execute(shape.insert("generate_series(10, 1000)") + "; analyze things")
    await visit(engine, 400)
    touched = explaining(monkeypatch)
    assert (await visit(engine, 5)).examined == 5
    assert 5 <= touched["things"] < 20


async def owners_through_every_page(forum, table, key, cast=""):
    """Owners 1 to 5 are found, locked by the application, retried, covered and fanned out to."""
    db, joined = forum.db, f"from {table} t join request r on r.owner = t.{key}{cast}"
    await db.execute("create table repaired (n integer, reason text)")
    engine = await forum.engine(
        owners={"table": table, "key": key},
        sources=[
            {"name": "s", "table": table, "key": key, "check": f"select {key} as owner from page"}
        ],
        repair={
            "lock": f"select t.{key} as owner {joined} for update of t skip locked",
            "pending": f"select t.{key} as owner {joined} join repaired using (n)",
            "sql": f"with done as (insert into repaired select t.n, r.reason {joined})"
            f" select t.{key} as owner, t.n as job_id {joined}",
        },
        rollover=None,
    )

    def outcomes(*pages):
        return sorted(d.outcome.value for page in pages for d in page.deliveries)

    async def repaired(reason):
        return await db.column("delete from repaired where reason = $1 returning n", reason)

    async def drain_catalog():
        for _ in range(6):
            assert (await engine.rollover(size=2, now=NOW))["ok"]
        return sorted(await repaired("catalog"))

    holder = await forum.hold(f"select from {table} where n <= 3 for update")
    assert outcomes(*await sweep(engine, 2)) == ["busy"] * 3 + ["enqueued"] * 2
    await holder.execute("rollback")
    assert outcomes(await retry(engine, after(minutes=1))) == ["enqueued"] * 3
    assert await db.column("select job_id from scanner.requests order by 1") == list("12345")
    assert outcomes(*await sweep(engine, 2)) == ["covered"] * 5
    assert sorted(await repaired("drift")) == [1, 2, 3, 4, 5]

    await db.execute("select scanner.catalog_changed('forum')")
    assert await drain_catalog() == [1, 2, 3, 4, 5]
    await db.execute(
        "set timezone = 'Asia/Kolkata';"
        f"select scanner.catalog_changed('forum', {key}::text) from {table} where n in (1, 4)"
    )
    assert await drain_catalog() == [1, 4]
    assert await db.fetchval("select count(*) from scanner.requests") == 5


@pytest.mark.parametrize("kind", SINGLE)
async def test_an_owners_key_passes_through_delivery_retries_and_the_catalog(forum, kind):
    await SINGLE[kind].create(forum.db)
    await forum.db.execute(SINGLE[kind].insert("generate_series(1, 5)"))
    cast = "::mood" if kind == "enum domain" else ""  # PostgreSQL has no `=` for such a domain
    await owners_through_every_page(forum, "things", "id", cast)


@pytest.mark.parametrize(
    ("table", "key"),
    [
        ('"My App"."Order.Items"', '"Item "" :size {row} $1"'),
        ('"select"', '"order"'),
        ("public.page", "owner"),
        ("public.request", "size"),
        ("walked", "count"),
        ("counted", "position"),
        ("o", "walked"),
    ],
)
async def test_names_that_need_quotes_or_that_the_engine_uses_too(forum, table, key):
    others = {"owner", "size", "count", "position", "examined", "found", "reason"} - {key}
    await forum.db.execute(
        f'create schema "My App"; create table {table} ({key} integer primary key, n integer,'
        f" {', '.join(f'{name} text' for name in sorted(others))});"
        f"insert into {table} select -n, n from generate_series(1, 5) n"
    )
    await owners_through_every_page(forum, table, key)


@pytest.mark.parametrize(
    ("method", "bounds"),
    [
        ("range", ["from (minvalue) to (2002)", "from (2002) to (4000)", "from (4000) to (9000)"]),
        ("hash", [f"with (modulus 3, remainder {n})" for n in range(3)]),
    ],
)
async def test_a_partitioned_table_is_read_a_page_at_a_time(forum, monkeypatch, method, bounds):
    db = forum.db
    await db.execute(f"create table things (n integer primary key) partition by {method} (n)")
    for number, bound in enumerate(bounds):
        await db.execute(f"create table things_{number} partition of things for values {bound}")
    await db.execute("insert into things select generate_series(1, 6000); analyze things")
    engine = await logging_engine(forum)
    await visit(engine, 2000)
    assert (await forum.cursor("things"))["sweep_expected"] == 6000
    with monkeypatch.context() as patch:
        touched = explaining(patch)
        await visit(engine, 5)
    assert 5 <= sum(touched[f"things_{number}"] for number in range(3)) < 30
    await sweep(engine, 2000)
    assert await db.column(SEEN) == list(range(1, 6001))


async def test_source_derived_and_owner_tables_show_missing_orphaned_and_wrong_rows(forum):
    await forum.add_members([1, 2, 3], broken=[3])
    await forum.db.execute(
        "create table totals (member_id integer, day date, primary key (member_id, day));"
        "insert into posts (member_id) values (1), (2); update members set post_count = 1;"
        "insert into totals values (1, '2030-01-01'), (9, '2030-01-01')"
    )
    absent = "select member_id as owner from page where member_id not in (select member_id from {})"
    engine = await forum.engine(
        sources=[
            {"name": "missing", "table": "posts", "check": absent.format("totals")},
            {"name": "orphans", "table": "totals", "check": absent.format("posts")},
            SOURCE,
        ]
    )
    for jobs in ([2], [2, 9], [2, 3, 9]):
        await visit(engine)
        assert await forum.jobs() == jobs


@pytest.mark.parametrize(
    ("schema", "key", "reason"),
    [
        ("(a int not null)", None, "has no primary key"),
        ("(a int not null)", "a", "not unique.*CREATE UNIQUE INDEX CONCURRENTLY"),
        ("(a int not null); create index on things (a)", "a", "not unique"),
        ("(a int, b int, primary key (a, b))", "a", "not unique"),
        ("(a int not null); create unique index on things (a) where a > 0", "a", "not unique"),
        ("(a text not null); create unique index on things (lower(a))", "a", "not unique"),
        ("(a int primary key, b int not null)", ["b", "a"], r"CONCURRENTLY ON \S+ \(b, a\)"),
        (
            "(a int primary key, b int not null); create index on things (b, a) where a > 0",
            ["b", "a"],
            "no index",
        ),
        ("(a int primary key)", ["a", "a"], "twice"),
        ('("Id" int primary key)', "Id", "with the double quotes"),
        ("(a int primary key); create table child () inherits (things)", "a", "inheritance"),
        ("(); drop table things; create view things as select 1 as a", "a", "not a table"),
        ("(); drop table things", "a", "does not exist"),
    ],
)
async def test_a_key_that_could_miss_rows_is_refused_with_the_reason(forum, schema, key, reason):
    await forum.db.execute(f"create table things {schema}")
    with pytest.raises(ProfileError, match=f"sources.things: .*{reason}"):
        await logging_engine(forum, key=key)


VIEW = "create materialized view things as select n % 2 a, n b, n from generate_series(1, 4) n"
PARTS = "partition by range (b); create table part partition of things default"


@pytest.mark.parametrize(
    ("schema", "key"),
    [
        ("(a int not null, b int not null, n int)", ["a", "b"]),
        ("(a int, b int, n int)", ["a", "b"]),
        ("(a int, b int unique, n int)", None),
        ("(a int, b int unique, n int)", ["a", "b"]),
        ("(a int, b int, n int, primary key (a, b))", "a"),
        ("(a int, b int primary key, n int)", "a"),
        ("(a int, b int not null unique, n int)", None),
        (f"(a int, b int, n int, primary key (a, b)) {PARTS}", "a"),
        (f"(a int, b int, n int, primary key (b, a)) {PARTS}", ["a", "b"]),
        (f"(a int, b int unique, n int) {PARTS}", ["a", "b"]),
        (VIEW, "b"),
        (f"{VIEW}; create unique index on things (a, b)", "a"),
        (f"{VIEW}; create unique index on things (b)", ["a", "b"]),
    ],
)
async def test_what_a_refusal_advises_makes_the_key_walkable(forum, schema, key):
    if not schema.startswith(VIEW):
        rows = "insert into things select n % 2, n, n from generate_series(1, 4) n"
        schema = f"create table things {schema}; {rows}"
    await forum.db.execute(schema)
    with pytest.raises(ProfileError) as refusal:
        await logging_engine(forum, key=key)
    if not await follow(forum.db, str(refusal.value)):
        key = json.loads(re.search(r"key = (\[.*?\])", str(refusal.value))[1])
    await sweep(await logging_engine(forum, key=key), 1)
    assert await forum.db.column(SEEN) == [1, 2, 3, 4]


@pytest.mark.parametrize("schema", [f"(a int not null, b int) {PARTS}", "(a json not null)"])
async def test_a_unique_index_that_could_not_be_built_is_not_advised(forum, schema):
    await forum.db.execute(f"create table things {schema}")
    with pytest.raises(ProfileError, match="not unique") as refusal:
        await logging_engine(forum, key="a")
    assert "CREATE" not in str(refusal.value)


async def test_the_advised_index_tells_keys_apart_as_the_unique_one_does(forum):
    columns = {"a integer": "", "id text collate icu": ""}
    await Shape(columns, CASELESS, 'id collate "C", a', optional=True).create(forum.db)
    await forum.db.execute("insert into things values (1, 'a', 1), (1, 'A', 2)")
    with pytest.raises(ProfileError, match="no index") as refusal:
        await logging_engine(forum, key=["a", "id"])
    await follow(forum.db, str(refusal.value))
    await sweep(await logging_engine(forum, key=["a", "id"]), 1)
    assert await forum.db.column(SEEN) == [1, 2]


async def test_an_index_whose_build_failed_does_not_count(forum):
    await forum.db.execute(
        "create table things (a int not null); insert into things values (1), (1)"
    )
    with pytest.raises(asyncpg.UniqueViolationError):
        await forum.db.execute("create unique index concurrently on things (a)")
    with pytest.raises(ProfileError, match="not unique"):
        await logging_engine(forum, key="a")


async def test_keys_that_differ_only_in_case_are_walked_by_an_index_that_tells_them_apart(forum):
    await Shape({"id text collate icu": ""}, CASELESS, optional=True).create(forum.db)
    await forum.db.execute(
        "drop index things_id_idx; create index on things (id);"
        'create unique index on things (id collate "C");'
        "insert into things values ('a', 1), ('A', 2), ('b', 3)"
    )
    await sweep(await logging_engine(forum, key="id"), 1)
    assert await forum.db.column(SEEN) == [1, 2, 3]


async def test_citext_that_is_unique_only_as_text_is_refused(forum):
    shape = Shape({"id citext": ""}, "create extension citext", "id text_ops", optional=True)
    await shape.create(forum.db)
    with pytest.raises(ProfileError, match="not unique"):
        await logging_engine(forum, key="id")


async def test_a_type_whose_operators_are_off_the_search_path_is_refused(forum):
    setup = "create schema extras; create extension citext schema extras"
    await Shape({"id extras.citext": ""}, setup, optional=True).create(forum.db)
    with pytest.raises(ProfileError, match="add extras to the search_path"):
        await logging_engine(forum, key="id")
    await forum.db.execute(
        f"alter database {forum.db.name} set search_path = public, extras;"
        "insert into things values ('a', 1), ('B', 2), ('c', 3)"
    )
    await sweep(await logging_engine(forum, key="id"), 1)
    assert await forum.db.column(SEEN) == [1, 2, 3]
