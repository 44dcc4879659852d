"""A primary with a real streaming standby, and the shop on both."""

import asyncpg
import pytest

from tests.support.servers import Server
from tests.support.standby import Standby
from tests.support.waiting import until
from tests.tenants.estate import Estate

SETTINGS = {"autovacuum": "off", "max_standby_streaming_delay": "0", "wal_writer_delay": "10ms"}


class Pair(Estate):
    def __init__(self, db, cli, standby):
        super().__init__(db, cli)
        self.standby = standby
        cli.use(replica_url=standby.url(db.name))

    async def on_standby(self, query, *arguments):
        connection = await asyncpg.connect(self.standby.url())
        try:
            return await connection.fetchval(query, *arguments)
        finally:
            await connection.close()

    async def catch_up(self):
        position = await self.db.fetchval("select pg_current_wal_flush_lsn()")
        await until(lambda: self.on_standby("select pg_last_wal_replay_lsn() >= $1", position))

    async def pause_replay(self):
        await self.catch_up()
        await self.on_standby("select pg_wal_replay_pause()")
        await until(lambda: self.on_standby("select pg_get_wal_replay_pause_state() = 'paused'"))

    async def resume_replay(self):
        await self.on_standby("select pg_wal_replay_resume()")

    async def sweeps(self):
        return await self.db.fetchval("select min(sweep) from scanner.cursors")

    async def until_swept(self):
        """Wait for a whole sweep that begins after now."""
        goal = await self.sweeps() + 2

        async def reached():
            return await self.sweeps() >= goal

        await until(reached)


@pytest.fixture(scope="module")
def server():
    with Server(SETTINGS) as server:
        yield server


@pytest.fixture
def pair(server, db, cli):
    with Standby(server) as standby:
        yield Pair(db, cli, standby)
