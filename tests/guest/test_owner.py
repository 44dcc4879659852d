"""What a database's owner does to it while the scanner is installed."""

import asyncpg
import pytest

from tests.guest.host import assert_watched, install, url_of
from tests.guest.programs import load, run, transcript


async def assert_same_writes(plain, watched):
    expected = await transcript(plain, "writes.sql", "writer")
    assert await transcript(watched, "writes.sql", "writer") == expected


async def test_watching_outlives_vacuum_full(watched, cli):
    await watched.execute("vacuum full")
    await assert_watched(cli, watched)


async def test_watching_outlives_the_role_that_installed_it(plain, cli):
    db, first = plain, f"first_{plain.name}"
    await db.execute(f"create role {first} login password '{db.server.password}' in role owner")
    await install(cli, db, role=first)
    await db.execute(
        f"reassign owned by {first} to owner; drop owned by {first}; drop role {first}"
    )
    await assert_watched(cli.use(database_url=url_of(db, "owner")), db)
    await install(cli, db)
    await assert_watched(cli, db)


async def test_drop_owned_takes_the_scanner_and_leaves_the_application(plain, databases, cli):
    plain.close()
    db, guest = await databases.create(template=plain.name), f"guest_{plain.name}"
    await db.execute(f"create role {guest} login password '{db.server.password}' in role owner")
    await db.execute(f"alter database {db.name} owner to owner")
    await install(cli, db, role=guest)
    await db.execute(f"drop owned by {guest} cascade; drop role {guest}")
    assert not await db.fetchval("select count(*) from pg_trigger where tgname ~ '^scanner_'")
    await assert_same_writes(plain, db)


@pytest.mark.parametrize(
    "statement",
    [
        "drop schema scanner cascade",
        "alter schema scanner rename to elsewhere",
        "drop schema scanner cascade; create schema scanner",
    ],
)
async def test_writes_go_on_without_the_scanner_schema(plain, watched, cli, statement):
    await load(watched, statement)
    await assert_same_writes(plain, watched)
    await install(cli, watched)
    await assert_watched(cli, watched)


async def test_watching_follows_a_renamed_schema(watched, cli):
    path = f"alter database {watched.name} set search_path = shop"
    await load(watched, f"alter schema public rename to shop; {path}")
    await watched.reconnect()
    await watched.execute("insert into badges (member_id) values (1)")
    assert await watched.fetchval("select count(*) from scanner.inbox") == 1
    await install(cli, watched)
    await assert_watched(cli, watched)


async def test_a_dropped_table_leaves_its_function_until_the_next_install(watched, cli, tmp_path):
    await watched.execute("drop table attachments, posts, badges, events, members")
    await watched.execute("drop function count_posts, session_state")
    with pytest.raises(asyncpg.DependentObjectsStillExistError, match="scanner_watch_"):
        await watched.execute("drop schema public")
    await load(watched, "create schema other; create table other.t (id int primary key, n int)")
    profile = tmp_path / "unwatched.toml"
    profile.write_text('name = "guest"\n[[derived]]\ntable = "other.t"\ncolumns.n = "1"\n')
    await install(cli, watched, profile)
    assert await watched.execute("drop schema public") == "DROP SCHEMA"


async def test_a_dump_of_one_table_lacks_only_the_triggers_function(watched, databases):
    copy = await databases.create()
    dump = await run(watched, "pg_dump", "-t", "badges")
    output = await run(copy, "psql", "-X", role="postgres", stdin=dump)
    errors = [line for line in output.splitlines() if "ERROR" in line]
    assert ["function public.scanner_watch_" in line for line in errors] == [True] * 4
    assert await copy.execute("insert into badges (member_id) values (1)") == "INSERT 0 1"
