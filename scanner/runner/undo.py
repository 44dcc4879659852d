"""Taking a declared entry's writes back."""

from collections.abc import AsyncIterator, Sequence
from contextlib import closing
from datetime import datetime

from scanner.db.scratch import Scratch
from scanner.db.transaction import Transaction
from scanner.errors import ScannerError
from scanner.lanes.undo import UndoLane
from scanner.plan.binding import Binding
from scanner.profile.sources import Derived
from scanner.runner.runner import Runner
from scanner.runner.source_option import choose_sources
from scanner.store import journal
from scanner.store.journal import Entry
from scanner.store.page import Status
from scanner.store.pauses import set_paused


class UndoFailed(ScannerError):
    exit_code = 1


async def choose_undone(
    tx: Transaction, bindings: Sequence[Binding], source: str | None, id: int | None
) -> list[tuple[Binding, str]]:
    """The source of that name or of that journal entry, in one profile or in its tenants."""
    chosen = choose_sources(bindings, [source] if source else [])
    if id:
        holders = {binding: await journal.source_of(tx, binding.name, id) for binding in bindings}
        chosen = [(binding, name) for binding, name in chosen if holders[binding] == name]
    if not chosen:
        raise ScannerError(f"the journal has no entry {id} of {source or 'these profiles'}")
    if len({binding.profile.name for binding, _ in chosen}) > 1:
        raise ScannerError(f"several profiles have a source {source}: pick one with --profile")
    return chosen


def undoable(binding: Binding, source: str) -> Derived:
    entry = binding.profile.all_sources.get(source)
    if not isinstance(entry, Derived):
        raise ScannerError(f"{source} is no [[derived]] entry, and only their writes can be undone")
    return entry


async def undo_writes(
    runner: Runner,
    binding: Binding,
    entry: Derived,
    *,
    since: datetime | None,
    id: int | None,
    dry_run: bool,
) -> AsyncIterator[tuple[Entry, str | None]]:
    """Gives each write, with the reason that it was left alone, or None if it was taken back."""
    if not dry_run:
        # Otherwise the next sweep would write it all again.
        await set_paused(runner.db, [binding.name], True, entry.name, "undo")
    with closing(Scratch()) as scratch:
        lane = UndoLane(
            runner.db,
            binding,
            entry=entry,
            scratch=scratch,
            before_id=id + 1 if id else 2**63 - 1,
            from_id=id or 0,
            since=since,
            dry_run=dry_run,
        )
        async for result in runner.pages(lane):
            for outcome in result.outcomes:
                yield outcome
    if result.status is not Status.IDLE:
        raise UndoFailed(f"the undo stopped: {result.error}. Run it again to go on")
