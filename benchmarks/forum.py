"""Members who count their posts, with a declared entry for that count."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from benchmarks.rig import Process, Rig, until
from scanner.db.sql import queries
from scanner.demo.server import Server

SQL = queries("forum", Path(__file__).parent)
WATCH = 'watch = { posts = "member_id", members = "id" }\n'
CAUSES = f"{WATCH}causes = true\n"
COLUMN_FORM = 'columns.post_count = "select count(*) from posts where member_id = members.id"\n'
QUERY_FORM = """\
query = "select member_id as id, count(*) as post_count from posts group by member_id"
otherwise.post_count = "0"
"""


class Forum:
    def __init__(self, rig: Rig, rows: int, posts: int) -> None:
        self.rig, self.rows, self.posts = rig, rows, posts
        self.profile = rig.server.folder / f"{rig.name}.toml"

    def statement(self, name: str, **parts: str) -> str:
        return str(SQL[name].format(rows=str(self.rows), posts=str(self.posts), **parts))

    async def value(self, name: str) -> Any:
        return await self.rig.db.fetchval(self.statement(name))

    async def install(self, keys: str = "", form: str = COLUMN_FORM, top: str = "") -> None:
        """Give the entry these keys and the profile those at the `top`, and `forget`."""
        self.profile.write_text(
            f'name = "forum"\n{top}\n[[derived]]\ntable = "members"\n{form}{keys}'
        )
        self.rig.scanner("install", profile=self.profile)
        await self.forget()

    async def forget(self) -> None:
        """Nothing waits, and a sweep seems just to have finished."""
        await self.rig.do(SQL["forget"])

    async def start_up(self) -> float:
        return await self.rig.start_up("forum", "members", self.profile)

    async def sweep(self, written: int) -> Process:
        await self.forget()
        process = await self.rig.watched("sweep", profile=self.profile)
        assert (count := await self.value("written")) == written, count
        return process

    async def damage(self) -> int:
        """Make one count in a thousand wrong, and say how many that is."""
        await self.rig.do(self.statement("damage"))
        await self.rig.do("vacuum members")
        return self.rows // 1000

    @asynccontextmanager
    async def daemon(self, *flags: str) -> AsyncIterator[Process]:
        async with self.rig.daemon(*flags, profile=self.profile, level="info") as daemon:
            await daemon.ready()
            yield daemon
            daemon.require_running()

    async def worked_off(self) -> None:
        async def nothing_waits() -> bool:
            return not await self.value("waiting")

        await until(nothing_waits, every=0.05)


async def seeded(server: Server, rows: int, posts: int = 3) -> Forum:
    forum = Forum(Rig(server, rows, "forum"), rows, posts)
    await forum.rig.connect()
    await forum.rig.do(forum.statement("schema"))
    await forum.rig.do("vacuum analyze")
    await forum.rig.do("checkpoint")
    return forum
