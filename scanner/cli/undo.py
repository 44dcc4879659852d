"""`scanner undo`."""

import shlex
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from scanner.cli import moments
from scanner.cli.command import Since, installed, paced
from scanner.errors import ScannerError
from scanner.plan_file.reading import read_plan
from scanner.runner.runner import Runner
from scanner.runner.undo import (
    Undo,
    UndoFailed,
    pause_all,
    undo_writes,
    undos_of_all,
    undos_of_plan,
    undos_of_source,
)
from scanner.settings import Settings
from scanner.store.page import database_time
from scanner.wording import change_words, counted, printable

_FORMS = ({"source", "since"}, {"id"}, {"source", "id"}, {"all", "since"}, {"plan"})


@paced()
async def undo(
    settings: Settings,
    source: Annotated[str | None, typer.Option(metavar="NAME", help="The declared entry.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every declared entry.")] = False,
    since: Since = None,
    id: Annotated[
        int | None, typer.Option("--id", min=1, max=2**62, help="One entry of `history`.")
    ] = None,
    file: Annotated[
        Path | None, typer.Option("--plan", metavar="FILE", help="What this plan has written.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list.")] = False,
) -> int:
    """Pause declared entries, and take their writes back."""
    given = {"source": source, "all": every, "since": since, "id": id, "plan": file}
    if {name for name, value in given.items() if value} not in _FORMS:
        raise ScannerError(
            "give --source NAME with --since WHEN, or give --id N, "
            "or --all with --since WHEN, or --plan FILE"
        )
    with read_plan(file) if file else nullcontext() as plan:
        async with installed(settings) as (db, bindings):
            runner = Runner.to_the_end(settings, db)
            async with db.transaction(read_only=True) as tx:
                start = moments.since(since, await database_time(tx)) if since else None
            if plan:
                undos = await undos_of_plan(runner, plan, bindings, narrowed=bool(settings.schemas))
            elif every:
                undos = await undos_of_all(runner, bindings, start)
            else:
                async with db.transaction(read_only=True) as tx:
                    undos = await undos_of_source(tx, bindings, source, start, id)
            whole = await _undo_all(runner, undos, dry_run)
    if not undos:
        print("The journal has no such writes to take back.", file=sys.stderr)
    elif not dry_run:
        print(printable(_how_to_resume(undos)), file=sys.stderr)
    return 0 if whole else 1


def _how_to_resume(undos: Sequence[Undo]) -> str:
    names = dict.fromkeys(each.entry.name for each in undos)
    flags = [f"--source {name}" for name in names]
    schema, *others = {each.binding.schema for each in undos}
    if schema and not others:
        flags.append(f"--schema {shlex.quote(schema)}")
    subject = "It stays" if len(names) == 1 else "They stay"
    return f"{subject} paused until `scanner resume {' '.join(flags)}`."


async def _undo_all(runner: Runner, undos: Sequence[Undo], dry_run: bool) -> bool:
    """Says whether no write was left. An undo that fails stops no other."""
    if not dry_run:
        await pause_all(runner, undos)
    whole = True
    for each in undos:
        try:
            whole &= await _undo(runner, each, dry_run)
        except UndoFailed as error:
            if not (each.binding.tenant or undos[1:]):
                raise
            print(printable(f"{each.binding.name}/{each.entry.name}: {error}"), file=sys.stderr)
            whole = False
    return whole


async def _undo(runner: Runner, chosen: Undo, dry_run: bool) -> bool:
    binding, name, restored, left = chosen.binding, chosen.entry.name, 0, 0
    async for write, reason in undo_writes(runner, chosen, dry_run=dry_run):
        words = change_words(write.key, write.before, write.after)
        if reason:
            left += 1
            done, words = "left", f"{words} ({reason})"
        else:
            restored += 1
            done = "would undo" if dry_run else "undone"
        parts = (str(write.id), done, write.action, words, *filter(None, [binding.schema]))
        print("\t".join(map(printable, parts)))
    label, verb = printable(f"{binding.name}/{name}"), "would be " if dry_run else ""
    print(
        f"{label}: {counted(restored, 'write')} {verb}undone, {left:,} {verb}left", file=sys.stderr
    )
    return not left
