"""Fills an application and holds its lists against the data, without running discovery.

`python -m benchmarks.applications.filling NAME`
"""

import asyncio

import asyncpg
import typer

from benchmarks.applications.catalog import APPLICATIONS
from benchmarks.applications.databases import CACHE, Databases
from benchmarks.applications.truth import references, truths, verify
from scanner.demo.server import Server


async def _verify(url: str, name: str) -> None:
    db, listed, referring = await asyncpg.connect(url), truths(name), references(name) or []
    await verify(db, listed, referring)
    await db.close()
    print(f"{name}: {len(listed)} derived columns and {len(referring)} references fit the data")


def main(name: str) -> None:
    with Server() as server:
        asyncio.run(_verify(Databases(server, CACHE).restore(APPLICATIONS[name], "filled"), name))


typer.run(main)
