"""Members who count their posts, with a watched entry for that count."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import asyncpg

from benchmarks.rig import Process, Rig
from scanner.db.sql import queries
from scanner.demo.server import Server

SQL = queries("watching", Path(__file__).parent)
WATCH = 'watch = { posts = "member_id", members = "id" }\n'
CAUSES = f"{WATCH}causes = true\n"
_ENTRY = """name = "forum"

[[derived]]
table = "members"
columns.post_count = "select count(*) from posts where member_id = members.id"
"""


class Forum:
    def __init__(self, rig: Rig, rows: int, posts: int) -> None:
        self.rig, self.rows, self.posts = rig, rows, posts
        self.profile = rig.server.folder / f"{rig.name}.toml"

    def statement(self, name: str, **parts: str) -> str:
        return str(SQL[name].format(rows=str(self.rows), posts=str(self.posts), **parts))

    async def value(self, name: str) -> Any:
        return await self.rig.db.fetchval(self.statement(name))

    async def install(self, keys: str) -> None:
        """Give the entry these keys, and `forget`."""
        self.profile.write_text(_ENTRY + keys)
        self.rig.scanner("install", profile=self.profile)
        await self.forget()

    async def forget(self) -> None:
        """Nothing waits, and a sweep seems just to have finished."""
        await self.rig.do(SQL["forget"])

    @asynccontextmanager
    async def daemon(self, *flags: str) -> AsyncIterator[Process]:
        async with self.rig.daemon(*flags, profile=self.profile, level="info") as daemon:
            while not daemon.events("ready"):
                assert daemon.popen.poll() is None, daemon.log.read_text()[-2000:]
                await asyncio.sleep(0.05)
            yield daemon

    async def worked_off(self) -> None:
        async with asyncio.timeout(600):
            while await self.value("waiting"):
                await asyncio.sleep(0.05)


@asynccontextmanager
async def seeded(server: Server, rows: int, posts: int = 3) -> AsyncIterator[Forum]:
    """Its database is dropped afterwards, so that its unwritten pages burden no later measure."""
    forum = Forum(Rig(server, rows, "watching"), rows, posts)
    await forum.rig.connect()
    await forum.rig.do(forum.statement("schema"))
    await forum.rig.do("vacuum analyze")
    yield forum
    await forum.rig.db.close()
    admin = await asyncpg.connect(server.url())
    await admin.execute(f"drop database {forum.rig.name} with (force)")
    await admin.close()
