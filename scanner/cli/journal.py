"""`scanner history` and `scanner undo`."""

import json
import shlex
import sys
from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from scanner.cli import moments
from scanner.cli.command import Owners, Sources, command, installed, paced
from scanner.errors import ScannerError
from scanner.plan.binding import Binding
from scanner.profile.schemas import state_name
from scanner.runner.runner import Runner
from scanner.runner.source_option import choose_sources
from scanner.runner.undo import UndoFailed, undo_writes, undoable
from scanner.settings import Settings
from scanner.store import journal
from scanner.store.journal import Values
from scanner.store.page import database_time
from scanner.wording import ascii_json, counted, key_words, printable, value_words

Since = Annotated[
    str | None,
    typer.Option(metavar="WHEN", help="A duration such as 2h, or a timestamp (UTC by default)."),
]


@command()
async def history(
    settings: Settings,
    source: Sources = None,
    owner: Owners = None,
    since: Since = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="At most this many.")] = 100,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line an entry.")] = False,
) -> None:
    """List what was written, and whose repair was requested, newest first."""
    async with (
        installed(settings, working=False) as (db, bindings),
        db.transaction(read_only=True) as tx,
    ):
        sources = [(binding.name, name) for binding, name in choose_sources(bindings, source or [])]
        start = moments.since(since, await database_time(tx)) if since else None
        # The journal has a key as its type writes it, and a UUID is often pasted in upper case.
        owners = owner and [*owner, *(text.strip().lower() for text in owner if "-" in text)]
        lines = await journal.history(tx, sources, limit, owners=owners or None, since=start)
    in_place = {b.name for b in bindings if b.profile.repair and b.profile.repair.in_place}
    for line in lines:
        print(ascii_json(line) if as_json else _entry_line(json.loads(line), in_place))
    if not lines:
        print("The journal has no such entries.", file=sys.stderr)


def _entry_line(entry: dict[str, Any], in_place: set[str]) -> str:
    at = datetime.fromisoformat(entry["at"]).astimezone(UTC)
    if entry["action"] == "request":
        detail = entry["detail"]
        words = entry["owner"] + ("" if detail is None else f": {detail}")
    else:
        words = _change(entry["key"], entry["before"] or {}, entry["after"] or {})
    label = f"{state_name(entry['profile'], entry.get('schema'))}/{entry['source']}"
    parts = [str(entry["id"]), f"{at:%Y-%m-%dT%H:%M:%SZ}", label]
    repaired = entry["action"] == "request" and entry["profile"] in in_place
    parts += ["repaired" if repaired else entry["action"], words]
    parts += filter(None, (entry["outcome"], "undone" * entry["undone"]))
    return "\t".join(map(printable, parts))


def _change(key: Values, before: Values, after: Values) -> str:
    if before and after:
        pairs = (f"{n} {value_words(before[n])} -> {value_words(new)}" for n, new in after.items())
        return f"{key_words(key)}: {'; '.join(pairs)}"
    rest = {name: value for name, value in (before or after).items() if name not in key}
    return key_words(key) + (f": {key_words(rest)}" if rest else "")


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
        chosen = choose_sources(bindings, [source] if source else [])
        async with db.transaction(read_only=True) as tx:
            start = moments.since(since, await database_time(tx)) if since else None
            if id:
                holders = {b: await journal.source_of(tx, b.name, id) for b in bindings}
                chosen = [(b, name) for b, name in chosen if holders[b] == name]
        if not chosen:
            raise ScannerError(f"the journal has no entry {id} of {source or 'these profiles'}")
        if len({binding.profile.name for binding, _ in chosen}) > 1:
            raise ScannerError(f"several profiles have a source {source}: pick one with --profile")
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
        restored, left = restored + (not reason), left + bool(reason)
        done = "left" if reason else "would undo" if dry_run else "undone"
        words = _change(write.key, write.before, write.after) + f" ({reason})" * bool(reason)
        parts = (str(write.id), done, write.action, words, *filter(None, [binding.schema]))
        print("\t".join(map(printable, parts)))
    label, verb = printable(f"{binding.name}/{name}"), "would be " * dry_run
    print(
        f"{label}: {counted(restored, 'write')} {verb}undone, {left:,} {verb}left", file=sys.stderr
    )
    return not left
