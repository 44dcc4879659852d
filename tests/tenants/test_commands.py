"""A profile with `schemas`, from the command line."""

import pytest

import scanner
from tests.tenants.estate import BY_HAND, COUNT, OWNERS, WATCHED

ODD = 't_"O\'dd", $x$ @1'


async def test_each_tenant_is_audited_swept_journalled_and_undone_by_itself(estate):
    await estate.add("t_a", "public", "other")
    await estate.add(ODD, wrong=(1, 3))
    estate.declare(COUNT, schemas="t_*")
    found = [(f["profile"], f["schema"], f["owner"]) for f in await estate.findings()]
    assert found == [("shop", ODD, "1"), ("shop", ODD, "3"), ("shop", "t_a", "2")]
    assert [f["schema"] for f in await estate.findings("--schema", " T_A ")] == ["t_a"]
    assert "Set up 2 of 2 tenants" in (await estate("install")).stdout
    assert "no problems" in (await estate("doctor")).stdout

    assert "shop: 2 tenants, 6 rows examined, 3 rows written" in (await estate("sweep")).stdout
    assert await estate.right("t_a", ODD)
    assert await estate.counts("public") == await estate.counts("other") == [1, 9, 1]
    assert {(e["profile"], e["schema"]) for e in await estate.history()} == {
        ("shop", "t_a"),
        ("shop", ODD),
    }

    undone = await estate("undo", "--source", "posts", "--since", "1h", "--schema", ODD)
    assert "--schema" in undone.stderr
    assert (await estate.counts(ODD), await estate.counts("t_a")) == ([9, 1, 9], [1, 1, 1])
    status = await estate.status()
    assert (status["tenants"]["active"], status["tenants"]["paused"]) == (1, 1)
    assert not status["sources"][0]["paused"]  # or the other tenant's alerts would be silenced
    (entry,) = await estate.history("--schema", "t_a")
    await estate("undo", "--id", entry["id"])
    assert await estate.counts("t_a") == [1, 9, 1]


@pytest.mark.parametrize("lacking", ["posts", "likes"])
async def test_a_missing_table_fails_its_tenant_and_never_falls_through(estate, db, lacking):
    await estate.add("t_a", "t_b", "t_c", "public")
    await db.execute("insert into public.likes (post_id) values (1)")
    await estate.start(COUNT)
    await db.execute(f"drop table t_b.{lacking}")
    for command in ("audit", "doctor", "install", "sweep"):
        done = await estate(command, code=1)
        assert f"t_b has no table {lacking}" in done.stdout + done.stderr, command
    assert await estate.right("t_a", "t_c")
    assert await estate.counts("public") == [1, 9, 1]
    assert lacking == "posts" or await estate.counts("t_b") == [1, 9, 1]


@pytest.mark.parametrize(
    ("table", "child", "named"),
    [("t_a.posts", "likes", "t_a.posts"), ("posts", '"t_a".Likes', "t_a.likes")],
)
async def test_doctor_warns_of_one_tenants_table_in_the_profile(estate, table, child, named):
    await estate.add("t_a", "t_b")
    formula = f"select count(*) from {child} t_b where t_b.post_id = posts.id"
    estate.declare({"table": table, "columns": {"likes_count": formula}}, schemas="t_*")
    done = await estate("doctor", "--schema", "t_b", code=1)
    assert f"every tenant would use {named}," in done.stdout
    assert "shop: 1 problem\n" in done.stdout


@pytest.mark.parametrize("schemas", [("t_a", "t_b"), ("t_a", "t_b", "public")])
async def test_a_tenant_that_the_role_may_not_use_says_so(estate, db, schemas):
    await estate.add(*schemas)
    role = db.name
    await db.execute(f"""
        create role {role} login password '{db.server.password}';
        grant usage on schema t_a to {role};
        grant select on all tables in schema {", ".join(schemas)} to {role}
    """)
    estate.declare(COUNT, schemas="t_*")
    done = await estate(
        "audit", "--json", code=1, database_url=db.url.replace("//postgres:", f"//{role}:")
    )
    assert [line["schema"] for line in done.lines] == ["t_a"]
    assert "GRANT USAGE ON SCHEMA t_b TO" in done.stderr


