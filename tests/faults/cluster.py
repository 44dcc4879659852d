"""A primary that can crash, or be replaced by its standby."""

import asyncio
from contextlib import ExitStack, asynccontextmanager

import asyncpg

from tests.support.servers import Server
from tests.support.standby import Standby
from tests.support.waiting import until


class Cluster(ExitStack):
    def __enter__(self):
        # Small WAL files keep base backups and crash recovery short.
        self.primary = self.enter_context(Server({"max_wal_size": "64MB"}))
        self.outages = 0
        self.turn = asyncio.Lock()  # one crash or promotion at a time
        self.up = asyncio.Event()
        self.up.set()
        return self

    @asynccontextmanager
    async def connect(self, **settings):
        connection = await asyncpg.connect(self.primary.url(), server_settings=settings)
        try:
            yield connection
        finally:
            connection.terminate()

    async def crash(self):
        self.outages += 1
        self.up.clear()
        await asyncio.to_thread(self.primary.stop, "immediate")

    async def restart(self):
        await asyncio.to_thread(self.primary.start)
        self.up.set()

    async def add_standby(self):
        """A synchronous standby, which has every commit that was or will be acknowledged."""
        standby = await asyncio.to_thread(self.enter_context, Standby(self.primary))
        async with self.connect() as admin:
            await admin.execute("alter system set synchronous_standby_names = '*'")
            await admin.execute("select pg_reload_conf()")
            await until(
                lambda: admin.fetchval("select sync_state = 'sync' from pg_stat_replication")
            )
            # The checkpointer is what makes commits wait, and this commit follows all that did not.
            await admin.execute("checkpoint")
            await admin.execute("select pg_logical_emit_message(true, 'caught up', '')")
        return standby

    async def promote(self, standby):
        await asyncio.to_thread(standby.promote)
        old, self.primary = self.primary, standby
        self.up.set()
        await asyncio.to_thread(old.__exit__)
