"""`discover` on a production database: what it may not read, and what it must not do."""

import asyncio
import re
import tomllib
import uuid

import pytest

from tests.discover.random_tables import quote
from tests.discover.steps import audited, by_name, family, said
from tests.support.standby import Standby
from tests.support.waiting import until

TWO_FAMILIES = family() + family("teams", "goals", "goal_count")
OTHERS = """
    select count(*) from pg_stat_activity
    where datname = $1 and backend_type = 'client backend'
"""
HOSTILE = [
    'it\'s "x" \\',
    "a\n[[derived]]\r#",
    "''' \"\"\" $$ $sql$ $1",
    ":name {slot} %s -- /*",
    "\x1b[31m\x07\x7f\x9b[/b]",
    "größe 数\u202e\u2028",
]


async def reads(db, table):
    """The rows that sequential scans have read from the table, once every backend has reported."""
    db.close()
    outside = await db.server_connection()

    async def all_gone():
        return not await outside.fetchval(OTHERS, db.name)

    await until(all_gone)
    await db.reconnect()
    return await db.fetchval(
        "select seq_tup_read from pg_stat_user_tables where relname = $1", table
    )


def assert_only_teams_were_examined(done, table, reason):
    assert list(by_name(done)) == ["public.teams.goal_count"]
    lines = [line for line in said(done, "not examined:") if table in line]
    assert any(re.search(reason, line) for line in lines), done.stderr


@pytest.mark.parametrize("table", ["members", "posts"])
@pytest.mark.parametrize(
    ("obstacle", "reason"),
    [
        ("revoke select on {table} from {role}", "privilege|permission"),
        (
            "alter table {table} enable row level security;"
            " create policy most on {table} using (id % 10 > 0)",
            "row.* security",
        ),
    ],
    ids=["privilege", "row security"],
)
async def test_a_table_that_the_role_cannot_see_whole(db, scanner, table, obstacle, reason):
    role = f"role_{uuid.uuid4().hex}"
    await db.execute(f"""{TWO_FAMILIES}
        create role {role} login password '{db.server.password}';
        grant select on all tables in schema public to {role};
        {obstacle.format(table=table, role=role)}
    """)
    done = await scanner("discover", "--json", database_url=db.url.replace("postgres:", f"{role}:"))
    assert_only_teams_were_examined(done, table, reason)


@pytest.mark.parametrize("table", ["members", "posts"])
async def test_a_locked_table(db, scanner, table):
    await db.execute(TWO_FAMILIES)
    await db.execute(f"begin; lock table {table}")
    assert_only_teams_were_examined(await scanner("discover", "--json"), table, "lock|time")


async def test_it_writes_nothing_and_works_on_a_standby(db, scanner):
    await db.execute(family())
    next_id = "select pg_snapshot_xmax(pg_current_snapshot())::text"
    before = await db.fetchval(next_id)
    assert list(by_name(await scanner("discover", "--json"))) == ["public.members.post_count"]
    assert await db.fetchval(next_id) == before
    assert await db.fetchval("select to_regnamespace('scanner')") is None

    with Standby(db.server) as standby:
        done = await scanner("discover", "--json", database_url=standby.url(db.name))
    assert list(by_name(done)) == ["public.members.post_count"]


async def test_a_large_child_with_no_index_is_not_scanned_for_each_candidate(db, scanner):
    rows = 300_000
    await db.execute(f"""{family("teams", "goals", "goal_count")}
        create table members as
        select n as id, n % 7 as post_count, n % 11 as a, n % 13 as b, n % 3 = 0 as c
        from generate_series(1, 3000) n;
        alter table members add primary key (id);
        create table posts as
        select 1 + n % 3000 as member_id, n % 97 as cents, n % 5 as units, n % 7 = 0 as hidden
        from generate_series(1, {rows}) n;
        alter table posts add foreign key (member_id) references members; analyze members, posts
    """)
    before = await reads(db, "posts")
    done = await scanner("discover", "--json")
    read = await reads(db, "posts") - before
    assert read < 6 * rows  # a pass for each round, however many candidates it holds
    assert list(by_name(done)) == ["public.teams.goal_count"]
    if read < rows:
        assert_only_teams_were_examined(done, "posts", "index")


