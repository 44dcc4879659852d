"""The undo page: take back the next of a source's writes, newest first."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from scanner.db.failures import TooSlow
from scanner.db.isolation import Failure, Isolation
from scanner.db.scratch import Scratch
from scanner.delivery.taking_back import TakingBack, Write
from scanner.delivery.undoing import RowState
from scanner.delivery.writes import MOST_ROWS, setting
from scanner.lanes.lane import Lane, Sizes
from scanner.lanes.result import Result
from scanner.profile.sources import Derived
from scanner.store import activity, doubts, journal
from scanner.store.journal import Entry, Values
from scanner.store.page import Page, Status, Stop, open_page

# Each entry, with the reason that it was left alone; None if it was taken back.
Outcomes = Sequence[tuple[Entry, str | None]]
_LARGE = 64 * 1024  # bytes on disk, from which an entry gets a page to itself
_TOO_SLOW = "it took too long; run again with a longer --statement-timeout"


@dataclass(frozen=True)
class UndoResult(Result):
    outcomes: Outcomes = ()


class _Later(NamedTuple):
    """What has become of a row's later writes, which were looked at first."""

    left: bool  # then its older ones stay too, even if they wrote the same value
    held: Values | None  # in a dry run: what the row would hold by now. None if it would be gone


class _SlowBatch(Exception):
    """Rolls back a page that ran out of time, since any of its entries may be the cause."""


