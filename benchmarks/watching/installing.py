"""How long an application's writes wait while a large profile's triggers are made and dropped."""

import asyncio
import time
from collections.abc import AsyncIterator
from itertools import cycle
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.results import Figure
from benchmarks.rig import Rig

ENTRIES = 500
_ENTRY = """
[[derived]]
table = "parent_{n}"
columns.children = "select count(*) from child_{n} where parent_id = parent_{n}.id"
watch = {{ child_{n} = "parent_id" }}
"""
_TABLES = """
create table parent_{n} (id integer primary key, children integer not null);
create table child_{n} (parent_id integer);
create index on child_{n} (parent_id);
insert into parent_{n} values (1, 0);
"""


async def many_entries(bench: Bench) -> tuple[Rig, Path]:
    """A database with a pair of tiny tables for each entry, and its profile, not installed."""
    rig = Rig(bench.server, ENTRIES, "entries")
    await rig.connect()
    for n in range(ENTRIES):
        await rig.do(_TABLES.format(n=n))
    profile = bench.server.folder / f"{rig.name}.toml"
    profile.write_text('name = "many"\n' + "".join(_ENTRY.format(n=n) for n in range(ENTRIES)))
    return rig, profile


async def _longest_wait(rig: Rig, profile: Path, *command: str) -> tuple[float, float]:
    """Of a client that writes to one table after another. It also gives the command's time."""
    running = asyncio.ensure_future(rig.watched(*command, profile=profile))
    longest = 0.0
    await rig.do("set synchronous_commit = off")  # so that it waits only for locks
    for n in cycle(range(ENTRIES)):
        if running.done():
            break
        began = time.perf_counter()
        await rig.do(f"insert into child_{n} values (1)")
        longest = max(longest, time.perf_counter() - began)
    return longest, running.result().seconds


async def watch_install(bench: Bench) -> AsyncIterator[Figure]:
    rig, profile = await many_entries(bench)
    for command in (["install"], ["uninstall", "--yes"]):
        wait, seconds = await _longest_wait(rig, profile, *command)
        yield Figure(
            f"The longest wait of a write during `{command[0]}`, with {ENTRIES} watched tables",
            f"**{wait * 1000:.0f} ms** (the command took {seconds:.0f} s)",
            "at most 500 ms",
            wait <= 0.5,
        )
