"""`scanner demo`."""

import asyncio
import signal
from typing import Annotated

import typer
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from scanner.demo.server import Server
from scanner.demo.stage import Scene, Stage
from scanner.demo.story import play


def demo(
    keep: Annotated[bool, typer.Option("--keep", help="Go on running afterwards.")] = False,
) -> None:
    """Watch the daemon repair a damaged application, on a throwaway PostgreSQL."""
    # However it is ended, the demo stops its server and removes its folder.
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` has it ignored
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    console = Console(markup=False, highlight=False)
    console.print("Starting a throwaway PostgreSQL.")
    with Server() as server, Live(console=console, transient=True) as live:
        asyncio.run(_run(server, live, keep))


async def _run(server: Server, live: Live, keep: bool) -> None:
    def say(line: str) -> None:
        live.console.print(line, soft_wrap=True)

    async with Stage(server, lambda scene: live.update(_picture(scene))) as stage:
        await play(stage, say, keep)


def _picture(scene: Scene) -> Group:
    status = scene.status
    sources = Table("source", "sweep", "cursor", "examined", "finished", box=None, pad_edge=False)
    for source in status.sources:
        bar = ProgressBar(1, source.progress_ratio, width=24)
        cursor = (source.cursor_id or "")[:8]
        sources.add_row(source.source, bar, cursor, f"{source.examined:,}", str(source.sweep))
    jobs = Table("repairs", "waiting", "done", box=None, pad_edge=False)
    for reason, counts in scene.jobs.items():
        jobs.add_row(reason, *map(str, counts))
    backlog = (
        f"retries {status.retries.count}   catalog scopes {status.catalog.pending_scopes}   "
        f"rollovers due {status.rollover.due if status.rollover else 0}"
    )
    return Group("", sources, "", jobs, "", backlog)
