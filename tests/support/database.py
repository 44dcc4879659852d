"""Databases that live for one test."""

import uuid
from contextlib import asynccontextmanager

import asyncpg


class TestDatabase:
    """A database, with one open connection whose methods (`execute`, `fetch`...) it lends."""

    __test__ = False

    def __init__(self, server, name):
        self.server, self.name, self.url = server, name, server.url(name)
        self.connections = []

    async def connect(self):
        """One more connection, closed when the test ends."""
        connection = await asyncpg.connect(self.url)
        self.connections.append(connection)
        return connection

    async def server_connection(self, server=None):
        """A connection outside this database, whose own queries do not count in its statistics."""
        connection = await asyncpg.connect((server or self.server).url())
        self.connections.append(connection)
        return connection

    async def reconnect(self):
        self.connection = await self.connect()

    async def column(self, query, *arguments):
        return [row[0] for row in await self.connection.fetch(query, *arguments)]

    def close(self):
        for connection in self.connections:
            connection.terminate()

    def __getattr__(self, name):
        return getattr(self.__dict__["connection"], name)


class Databases:
    def __init__(self, server):
        self.server, self.made = server, []

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        for database in self.made:
            database.close()
            async with self._admin() as admin:
                await admin.execute(f"drop database {database.name} with (force)")

    async def create(self, template="template0", options=""):
        database = TestDatabase(self.server, f"test_{uuid.uuid4().hex}")
        async with self._admin() as admin:
            # As before 15: it skips the WAL, and brings the template's cache of relations.
            if admin.get_server_version().major >= 15:
                options += " strategy file_copy"
            await admin.execute(f"create database {database.name} template {template} {options}")
        self.made.append(database)
        await database.reconnect()
        return database

    @asynccontextmanager
    async def _admin(self):
        connection = await asyncpg.connect(self.server.url())
        try:
            yield connection
        finally:
            await connection.close()