async def test_a_table_that_only_a_function_names_does_not_fall_through_either(estate, db):
    await estate.add("t_a", "t_b", "public")
    await db.execute("""
        create function likes_of(post integer) returns bigint language plpgsql stable
        as 'begin return (select count(*) from likes where post_id = post); end';
        drop table t_b.likes
    """)
    estate.declare({"table": "posts", "columns": {"likes_count": "likes_of(id)"}}, schemas="t_*")
    done = await estate("audit", "--json", code=1)
    assert [line["schema"] for line in done.lines] == ["t_a"]
    assert "t_b has no table likes" in done.stderr


@pytest.mark.parametrize(
    "formula",
    [
        "select count($$--$$) from likes where post_id = posts.id",
        "select count($a$ $$ /* $a$) from likes where post_id = posts.id /* */",
        r"select count(E'\'--') from likes where post_id = posts.id",
        "select count(*) /* /* */ -- */ from likes where post_id = posts.id",
        'select count(*) as "n"from"likes"where post_id = posts.id',
    ],
    ids=["dollars", "tagged dollars", "escapes", "nested comment", "quoted names"],
)
async def test_no_quote_or_comment_hides_a_table_that_would_fall_through(estate, db, formula):
    await estate.add("t_a", "t_b", "public")
    await db.execute("insert into public.likes (post_id) values (1)")
    await estate.start({"table": "posts", "columns": {"likes_count": formula}})
    await db.execute("drop table t_b.likes")
    done = await estate("sweep", code=1)
    assert "t_b has no table likes" in done.stdout + done.stderr
    assert (await estate.counts("t_a"), await estate.counts("t_b")) == ([1, 1, 1], [1, 9, 1])


async def test_shared_tables_work_and_unrelated_ones_do_not_matter(estate, db):
    await estate.add("t_a", "t_b")
    await db.execute("""
        create table weights (weight integer); insert into weights values (10);
        create table scratch (); create table t_a.scratch ();
        create table tenants as select unnest(array['t_a', 't_b', 'not_made_yet', null]) as name
    """)
    formula = "select count(*) * max(weight) from likes, weights where post_id = posts.id"
    entry = {"table": "posts", "columns": {"likes_count": formula}}
    await estate.start(entry, schemas={"sql": "select name from tenants"})
    await estate("sweep")
    assert await estate.counts("t_a") == await estate.counts("t_b") == [10, 10, 10]


async def test_the_same_owner_in_two_tenants_has_two_retries_and_two_jobs(estate, db):
    await estate.add("t_a", "t_b")
    await db.execute("""
        create table jobs (owner integer, metadata jsonb check (metadata ->> 'schema' <> 't_a'))
    """)
    repair = {"sql": "insert into jobs select owner, metadata from request", "verify_within": "off"}
    await estate.start(sources=[BY_HAND], owners=OWNERS, repair=repair)
    await estate("sweep", code=1)
    (retry,) = (await estate("retries", "--json")).lines
    assert (retry["profile"], retry["schema"], retry["owner"]) == ("shop", "t_a", "2")
    assert (await estate.status())["retries"]["oldest"][0]["owner"] == "t_a: 2"
    await db.execute("alter table jobs drop constraint jobs_metadata_check")
    await estate("retries", "--now")
    jobs = await estate.rows("select owner, metadata ->> 'schema' from jobs order by 2")
    assert jobs == [(2, "t_a"), (2, "t_b")]


async def test_a_waiting_job_covers_only_its_own_tenant(estate, db):
    await estate.add("t_a", "t_b")
    await estate.start(sources=[BY_HAND], owners=OWNERS, repair={"queue": "outbox"})
    assert "2 repairs requested, 0 already" in (await estate("sweep")).stdout
    assert "0 repairs requested, 2 already" in (await estate("sweep")).stdout
    jobs = "select profile, payload -> 'metadata' ->> 'schema' from scanner.outbox order by 2"
    assert await estate.rows(jobs) == [("shop", "t_a"), ("shop", "t_b")]


async def test_a_catalog_change_reaches_one_tenant_or_all(estate, db):
    await estate.add("t_a", "t_b")
    await estate.start(sources=[BY_HAND], owners=OWNERS, repair={"queue": "outbox"})
    await db.execute(
        "select scanner.catalog_changed('shop', '1'), scanner.catalog_changed('shop@t_b', '3')"
    )
    assert [line["schema"] for line in (await estate("once", "rollover")).lines] == ["t_a", "t_b"]
    await estate("once", "rollover")
    jobs = "select payload -> 'metadata' ->> 'schema', owner_id from scanner.outbox order by 1, 2"
    assert await estate.rows(jobs) == [("t_a", "1"), ("t_b", "1"), ("t_b", "3")]
    assert "--schema" in (await estate("request", "2", code=2)).stderr
    await estate("request", "2", "--schema", "t_a")
    assert ("t_a", "2") in await estate.rows(jobs)
    assert "2 tenants, 6 owners" in (await estate("request", "--all")).stdout


