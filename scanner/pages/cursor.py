"""A source's cursor row: whose turn it is, and where its sweep stands."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from asyncpg import Record

from scanner.db.sql import queries
from scanner.db.transaction import Transaction
from scanner.pages.page import RECORDED, Page, Stop
from scanner.pages.results import Status
from scanner.pages.walk import estimate_rows, greatest_key
from scanner.profile.binding import Binding
from scanner.profile.keys import Key

SQL = queries("source")
_SWEEPING = SQL["sweeping"]
_CLAIM = SQL["claim"].format(due=SQL["due"], sweeping=_SWEEPING)


@dataclass
class Sweep:
    """Where a source stands. The names are the parameters of the `save` statement."""

    walk: str
    sweep: int
    started_at: datetime
    cursor: str | None
    watermark: str | None
    sweep_examined: int
    sweep_expected: int
    sweep_findings: int = 0


async def claim_cursor(page: Page, names: Collection[str], rest: bool, eager: bool) -> Record:
    if not names:
        raise Stop(Status.IDLE)
    profile = page.binding.profile
    rests = [timedelta(seconds=profile.source(name).every if rest else 0) for name in names]
    claim = partial(page.tx.fetch, _CLAIM, sources=names, rests=rests, eager=eager)
    claimed = await claim(has_data=False)
    if not claimed and not await nothing_to_scan(page.tx, page.binding):
        claimed = await claim(has_data=True)
    if not claimed:
        raise Stop(Status.IDLE)
    return claimed[0]


async def nothing_to_scan(tx: Transaction, binding: Binding) -> bool:
    """Whether the application has no data yet. Asked first, since even a claim is a write."""
    if await tx.value(_SWEEPING, profile=binding.name):
        return False
    try:
        async with tx.savepoint():
            if await greatest_key(tx, await binding.owners(tx)) is not None:
                return False
            for source in binding.profile.sources:
                if await greatest_key(tx, await binding.key(tx, source)) is not None:
                    return False
    except RECORDED:
        return False  # the source that this breaks will record it
    return True


async def resume_or_open(page: Page, key: Key, row: Record) -> Sweep:
    under_way = row["watermark_id"] is not None
    same_walk = row["walk"] == key.identity
    if under_way and same_walk:
        return Sweep(
            key.identity,
            row["sweep"],
            row["sweep_started_at"],
            row["cursor_id"],
            row["watermark_id"],
            row["sweep_examined"],
            row["sweep_expected"],
            row["sweep_findings"],
        )
    return Sweep(
        key.identity,
        # An abandoned sweep gives up its number, so that its request keys are not used again.
        row["sweep"] + under_way,
        page.now,
        None,
        await greatest_key(page.tx, key),
        0,
        (same_walk and row["sweep_examined"]) or await estimate_rows(page.tx, key),
    )
