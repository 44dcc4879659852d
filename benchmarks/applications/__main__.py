"""Scores discovery on each application, in each state of its data, and prints a table."""

import asyncio
from contextlib import AsyncExitStack
from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

import asyncpg
import typer

from benchmarks.applications.catalog import APPLICATIONS, Application
from benchmarks.applications.databases import CACHE, Databases
from benchmarks.applications.drift import damage
from benchmarks.applications.keyless import drop_foreign_keys
from benchmarks.applications.score import Score, discover, judge, judge_references, rows_to_write
from benchmarks.applications.truth import references, truths, verify
from scanner.demo.server import Server

_SHOWN = 3
_HEAD = """\
| Application | Data | Derived columns found | Sure claims false | Possible claims false \
| References found | Sure ones false | Possible ones false | Right rows to write | Seconds |
|---|---|---|---|---|---|---|---|---|---|"""


class Data(StrEnum):
    CLEAN = auto()
    DRIFTED = auto()
    KEYLESS = auto()


def _cells(score: Score) -> list[str]:
    return [
        f"{score.found} of {score.listed}",
        f"{score.false} of {score.sure}",
        f"{score.false_possible} of {score.possible}",
    ]


async def _measure(databases: Databases, application: Application, data: Data) -> list[str]:
    """Prints its row, and gives the notes."""
    name, folder, drifted = application.name, databases.server.folder, data is Data.DRIFTED
    listed, referring = truths(name), references(name)
    url = databases.restore(application, f"{name}_{data}")
    async with AsyncExitStack() as stack:
        clean = await asyncpg.connect(databases.server.url(f"{name}_clean"))
        stack.push_async_callback(clean.close)
        examined = await asyncpg.connect(url)
        stack.push_async_callback(examined.close)
        await verify(examined, listed, referring or [])
        for truth in (truth for truth in listed if drifted and truth.damage):
            await damage(examined, truth)
        if data is Data.KEYLESS:
            referring = [*(referring or []), *await drop_foreign_keys(examined)]
        await examined.execute("analyze")
        found = discover(url, folder)
        score = await judge(found.claims, listed, clean, examined)
        of_references = await judge_references(found.references, referring or [], examined)
    cells, notes = _cells(score), score.notes
    if referring is None:
        cells += ["-"] * 3
    else:
        cells, notes = cells + _cells(of_references), notes + of_references.notes
    rows = [] if drifted else rows_to_write(url, folder)
    notes += [f"WOULD WRITE {row}" for row in rows[:_SHOWN]]
    cells += ["-" if drifted else str(len(rows)), f"{found.seconds:.1f}"]
    print(f"| {' | '.join([name, data, *cells])} |", flush=True)
    return [f"{name}, {data}: {note}" for note in notes]


def main(
    names: Annotated[
        list[str] | None, typer.Argument(help=f"Of: {', '.join(APPLICATIONS)}.")
    ] = None,
    drifted: Annotated[bool, typer.Option(help="Also with a tenth of each value damaged.")] = True,
    keyless: Annotated[bool, typer.Option(help="Also with no foreign keys.")] = False,
    cache: Annotated[Path, typer.Option(help="Holds the applications and their dumps.")] = CACHE,
) -> None:
    if {*(names or [])} - {*APPLICATIONS}:
        raise typer.BadParameter(f"choose from {', '.join(APPLICATIONS)}")
    notes, wanted = [], {Data.CLEAN: True, Data.DRIFTED: drifted, Data.KEYLESS: keyless}
    print(_HEAD, flush=True)
    with Server() as server:
        databases = Databases(server, cache)
        for name in names or APPLICATIONS:
            for data in filter(wanted.get, wanted):
                notes += asyncio.run(_measure(databases, APPLICATIONS[name], data))
    print("", *notes, sep="\n")


typer.run(main)
