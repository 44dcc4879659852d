"""The undo page: take back the next of a source's writes, newest first."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from scanner.db.failures import RECORDED, TooSlow, describe
from scanner.db.isolation import Failure, Isolation
from scanner.db.scratch import Scratch
from scanner.delivery.undoing import RowState, Undoing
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
                read = await journal.entries_before(page, name, self.before_id, size)
                if not (batch := self._next_batch(read)):
                    raise Stop(Status.IDLE)
                writes = [e for e in batch if e.action != "request" and not e.undone]
                writes = list(filter(self.chosen, writes)) if self.chosen else writes
                outcomes = await self._undo_all(page, writes) if writes else []
                if not self.dry_run:
                    _record(page, name, [entry for entry, why in outcomes if not why])
        except _SlowBatch:
            self._singly_from = batch[-1].id
            return await self.work(sizes, now)
        self.before_id = batch[-1].id
        self._remember(outcomes)
        return UndoResult(Status.OK, size, len(batch), outcomes=outcomes)

    def _next_batch(self, entries: Sequence[Entry]) -> list[Entry]:
        """Those that were asked for, up to a large one or one that writes a row a second time."""
        batch: list[Entry] = []
        rows: set[str] = set()
        for entry in entries:
            if entry.id < self.from_id or (self.since and entry.at < self.since):
                break
            if entry.stored_bytes >= _LARGE:
                return batch or [entry]
            if entry.action != "request" and _row(entry) in rows:
                break
            rows.add(_row(entry))
            batch.append(entry)
        return batch

    async def _undo_all(self, page: Page, writes: Sequence[Entry]) -> Outcomes:
        answers: dict[int, str | Failure | None] = {}
        try:
            async with page.tx.savepoint():
                writes = await journal.with_values(page, self.entry.name, writes)
        except TooSlow:
            answers = {entry.id: Failure(_TOO_SLOW, slow=True) for entry in writes}
        else:
            shapes, isolation = defaultdict(list), Isolation(page.tx)
            for entry in writes:
                columns = (*entry.key,), (*entry.before, *entry.after)
                shapes[entry.relation, entry.action, columns].append(entry)
            for alike in shapes.values():
                answers |= await self._undo(page, isolation, alike)
        outcomes = []
        for entry in writes:
            why = answers[entry.id]
            if isinstance(why, Failure):
                if why.slow and len(writes) > 1:
                    raise _SlowBatch
                why = _TOO_SLOW if why.slow else why.error
            outcomes.append((entry, why))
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
        self.scratch.update(rows)

    def _later(self, entry: Entry) -> _Later | None:
        fields = self.scratch.get(_row(entry))
        return _Later(*fields) if fields else None

    async def _undo(
        self, page: Page, isolation: Isolation, alike: Sequence[Entry]
    ) -> dict[int, str | Failure | None]:
        entries = {entry.id: entry for entry in alike}
        try:
            async with page.tx.savepoint():
                undoing = await Undoing.of(page.tx, self.entry.name, alike[0])
        except RECORDED as error:
            return dict.fromkeys(entries, describe(error))

        async def step(ids: Sequence[int]) -> dict[int, str | None]:
            states = await undoing.inspect(page, ids, lock=not self.dry_run)
            reasons = {id: self._why_not(entries[id], states[id]) for id in ids}
            if (ready := [id for id in ids if not reasons[id]]) and not self.dry_run:
                ignored = {*ready} - await undoing.restore(page, ready)
                reasons |= dict.fromkeys(ignored, "the table did not take the change")
            return reasons

        return await isolation.run([list(entries)], step)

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
