"""A role that starts with nothing, and is given just what `doctor` prints."""

import asyncpg
import pytest

from scanner.check.whole_rows import uses_whole_rows
from tests.declared.shop import COUNT, DAILY
from tests.production.steps import DAMAGED_SHOP, mend_list_and_undo, url_of
from tests.references.blog import BLOG, DELETE, EVERYTHING, NULLIFY
from tests.support.advice import follow
from tests.support.waiting import until

USERS = """
create table users (
    id integer primary key, password_hash text, stars integer, note text,
    active boolean default true, touched_at timestamptz, region integer not null default 1
) {partitioning};
create table stars (id serial primary key, user_id integer, note text, secret text);
create index on stars (user_id);
create unique index on users (region, id desc);
"""
STARS = "select count(*) from stars where user_id = users.id and note is null"
CHECK = """
select u.id as owner from page u
where u.stars <> (select count(*) from stars where user_id = u.id and note is null)
"""


@pytest.fixture
async def role(db, new_role):
    name = await new_role("daemon")
    await db.execute(f"grant pg_monitor to {name}")
    return name


async def granted(shop, role):
    """Run what `doctor` prints, and give it with the role's name left out."""
    said = (await shop("doctor", code=1, database_url=url_of(shop.db, role))).stdout
    return [grant.removesuffix(f" TO {role};") for grant in await follow(shop.db, said)]


async def work_as(shop, role):
    await shop("install", "--grant", role)
    shop.cli.use(database_url=url_of(shop.db, role))
    assert (await shop("doctor")).stdout.endswith("shop: no problems\n")


async def assert_hidden(db, role, *statements):
    own = await asyncpg.connect(url_of(db, role))
    db.connections.append(own)
    for statement in statements:
        with pytest.raises(asyncpg.InsufficientPrivilegeError):
            await own.execute(statement)


@pytest.mark.parametrize("partitioned", [False, True])
async def test_a_declared_entry_needs_only_its_columns(db, shop, role, partitioned):
    await db.execute(USERS.format(partitioning="partition by range (id)" * partitioned))
    if partitioned:
        await db.execute("create table all_users partition of users default")
    await db.execute("insert into users values (1, 'x', 9); insert into stars (user_id) values (1)")
    entry = {"table": "users", "columns": {"stars": STARS}, "where": "active"}
    shop.declare(entry | {"also": {"touched_at": "now()"}, "watch": {"stars": "user_id"}})
    system = "ctid, tableoid" if partitioned else "ctid"
    assert await granted(shop, role) == [
        "GRANT SELECT (user_id, note) ON public.stars",
        f"GRANT SELECT (id, stars, active, touched_at, {system}), UPDATE (stars, touched_at) "
        "ON public.users",
    ]
    await work_as(shop, role)
    assert len(await shop.findings()) == 1
    await shop("sweep")
    assert [entry["after"]["stars"] for entry in await shop.history()] == ["1"]
    if not partitioned:
        daemon = await shop.cli.daemon()
        await db.execute("insert into stars (user_id) values (1)")
        await until(lambda: db.fetchval("select stars = 2 from users"))
        assert await daemon.stop() == 0
        assert "permission denied" not in daemon.log.read_text()
    await shop("undo", "--source", "users", "--since", "1h")
    assert await db.column("select stars from users") == [9]
    await assert_hidden(db, role, "select password_hash from users", "select secret from stars")


@pytest.mark.parametrize("keys", [{"careful": True}, {"settle": "10ms"}], ids=str)
async def test_an_entry_that_settles_also_needs_the_rows_version(db, shop, role, keys):
    await db.execute(USERS.format(partitioning="") + "insert into users values (1, 'x', 9)")
    shop.declare({"table": "users", "columns": {"stars": STARS}, **keys})
    assert await granted(shop, role) == [
        "GRANT SELECT (user_id, note) ON public.stars",
        "GRANT SELECT (id, stars, ctid, xmin), UPDATE (stars) ON public.users",
    ]
    await work_as(shop, role)
    await shop("sweep")
    assert await db.column("select stars from users") == [0]


