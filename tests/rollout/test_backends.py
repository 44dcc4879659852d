"""Which backends are ended after a push is cut short, and which are only waited for."""

import asyncio
import time

import asyncpg
import pytest

from scanner.errors import ScannerError
from scanner.rollout import backends
from scanner.rollout.values import Target
from tests.support.waiting import until

FILE = "begin; select pg_advisory_xact_lock(7); commit;"
TABLES = """
create schema supabase_migrations;
create table supabase_migrations.schema_migrations (version text);
create table orders (version text);
create function stall() returns trigger language plpgsql as $$
begin perform pg_advisory_xact_lock(7); return null; end $$;
create constraint trigger stall after insert on orders initially deferred
    for each row execute function stall();
select pg_advisory_lock(7);
"""
WAITING = "select count(*) from pg_locks where not granted and pid = $1"
LAST_LOOK = """
select query_start from pg_stat_activity
where datname = current_database() and application_name like 'scanner %'
"""


@pytest.fixture
def target(db):
    server = db.server
    return Target(
        "local-postgres", "127.0.0.1", server.port, "postgres", server.password, "disable", db.name
    )


async def named(db, name):
    connection = await db.connect()
    await connection.execute(f"set application_name = '{name}'")
    return connection


async def stalled_commit(db, connection, *tables):
    await connection.execute("begin" + "".join(f"; insert into {t} values ('1')" for t in tables))
    commit = asyncio.create_task(connection.execute("commit"))
    await until(lambda: db.fetchval(WAITING, connection.get_server_pid()))
    return commit


def a_while_ago():
    """The server sees the push begin later than it did, by the time that a query takes."""
    return time.monotonic() - 60


async def suspects_since(db, moment):
    async with db.transaction():  # in which the server's clock stands still
        began = (await db.fetchval("select now()") - moment).total_seconds()
        values = {"sql": FILE, "began": began, "stopped": 0}
        text, arguments = backends._SQL["end_backends"].render(values)
        return await db.column(text, *arguments)


async def test_behind_a_pooler_only_the_commit_that_writes_the_ledger_is_ended(
    db, target, monkeypatch
):
    monkeypatch.setattr(backends, "_PATIENCE_SECONDS", 1)
    await db.execute(TABLES)
    cli, application = await named(db, "Supavisor"), await named(db, "Supavisor")
    connected, began = await db.fetchval("select now()"), a_while_ago()
    theirs = await stalled_commit(db, application, "orders")
    # A pooler's backends are older than the push.
    assert await suspects_since(db, connected) == [application.get_server_pid()]
    ours = await stalled_commit(db, cli, "orders", "supabase_migrations.schema_migrations")
    with pytest.raises(ScannerError, match=rf"\(pid {application.get_server_pid()}\)"):
        await backends.settle(target, FILE, began)
    with pytest.raises((asyncpg.PostgresError, asyncpg.InterfaceError)):
        await ours
    await db.execute("select pg_advisory_unlock(7)")
    assert await theirs == "COMMIT"
    await backends.settle(target, FILE, began)
    assert await db.column("select version from supabase_migrations.schema_migrations") == []


async def test_a_backend_that_renamed_itself_is_waited_for(db, target):
    await db.execute(TABLES)
    began = a_while_ago()
    commit = await stalled_commit(db, await named(db, "renamed"), "orders")
    settling = asyncio.create_task(backends.settle(target, FILE, began))
    looks = set()

    async def has_looked_again_and_again():
        looks.update(await db.column(LAST_LOOK))
        return settling.done() or len(looks) > 5

    await until(has_looked_again_and_again)
    assert not settling.done()
    await db.execute("select pg_advisory_unlock(7)")
    await settling
    assert await commit == "COMMIT"
