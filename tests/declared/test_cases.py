"""Cases from people who keep derived values right."""

import pytest

from tests.declared.shop import COUNT, DAILY, LIKES, SALES, write_profile
from tests.support.waiting import missing, until

pytestmark = pytest.mark.installed

TREE = """
create table nodes (id integer primary key, parent_id integer, name text not null, path text);
"""
PATHS = {
    "table": "nodes",
    "columns": {
        "path": "coalesce((select path || '/' from nodes p"
        " where p.id = nodes.parent_id), '') || name"
    },
}
JOBS = {"sql": "insert into jobs select owner::text, metadata from request"}


async def test_null_is_drift_whatever_the_count(shop):
    await shop.open(
        LIKES + "insert into posts values (1), (2); insert into likes values (1, 1), (2, 1)", COUNT
    )
    assert [(f["key"], f["stored"], f["expected"]) for f in await shop.findings()] == [
        ({"id": "1"}, {"likes_count": None}, {"likes_count": "2"}),
        ({"id": "2"}, {"likes_count": None}, {"likes_count": "0"}),
    ]
    line = "shop\tposts\t1\tid=1: likes_count is NULL, expected 2\n"
    assert (await shop("audit", code=1)).stdout.startswith(line)
    assert "2 rows written" in (await shop("sweep")).stdout
    assert await shop.rows("select likes_count from posts order by id") == [(2,), (0,)]


async def test_rounding_and_the_order_of_a_sum_are_not_drift(shop):
    await shop.open(
        """
        create table items (id integer primary key, mean numeric(6, 2), total float8, rest float8);
        create table marks (item_id integer, stars integer, weight float8);
        insert into marks values (1, 3, 0.1), (1, 3, 0.2), (1, 4, 0.3);
        insert into items values (1, 3.33, 0.3::float8 + 0.2 + 0.1, 0)
        """,
        {
            "table": "items",
            "columns": {
                "mean": "select avg(stars) from marks where item_id = items.id",
                "total": "select sum(weight) from marks where item_id = items.id",
                "rest": "select sum(weight) - 0.6 from marks where item_id = items.id",
            },
        },
    )
    assert await shop.db.fetchval("select total <> (select sum(weight) from marks) from items")
    assert await shop.findings() == []
    await shop.db.execute("update items set mean = 3.34, total = 0.600001")
    assert [set(f["stored"]) for f in await shop.findings()] == [{"mean", "total"}]


@pytest.mark.parametrize("form", ["columns", "query"])
async def test_a_key_of_several_columns(shop, form):
    entry = {
        "columns": {
            "columns": {
                "lines_count": "select count(*) from lines l"
                " where (l.tenant_id, l.order_id) = (orders.tenant_id, orders.id)"
            }
        },
        "query": {
            "query": "select tenant_id, order_id as id, count(*) as lines_count from lines"
            " group by 1, 2",
            "otherwise": {"lines_count": 0},
        },
    }[form]
    await shop.open(
        """
        create table orders (tenant_id int, id int, lines_count int not null,
            primary key (tenant_id, id));
        create table lines (tenant_id int, order_id int);
        insert into orders select t, n, 1 from generate_series(1, 3) t, generate_series(1, 4) n;
        insert into lines select tenant_id, id from orders, generate_series(1, tenant_id - 1)
        """,
        {"table": "orders", **entry},
    )
    assert len(await shop.findings("--page-size", 3)) == 8
    assert len(await shop.findings("--owner", 3)) == 4
    await shop("sweep", "--page-size", 3)
    assert await shop.rows("select from orders where lines_count <> tenant_id - 1") == []


@pytest.mark.parametrize(
    "entry",
    [
        {"columns": {"posts": "select count(*) from posts"}},
        {"query": "select count(*) as posts from posts", "missing": "insert"},
    ],
)
async def test_a_table_of_one_row_and_no_key(shop, entry):
    await shop.open(
        LIKES + "insert into posts values (1), (2); create table site_totals as select 7 as posts",
        {"table": "site_totals", **entry},
    )
    assert [(f["key"], f["expected"]) for f in await shop.findings()] == [({}, {"posts": "2"})]
    await shop("sweep")
    assert await shop.rows("table site_totals") == [(2,)]
    await shop("undo", "--source", "site_totals", "--since", "1h")
    assert await shop.rows("table site_totals") == [(7,)]
    await shop("resume", "--source", "site_totals")
    if "query" in entry:
        await shop.db.execute("delete from site_totals")
        await shop("sweep")
        assert await shop.rows("table site_totals") == [(2,)]
    await shop.db.execute("insert into site_totals values (9)")
    assert "several rows and no key" in (await shop("sweep", code=1)).stdout


