"""`make worst`: the daemon's time and memory when everything goes wrong at once."""

import asyncio
from pathlib import Path

from benchmarks.results import p99
from benchmarks.rig import SERVER_SETTINGS, Rig, until
from scanner.db.sql import queries
from scanner.demo.server import Server

SQL = queries("floods", Path(__file__).parent)
_PROFILE = Path(__file__).with_name("flood.toml")
_OWNERS = 1_000_000
_FLOODS = {
    "broken": ("Every one of 1,000,000 owners broken", _OWNERS),
    "retries": ("100,000 retries due", _OWNERS // 10),
    "inbox": ("1,000,000 inbox rows for 100 owners", 100),
}


async def _run(server: Server) -> None:
    rig = Rig(server, _OWNERS)
    await rig.connect()
    await rig.do(SQL["schema"].format(owners=str(_OWNERS)))
    rig.scanner("install", profile=_PROFILE)

    async def finished() -> bool:
        return bool(await rig.db.fetchval(str(SQL["finished"])))

    print("| Flood | Cleared in | Repairs | Page p99 | Peak memory |\n|---|---|---|---|---|")
    for name, (title, owners) in _FLOODS.items():
        await rig.do(SQL["start_afresh"])
        await rig.do(SQL[name].format(owners=str(_OWNERS)))
        async with rig.daemon("--duty-cycle", "1", profile=_PROFILE) as daemon:
            await until(finished)
            memory = daemon.peak_memory()
        ((jobs, reached),) = await rig.db.fetch(str(SQL["repaired"]))
        assert reached == owners, reached
        seconds = daemon.moment("delivered", -1) - daemon.moment("ready", 0)
        slow = p99(page["seconds"] for page in daemon.events("page")) * 1000
        print(
            f"| {title} | {seconds:.0f} s | {jobs:,} | {slow:.0f} ms | {memory:.0f} MB |",
            flush=True,
        )


with Server(SERVER_SETTINGS | {"autovacuum": "on"}) as _server:
    asyncio.run(_run(_server))