async def test_a_hold_is_honoured(db, scanner, tmp_path):
    await db.execute(family())
    await db.execute("select pg_advisory_lock(1)")
    waiters = [await db.connect() for _ in range(2)]
    waiting = [asyncio.create_task(c.execute("select pg_advisory_lock_shared(1)")) for c in waiters]
    await until(lambda: db.fetchval("select count(*) = 2 from pg_locks where not granted"))

    log, arguments = tmp_path / "log", ["discover", "--json", "--max-active-backends", 1]
    with log.open("w") as stderr:
        process = await scanner.spawn(arguments, {}, stdout=asyncio.subprocess.PIPE, stderr=stderr)
    await until(lambda: "active_backends" in log.read_text() or process.returncode is not None)

    # It asks again and again, and meanwhile keeps off the tables: a lock on them costs it nothing.
    await db.execute("begin; lock table members, posts")
    outside, asked = await db.server_connection(), set()

    async def has_asked_again():
        assert process.returncode is None, log.read_text()
        latest = "select max(query_start) from pg_stat_activity where datname = $1 and pid <> $2"
        asked.add(
            await outside.fetchval(f"{latest} and state = 'idle'", db.name, db.get_server_pid())
        )
        return len(asked - {None}) >= 3

    await until(has_asked_again)
    await db.execute("commit; select pg_advisory_unlock(1)")
    await asyncio.gather(*waiting)
    stdout, _ = await process.communicate()
    assert (process.returncode, b"post_count" in stdout) == (0, True), log.read_text()
    assert "not examined:" not in log.read_text()


@pytest.mark.parametrize("text", HOSTILE, ids=range(len(HOSTILE)))
async def test_names_and_values_stay_data(db, scanner, tmp_path, text):
    schema, count, kind, up = (quote(f"{word} {text}") for word in ("s", "n", "kind", "up"))
    parent, child, thin = (f"{schema}.{quote(f'{word} {text}')}" for word in ("p", "c", "thin"))
    await db.execute(f"create schema {schema}; {family(parent, child, count)}")
    await db.execute(f"""
        alter table {child} add {kind} text; alter table {child} rename member_id to {up};
        alter table {parent} add {quote(f"{text} views_count")} integer default random() * 1000;
        {family(thin, "few", count, rows=3)}
    """)
    values = "(array[$1, 'plain', 'other'])[1 + abs(hashint4(id)) % 3]"
    await db.execute(f"update {child} set {kind} = {values}", text)
    matching = f"select count(*) from {child} c where {up} = p.id and {kind} = $1"
    await db.execute(f"update {parent} p set {count} = ({matching}) + (id % 10 = 0)::integer", text)
    await db.execute(f"analyze {parent}, {child}")

    done = await scanner("discover", "--json", "-o", "found.toml")
    assert [claim["column"] for claim in done.lines] == [f"n {text}"]
    await scanner("doctor", profile="found.toml")
    assert await audited(db, scanner, "found.toml", done.lines) == 30

    printed = await scanner("discover")
    for output in (done.stdout, done.stderr, printed.stdout, printed.stderr):
        assert output.replace("\n", "").isprintable(), output
    assert "\n[[derived]]" not in printed.stderr
    (tmp_path / "printed.toml").write_text(printed.stdout)
    assert await audited(db, scanner, "printed.toml", done.lines) == 30


async def test_no_password_becomes_a_constant(db, scanner):
    await db.execute("""
        create table teams (id integer primary key, member_count integer);
        create table members (
            id integer primary key, team_id integer references teams, password text,
            is_fresh boolean, options jsonb
        );
        insert into teams select generate_series(1, 100);
        insert into members
        select n, 1 + abs(hashint4(n)) % 100, password, password = 'hunter0',
            jsonb_build_object('api_key', password)
        from generate_series(1, 600) n, concat('hunter', abs(hashint4(-n)) % 3) password;
        update teams set member_count = (
            select count(*) from members where team_id = teams.id and password = 'hunter1'
        );
        analyze
    """)
    done = await scanner("discover", "--json", "-o", "found.toml")
    assert "Looked at 4 columns" in done.stderr
    saved = "".join(path.read_text() for path in scanner.folder.glob("found.toml"))
    assert "hunter" not in done.stdout + done.stderr + saved


async def test_a_formula_in_a_closing_comment_stays_in_it(db, scanner):
    name = quote("label\n[[derived]]\ntable = 'hosts'\n#")
    await db.execute(f"""
        create table hosts (id integer primary key, code text not null unique, {name} text);
        insert into hosts select n, md5(n || 'c'), md5(n::text) from generate_series(1, 120) n;
        create table host_stats (id integer primary key, code text not null unique, {name} text);
        insert into host_stats select 300 - id, code, {name} from hosts;
        analyze
    """)
    profile = (await scanner("discover")).stdout
    (closing,) = (line for line in profile.splitlines() if line.startswith('#   public.hosts."'))
    assert "may not follow from" in closing and closing.endswith("hosts.code")
    assert "derived" not in tomllib.loads(profile)


