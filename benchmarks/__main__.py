"""Runs the benchmarks on a throwaway server, and prints a table."""

import asyncio
import os
import platform
import re
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated

import asyncpg
import typer

from benchmarks import backlogs, footprint, sweeps
from benchmarks.cliffs import cliffs
from benchmarks.declared import declared, declared_scaling
from benchmarks.discovery import discovery, discovery_scaling, discovery_tables
from benchmarks.relay import relay
from benchmarks.results import Figure, row
from benchmarks.rig import SERVER_SETTINGS, Rig
from benchmarks.watching.causes import watch_causes
from benchmarks.watching.cost import watch_cost
from benchmarks.watching.latency import watch_latency
from benchmarks.watching.rate import watch_rate
from scanner.demo.server import Server

_ROOT = Path(__file__).parent.parent
_GROUPS = ("parts", "sources", "backlogs", "two", "idle", "scale", "load")
_DECLARED = {"declared": declared, "declared-scale": declared_scaling}
_DISCOVERY = {
    "discovery": discovery,
    "discovery-tables": discovery_tables,
    "discovery-scale": discovery_scaling,
}
_WATCHING = {
    "watch-latency": watch_latency,
    "watch-cost": watch_cost,
    "watch-rate": watch_rate,
    "watch-causes": watch_causes,
}
_ALONE = _DECLARED | _DISCOVERY | _WATCHING | {"relay": relay}  # each makes its own database
_ALL = (*_ALONE, *_GROUPS)


async def _figures(
    rigs: list[Rig], groups: list[str], runs: int, folder: Path
) -> AsyncIterator[Figure]:
    rig, few = rigs[0], runs // 2 + 1  # few, for the slow ones

    async def scale() -> AsyncIterator[Figure]:
        tiny, small, large = rigs[1:]
        async for figure in sweeps.scaling(rig, large, few):
            yield figure
        yield cliffs([tiny, small, rig, large], rig, few, folder / "page-sizes.png")

    measures = {
        "parts": [sweeps.parts(rig, runs)],
        "sources": [sweeps.other_sources(rig, few), sweeps.hashing_check(rig, few)],
        "backlogs": [backlogs.backlogs(rig, few)],
        "two": [sweeps.two_scanners(rig, few)],
        "idle": [footprint.idle(rig)],
        "scale": [scale()],
        "load": [footprint.under_load(rig, runs)],  # last, since it adds rows
    }
    for group in _GROUPS:
        for measure in measures[group] if group in groups else []:
            async for figure in measure:
                yield figure


async def _run(server: Server, groups: list[str], parts: int, runs: int, folder: Path) -> str:
    sizes = [parts, parts // 100, parts // 10, parts * 10] if "scale" in groups else [parts]
    connection = await asyncpg.connect(server.url())
    version = connection.get_server_version()
    await connection.close()

    async def figures() -> AsyncIterator[Figure]:
        for name, measure in _ALONE.items():
            if name in groups:
                async for figure in measure(server, parts, runs // 2 + 1):
                    yield figure
        if {*groups} & {*_GROUPS}:
            rigs = await asyncio.gather(*(Rig(server, n).create(whole=n == parts) for n in sizes))
            async for figure in _figures(rigs, groups, runs, folder):
                yield figure

    lines = [
        f"{parts:,} parts. PostgreSQL {version.major}, Python {platform.python_version()}, "
        f"{os.cpu_count()} {platform.machine()} cores shared by the server and its clients.\n",
        "| Measure | Result | Goal |\n|---|---|---|",
    ]
    print(*lines, sep="\n", flush=True)
    async for figure in figures():
        lines.append(row(figure))
        print(lines[-1], flush=True)
    return "\n".join(lines)


def main(
    groups: Annotated[list[str] | None, typer.Argument(help=f"Of: {', '.join(_ALL)}.")] = None,
    parts: Annotated[int, typer.Option(min=100_000)] = 1_000_000,
    runs: Annotated[int, typer.Option(min=1)] = 5,
    publish: Annotated[bool, typer.Option(help="Put the results in docs/.")] = False,
) -> None:
    if {*(groups or [])} - {*_ALL} or (groups and publish):
        raise typer.BadParameter(f"choose from {', '.join(_ALL)}, or none to publish")
    folder = _ROOT / ("docs" if publish else "build")
    folder.mkdir(exist_ok=True)
    with Server(SERVER_SETTINGS) as server:
        table = asyncio.run(_run(server, groups or list(_ALL), parts, runs, folder))
    if publish:
        page = folder / "benchmarks.md"
        results = re.compile(r"(?<=<!-- results -->\n).*?(?=<!-- end -->)", re.DOTALL)
        page.write_text(results.sub(lambda _: f"{table}\n", page.read_text()))


typer.run(main)