@dataclass(eq=False, kw_only=True)
class UndoLane(Lane[UndoResult]):
    entry: Derived
    scratch: Scratch  # for each row's `_Later`
    before_id: int  # the entries that are left have lower ids than this
    from_id: int = 0
    since: datetime | None = None
    chosen: Callable[[Entry], bool] | None = None  # takes back only the writes that it passes
    dry_run: bool = False
    _singly_from: float = math.inf  # entries from this id up get a page each

    kind, result = "undo", UndoResult

    async def work(self, sizes: Sizes, now: datetime | None) -> UndoResult:
        size = 1 if self.before_id > self._singly_from else min(sizes(None), MOST_ROWS)
        name = self.entry.name
        try:
            async with open_page(self.db, self.binding, now, pausable=False) as page:
                if not self.dry_run:
                    await page.lock_delivery()
                    await page.fetch(setting(self.binding.name, self.entry))
                if not (batch := self._next_batch(await self._read(page, size))):
                    raise Stop(Status.IDLE)
                writes = [write for write in batch if all(map(self._is_wanted, write))]
                outcomes = await self._undo_all(page, writes) if writes else []
                if not self.dry_run:
                    _record(page, name, [entry for entry, why in outcomes if not why])
        except _SlowBatch:
            self._singly_from = batch[-1][-1].id
            return await self.work(sizes, now)
        self.before_id = batch[-1][-1].id
        self._remember(outcomes)
        return UndoResult(Status.OK, size, sum(map(len, batch)), outcomes=outcomes)

    async def _read(self, page: Page, size: int) -> list[Write]:
        """The next entries, and the rest of the group that they begin or end in."""
        name = self.entry.name
        if self.from_id and self.before_id == self.from_id + 1:
            self.from_id, last = await journal.ends_of_group(page, name, self.from_id)
            self.before_id = last + 1
        entries = await journal.entries_before(page, name, self.before_id, size)
        writes = _as_writes(entries)
        if writes and (group := entries[-1].group) and len(writes[-1]) < group.writes:
            lacking = group.writes - len(writes[-1])
            rest = await journal.entries_before(page, name, entries[-1].id, lacking)
            writes[-1] = _as_writes([*writes[-1], *rest])[0]
        return writes

    def _next_batch(self, writes: Sequence[Write]) -> list[Write]:
        """Those that were asked for, up to a large one or one that writes a row a second time."""
        batch: list[Write] = []
        rows: set[str] = set()
        for write in writes:
            first, its_rows = write[0], {*map(_row, write), *_groups(write)}
            if first.id < self.from_id or (self.since and first.at < self.since):
                break
            if any(entry.stored_bytes >= _LARGE for entry in write):
                return batch or [write]
            if first.action != "request" and its_rows & rows:
                break
            rows |= its_rows
            batch.append(write)
        return batch

    def _is_wanted(self, entry: Entry) -> bool:
        standing = entry.action != "request" and not entry.undone
        return standing and (not self.chosen or self.chosen(entry))

    async def _undo_all(self, page: Page, writes: Sequence[Write]) -> Outcomes:
        entries = [entry for write in writes for entry in write]
        try:
            async with page.tx.savepoint():
                whole = {e.id: e for e in await journal.with_values(page, self.entry.name, entries)}
        except TooSlow:
            if writes[1:]:
                raise _SlowBatch from None
            return [(entry, _TOO_SLOW) for entry in entries]
        writes = [
            kept for write in writes if (kept := [whole[e.id] for e in write if e.id in whole])
        ]
        taking = await TakingBack.of(page, self.entry.name, writes, self._why_not, self.dry_run)
        answers = await Isolation(page.tx).run([range(len(writes))], taking.attempt)
        outcomes: list[tuple[Entry, str | None]] = []
        for n, write in enumerate(writes):
            why = answers[n]
            if isinstance(why, Failure):
                if why.slow and writes[1:]:
                    raise _SlowBatch
                why = _TOO_SLOW if why.slow else why.error
            outcomes += [(entry, why) for entry in write]
        return outcomes

    def _remember(self, outcomes: Outcomes) -> None:
        rows = {}
        for entry, reason in outcomes:
            if reason:
                rows[_row(entry)] = _Later(left=True, held=None)
            elif self.dry_run and entry.action == "insert":
                rows[_row(entry)] = _Later(left=False, held=None)
            elif self.dry_run:
                later = self._later(entry)
                held = later.held if later and later.held else {}
                rows[_row(entry)] = _Later(left=False, held=held | entry.before)
            if self.dry_run and not reason and entry.action != "update":
                rows |= dict.fromkeys(_groups([entry]), _Later(left=False, held=None))
        self.scratch.update(rows)

    def _later(self, entry: Entry) -> _Later | None:
        fields = self.scratch.get(_row(entry))
        return _Later(*fields) if fields else None

    def _why_not(self, entry: Entry, state: RowState) -> str | None:
        later, present, changed = self._later(entry), state.present, state.changed
        if later and later.left:
            return "a later write of this row was left"
        if later:
            held = later.held
            present = held is not None
            changed = [name for name in changed or [] if name not in (held or {})]
            changed += [
                n for n, value in entry.after.items() if (held or {}).get(n, value) != value
            ]
        resized = entry.group and state.group_rows not in (None, entry.group.rows)
        # In a dry run, the group still has what its later inserts and deletes have made of it.
        if resized and not self.scratch.get(_groups([entry])[0]):
            return "its group has gained or lost rows since"
        if entry.action == "delete":
            return "a row has this key again" if present else None
        if not present:
            return "the row has been deleted since"
        if changed is None:
            return "the application holds the row's lock; try again"
        if changed:
            return f"{', '.join(changed)} changed since"
        return "other rows would be deleted with it" if state.has_children else None


def _record(page: Page, source: str, undone: Sequence[Entry]) -> None:
    if undone:
        ids = [entry.id for entry in undone]
        journal.mark_undone(page, source, ids)
        activity.undo(page, source, ids)
        doubts.after_undo(page, source, {entry.relation for entry in undone})


def _row(entry: Entry) -> str:
    return json.dumps([entry.relation, entry.key])


def _groups(write: Write) -> list[str]:
    return [json.dumps([entry.relation, entry.group.values]) for entry in write[:1] if entry.group]


def _as_writes(entries: Sequence[Entry]) -> list[Write]:
    def its_write(entry: Entry) -> object:
        return (entry.at, entry.group) if entry.group else entry.id

    return [list(write) for _, write in groupby(entries, its_write)]
