"""Taking declared entries' writes back: one entry's, every entry's, or a plan's."""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing, closing
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from scanner.db.scratch import Scratch
from scanner.db.transaction import Transaction
from scanner.errors import ScannerError
from scanner.lanes.undo import UndoLane
from scanner.plan.binding import Binding
from scanner.plan_file.reading import Part, Plan
from scanner.profile.rules import Rule, writes_nothing
from scanner.profile.sources import Derived
from scanner.runner.plan_parts import place_parts
from scanner.runner.runner import Runner
from scanner.runner.source_option import choose_sources
from scanner.store import journal
from scanner.store.journal import Entry
from scanner.store.page import Status
from scanner.store.pauses import set_paused


class UndoFailed(ScannerError):
    exit_code = 1


@dataclass(frozen=True)
class Undo:
    """Which writes of one entry are to be taken back."""

    binding: Binding
    entry: Derived
    since: datetime | None = None
    id: int | None = None
    chosen: Callable[[Entry], bool] | None = None


async def undos_of_source(
    tx: Transaction,
    bindings: Sequence[Binding],
    source: str | None,
    since: datetime | None,
    id: int | None,
) -> list[Undo]:
    """For the source of that name or of that journal entry, in one profile or in its tenants."""
    chosen = choose_sources(bindings, [source] if source else [])
    if id:
        holders = {binding: await journal.source_of(tx, binding.name, id) for binding in bindings}
        chosen = [(binding, name) for binding, name in chosen if holders[binding] == name]
    if not chosen:
        raise ScannerError(f"the journal has no entry {id} of {source or 'these profiles'}")
    if len({binding.profile.name for binding, _ in chosen}) > 1:
        raise ScannerError(f"several profiles have a source {source}: pick one with --profile")
    return [Undo(binding, _undoable(binding, name), since, id) for binding, name in chosen]


async def undos_of_all(
    runner: Runner, bindings: Sequence[Binding], since: datetime | None
) -> list[Undo]:
    """For each entry that writes or has written, in the reverse of the order that sweeps take."""
    undos = [
        Undo(binding, source, since)
        for binding in bindings
        for source in reversed(binding.sources)
        if isinstance(source, Derived)
    ]
    return [u for u in undos if u.entry.action == "write" or await _has_writes(runner, u)]


async def undos_of_plan(
    runner: Runner, plan: Plan, bindings: Sequence[Binding], *, narrowed: bool
) -> list[Undo]:
    """For each entry that the plan has written. The definitions may have changed since."""
    placed = await place_parts(runner.db, plan, bindings, narrowed=narrowed)
    undos = [
        Undo(binding, _undoable(binding, source.name), chosen=partial(_is_planned, plan, part))
        for binding, source, part in reversed(placed)
    ]
    return [undo for undo in undos if await _has_writes(runner, undo)]


async def pause_all(runner: Runner, undos: Sequence[Undo]) -> None:
    """Otherwise the next sweep would write it all again."""
    for undo in undos:
        await set_paused(runner.db, [undo.binding.name], True, undo.entry.name, "undo")


async def undo_writes(
    runner: Runner, undo: Undo, *, dry_run: bool
) -> AsyncGenerator[tuple[Entry, str | None], None]:
    """Gives each write, with the reason that it was left alone, or None if it was taken back."""
    with closing(Scratch()) as scratch:
        lane = UndoLane(
            runner.db,
            undo.binding,
            entry=undo.entry,
            scratch=scratch,
            before_id=undo.id + 1 if undo.id else 2**63 - 1,
            from_id=undo.id or 0,
            since=undo.since,
            chosen=undo.chosen,
            dry_run=dry_run,
        )
        async for result in runner.pages(lane):
            for outcome in result.outcomes:
                yield outcome
    if result.status is not Status.IDLE:
        raise UndoFailed(f"the undo stopped: {result.error}. Run it again to go on")


def _undoable(binding: Binding, source: str) -> Derived:
    entry = binding.profile.all_sources.get(source)
    if isinstance(entry, Rule):
        raise ScannerError(f"{writes_nothing(source)}, so there is nothing to undo")
    if not isinstance(entry, Derived):
        raise ScannerError(f"{source} is no [[derived]] entry, and only their writes can be undone")
    return entry


def _is_planned(plan: Plan, part: Part, write: Entry) -> bool:
    """The files that a plan is split into share its id, so the row must be in this one."""
    return write.plan == plan.header.id and part.has(write.key)


async def _has_writes(runner: Runner, undo: Undo) -> bool:
    async with aclosing(undo_writes(runner, undo, dry_run=True)) as writes:
        return await anext(writes, None) is not None
