"""Writing declared values: lock the rows, recompute them, and write those that still differ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import asyncpg

from scanner.db.isolation import Failure, Isolation
from scanner.db.sql import Sql
from scanner.delivery.statements import SQL, statements, window_statements
from scanner.install.watches import writer
from scanner.plan import groups, ranges
from scanner.plan.comparison import Comparison, Rows
from scanner.plan.late_reads import reads_late
from scanner.profile.sources import Derived
from scanner.store import rechecks
from scanner.store.page import Page, Status, Stop
from scanner.store.pauses import is_paused, is_paused_by_hand
from scanner.store.rechecks import BUSY

MOST_ROWS = 2000
# When many rows fail, the rest are left to later pages, so that these locks are not held for long.
_MOST_ATTEMPTS = 100
CHANGED = Failure("changed: the row is not as it was when it was checked")
_NOT_WRITTEN = {
    "changed": CHANGED,
    "busy": Failure(BUSY),
    "ignored": Failure(
        "the row was not written: a trigger or a rule of the table ignored the write"
    ),
}
_DUPLICATE = f"(SQLSTATE {asyncpg.UniqueViolationError.sqlstate})"
_UNIQUE_INDEX = (
    ". A unique index forbids this group's write, so none of its rows was written. "
    "If the new values are distinct, a DEFERRABLE constraint in its place would allow it"
)

Actions = dict[str, str]  # each row's key, and what was done to it
Answer = Actions | Failure | None  # what was written, or why nothing could be, or None if right


async def write_rows(
    page: Page,
    comparison: Comparison,
    batches: Sequence[Sequence[str]],
    fingerprints: Mapping[str, Sequence[str | None]],
    *,
    indexed: bool,
    plan: str | None = None,
) -> tuple[dict[str, Answer], bool]:
    """An answer for each key, which is a row's or else a group's.

    It also says whether the table has triggers or rules, which could undo a write.
    The caller has the delivery lock. A finding that has settled must still have its fingerprint.
    With the id of a `plan`, the fingerprints are the planned changes, and no fuse stops them.
    """
    name = comparison.entry.name
    any_rechecks, doubted = await _prepare(page, comparison, plan)
    judged = {"doubted": doubted, "verified": bool(page.binding.profile.verify_within and not plan)}
    writing = _Writing(page, comparison, indexed, plan, fingerprints, judged)
    step = writing.groups if comparison.plan.together else writing.rows
    async with page.tx.in_zone(comparison.entry.time_zone):
        answers = await Isolation(page.tx, _MOST_ATTEMPTS).run(batches, step)
    if any_rechecks:
        rechecks.clear(page, name, [key for key, done in answers.items() if isinstance(done, dict)])
    for key, answer in answers.items() if comparison.plan.together else ():
        if isinstance(answer, Failure) and answer.error.endswith(_DUPLICATE):
            answers[key] = replace(answer, error=answer.error + _UNIQUE_INDEX)
    return answers, doubted


async def write_window(page: Page, comparison: Comparison, rows: Rows) -> tuple[Actions, bool]:
    """Write the stored rows of a window that are wrong, and say whether that has left none.

    It writes nothing to a table with triggers or rules, whose writes must each be verified.
    The caller has the delivery lock, and a savepoint.
    """
    any_rechecks, doubted = await _prepare(page, comparison, None)
    if doubted:
        return {}, False
    lock, statement = window_statements(comparison, rows)
    async with page.tx.in_zone(comparison.entry.time_zone):
        locked = await page.tx.value(lock)
        if await reads_late(page.tx, comparison):
            await page.tx.value(comparison.computed(rows))
        ((updated, others, left),) = await page.fetch(
            statement, locked=locked, doubted=False, verified=False
        )
    actions = _actions(updated, others)
    if any_rechecks:
        rechecks.clear(page, comparison.entry.name, list(actions))
    return actions, not left


async def _prepare(page: Page, comparison: Comparison, plan: str | None) -> tuple[bool, bool]:
    """Whether the entry has any rechecks, and whether its table has triggers or rules."""
    name = comparison.entry.name
    prepare = SQL["prepare"].format(
        settings=setting(page.binding.name, comparison.entry),
        paused=is_paused_by_hand(name) if plan else is_paused(name),
        any_rechecks=rechecks.any_of(name),
    )
    ((_, paused, any_rechecks, doubted),) = await page.fetch(
        prepare, table=comparison.key.table.name
    )
    if paused:  # so once `undo` has paused a source and had the lock, nothing more is written
        raise Stop(Status.PAUSED)
    return any_rechecks, doubted


def _actions(updated: Sequence[str], others: Sequence[tuple[str, str]]) -> Actions:
    """Updates come as keys alone, since a fill has thousands."""
    return dict.fromkeys(updated, "update") | dict(others)


def setting(profile: str, entry: Derived) -> Sql:
    """The settings last to the end of the transaction, so that deferred triggers see them too."""
    settings = entry.settings | {
        "scanner.repairing": "on",
        "scanner.writer": writer(profile, entry.name),
    }
    return SQL["settings"].bind(names=list(settings), values=list(settings.values()))


@dataclass(frozen=True)
class _Writing:
    """One attempt at some keys. It is rolled back if it raises."""

    page: Page
    comparison: Comparison
    indexed: bool
    plan: str | None
    fingerprints: Mapping[str, Sequence[str | None]]
    judged: Mapping[str, bool]

    async def rows(self, keys: Sequence[str]) -> dict[str, Answer]:
        lock, statement = statements(self.comparison, keys, self.indexed, self.plan)
        unlocked = list({*keys}.difference(await self.page.tx.value(lock)))
        if reason := await self.comparison.reason_to_wait(self.page.tx):
            return dict.fromkeys(keys, Failure(rechecks.ANY_BUSY + reason))
        written, found = await self._write(statement, keys, unlocked=unlocked)
        answers: dict[str, Answer] = {key: _NOT_WRITTEN[why] for key, why in found}
        answers |= {key: {key: action} for key, action in written.items()}
        return {key: answers.get(key) for key in keys}

    async def groups(self, keys: Sequence[str]) -> dict[str, Answer]:
        busy = await self._lock_parents(keys)
        lock, statement = statements(self.comparison, keys, self.indexed, self.plan)
        locked = await self.page.tx.value(lock)
        written, found = await self._write(statement, keys, locked=locked, busy=busy)
        done: dict[str, Actions] = {}
        left = {}
        for row, group, why in found:
            if row in written:
                done.setdefault(group, {})[row] = written[row]
            else:
                left[group] = _NOT_WRITTEN[why]
        if done.keys() & left.keys():
            raise asyncpg.RaiseError(
                "a trigger or a rule of the table ignored part of a group's write, so none was kept"
            )
        return {key: done.get(key) or left.get(key) for key in keys}

    async def _lock_parents(self, keys: Sequence[str]) -> list[str]:
        """Gives the groups whose parent the application holds."""
        span = self.comparison.span
        parent = await groups.parent_of(self.page.tx, span)
        if not (parent and parent.lockable):
            return []
        same = []
        for n, (column, theirs) in enumerate(zip(span.columns, parent.columns, strict=True)):
            text = "scanner_group" if span.bare else f"scanner_group::jsonb ->> {n}"
            same.append(f"{theirs} = cast({text} as {column.type})")
        locking = groups.SQL["lock_parents"].format(
            parent=parent.name, is_parent=ranges.every(same)
        )
        return list(await self.page.tx.value(locking, groups=keys))

    async def _write(
        self, statement: Sql, keys: Sequence[str], **locks: Sequence[str]
    ) -> tuple[Actions, list[list[str]]]:
        page, comparison = self.page, self.comparison
        if await reads_late(page.tx, comparison):  # this locks the tables that its functions read
            await page.tx.value(comparison.computed(comparison.at_keys(keys, indexed=self.indexed)))
        compared = keys if comparison.entry.wait or self.plan else ()
        prints = [each for key in compared for each in self.fingerprints[key]]
        ((updated, others, found),) = await page.fetch(
            statement, fingerprints=prints, **locks, **self.judged
        )
        return _actions(updated, others), found