async def test_a_counter_that_follows_its_commit_is_left_alone(shop):
    await shop.open(
        LIKES + "insert into posts values (1, 0), (2, 5)", COUNT | {"settle": "2s", "every": 0}
    )
    daemon = await shop.cli.daemon(duty_cycle=0.5)
    likes = 0

    async def like_and_count_it_after_a_whole_sweep():
        nonlocal likes
        await shop.db.execute("insert into likes (post_id) values (1)")
        goal = await shop.db.fetchval("select sweep + 2 from scanner.cursors")
        await until(lambda: shop.db.fetchval("select sweep >= $1 from scanner.cursors", goal))
        await shop.db.execute("update posts set likes_count = likes_count + 1 where id = 1")
        likes += 1

    # The other post is mended once it has settled, so the likes go on for longer than that takes.
    while await shop.db.fetchval("select likes_count <> 0 from posts where id = 2"):
        await like_and_count_it_after_a_whole_sweep()
    for _ in range(3):
        await like_and_count_it_after_a_whole_sweep()
    await until(lambda: shop.db.fetchval("select not exists (select from scanner.rechecks)"))
    await daemon.stop()
    assert await shop.rows("select likes_count from posts order by id") == [(likes,), (0,)]
    assert [entry["owner"] for entry in await shop.history()] == ["2"]
    assert (await shop.status())["stuck"]["count"] == 0


async def test_one_wrong_row_of_an_owners_ten_is_the_only_one_written(shop):
    await shop.open(
        LIKES
        + """
        alter table posts add author integer default 7, add updated_at timestamptz;
        create function stamp() returns trigger language plpgsql
            as 'begin new.updated_at = now(); return new; end';
        insert into posts (id, likes_count) select n, (n = 4)::integer
            from generate_series(1, 10) n;
        create trigger stamp before update on posts for each row execute function stamp()
        """,
        COUNT | {"owner": "author"},
    )
    await shop("sweep")
    await shop("request", "--source", "posts", 7)
    assert await shop.rows("select id from posts where updated_at is not null") == [(4,)]
    assert [(entry["owner"], entry["key"]) for entry in await shop.history()] == [
        ("7", {"id": "4"})
    ]


@pytest.mark.parametrize("size", [1, 2, 50])
@pytest.mark.parametrize(
    "index",
    [
        "(day, channel) nulls not distinct",
        "(channel, day) nulls not distinct",
        "(day desc, channel nulls first) nulls not distinct",
        "(day, channel desc)",
    ],
)
async def test_keys_with_nulls_or_mixed_directions_are_walked_whole(shop, index, size):
    if "nulls not" in index and shop.db.get_server_version().major < 15:
        pytest.skip("NULLS NOT DISTINCT is new in PostgreSQL 15")
    nulls = "nulls not" in index
    await shop.open(
        f"""
        create table hits as select day, channel from generate_series(1, 3) day,
            unnest(array['a', 'b', {"null" if nulls else "'c'"}]) channel;
        create table totals (day integer not null, channel text {"" if nulls else "not null"},
            n integer);
        create unique index on totals {index};
        insert into totals select *, 5 from hits where day <> 2;
        insert into totals values (4, {"null" if nulls else "'c'"}, 1);
        create table days as select generate_series(1, 4) as id; alter table days add
            primary key (id)
        """,
        {
            "table": "totals",
            "query": "select day, channel, count(*) as n from hits group by 1, 2",
            "missing": "insert",
            "extra": "delete",
        },
        owners={"table": "days"},
        sources=[
            {
                "name": "by_hand",
                "table": "totals",
                "key": ["channel", "day"] if index.startswith("(channel") else ["day", "channel"],
                "check": "select day as owner, coalesce(channel, '-') as detail from page",
            }
        ],
    )
    paged = ("--page-size", size, "--page-target", "1ms")
    assert len(await shop.findings("--source", "by_hand", *paged)) == 7
    kinds = sorted(f["kind"] for f in await shop.findings("--source", "totals", *paged))
    assert kinds == ["extra", *["missing"] * 3, *["wrong"] * 6]
    await shop("sweep", "--source", "totals", *paged)
    assert await shop.rows("select count(*), sum(n) from totals") == [(9, 9)]
    await shop("undo", "--source", "totals", "--since", "1h")
    assert await shop.rows("select count(*), sum(n) from totals") == [(7, 31)]


