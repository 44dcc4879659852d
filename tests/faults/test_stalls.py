"""A scanner that stalls at any point of a transaction cannot keep the application's locks."""

import asyncio
import signal
from contextlib import suppress

import asyncpg
import pytest

from scanner.db.database import Database
from scanner.db.failures import ConnectionLost, TooSlow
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
    await db.execute("set lock_timeout = '15s'")
    # The client's own deadline is far off, so it is the server that has to end this.
    limits = type("Patient", (Limits,), {"total": None})(statement=2)
    async with Database(parse_target(db.url), limits) as database:
        # If the socket's buffers grow, the write ends and the pending timeout frees the lock.
        with suppress(ConnectionLost, TooSlow):
            async with database.transaction() as tx:
                await tx.script("select pg_advisory_xact_lock(1)")
                transport = tx._connection.driver._transport
                transport.pause_reading()
                flood = "select repeat('x', 100000) from generate_series(1, 1000)"
                reading = asyncio.ensure_future(tx.script(flood))
                try:
                    await db.execute("select pg_advisory_xact_lock(1)")
                finally:
                    transport.resume_reading()
                await reading
                pytest.fail("the transaction outlived its lock")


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