async def test_a_password_in_a_url_becomes_no_constant(db, scanner):
    await db.execute(f"""{family()}
        alter table members add clone_url text, add mirrored integer, add is_main boolean;
        alter table members add mirror text, add hook jsonb, add hook_url text;
        update members set hook = jsonb_build_object('to', 'https://c:hunter2@host' || id % 5 / 3);
        update members set hook_url = case when hook ->> 'to' like '%1' then 'a' else 'b' end;
        alter table posts add origin text;
        update members set clone_url = 'https://deploy:hunter2@code.test/members/' || id,
            mirror = 'ftp://a:hunter2@host' || abs(hashint4(-id)) % 3;
        update members set is_main = mirror like '%1';
        update posts set origin = 'https://bot:hunter2@host' || cents % 3;
        update members set mirrored = (
            select count(*) from posts where member_id = members.id and origin like '%1'
        );
        analyze
    """)
    done = await scanner("discover")
    assert "post_count" in done.stdout and "hunter2" not in done.stdout + done.stderr


def assert_it_is_withheld(done, column):
    assert "post_count" in done.stdout and "hunter" not in done.stdout + done.stderr
    assert f"not examined: {column}: a formula for it has a password in it" in done.stderr


@pytest.mark.parametrize(
    "spelling",
    [
        "host=db password=hunter%s",
        "Server=db;Pwd = hunter%s;",
        "https://hooks.test/?access_token=hunter%s",
        '{"password": "hunter%s"}',
        's:8:"password";s:7:"hunter%s";',
        "password: hunter%s",
    ],
)
async def test_a_formula_with_a_password_among_other_settings_is_withheld(db, scanner, spelling):
    await db.execute(f"""{family()}
        alter table members add relayed integer; alter table posts add relay text;
        update posts set relay = format('{spelling}', cents % 3);
        update members set relayed = (
            select count(*) from posts where member_id = members.id and relay like '%hunter1%'
        );
        analyze
    """)
    assert_it_is_withheld(await scanner("discover"), "public.members.relayed")


async def test_a_password_in_the_name_of_a_counter_is_withheld(db, scanner):
    await db.execute(f"""{family()}
        create table tallies (
            member_id integer references members, name text, value integer,
            primary key (member_id, name)
        );
        insert into tallies select id, 'https://bot:hunter2@host/posts', post_count from members;
        analyze
    """)
    assert_it_is_withheld(await scanner("discover"), "public.tallies.value")


async def test_a_password_in_the_type_of_a_reference_is_withheld(db, scanner):
    await db.execute(f"""{family()}
        create table imports (id integer primary key, source_type text, source_id integer);
        insert into imports select id, 'https://bot:hunter2@host/members', member_id from posts;
        analyze
    """)
    assert_it_is_withheld(await scanner("discover"), "public.imports.source_id")


async def test_the_value_of_a_setting_that_is_a_password_becomes_no_constant(db, scanner):
    await db.execute(f"""{family()}
        alter table members add fresh_count integer;
        alter table posts add option_name text default 'smtp_password', add option_value text;
        update posts set option_value = 'hunter' || cents % 3;
        update members set fresh_count = (
            select count(*) from posts where member_id = members.id and option_value = 'hunter1'
        );
        analyze
    """)
    done = await scanner("discover")
    assert "post_count" in done.stdout and "hunter" not in done.stdout + done.stderr


async def test_an_error_does_not_quote_the_value_that_caused_it(db, scanner):
    await db.execute("""
        create table devices (id integer primary key, options jsonb, code integer);
        insert into devices select n, jsonb_build_object('code', code::text), code
        from generate_series(1, 900) n, abs(hashint4(n) % 9000) code;
        update devices set options = '{"code": "hunter2"}' where id = 500;
        analyze
    """)
    done = await scanner("discover")
    assert "(SQLSTATE 22P02)" in done.stderr and "hunter" not in done.stdout + done.stderr


async def test_a_flag_that_is_named_after_a_password_is_no_password(db, scanner):
    await db.execute("""
        create table logins as
        select id, abs(hashint4(id)) % 2 as has_password, abs(hashint4(-id)) % 3 > 0 as is_active
        from generate_series(1, 400) id;
        alter table logins add primary key (id), add is_usable boolean;
        update logins set is_usable = has_password = 1 and is_active;
        analyze
    """)
    claim = by_name(await scanner("discover", "--json"))["public.logins.is_usable"]
    assert "has_password" in claim["formula"]
