"""scanner.cursors: whose turn it is among a profile's sources, and where each sweep stands."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime

from asyncpg import Record

from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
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

    @classmethod
    def of(cls, row: Record) -> "Cursor | None":
        return cls(*(row[name] for name in _COLUMNS)) if row["source"] else None


_COLUMNS = [field.name for field in fields(Cursor)]
_CLAIM, _PEEK = (
    SQL[name].format(columns=", ".join(_COLUMNS), due=SQL["due"], sweeping=SQL["sweeping"])
    for name in ("claim", "peek")
)
_ANY_DUE = SQL["any_due"].format(due=SQL["due"])
_SAVE, _FAIL = (SQL[name].format(missed_turns=SQL["missed_turns"]) for name in ("save", "fail"))


def any_due(rests: Mapping[str, float]) -> Sql:
    """`rests` names the sources, each with the seconds that it rests between sweeps."""
    return _ANY_DUE.bind(sources=list(rests), rests=list(rests.values()), eager=False)


def claiming(rests: Mapping[str, float], *, eager: bool, has_data: bool) -> Sql:
    """The statement that locks and gives the cursor whose turn it is."""
    return _CLAIM.bind(sources=[*rests], rests=[*rests.values()], eager=eager, has_data=has_data)


def peeking(rests: Mapping[str, float], *, eager: bool) -> Sql:
    """The statement that gives the cursor whose turn it is, and locks nothing."""
    return _PEEK.bind(sources=[*rests], rests=[*rests.values()], eager=eager)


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
        suspect_rows=cursor.suspect_rows,
        skips_in_a_row=cursor.skips_in_a_row,
        in_gap=cursor.in_gap,
    )


def fail(page: Page, cursor: Cursor, error: str, *, back_off: bool) -> None:
    suspects = cursor.suspect_rows
    page.defer(_FAIL, source=cursor.source, suspect_rows=suspects, error=error, back_off=back_off)


async def blow_fuse(page: Page, source: str, sweep: int, reason: str) -> None:
    await page.fetch(SQL["blow_fuse"], source=source, sweep=sweep, reason=reason)
