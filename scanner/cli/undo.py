"""`scanner undo`."""

import shlex
import sys
from datetime import datetime
from typing import Annotated

import typer

from scanner.cli import moments
from scanner.cli.command import Since, installed, paced
from scanner.errors import ScannerError
from scanner.plan.binding import Binding
from scanner.runner.runner import Runner
from scanner.runner.undo import UndoFailed, choose_undone, undo_writes, undoable
from scanner.settings import Settings
from scanner.store.page import database_time
from scanner.wording import change_words, counted, printable


@paced()
async def undo(
    settings: Settings,
    source: Annotated[str | None, typer.Option(metavar="NAME", help="The declared entry.")] = None,
    since: Since = None,
    id: Annotated[
        int | None, typer.Option("--id", min=1, max=2**62, help="One entry of `history`.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list.")] = False,
) -> int:
    """Pause a declared entry, and take its writes back."""
    if bool(since) == bool(id) or not (id or source):
        raise ScannerError("give --source NAME with --since WHEN, or give --id N")
    async with installed(settings) as (db, bindings):
        async with db.transaction(read_only=True) as tx:
            start = moments.since(since, await database_time(tx)) if since else None
            chosen = await choose_undone(tx, bindings, source, id)
        runner, whole = Runner.to_the_end(settings, db), True
        for binding, name in chosen:
            try:
                whole &= await _undo(runner, binding, name, since=start, id=id, dry_run=dry_run)
            except UndoFailed as error:
                if not binding.tenant:
                    raise
                print(printable(f"{binding.name}/{name}: {error}"), file=sys.stderr)
                whole = False
    if not dry_run:
        only = (
            f" --schema {shlex.quote(binding.schema)}" if binding.schema and not chosen[1:] else ""
        )
        print(
            printable(f"It stays paused until `scanner resume --source {name}{only}`."),
            file=sys.stderr,
        )
    return 0 if whole else 1


async def _undo(
    runner: Runner,
    binding: Binding,
    name: str,
    *,
    since: datetime | None,
    id: int | None,
    dry_run: bool,
) -> bool:
    """Says whether no write was left."""
    entry, restored, left = undoable(binding, name), 0, 0
    async for write, reason in undo_writes(
        runner, binding, entry, since=since, id=id, dry_run=dry_run
    ):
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
