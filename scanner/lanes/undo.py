"""The undo page: take back the next of a source's writes, newest first."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import takewhile

from scanner.db.failures import RECORDED, describe
from scanner.db.isolation import Failure, Isolation
from scanner.delivery.undoing import RowState, Undoing
from scanner.delivery.writes import MOST_ROWS, setting
from scanner.lanes.lane import Lane, Sizes
from scanner.lanes.result import Result
from scanner.profile.sources import Derived
from scanner.store import journal
from scanner.store.journal import Entry, Values
from scanner.store.page import Page, Status, Stop, open_page

_Row = tuple[str, tuple[tuple[str, str | None], ...]]


@dataclass(frozen=True)
class UndoResult(Result):
    # Each entry, with the reason that it was left alone; None if it was taken back.
    outcomes: Sequence[tuple[Entry, str | None]] = ()


@dataclass(eq=False, kw_only=True)
class UndoLane(Lane[UndoResult]):
    entry: Derived
    before_id: int  # the entries that are left have lower ids than this
    from_id: int = 0
    since: datetime | None = None
    dry_run: bool = False
    # A row whose newer write stays must keep its older ones, even if they wrote the same value.
    _left: set[_Row] = field(default_factory=set)
    # In a dry run: what each row would hold by now. None if it would be gone.
    _imagined: dict[_Row, Values | None] = field(default_factory=dict)

    kind, result = "undo", UndoResult

    async def work(self, sizes: Sizes, now: datetime | None) -> UndoResult:
        size, name = min(sizes(None), MOST_ROWS), self.entry.name
        async with open_page(self.db, self.binding, now, pausable=False) as page:
            if not self.dry_run:
                await page.lock_delivery()
                await page.fetch(setting(self.binding.name, self.entry))
            read = await journal.entries_before(page, name, self.before_id, size)
            if not (batch := self._next_batch(read)):
                raise Stop(Status.IDLE)
            shapes = defaultdict(list)
            for entry in batch:
                if entry.action != "request" and not entry.undone:
                    columns = (*entry.key,), (*entry.before, *entry.after)
                    shapes[entry.relation, entry.action, columns].append(entry)
            reasons: dict[int, str | None] = {}
            isolation = Isolation(page.tx)
            for alike in shapes.values():
                reasons |= await self._undo(page, isolation, alike)
            if not self.dry_run:
                journal.mark_undone(page, name, [id for id, why in reasons.items() if not why])

        self.before_id = batch[-1].id
        outcomes = [(entry, reasons[entry.id]) for entry in batch if entry.id in reasons]
        for entry, reason in outcomes:
            if reason:
                self._left.add(_row(entry))
            elif self.dry_run:
                held = (self._imagined.get(_row(entry)) or {}) | entry.before
                self._imagined[_row(entry)] = None if entry.action == "insert" else held
        return UndoResult(Status.OK, size, len(batch), outcomes=outcomes)

    def _next_batch(self, entries: Sequence[Entry]) -> list[Entry]:
        """Those that were asked for, up to the first that writes a row a second time."""
        rows: set[_Row] = set()

        def belongs(entry: Entry) -> bool:
            repeated = entry.action != "request" and _row(entry) in rows
            rows.add(_row(entry))
            recent = entry.id >= self.from_id and (not self.since or entry.at >= self.since)
            return recent and not repeated

        return list(takewhile(belongs, entries))

    async def _undo(
        self, page: Page, isolation: Isolation, alike: Sequence[Entry]
    ) -> dict[int, str | None]:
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

        answers = await isolation.run([list(entries)], step)
        return {id: why.error if isinstance(why, Failure) else why for id, why in answers.items()}

    def _why_not(self, entry: Entry, state: RowState) -> str | None:
        row, present, changed = _row(entry), state.present, state.changed
        if row in self._left:
            return "a later write of this row was left"
        if row in self._imagined:
            held = self._imagined[row]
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


def _row(entry: Entry) -> _Row:
    return entry.relation, tuple(entry.key.items())
