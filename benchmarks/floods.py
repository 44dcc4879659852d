"""`make worst`: the daemon's time and memory when everything goes wrong at once."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path

from benchmarks.results import p99
from benchmarks.rig import SERVER_SETTINGS, Rig, until
from scanner.db.sql import queries
from scanner.demo.server import Server

SQL = queries("floods", Path(__file__).parent)
_PROFILE = Path(__file__).with_name("flood.toml")
_OWNERS = 1_000_000


async def floods(server: Server, owners: int) -> AsyncIterator[str]:
    """A row of the table for each flood."""
    rig = Rig(server, owners, "floods")
    await rig.connect()
    await rig.do(SQL["schema"].format(owners=str(owners)))
    rig.scanner("install", profile=_PROFILE)

    async def finished() -> bool:
        return bool(await rig.db.fetchval(str(SQL["finished"])))

    for name, title, wanted in (
        ("broken", f"Every one of {owners:,} owners broken", owners),
        ("retries", f"{owners // 10:,} retries due", owners // 10),
        ("inbox", f"{owners:,} change log rows for 100 owners", 100),
    ):
        await rig.do(SQL["start_afresh"])
        await rig.do(SQL[name].format(owners=str(owners)))
        async with rig.daemon("--duty-cycle", "1", profile=_PROFILE) as daemon:
            await until(finished, daemon)
            memory = daemon.peak_memory()
        ((jobs, reached),) = await rig.db.fetch(str(SQL["repaired"]))
        assert reached == wanted, reached
        seconds = daemon.moment("repaired", -1) - daemon.moment("ready", 0)
        slow = p99(page["seconds"] for page in daemon.events("page")) * 1000
        yield f"| {title} | {seconds:.0f} s | {jobs:,} | {slow:.0f} ms | {memory:.0f} MB |"
    await rig.db.close()


async def _run(server: Server) -> None:
    print("| Flood | Cleared in | Repairs | Page p99 | Peak memory |\n|---|---|---|---|---|")
    async for row in floods(server, _OWNERS):
        print(row, flush=True)


if __name__ == "__main__":
    with Server(SERVER_SETTINGS | {"autovacuum": "on"}) as _server:
        asyncio.run(_run(_server))
