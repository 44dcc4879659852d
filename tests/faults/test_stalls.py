"""A scanner that stalls at any point of a transaction cannot keep the application's locks."""

import asyncio
import signal

import asyncpg
import pytest
import uvloop
from structlog.testing import capture_logs

from scanner.db import driver_patches
from scanner.db.database import Database
from scanner.db.failures import ConnectionLost
from scanner.db.sql import Sql
from scanner.db.transaction import Limits
from scanner.db.url import parse_target
from tests.faults.proxy import Proxy, Stage
from tests.support.stats import Stats
from tests.support.waiting import until

_LIMITS = Limits(statement=0.5)


@pytest.fixture
async def proxy(server):
    async with Proxy(lambda: server) as proxy:
        yield proxy


@pytest.fixture
async def database(db, proxy):
    await db.execute("set lock_timeout = '15s'")
    async with Database(parse_target(proxy.url(db.name)), _LIMITS) as database:
        yield database


async def stall(db, database, proxy, statement, cut=lambda request: request):
    """Hold a lock, and go silent once the statement's first request has reached the server."""

    async def trap(link):
        link.server.write(cut(link.request))
        link.silent = True

    with pytest.raises(ConnectionLost):
        async with database.transaction() as tx:
            await tx.script("select pg_advisory_xact_lock(1)")
            proxy.trap = trap
            await tx.fetch(statement)
    await db.execute("select pg_advisory_xact_lock(1)")


async def test_silence_while_a_statement_is_first_described(db, database, proxy):
    await stall(db, database, proxy, Sql.of("select 1"))


async def test_silence_in_the_middle_of_a_request(db, database, proxy):
    if db.get_server_version().major < 17:
        pytest.skip("only transaction_timeout ends half a request on a link that is still up")
    await stall(db, database, proxy, Sql.of("select 1"), cut=lambda request: request[:-5])


async def test_every_write_to_the_socket_ends_a_request(db, database, monkeypatch):
    """A process can freeze between any two writes, and only a Sync or a Query starts the timer."""
    if db.get_server_version().major >= 17:
        pytest.skip("transaction_timeout ends any stall, so the driver is left as it is")
    await db.execute("create type mood as enum ('calm')")
    async with database.transaction() as tx:
        transport, writes = tx._connection.driver._transport, []
        real = transport._sock

        class Recording:
            def __getattr__(self, name):
                return getattr(real, name)

            def send(self, data):
                writes.append(bytes(data))
                return real.send(data)

        with monkeypatch.context() as patch:
            patch.setattr(transport, "_sock", Recording())
            # The driver looks up a type that is new to it with statements of its own.
            for _ in range(2):
                assert await tx.value(Sql.of("select array['calm'::mood]")) == ["calm"]
            with pytest.raises(asyncpg.UndefinedColumnError):
                async with tx.savepoint():
                    await tx.fetch(Sql.of("select nothing"))
            assert await tx.value(Sql.of("select 2")) == 2
    assert writes
    assert [w for w in writes if not (w.startswith(b"Q") or w.endswith(b"S\0\0\0\4"))] == []


async def test_a_result_that_is_never_read(db):
    """The statement timeout cannot interrupt a backend that is waiting to write."""
    await db.execute("set lock_timeout = '60s'")
    writing = "select true from pg_stat_activity where pid = $1 and wait_event = 'ClientWrite'"
    # With no timeout and no deadline of the client's, only the link's own timer can end this.
    async with Database(parse_target(db.url), Limits(statement=0)) as database:
        with pytest.raises(ConnectionLost):
            async with database.transaction() as tx:
                await tx.script("select pg_advisory_xact_lock(1)")
                driver = tx._connection.driver
                driver._transport.pause_reading()
                flood = "select repeat('x', 100000) from generate_series(1, 10000)"
                reading = asyncio.ensure_future(tx.script(flood))
                try:
                    await until(lambda: db.fetchval(writing, driver.get_server_pid()))
                    await db.execute("select pg_advisory_xact_lock(1)")
                finally:
                    driver._transport.resume_reading()
                await reading


@pytest.mark.parametrize("change", ["uvloop", "another asyncpg"])
def test_the_guard_stands_aside_where_it_cannot_apply(server, monkeypatch, change):
    async def ask():
        async with Database(parse_target(server.url()), _LIMITS) as db, db.transaction() as tx:
            return await tx.value(Sql.of("select current_setting('server_version_num')::integer"))

    if change != "uvloop":
        monkeypatch.setattr(asyncpg, "__version__", "0.99.0")
    driver_patches._warn.cache_clear()
    loop = uvloop.new_event_loop if change == "uvloop" else asyncio.new_event_loop
    with capture_logs() as logs, asyncio.Runner(loop_factory=loop) as runner:
        version, _ = runner.run(ask()), runner.run(ask())
    assert [entry["log_level"] for entry in logs] == ["warning"] * (version < 170000)


async def test_a_frozen_daemon_lets_the_application_write(db, engines, cli, proxy):
    stats = await Stats.create(db, engines)
    (user,) = await stats.users(1)
    await stats.inflict("missing_header", user)
    frozen = asyncio.Event()

    async def trap(link):
        if link.stage is Stage.LOCKED:
            proxy.trap = None
            daemon.signal(signal.SIGSTOP)
            held.append(await db.fetchval(is_held, user))
            frozen.set()

    held, is_held = [], "select not pg_try_advisory_xact_lock(user_write_lock_key($1))"
    proxy.trap = trap
    daemon = await cli.daemon(
        database_url=proxy.url(db.name), statement_timeout="1s", duty_cycle=1, wait_for=None
    )
    await until(frozen.is_set)
    assert held == [True]

    await db.execute("set lock_timeout = '15s'")
    await db.execute(
        "select save_session($1, current_date, seeded_id('exercise', '0'), 5, 50)", user
    )
    assert await db.column("select reason from stats_jobs") == ["save"]

    daemon.signal(signal.SIGCONT)
    await db.execute("select scanner.catalog_changed('stats')")
    await until(lambda: stats.requested("catalog"))
