"""Runs the benchmarks on a throwaway server, and prints a table."""

import asyncio
import os
import platform
import sys
import time
import traceback
from typing import Annotated

import asyncpg
import typer

from benchmarks import page
from benchmarks.bench import FULL_SIZE, LAST_RELEASE, Bench
from benchmarks.groups import GROUPS, TOPICS
from benchmarks.results import row
from benchmarks.rig import ROOT, SERVER_SETTINGS
from scanner.demo.server import Server

_RUNS = 3


async def _caption(bench: Bench) -> str:
    connection = await asyncpg.connect(bench.server.url())
    version = connection.get_server_version()
    await connection.close()
    return (
        f"{bench.parts:,} rows. PostgreSQL {version.major}, Python {platform.python_version()}, "
        f"{os.cpu_count()} {platform.machine()} cores shared by the server and its clients."
    )


async def _measure(bench: Bench, name: str) -> None:
    caption, figures = await _caption(bench), []
    async for figure in GROUPS[name](bench):
        figures.append(figure)
        print(row(figure), flush=True)
    page.replace_rows(bench.folder / "benchmarks.md", caption, TOPICS, name, figures)
    await bench.tidy(keep_shared=True)


async def _run(bench: Bench, names: list[str]) -> list[str]:
    """Returns the groups that failed. Their earlier rows stay on the page."""
    print(await _caption(bench), "", page.HEAD, sep="\n", flush=True)
    failed, first = [], time.monotonic()
    for name in names:
        began = time.monotonic()
        try:
            await _measure(bench, name)
        except Exception:
            traceback.print_exc()
            failed.append(name)
            bench.server.stop()  # which ends whatever the group left running there
            bench.server.start()
            await bench.tidy(keep_shared=False)
        verb, now = "FAILED after" if name in failed else "took", time.monotonic()
        so_far = f"{(now - first) / 60:.1f} minutes so far"
        print(f"{name} {verb} {now - began:.0f} s; {so_far}", file=sys.stderr, flush=True)
    return failed


def main(
    groups: Annotated[list[str] | None, typer.Argument(help=f"Of: {', '.join(GROUPS)}.")] = None,
    parts: Annotated[int, typer.Option(min=100_000, help="Rows in the main tables.")] = FULL_SIZE,
    runs: Annotated[int, typer.Option(min=1, help="Rounds behind each ratio.")] = _RUNS,
    publish: Annotated[bool, typer.Option(help="Put these groups' results in docs/.")] = False,
    release: Annotated[str, typer.Option(help="The git ref for `releases`.")] = LAST_RELEASE,
) -> None:
    if {*(groups or [])} - {*GROUPS}:
        raise typer.BadParameter(f"choose from {', '.join(GROUPS)}")
    if parts % 100_000:
        raise typer.BadParameter("--parts must be a multiple of 100000")
    if publish and (parts != FULL_SIZE or runs < _RUNS):
        raise typer.BadParameter(f"published figures need {FULL_SIZE} parts and {_RUNS} runs")
    folder = ROOT / ("docs/design" if publish else "build")
    folder.mkdir(exist_ok=True)
    if not (folder / "benchmarks.md").exists():
        (folder / "benchmarks.md").write_text(page.EMPTY)
    names = [name for name in GROUPS if not groups or name in groups]
    with Server(SERVER_SETTINGS) as server:
        failed = asyncio.run(_run(Bench(server, parts, runs, folder, release), names))
    if failed:
        sys.exit(f"These groups failed, and their rows were not replaced: {' '.join(failed)}")


typer.run(main)
