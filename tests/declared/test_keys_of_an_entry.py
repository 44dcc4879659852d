"""Each key of `[[derived]]`, and the commands that take an entry."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.declared.shop import COUNT, DAILY, LIKES, SALES
from tests.support.lanes import recheck_page, source_page
from tests.support.waiting import until

NOW = datetime(2030, 1, 1, tzinfo=UTC)
DRIFTED = """
insert into sales values (1, '2030-01-01', 5), (2, '2030-01-01', 5), (9, '2030-01-01', 5);
insert into daily values (2, '2030-01-01', 4, 'kept'), (3, '2030-01-01', 4, 'gone')
"""
SHOPS = "select shop_id, cents from daily order by 1"


@pytest.mark.parametrize(
    ("keys", "rows", "code"),
    [
        ({}, [(1, 5), (2, 5), (9, 5)], 0),
        ({"missing": None, "extra": None}, [(2, 5), (3, 4)], 1),
        ({"missing": "ignore", "extra": "Ignore"}, [(2, 5), (3, 4)], 0),
        ({"extra": None, "otherwise": {"cents": "0"}}, [(1, 5), (2, 5), (3, 0), (9, 5)], 0),
        ({"where": "shop_id <= 2"}, [(1, 5), (2, 5), (3, 4)], 0),
        ({"where": "note = 'gone'"}, [(1, 5), (2, 4), (9, 5)], 0),
        ({"tolerance": {"cents": 1}}, [(1, 5), (2, 4), (9, 5)], 0),
        ({"action": "report"}, [(2, 4), (3, 4)], 1),
    ],
)
async def test_what_is_done_about_each_kind_of_row(shop, keys, rows, code):
    await shop.open(SALES + DRIFTED, DAILY | keys)
    await shop("sweep", "--page-size", 1, code=code)
    assert await shop.rows(SHOPS) == rows
    assert await shop.rows("select note from daily where shop_id = 2") == [("kept",)]


@pytest.mark.parametrize("walk", [None, "shops"])
@pytest.mark.parametrize("present", ["false", "shop_id in (1, 3000)"], ids=["empty", "gap"])
async def test_a_table_that_lacks_most_rows_is_filled_in_bounded_pages(shop, walk, present):
    await shop.open(
        SALES
        + f"""
        create table shops as select generate_series(1, 3000) as id; alter table shops add
            primary key (id);
        insert into sales select id, '2030-01-01'::date + n, 1 from shops, generate_series(0, 1) n;
        insert into daily select * from sales where {present}
        """,
        DAILY | {"walk": walk, "max_findings": "off"},
    )
    assert len(await shop.findings()) == 6000 - 4 * (present != "false")
    await shop("sweep")
    assert await shop.rows("select count(*) from daily") == [(6000,)]
    pages = "select max(n) from (select count(*) as n from scanner.journal group by at) pages"
    assert await shop.db.fetchval(pages) <= 2000


async def test_also_and_settings_apply_to_written_rows(shop):
    await shop.open(
        SALES
        + DRIFTED
        + """;
        alter table daily add version integer not null default 1, add stamp text;
        create table seen (settings text);
        create function note() returns trigger language plpgsql as $$ begin
            insert into seen select current_setting('app.quiet') ||
                current_setting('scanner.repairing');
            return null;
        end $$;
        create constraint trigger note after update on daily initially deferred
            for each row execute function note()
        """,
        DAILY
        | {
            "also": {"version": "version + 1", "stamp": "'x'"},
            "settings": {"app": {"quiet": True}},
        },
    )
    await shop("sweep")
    written = [(1, 1, "x"), (2, 2, "x"), (9, 1, "x")]
    assert await shop.rows("select shop_id, version, stamp from daily order by 1") == written
    assert await shop.rows("table seen") == [("onon",)]
    await shop("undo", "--source", "daily", "--since", "1h")
    assert await shop.rows("select shop_id, version, stamp from daily order by 1") == [
        (2, 1, None),
        (3, 1, None),
    ]


async def test_a_partitioned_table_with_odd_names(shop):
    await shop.open(
        """
        create schema app;
        create table app."Post Stats" ("postId" integer
            primary key, "likesCount" integer, "it's" text)
            partition by hash ("postId");
        create table a partition of app."Post Stats" for values with (modulus 2, remainder 0);
        create table b partition of app."Post Stats" for values with (modulus 2, remainder 1);
        insert into app."Post Stats" select n, case when n % 3 = 0 then n end
            from generate_series(1, 9) n
        """,
        {
            "table": 'app."Post Stats"',
            "columns": {"likesCount": '"Post Stats"."postId"', "it's": "null"},
        },
    )
    assert "6 rows written" in (await shop("sweep", "--source", "Post_Stats")).stdout
    assert await shop.findings() == []


@pytest.mark.parametrize(
    ("fuse", "broken", "blows"),
    [(None, 100, False), (None, 101, True), ("90%", 101, False), ("off", 400, False), (5, 6, True)],
)
async def test_the_fuse(shop, fuse, broken, blows):
    await shop.open(
        LIKES + f"insert into posts select n, (n > 400 - {broken})::integer"
        " from generate_series(1, 400) n",
        COUNT | {"max_findings": fuse},
    )
    said = (await shop("sweep", "--page-size", 400, code=int(blows))).stdout
    assert ("max_findings" in said, len(await shop.findings())) == (blows, broken * blows)
    await shop("resume", "--source", "posts")
    await shop("sweep")


async def test_entries_are_swept_in_the_order_of_the_file(shop):
    await shop.db.execute(LIKES + "insert into posts values (1); insert into likes values (1, 1)")
    shop.path.write_text(
        f"""
        name = "shop"
        [[derived]]
        name = "z"
        table = "posts"
        columns.likes_count = "{COUNT["columns"]["likes_count"]};"
        [[sources]]
        name = "m"
        table = "posts"
        check = "select id as owner from page where likes_count is null"
        [[derived]]
        name = "a"
        table = "posts"
        columns.title = "likes_count || ' likes' -- built on the first"
        [owners]
        table = "posts"
        """
    )
    await shop("install")
    await shop("sweep")
    assert await shop.rows("select title from posts") == [("1 likes",)]
    assert [source["source"] for source in (await shop.status())["sources"]] == ["z", "m", "a"]


async def test_a_locked_row_waits_with_backoff_and_costs_its_neighbours_nothing(shop, engines):
    await shop.open(LIKES + "insert into posts select generate_series(1, 3)", COUNT)
    engine = await engines.open(shop.db, shop.path)
    writer = await shop.hold(
        "insert into likes (post_id) values (2); update posts set title = '' where id = 2"
    )
    report = await engine.scan(now=NOW)
    assert (report["written_count"], report["busy_count"], report["recheck"]["outcome"]) == (
        2,
        1,
        "idle",
    )
    page = (engine.database, engine.binding, 50)
    assert (await recheck_page(*page, NOW + timedelta(seconds=2))).count("busy") == 1
    assert (await recheck_page(*page, NOW + timedelta(seconds=3))).status == "idle"
    await writer.execute("commit")
    assert (await recheck_page(*page, NOW + timedelta(seconds=9))).ok
    assert await shop.rows("select likes_count from posts order by id") == [(0,), (1,), (0,)]
    assert await shop.rows("table scanner.rechecks") == []


@pytest.mark.parametrize(
    ("change", "written"),
    [
        ("select", True),
        ("update posts set likes_count = 8", False),
        ("insert into likes values (1, 1)", False),
    ],
)
async def test_a_finding_counts_only_if_both_values_have_stayed(shop, engines, change, written):
    await shop.open(LIKES + "insert into posts values (1, 9)", COUNT | {"settle": "30s"})
    engine = await engines.open(shop.db, shop.path)
    assert (await engine.scan(now=NOW))["settling_count"] == 1
    assert (await engine.scan(now=NOW + timedelta(seconds=29)))["recheck"]["outcome"] == "idle"
    await shop.db.execute(change)
    await recheck_page(engine.database, engine.binding, 50, NOW + timedelta(seconds=30))
    assert bool(await shop.history()) == written
    await recheck_page(engine.database, engine.binding, 50, NOW + timedelta(seconds=60))
    assert len(await shop.history()) == 1


async def test_sweep_and_audit_wait_for_what_is_settling(shop):
    source = {
        "name": "by_hand",
        "table": "posts",
        "settle": "200ms",
        "check": "select id as owner, case when id = 2"
        " then random() else 0.50 end::numeric(9, 8) as detail from page",
    }
    await shop.open(
        LIKES + "insert into posts values (1, 9), (2, 0);"
        " create table jobs (owner integer, metadata jsonb)",
        COUNT | {"settle": "200ms"},
        owners={"table": "posts"},
        sources=[source],
        repair={"sql": "insert into jobs select owner, metadata from request"},
    )
    assert sorted((f["source"], f["owner"]) for f in await shop.findings()) == [
        ("by_hand", "1"),
        ("posts", "1"),
    ]
    assert "1 row written, 1 repaired" in (await shop("sweep")).stdout
    assert await shop.rows("select owner, metadata ->> 'detail' from jobs") == [(1, "0.50000000")]
    request, write = sorted(await shop.history(), key=lambda entry: entry["action"])
    assert (request["action"], request["owner"], request["detail"]) == ("request", "1", 0.5)
    assert (write["before"], write["after"]) == ({"likes_count": "9"}, {"likes_count": "0"})


async def test_requests_catalog_changes_and_rollover_recompute_the_owners_entries(shop):
    await shop.open(
        LIKES + SALES + DRIFTED + "; insert into posts select generate_series(1, 3)",
        COUNT,
        DAILY | {"owner": "shop_id"},
        {"name": "apart", "table": "likes", "columns": {"post_id": "3"}},
        owners={"table": "posts"},
    )
    await shop.db.execute("insert into likes values (1, null)")
    assert "2 rows written" in (await shop("request", 1)).stdout
    await shop.db.execute("select scanner.catalog_changed('shop', '2')")
    await shop("once", "rollover")
    await shop("once", "rollover")
    assert await shop.rows("select likes_count from posts order by id") == [(0,), (0,), (None,)]
    assert await shop.rows(SHOPS) == [(1, 5), (2, 5), (3, 4)]
    await shop("request", "--source", "daily", 9)
    await shop("request", "--all")
    assert [finding["source"] for finding in await shop.findings()] == ["apart"]
    assert "cannot be shop_id" in (await shop("request", "--source", "daily", "x", code=2)).stderr

    shop.declare(COUNT, owners={"table": "posts"}, rollover={})
    await shop.db.execute("update posts set likes_count = 5")
    await shop("pause", "--source", "posts")
    await shop("once", "rollover")
    assert "posts is paused" in (await shop("request", 1, code=1)).stdout
    await shop("resume", "--source", "posts")
    await shop("once", "rollover")
    assert await shop.findings() == []


async def test_an_owner_with_more_findings_than_a_page_takes(shop):
    await shop.open(
        SALES
        + "insert into sales select 1, '2000-01-01'::date + n, 1 from generate_series(1, 5500) n",
        DAILY,
    )
    assert len(await shop.findings("--owner", 1)) == 5500
    assert "5,500 rows written" in (await shop("request", 1)).stdout


async def test_audit_of_some_owners(shop):
    by_hand = {"table": "likes", "check": "select post_id as owner from page"}
    await shop.db.execute(
        LIKES + SALES + DRIFTED + "; insert into likes (post_id) values (1), (2), (3)"
    )
    shop.declare(
        DAILY,
        owners={"table": "posts"},
        sources=[by_hand | {"name": "a", "owner": "post_id"}, by_hand | {"name": "b"}],
    )
    found = await shop.findings("--owner", " 01", "--owner", 3)
    assert sorted((f["source"], f["owner"], f.get("kind")) for f in found) == [
        *(("a", "1", None), ("a", "3", None), ("b", "1", None), ("b", "3", None)),
        *(("daily", "1", "missing"), ("daily", "3", "extra")),
    ]
    assert "cannot be an owner" in (await shop("audit", "--owner", "x", code=2)).stderr
    await shop("audit", "--source", "daily", "--owner", 77)
    await shop("audit", "--source", "daily", "--owner", 77, "--fail-on-empty", code=1)


async def test_the_plain_select_sees_an_open_transaction(shop):
    source = {
        "name": "by_hand",
        "table": "posts",
        "check": "with a as (table page) select id as owner from a",
    }
    await shop.db.execute(LIKES + SALES)
    shop.declare(COUNT, DAILY, owners={"table": "posts"}, sources=[source])
    select = (await shop("sql")).stdout
    assert await shop.rows(select) == []
    tester = await shop.hold(f"insert into posts values (4, 1); {DRIFTED}")
    assert sorted(tuple(row)[:3] for row in await tester.fetch(select)) == [
        ("by_hand", "4", "wrong"),
        *(("daily", "1", "missing"), ("daily", "2", "wrong"), ("daily", "3", "extra")),
        *(("daily", "9", "missing"), ("posts", "4", "wrong")),
    ]


@pytest.mark.parametrize(
    "entry",
    [
        {
            "columns": {
                "n": "select count(*) from lines"
                " where (tenant, order_id) = (orders.tenant, orders.id)"
            }
        },
        {"query": "select tenant, order_id as id, count(*) as n from lines group by 1, 2"},
        {
            "query": "select o.tenant, o.id, count(l.*) as n from orders o left join lines l"
            " on (l.tenant, l.order_id) = (o.tenant, o.id) group by 1, 2"
        },
    ],
    ids=["columns", "group by", "join"],
)
async def test_a_page_reads_in_proportion_to_its_size(shop, engines, entry):
    await shop.open(
        """
        create table orders (tenant integer, id integer, n integer, primary key (tenant, id));
        create table lines (tenant integer not null, order_id integer not null);
        insert into orders select 1, n, 2 + (n % 900 = 0)::integer from generate_series(1, 30000) n;
        insert into lines select tenant, id from orders, generate_series(1, 2);
        create index on lines (tenant, order_id); analyze
        """,
        {"table": "orders", **entry},
    )
    engine = await engines.open(shop.db, shop.path)
    read = """
        select sum(seq_tup_read + idx_tup_fetch) + (
            select sum(idx_tup_read) from pg_stat_user_indexes where schemaname = 'public'
        ), sum(n_tup_upd) from pg_stat_user_tables where schemaname = 'public'
    """
    for _ in range(3):
        assert (
            await source_page(engine.database, engine.binding, {"orders": 1000})
        ).examined == 1000
    await engine.database.__aexit__()

    async def counted():
        rows, written = await shop.db.fetchrow(read)
        return written == 3 and rows

    # Building the tables read 120,000 rows at most, and one whole scan of each page would add more.
    assert await until(counted) < 120_000 + 3000 * 20