async def test_a_renamed_root_reaches_five_levels(shop):
    await shop.open(
        TREE
        + "insert into nodes select n, nullif(n + 1, 6), 'n' || n from generate_series(1, 5) n",
        PATHS,
    )
    await shop("sweep", "--until-clean")
    await shop.db.execute("update nodes set name = 'root' where id = 5")
    await shop("sweep", "--until-clean")
    assert await shop.rows("select path from nodes where id = 1") == [("root/n4/n3/n2/n1",)]
    assert await shop.findings() == []


async def test_a_cycle_is_reported_and_the_rest_go_on(shop):
    await shop.open(
        TREE + "insert into nodes values (1, 2, 'a'), (2, 1, 'b'), (3, null, 'c'), (4, 3, 'd')",
        PATHS,
    )
    said = (await shop("sweep", "--until-clean", code=1)).stdout
    assert said.endswith("after 10 rounds, as in a cycle: nodes id=1; nodes id=2\n")
    assert await shop.rows("select path from nodes where id = 4") == [("c/d",)]


async def test_a_materialized_view_is_reported_or_requested_and_never_written(shop):
    view = {"table": "totals", "query": DAILY["query"]}
    await shop.open(
        SALES
        + f"""
        insert into sales values (1, '2030-01-01', 5), (2, '2030-01-01', 5);
        create materialized view totals as {DAILY["query"]};
        create unique index on totals (shop_id, day);
        insert into sales values (1, '2030-01-01', 1), (3, '2030-01-01', 1);
        create table jobs (owner text, metadata jsonb)
        """,
        view | {"action": "report"},
    )
    assert "only reported, for 2 owners" in (await shop("sweep", code=1)).stdout
    shop.declare(view | {"action": "request"}, repair=JOBS)
    await shop("doctor")
    await shop("sweep")
    asked = "select owner, metadata #>> '{detail,expected,cents}' from jobs order by 1"
    assert await shop.rows(asked) == [("1", "6"), ("3", "1")]
    shop.declare(view)
    for command in ("install", "sweep", "run"):
        assert (
            "derived.totals: public.totals is a materialized view"
            in (await shop(command, code=2, http_port=0)).stderr
        )


async def test_a_ledger_alerts_and_is_never_rewritten(shop):
    await shop.open(
        LIKES + "insert into posts values (1, 0), (2, 9)", COUNT | {"action": "report", "every": 0}
    )
    daemon = await shop.cli.daemon()
    await daemon.until_metric("scanner_reported_owners", 1, source="posts")
    await until(lambda: len(daemon.events("drift reported")) > 3)
    assert await daemon.metric("scanner_findings_total", kind="wrong") > 0
    assert "Owners with reported drift: 1" in (await daemon.get("/"))[1]
    assert "posts reports drift for 1 owner: 2" in (await shop("status")).stdout
    assert (await shop.status())["stuck"]["count"] == 0
    assert await shop.rows("select likes_count from posts where id = 2") == [(9,)]
    await shop.db.execute("update posts set likes_count = 0")
    await daemon.until_metric("scanner_reported_owners", 0, source="posts")
    await daemon.until_metric("scanner_last_sweep_findings", 0, source="posts")


async def test_a_profile_with_no_repair_only_reports(shop):
    source = {"name": "odd", "table": "posts", "check": "select id as owner from page where id = 1"}
    await shop.open(
        LIKES + "insert into posts values (1), (2)", owners={"table": "posts"}, sources=[source]
    )
    assert "only report" in (await shop("doctor")).stdout
    assert "odd has drift that is only reported" in (await shop("sweep", code=1)).stdout
    assert (await shop.status())["sources"][0]["reported"] == ["1"]
    assert "no [repair]" in (await shop("request", 1, code=2)).stderr
    assert await shop.history() == []


