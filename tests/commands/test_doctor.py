"""`doctor` and `init`."""

import json
import re
import uuid

import pytest

from tests.support.advice import follow
from tests.support.forum import REPAIR, SOURCE
from tests.support.stats import Stats


@pytest.fixture
def doctor(forum, cli):
    async def run(code=1, url=None, **changes):
        profile = forum.profile(**changes)
        return (
            await cli("doctor", code=code, database_url=url or forum.db.url, profile=profile)
        ).stdout

    return run


def source(name, **changes):
    return {**SOURCE, "name": name, **changes}


async def test_a_sound_profile_passes_and_no_repair_runs(forum, doctor):
    await forum.add_members([1], broken=[1])
    await forum.db.execute("create sequence calls")
    assert "not installed" in await doctor(0, repair={"sql": "select nextval('calls')"})
    assert not await forum.db.fetchval("select is_called from calls")
    await forum.engine()
    assert await doctor(0, careful=True) == "forum: no problems\n"


async def test_the_stats_profile_passes(db, engines, cli):
    await (await Stats.create(db, engines)).users(20, 200)
    await db.execute("analyze")
    await cli("doctor", database_url=db.url)


async def test_all_problems_come_at_once(doctor):
    text = await doctor(
        sources=[
            source("table", table="membres"),
            source("key", key="ident", check="select p.nope as owner from page p"),
            source("unnamed", check="select id from page"),
            source("type", check="select now() as owner from page"),
            source("filter", where="bannned"),
        ],
        rollover={"where": "activ", "timezone_sql": "select owner from request"},
        repair={
            "lock": "select nothing(owner) as owner from request",
            "pending": "select 1 from request",
            "sql": [
                "delete from gone",
                "select owner, 1 as job_id, 'a' target_version from request",
            ],
        },
    )
    for expected in (
        'rollover.where: column "activ" does not exist',
        "rollover.timezone_sql: must return a column named timezone",
        "sources.table: the table membres does not exist",
        "sources.key: public.members has no column ident",
        "sources.key.check: column p.nope does not exist",
        "sources.unnamed.check: must return a column named owner, and returns id",
        "sources.type.check: returns owner as timestamp with time zone, where integer is needed",
        'sources.filter.where: column "bannned" does not exist',
        "repair.lock: function nothing(integer) does not exist",
        "repair.pending: must return a column named owner",
        'repair.sql[1]: relation "gone" does not exist',
        "repair.sql[2]: returns target_version as text",
    ):
        assert f"forum.toml: {expected}" in text
    assert text.endswith("forum: 12 problems\n")


async def test_an_error_points_into_the_users_own_sql(forum, cli, tmp_path):
    (tmp_path / "fix.sql").write_text("-- é\nwith a as (\n  select wrong from request) table a")
    (tmp_path / "p.toml").write_text(
        'name = "p"\nowners.table = "members"\nrepair.sql = { file = "fix.sql" }\n'
        '[[sources]]\nname = "s"\ntable = "members"\ncheck = """\n'
        'select id as owner\nfrom page where \'é\' = p.x\n"""\n'
    )
    text = (await cli("doctor", code=1, database_url=forum.db.url, profile="p.toml")).stdout
    assert "at line 3, column 10 of fix.sql" in text
    assert "at line 9, column 23 of p.toml:\n      from page where 'é' = p.x\n" in text
    assert f"\n      {' ' * 22}^\n" in text


async def test_privileges_and_row_security(forum, doctor):
    role = f"role_{uuid.uuid4().hex}"
    await forum.db.execute(f"""
        create role {role} login password 'pw';
        grant select on members, posts, jobs, due to {role};
        alter table posts enable row level security
    """)
    url = forum.db.url.replace(f"postgres:{forum.db.server.password}", f"{role}:pw")
    text = await doctor(url=url)
    assert "sources.counts.check: query would be affected by row-level security" in text
    assert f"ALTER ROLE {role} BYPASSRLS" in text
    assert "repair.lock: permission denied for table members" in text
    assert "repair.sql: permission denied for table jobs" in text
    assert "rollover: permission denied for table due" in text