async def test_a_pause_covers_tenants_that_come_later_or_are_renamed(estate, db):
    await estate.add("t_a")
    await estate.start(COUNT)
    await estate("pause")
    await estate.add("t_b")
    await estate("sweep", code=1)
    assert await estate.counts("t_a") == await estate.counts("t_b") == [1, 9, 1]
    assert (await estate.status())["paused"]

    await estate("resume")
    await estate("pause", "--schema", "t_a", "--source", "posts")
    await db.execute("alter schema t_a rename to t_z")
    done = await estate("sweep", code=1)
    assert "shop@t_z: posts is paused" in done.stdout
    assert (await estate.counts("t_z"), await estate.counts("t_b")) == ([1, 9, 1], [1, 1, 1])
    assert "shop@t_a is in no loaded profile" in (await estate("status")).stdout
    await estate("forget", "--schema", "t_a", "--yes")
    assert "unclaimed" not in (await estate("status")).stdout


async def test_a_rename_carries_every_tenants_state(estate, db):
    await estate.add("t_a", "t_b")
    await estate.start(COUNT)
    await estate("sweep")
    await estate("pause", "--schema", "t_b")
    await estate.start(COUNT, name="store", renamed_from="shop")
    assert {(e["profile"], e["schema"]) for e in await estate.history()} == {
        ("store", "t_a"),
        ("store", "t_b"),
    }
    status = (await estate("status", "--json")).json
    assert [(s["schema"], s["paused"]) for s in status["schemas"]] == [
        ("t_a", False),
        ("t_b", True),
    ]
    assert status["unclaimed"] == []


async def test_a_printed_install_sets_each_tenant_up_and_forget_takes_it_away(estate, db):
    await estate.add("t_a", ODD)
    estate.declare(WATCHED, schemas="t_*", setup="create table if not exists made ()")
    await (await db.connect()).execute((await estate("install", "--print")).stdout)
    made = "select schemaname from pg_tables where tablename = 'made'"
    assert {*await db.column(made)} == {"t_a", ODD}
    assert (await estate.status())["sources"][0]["watch"]["blind"] == []
    triggers = "select count(*) from pg_trigger where not tgisinternal"
    assert await db.fetchval(triggers) == 8
    await estate("forget", "--yes")
    assert (
        await db.fetchval(triggers)
        == await db.fetchval("select count(*) from scanner.profiles")
        == 0
    )


async def test_the_python_calls_know_tenants(estate, db):
    await estate.add("t_a", "t_b")
    await estate.start(COUNT)
    assert [f.schema for f in scanner.audit(db.url, estate.path)] == ["t_a", "t_b"]
    assert scanner.sweep(db.url, estate.path, schema="t_b").written == 1
    assert [f.schema for f in scanner.audit(db.url, estate.path)] == ["t_a"]


@pytest.mark.parametrize(
    ("schemas", "arguments", "message"),
    [
        ("", ["audit"], 'schemas: must be a glob such as "tenant_*"'),
        (["t_a"], ["audit"], "schemas: must be a glob"),
        ({"sql": "select name from nowhere"}, ["audit"], 'schemas: relation "nowhere"'),
        ({"sql": "delete from t returning 1"}, ["audit"], "must only read"),
        ("t_*", ["audit", "--schema", "t_aa"], "no tenant is named 't_aa'; did you mean t_a?"),
        ("t_*", ["sql"], "pick a tenant with --schema"),
        (None, ["sweep", "--schema", "t_a"], "no profile has `schemas`"),
    ],
)
async def test_mistakes_are_named(estate, schemas, arguments, message):
    await estate.add("t_a", "t_b")
    estate.declare(COUNT, **({} if schemas is None else {"schemas": schemas}))
    assert message in (await estate(*arguments, code=2)).stderr


async def test_a_glob_that_matches_nothing_says_so(estate):
    estate.declare(COUNT, schemas="T_*")
    assert "no schema matches" in (await estate("audit", "--fail-on-empty", code=1)).stderr
    assert "no schema matches" in (await estate("doctor", code=1)).stdout
