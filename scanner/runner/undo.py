"""Taking a declared entry's writes back."""

from collections.abc import AsyncIterator
from datetime import datetime

from scanner.errors import ScannerError
from scanner.lanes.undo import UndoLane
from scanner.plan.binding import Binding
from scanner.profile.sources import Derived
from scanner.runner.runner import Runner
from scanner.store.journal import Entry
from scanner.store.page import Status
from scanner.store.pauses import set_paused


class UndoFailed(ScannerError):
    exit_code = 1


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
    lane = UndoLane(
        runner.db,
        binding,
        entry=entry,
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