async def test_a_hand_written_profile_needs_only_its_columns(db, shop, role):
    await db.execute(f"""{USERS.format(partitioning="")}
        insert into users select n, 'x', n % 2 from generate_series(1, 6) n;
        create table jobs (id serial primary key, user_id integer, done boolean, body text);
        create table due (id int primary key, at timestamptz, tries int, error text, x text);
        create index on due (at, id); insert into due values (2, '2020-01-01');
        create function lock_key(integer) returns bigint language plpgsql as 'begin return $1; end';
        revoke all on function lock_key from public;
        create view backlog as select count(*) as waiting, max(body) as body from jobs
    """)
    source = {"name": "stars", "table": "users", "key": ["region", "id"], "where": "active"}
    await db.execute("create index on users (region, id desc) where active")
    shop.declare(
        owners={"table": "users"},
        sources=[source | {"check": CHECK}],
        repair={
            "lock": "select owner from request where pg_try_advisory_xact_lock(lock_key(owner))",
            "pending": "select user_id as owner from jobs where done is null",
            "sql": "insert into jobs (user_id) select owner from request",
        },
        rollover={"table": "due", "due": "at", "attempts": "tries", "error": "error"},
        holds=[{"name": "deep", "sql": "select waiting > 100 from backlog"}],
    )
    assert await granted(shop, role) == [
        "GRANT SELECT (waiting) ON public.backlog",
        "GRANT SELECT (id, at, tries), UPDATE (at, tries, error) ON public.due",
        "GRANT SELECT (user_id, done), INSERT (user_id) ON public.jobs",
        "GRANT USAGE ON SEQUENCE public.jobs_id_seq",
        "GRANT EXECUTE ON FUNCTION public.lock_key(integer)",
        "GRANT SELECT (user_id, note) ON public.stars",
        "GRANT SELECT (id, stars, active, region) ON public.users",
    ]
    await work_as(shop, role)
    assert len(await shop.findings()) == 3
    await shop("sweep", page_size=2, pace="fixed")
    assert await db.column("select user_id from jobs order by 1") == [1, 3, 5]
    daemon = await shop.cli.daemon()
    await until(lambda: db.fetchval("select count(*) = 4 from jobs"))
    assert await daemon.stop() == 0
    assert "permission denied" not in daemon.log.read_text()
    await assert_hidden(db, role, "select password_hash from users", "select body from jobs")


async def test_entries_that_insert_and_delete_can_be_undone(db, shop, role):
    await db.execute(f"{DAMAGED_SHOP} alter table daily add number serial")
    shop.declare(COUNT, DAILY)
    assert await granted(shop, role) == [
        "GRANT SELECT, INSERT, UPDATE (cents), DELETE ON public.daily",
        "GRANT USAGE ON SEQUENCE public.daily_number_seq",
        "GRANT SELECT (post_id) ON public.likes",
        "GRANT SELECT (id, likes_count, ctid), UPDATE (likes_count) ON public.posts",
        "GRANT SELECT (shop_id, day, cents) ON public.sales",
    ]
    await shop("install", "--grant", role)
    shop.cli.use(database_url=url_of(db, role))
    await mend_list_and_undo(shop)


async def test_closed_schemas_come_first_and_odd_names_are_quoted(db, shop, role):
    await db.execute("""
        create schema "App"; revoke usage on schema public from public;
        create table "App"."Us ers" (id integer primary key, "N" integer, hash text);
        create table likes (who integer)
    """)
    formula = 'select count(*) from likes where who = "Us ers".id'
    shop.declare({"table": '"App"."Us ers"', "columns": {"N": formula}, "action": "report"})
    assert await granted(shop, role) == [
        'GRANT USAGE ON SCHEMA "App"',
        "GRANT USAGE ON SCHEMA public",
    ]
    assert await granted(shop, role) == [
        'GRANT SELECT (id, "N") ON "App"."Us ers"',
        "GRANT SELECT (who) ON public.likes",
    ]
    await work_as(shop, role)


async def test_a_check_of_whole_rows_is_refused_and_never_given_part_of_them(db, shop, role):
    await db.execute(f"""{USERS.format(partitioning="")}
        insert into users values (1, 'x'); grant select (id) on users to {role}
    """)
    check = "select p.id as owner from page p where not to_jsonb(p) ? 'password_hash'"
    shop.declare(
        owners={"table": "users"}, sources=[{"name": "s", "table": "users", "check": check}]
    )
    done = await shop("audit", "--json", code=None, database_url=url_of(db, role))
    assert done.lines == [] and "permission denied" in done.stderr
    (grant,) = await granted(shop, role)
    assert "password_hash" in grant


@pytest.mark.parametrize(
    ("check", "whole"),
    [
        ("select id from page", False),
        ("select page.id, count(*), 2 * n from page group by 1 -- to_jsonb(page)", False),
        ('select "P".id from x, page as "P" where exists (select * from y where n = "P".n)', False),
        ("select x.*, 'page p' from x join page p using (id)", False),
        ("select to_jsonb(page) from page", True),
        ("select id, page from page", True),
        ("select 1 from x, page where x is distinct from page", True),
        ("select p::text from PAGE p", True),
        ("select f(p.*) from page p", True),
        ("select p.to_jsonb from page p", True),
        ("select q from (select distinct on (id) * from page) q", True),
        ("select q from (table page) q", True),
        ("select j from (x join page using (id)) j", True),
        ("select b from page p (a, b)", True),
        ("select id from x natural join page", True),
    ],
)
def test_a_use_of_whole_rows_is_told_from_one_of_columns(check, whole):
    assert uses_whole_rows(check, ["id", "n"]) is whole


@pytest.mark.parametrize("entry", [DELETE, NULLIFY], ids=["delete", "nullify"])
async def test_a_reference_needs_only_the_parents_key(db, shop, role, entry):
    await db.execute(BLOG)
    shop.declare(references=[entry | {"settle": "10ms"}])
    before = await shop.rows(EVERYTHING)
    assert "GRANT SELECT (id) ON public.posts" in await granted(shop, role)
    await shop("install", "--grant", role)
    shop.cli.use(database_url=url_of(db, role))
    await shop("sweep")
    assert await db.column("select post_id from comments where post_id > 0") == [1]
    await shop("undo", "--all", "--since", "1h")
    assert await shop.rows(EVERYTHING) == before
