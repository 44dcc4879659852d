"""Runs django-machina beside a daemon that writes, with and without `careful`, and judges it."""

import asyncio
from collections import Counter
from pathlib import Path
from typing import Annotated

import asyncpg
import typer

from benchmarks.applications.careful.oracle import Fate, Kind
from benchmarks.applications.careful.trial import Outcome, Setting, Trial
from benchmarks.applications.catalog import APPLICATIONS
from benchmarks.applications.databases import CACHE, Databases
from benchmarks.applications.score import PROFILE, discover, judge
from benchmarks.applications.truth import truths, verify
from scanner.demo.server import Server

_HEAD = """
| Profile | Requests | Wrong writes | Planted | Mended | Overwritten | Own drift | Left wrong |
|---|---|---|---|---|---|---|---|"""
_EXAMPLES = 5  # of one run's wrong writes, and of what it left wrong


async def _prepare(databases: Databases, seconds: int) -> Trial:
    """Discovers the profile on undamaged data, and prints which of its claims are false."""
    application, folder = APPLICATIONS["machina"], databases.server.folder
    listed, url = truths(application.name), databases.restore(application, "forum")
    claims = [claim for claim in discover(url, folder).claims if claim.sure]
    clean = await asyncpg.connect(url)
    await verify(clean, listed)
    score = await judge(claims, listed, clean, clean)
    await clean.close()
    print(f"Discovery is sure of {score.sure} columns, {score.false} of them falsely.")
    for note in score.notes:
        print(note)

    discovered = (folder / PROFILE).read_text()
    return Trial(databases, application, listed, claims, discovered, seconds)


def _print_row(setting: Setting, outcome: Outcome) -> list[str]:
    """Gives a line for each kind of thing that went wrong, with examples."""
    oracle = outcome.oracle
    judged = [(write, oracle.kind_of(write)) for write in oracle.writes]
    wrong = [(write, kind) for write, kind in judged if kind.is_wrong]
    kinds, fates = Counter(kind for _, kind in judged), Counter(oracle.fates().values())
    figures = (
        *(setting, len(oracle.requests), f"{len(wrong)} of {len(judged)}"),
        *(fates.total(), fates[Fate.MENDED], fates[Fate.OVERWRITTEN]),
        *(kinds[Kind.OWN], len(outcome.left_wrong)),
    )
    print("|", " | ".join(map(str, figures)), "|", flush=True)
    faults = [f"{count} {kind.value}" for kind, count in kinds.items() if kind.is_wrong]
    for write, kind in wrong[:_EXAMPLES]:
        faults.append(f"{write.cell}, {write.before} to {write.after}: {kind.value}")
    faults += [f"{cell} is left wrong" for cell in outcome.left_wrong[:_EXAMPLES]]
    faults += [f"paused {reason}" for reason in outcome.pauses]
    return [f"{setting}: {fault}" for fault in faults]


async def _measure(databases: Databases, seconds: int, control: bool) -> bool:
    """Whether the careful runs were faultless."""
    trial, notes, passed = await _prepare(databases, seconds), [], True
    print(_HEAD, flush=True)
    for careful in (True, False) if control else (True,):
        for watch in (False, True):
            setting = Setting(careful, watch)
            faults = _print_row(setting, await trial.run(setting))
            notes += faults
            if careful and faults:
                passed = False
    print("", *notes, sep="\n")
    return passed


def main(
    seconds: Annotated[int, typer.Option(min=1, help="How long each run's load lasts.")] = 20,
    control: Annotated[bool, typer.Option(help="Also run without `careful`.")] = True,
    cache: Annotated[Path, typer.Option(help="Holds the application and its dump.")] = CACHE,
) -> None:
    with Server() as server:
        passed = asyncio.run(_measure(Databases(server, cache), seconds, control))
    raise typer.Exit(0 if passed else 1)


typer.run(main)