@pytest.mark.parametrize(
    ("kind", "formula", "stored"),
    [
        ("integer", "2.5", "3"),
        ("integer", "2.5::float8", "2"),
        ("numeric(4, 1)", "1.25::float8", "1.3"),
        ("real", "0.1::float8 * 3", "0.3"),
        ("float8", "'NaN'", "NaN"),
        ("varchar(3)", "'ab    '", "ab "),
        ("char(4)", "'ab'", "ab"),
        ("text", "12", "12"),
        ("timestamp(0)", "'2030-01-01 00:00:00.6'::timestamp", "2030-01-01 00:00:01"),
        ("date", "'2030-01-01 10:00'::timestamp", "2030-01-01"),
        ("interval day", "interval '1 day 3 hours'", "1 day"),
        ("json", """'{"b": 1,  "a": null}'""", '{"b": 1,  "a": null}'),
        ("json", "'null'", "null"),
        ("json[]", """array['{"a":1}'::json]""", '{"{\\"a\\":1}"}'),
        ("jsonb", "json_build_object('a', 1)", '{"a": 1}'),
        ("numeric(3, 1)[]", "array[1.26, null]", "{1.3,NULL}"),
        ("integer[]", "'[0:1]={1,2}'", "[0:1]={1,2}"),
        ("mood", "case when id > 0 then 'high' else 'low' end", "high"),
        ("feeling", "'low'", "low"),
        ("price", "1.239", "1.24"),
        ("point", "point(1, 2)", "(1,2)"),
        ("pair", "row(1, null)::pair", "(1,)"),
        ("bit(2)", "B'10'", "10"),
        ("bytea", "'\\x00ff'", "\\x00ff"),
        ("money", "1.239", "$1.24"),
        ('text collate "C"', "'a'::text collate \"POSIX\"", "a"),
        ("citext", "'Ab'::text", "Ab"),
    ],
)
async def test_a_value_that_was_just_written_never_differs(
    db, engines, tmp_path, kind, formula, stored
):
    if kind == "citext":
        if not await db.fetchval("select true from pg_available_extensions where name = 'citext'"):
            missing("the citext extension")
        await db.execute("create extension citext")
    await db.execute(f"""
        create type mood as enum ('low', 'high'); create domain feeling as mood;
        create domain price as numeric(6, 2); create type pair as (a integer, b integer);
        create table things (id integer primary key, value {kind}); insert into things values (1)
    """)
    entry = {"table": "things", "columns": {"value": formula}}
    engine = await engines.open(db, write_profile(tmp_path / "things.toml", entry))
    assert (await engine.scan()).get("written_count") == 1
    assert await db.column("select value::text from things") == [stored]
    again = await engine.scan()
    assert (again["ok"], again["examined_count"], again.get("written_count")) == (True, 1, None)


@pytest.mark.parametrize(
    ("column", "formula", "error"),
    [
        ("smallint", "case when id % 2 = 0 then 40000 else 1 end", "out of range"),
        ("numeric(3, 1)", "case when id % 2 = 0 then 100 else 1 end", "overflow"),
        ("varchar(1)", "case when id % 2 = 0 then '11' else '1' end", "too long"),
        ("integer not null default 0", "nullif(id % 2, 0)", "not-null"),
        ("positive", "id % 2", "positive"),
    ],
)
async def test_a_value_that_cannot_be_stored_fails_its_row_alone(shop, column, formula, error):
    await shop.open(
        f"""
        create domain positive as integer check (value > 0);
        create table things (id integer primary key, value {column});
        insert into things (id) select generate_series(1, 30)
        """,
        {"table": "things", "columns": {"value": formula}},
    )
    assert "15 rows written, 15 waiting for a retry" in (await shop("sweep", code=1)).stdout
    assert await shop.rows("select count(*) from things where value::numeric = 1") == [(15,)]
    retries = (await shop.status())["retries"]
    assert retries["count"] == 15 and error in retries["oldest"][0]["last_error"]
    shop.declare({"table": "things", "columns": {"value": "1"}})
    assert "15 rows written, 0 waiting" in (await shop("sweep")).stdout


@pytest.mark.parametrize(
    "entry",
    [
        {"columns": {"likes_count": "10 / (id - 7)"}},
        {"query": "select id, 10 / (id - 7) as likes_count from posts"},
    ],
)
async def test_a_formula_that_raises_skips_its_row_alone(shop, entry):
    await shop.open(
        LIKES + "insert into posts select generate_series(1, 20)", {"table": "posts", **entry}
    )
    await shop("sweep", code=1)
    assert await shop.rows("select id from posts where likes_count is null") == [(7,)]
    assert [row["row_key"] for row in (await shop.status())["sources"][0]["skipped"]] == ["7"]
