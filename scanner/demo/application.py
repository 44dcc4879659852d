"""Driving the reference application: its schema, its generator and its worker."""

import asyncio
from contextlib import suppress
from typing import Any
from uuid import UUID

import asyncpg
from asyncpg import Record

from scanner.db.sql import queries
from scanner.resources import SQL_DIR

SQL = queries("demo")
FOUR_YEARS = 1043  # sessions


class Application:
    """One of the application's own connections."""

    def __init__(self, connection: "asyncpg.Connection[Record]") -> None:
        self.connection = connection

    async def ask(self, name: str, /, **values: object) -> list[Record]:
        text, arguments = SQL[name].render(values)
        return await self.connection.fetch(text, *arguments)

    async def column(self, name: str, /, **values: object) -> list[Any]:
        return [row[0] for row in await self.ask(name, **values)]

    async def create(self) -> None:
        for path in sorted((SQL_DIR / "reference").glob("*.sql")):
            await self.connection.execute(path.read_text(encoding="utf-8"))

    async def generate(self, seed: str, users: int, sessions: int) -> list[UUID]:
        return await self.column("generate", seed=seed, users=users, sessions=sessions)

    async def kinds_of_damage(self) -> list[str]:
        return list((await self.column("kinds_of_damage"))[0])

    async def work_once(self) -> bool:
        """Claim one user's jobs and publish. False if there were none to claim."""
        claimed = await self.ask("claim")
        if not claimed:
            return False
        who, token, limit = claimed[0]
        # A job that is over its time limit is claimed again when its lease ends.
        with suppress(asyncpg.QueryCanceledError):
            async with self.connection.transaction():
                await self.ask("limit_time", limit=limit)
                await self.ask("finish", who=who, token=token)
        return True

    async def drain(self) -> None:
        while await self.work_once():
            pass

    async def work(self) -> None:
        while True:
            await self.drain()
            await asyncio.sleep(0.1)
