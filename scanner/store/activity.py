"""scanner.activity: each source's watched findings and verdicts, by the hour."""

from collections.abc import Sequence
from datetime import datetime

from scanner.db.sql import queries
from scanner.db.transaction import Transaction
from scanner.store import journal
from scanner.store.page import Page

SQL = queries("activity")
_NAMED = 10


def record(page: Page, source: str, watched: int, healed: int, unhealed: Sequence[str]) -> None:
    if watched or healed or unhealed:
        counts = {"watched": watched, "healed": healed, "unhealed": len(unhealed)}
        owners = [owner[:200] for owner in unhealed[:_NAMED]]
        page.defer(SQL["record"], source=source, owners=owners, **counts)


def undo(page: Page, source: str, ids: Sequence[int]) -> None:
    """These entries of the journal no longer count as healed."""
    page.defer(SQL["undo"].format(entries=journal.WITH_IDS), source=source, ids=ids)


async def verdicts(
    tx: Transaction, profile: str, sources: Sequence[str], since: datetime
) -> tuple[int, int]:
    """Healed and unhealed, from the start of that hour."""
    healed, unhealed = await tx.row(SQL["verdicts"], profile=profile, sources=sources, since=since)
    return healed, unhealed


async def prune(page: Page) -> int:
    return int((await page.fetch(SQL["prune"]))[0][0])
