"""Scores discovery on each application, clean and drifted, and prints a table."""

import asyncio
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Annotated

import asyncpg
import typer

from benchmarks.applications.catalog import APPLICATIONS, Application
from benchmarks.applications.databases import CACHE, Databases
from benchmarks.applications.drift import damage
from benchmarks.applications.score import Score, discover, judge
from benchmarks.applications.truth import truths, verify
from scanner.demo.server import Server


async def _measure(databases: Databases, application: Application) -> dict[str, Score]:
    listed, urls, connections, scores = truths(application.name), {}, {}, {}
    async with AsyncExitStack() as stack:
        for data in ("clean", "drifted"):
            urls[data] = databases.restore(application, f"{application.name}_{data}")
            connections[data] = await asyncpg.connect(urls[data])
            stack.push_async_callback(connections[data].close)
        clean, drifted = connections.values()
        await verify(clean, listed)
        for truth in listed:
            if truth.damage:
                await damage(drifted, truth)
        await drifted.execute("analyze")
        for data, examined in connections.items():
            claims, seconds = discover(urls[data], databases.server.folder)
            scores[data] = await judge(claims, seconds, listed, clean, examined)
    return scores


def main(
    names: Annotated[
        list[str] | None, typer.Argument(help=f"Of: {', '.join(APPLICATIONS)}.")
    ] = None,
    held_out: Annotated[bool, typer.Option(help="Add those that are kept out of tuning.")] = False,
    cache: Annotated[Path, typer.Option(help="Holds the applications and their dumps.")] = CACHE,
) -> None:
    if {*(names or [])} - {*APPLICATIONS}:
        raise typer.BadParameter(f"choose from {', '.join(APPLICATIONS)}")
    chosen = [
        application
        for name, application in APPLICATIONS.items()
        if name in (names or []) or (held_out if application.held_out else not names)
    ]
    notes = []
    print("| Application | Data | Columns in the families | Found | Claims | False | Seconds |")
    print("|---|---|---|---|---|---|---|", flush=True)
    with Server() as server:
        databases = Databases(server, cache)
        for application in chosen:
            label = application.name + (" (held out)" if application.held_out else "")
            for data, score in asyncio.run(_measure(databases, application)).items():
                print(
                    f"| {label} | {data} | {score.in_family} | {score.found} | {score.claims} "
                    f"| {score.false} | {score.seconds:.1f} |",
                    flush=True,
                )
                notes += [f"{application.name}, {data}: {note}" for note in score.notes]
    print("", *notes, sep="\n")


typer.run(main)
