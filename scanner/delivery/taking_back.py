"""Taking some writes back in one page. A group's entries go together, or not at all."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import asyncpg

from scanner.db.failures import RECORDED, describe
from scanner.delivery.undoing import RowState, Undoing
from scanner.plan import groups
from scanner.store.journal import Entry
from scanner.store.page import Page
from scanner.wording import key_words

Write = list[Entry]  # one row's entry, or those of one group, newest first
WhyNot = Callable[[Entry, RowState], str | None]
_IGNORED = "the table did not take the change"
# Rows leave before others take their place.
_TURNS = {"insert": 0, "update": 1, "delete": 2}


@dataclass(frozen=True)
class TakingBack:
    page: Page
    writes: Sequence[Write]
    undoings: Mapping[int, Undoing | str]  # by entry: its statements, or why it can have none
    why_not: WhyNot
    dry_run: bool

    @classmethod
    async def of(
        cls, page: Page, source: str, writes: Sequence[Write], why_not: WhyNot, dry_run: bool
    ) -> "TakingBack":
        by_shape: dict[object, Undoing | str] = {}
        undoings = {}
        for entry in (entry for write in writes for entry in write):
            if (shape := Undoing.shape_of(entry)) not in by_shape:
                try:
                    async with page.tx.savepoint():
                        by_shape[shape] = await Undoing.of(page.tx, source, entry)
                except RECORDED as error:
                    by_shape[shape] = describe(error)
            undoings[entry.id] = by_shape[shape]
        if any(write[0].group for write in writes):
            await page.tx.script(groups.SQL["in_turn"])
        return cls(page, writes, undoings, why_not, dry_run)

    async def attempt(self, numbers: Sequence[int]) -> dict[int, str | None]:
        """For each of these writes: why it was left, or None if it was taken back."""
        states = await self._inspect([self.writes[n] for n in numbers])
        reasons = {n: self._reason(self.writes[n], states) for n in numbers}
        ready = [] if self.dry_run else [n for n in numbers if not reasons[n]]
        restored: set[int] = set()
        for undoing, ids in self._alike(e for n in ready for e in self.writes[n]).items():
            restored |= await undoing.restore(self.page, ids)
        for n in ready:
            taken = [entry.id in restored for entry in self.writes[n]]
            if any(taken) and not all(taken):
                raise asyncpg.RaiseError(f"{_IGNORED} for every row of the group")
            reasons[n] = None if all(taken) else _IGNORED
        return reasons

    async def _inspect(self, writes: Sequence[Write]) -> dict[int, RowState]:
        states: dict[int, RowState] = {}
        for undoing, ids in self._alike(entry for write in writes for entry in write).items():
            states |= await undoing.inspect(self.page, ids, lock=not self.dry_run)
        for undoing, ids in self._alike(write[0] for write in writes if write[0].group).items():
            for id, rows in (await undoing.sizes_of_groups(self.page, ids)).items():
                states[id] = states[id]._replace(group_rows=rows)
        return states

    def _reason(self, write: Write, states: Mapping[int, RowState]) -> str | None:
        if (group := write[0].group) and len(write) < group.writes:
            return "the journal no longer has all of its group's write"
        for entry in write:
            undoing = self.undoings[entry.id]
            why = undoing if isinstance(undoing, str) else self.why_not(entry, states[entry.id])
            if why:
                return f"in its group, at {key_words(entry.key)}: {why}" if write[1:] else why
        return None

    def _alike(self, entries: Iterable[Entry]) -> dict[Undoing, list[int]]:
        ids = defaultdict(list)
        for entry in sorted(entries, key=lambda entry: _TURNS[entry.action]):
            if isinstance(undoing := self.undoings[entry.id], Undoing):
                ids[undoing].append(entry.id)
        return ids
