"""scanner.cursors: whose turn it is among a profile's sources, and where each sweep stands."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime

from asyncpg import Record

from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.store import doubts
from scanner.store.due_work import LEFT_BEHIND, Asking, ask_each
from scanner.store.page import Page

SQL = queries("cursors")


@dataclass(frozen=True)
class Cursor:
    source: str
    walk: str | None = None  # the table and key that the two keys below belong to
    cursor_id: str | None = None
    watermark_id: str | None = None  # None between sweeps
    sweep: int = 0
    sweep_started_at: datetime | None = None
    sweep_examined: int = 0
    sweep_expected: int = 0
    sweep_findings: int = 0
    fused_sweep: int | None = None
    suspect_rows: int | None = None  # the check fails somewhere in this many of the next rows
    skips_in_a_row: int = 0
    in_gap: bool = False
    definition: str | None = None  # that began the latest sweep; None if an earlier release did
    vouches: bool = False  # that definition ran the last whole sweep, and none was given up since
    doubts_seen: int = 0  # how many doubts there had been when the latest sweep began
    doubts_answered: int = 0  # and when the last whole one began
    sweep_not_compared: int = 0  # rows with a NULL in the key
    doubts: int = field(default=0, compare=False)  # and by now, which is not stored here

    @classmethod
    def of(cls, row: Record) -> "Cursor | None":
        return cls(*(row[each.name] for each in fields(cls))) if row["source"] else None


_COLUMNS = ", ".join(f"c.{each.name}" for each in fields(Cursor) if each.compare)
_DOUBTS = doubts.count_for("s.wanted")
_DUE = SQL["due"].format(doubts=_DOUBTS, left_behind=LEFT_BEHIND)
_CLAIM, _PEEK = (
    SQL[name].format(columns=_COLUMNS, doubts=_DOUBTS, due=_DUE, sweeping=SQL["sweeping"])
    for name in ("claim", "peek")
)
_SAVE, _FAIL = (SQL[name].format(missed_turns=SQL["missed_turns"]) for name in ("save", "fail"))
_PROGRESS = SQL["progress"].format(doubts=doubts.count_for("c.definition"))
DUE = SQL["any_due"].format(due=_DUE)


def claiming(asking: Asking, *, has_data: bool) -> Sql:
    """The statement that locks and gives the cursor whose turn it is."""
    return asking.into(_CLAIM).bind(has_data=has_data)


def peeking(asking: Asking) -> Sql:
    """The statement that gives the cursor whose turn it is, and locks nothing."""
    return asking.into(_PEEK)


async def progress(
    tx: Transaction, profiles: Sequence[str], source: str, definition: str
) -> dict[str, Record]:
    """How far this source has come, in each of these bindings."""
    statement = _PROGRESS.bind(source=source, definition=definition)
    return {row["name"]: row for row in await ask_each(tx, profiles, statement)}


async def not_compared(
    tx: Transaction, profiles: Sequence[str], sources: Sequence[str]
) -> list[Record]:
    """Each profile and source that has rows with a NULL in the key, and how many."""
    return await tx.fetch(SQL["not_compared"], profiles=profiles, sources=sources)


async def any_sweeping(tx: Transaction, profile: str) -> bool:
    return bool(await tx.value(SQL["sweeping"], profile=profile))


def save(page: Page, cursor: Cursor, examined: int) -> None:
    page.defer(
        _SAVE,
        source=cursor.source,
        examined=examined,
        walk=cursor.walk,
        cursor=cursor.cursor_id,
        watermark=cursor.watermark_id,
        sweep=cursor.sweep,
        started_at=cursor.sweep_started_at,
        sweep_examined=cursor.sweep_examined,
        expected=cursor.sweep_expected,
        findings=cursor.sweep_findings,
        not_compared=cursor.sweep_not_compared,
        suspect_rows=cursor.suspect_rows,
        skips_in_a_row=cursor.skips_in_a_row,
        in_gap=cursor.in_gap,
        definition=cursor.definition,
        vouches=cursor.vouches,
        doubts_seen=cursor.doubts_seen,
        doubts_answered=cursor.doubts_answered,
    )


def fail(page: Page, cursor: Cursor, error: str, *, back_off: bool) -> None:
    suspects = cursor.suspect_rows
    page.defer(_FAIL, source=cursor.source, suspect_rows=suspects, error=error, back_off=back_off)


async def note_failure(tx: Transaction, profile: str, source: str, error: str) -> None:
    await tx.fetch(SQL["note_failure"], profile=profile, source=source, error=error)


async def blow_fuse(page: Page, source: str, sweep: int, reason: str) -> None:
    await page.fetch(SQL["blow_fuse"], source=source, sweep=sweep, reason=reason)