async def test_the_suggested_indexes_mend_the_problems(forum, doctor):
    await forum.add_members(range(20000))
    await forum.db.execute("""
        insert into posts (member_id) select id from members;
        drop index posts_member_id_idx, due_next_at_member_id_idx;
        create table loose (code text not null);
        analyze
    """)
    sources = [
        source("counts", where="post_count >= 0"),
        source("loose", table="loose", key="code", check="select 1 as owner from page"),
    ]
    text = await doctor(sources=sources)
    assert "every page scans all of public.posts, about 20,000 rows" in text
    assert len(await follow(forum.db, text)) == 4, text
    await doctor(0, sources=sources)


async def test_a_mistyped_profile_in_a_trigger_is_reported(forum, doctor):
    await forum.engine()
    await forum.db.execute("select scanner.catalog_changed('froum')")
    assert "unknown profile 'froum'" in await doctor(repair=REPAIR)


@pytest.mark.parametrize("table", ["MEMBERS", 'app."Order ""Items"""', "codes", "tags"])
async def test_init_gives_a_profile_that_works_and_finds_nothing(forum, cli, table):
    await forum.add_members([1], broken=[1])
    await forum.db.execute('''
        create schema app;
        create table app."Order ""Items""" (
            line integer, "Member\\Id" integer references members, "two\nlines" json,
            primary key ("Member\\Id", line)
        );
        create table codes (alias text unique, code text not null unique);
        create table tags (post integer, tag text, primary key (post, tag));
        insert into app."Order ""Items""" values (1, 1, '{}');
        insert into codes values (null, 'a');
        insert into tags values (1, 'a')
    ''')
    cli.use(database_url=forum.db.url, profile="new.toml")
    await cli("init", table, "-o", "new.toml")
    for command in ("doctor", "audit", "install", "doctor", "sweep"):
        await cli(command)
    assert await forum.db.fetchval("select count(*) from scanner.journal") == 0


async def test_the_formulas_that_init_suggests_count_the_real_children(db, cli, tmp_path):
    await db.execute("""
        create table nodes (
            site integer, id integer, parent integer, nodes_count integer, "Like count" integer,
            primary key (site, id), foreign key (site, parent) references nodes
        );
        create table "Likes" (site integer, id integer, foreign key (site, id) references nodes);
        insert into nodes values (1, 1, null, 0, 0), (1, 2, 1, 0, 0), (2, 1, null, 0, 0);
        insert into "Likes" values (1, 2), (1, 2)
    """)
    cli.use(database_url=db.url, profile="new.toml")
    text = (await cli("init", "nodes")).stdout
    text = re.sub(r"(?m)^columns\..*", "", text).replace("# columns.", "columns.")
    (tmp_path / "new.toml").write_text(text.replace("COLUMN", '"Like count"'))
    lines = (await cli("audit", "--json", code=1)).stdout.splitlines()
    assert [json.loads(line)["expected"] for line in lines] == [
        {"nodes_count": "1"},
        {"Like count": "2"},
    ]


async def test_init_refuses_clearly(forum, cli, tmp_path):
    await forum.db.execute("create table heap (a integer)")
    (tmp_path / "mine.toml").write_text("precious")
    cli.use(database_url=forum.db.url)
    assert "does not exist" in (await cli("init", "nope", code=2)).stderr
    assert "not a table name" in (await cli("init", "a b", code=2)).stderr
    assert "add a primary key" in (await cli("init", "heap", code=2)).stderr
    await cli("init", "members", "-o", "mine.toml", code=2)
    assert (tmp_path / "mine.toml").read_text() == "precious"


async def test_careful_is_recommended_in_a_note_until_the_profile_has_chosen(forum, doctor):
    await forum.engine()
    said = await doctor(0)
    assert "Add `careful = true`" in said
    assert said.endswith("forum: no problems\n")
    for chosen in ({"careful": False}, {"sources": [{**SOURCE, "action": "report"}]}):
        assert await doctor(0, **chosen) == "forum: no problems\n"


async def test_a_careful_source_with_no_owner_column_gets_a_note(forum, doctor):
    posts = source("posts", table="posts", check="select member_id as owner from page")
    assert "`careful` cannot apply" in await doctor(0, careful=True, sources=[posts])
    owned = posts | {"owner": "member_id"}
    assert "cannot apply" not in await doctor(0, careful=True, sources=[owned])
