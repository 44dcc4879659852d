"""scanner.pruning, and the deletes that it keeps count of."""

from collections.abc import Sequence

from asyncpg import Record

from scanner.db.sql import Sql, queries
from scanner.store.page import Page

SQL = queries("pruning")
REACHED = SQL["reached"]


async def delete_stale(page: Page, size: int) -> int:
    """Marks and skipped rows from before their source's last finished sweep."""
    statements = (SQL["stale"].format(table=f"scanner.{name}") for name in ("marks", "skipped"))
    return sum([(await page.fetch(statement, size=size))[0][0] for statement in statements])


async def receipts_after(page: Page, start: str | None, size: int) -> list[Record]:
    """Each one's `owner_id`, and whether a recent sweep has `marked` that owner."""
    after = "true" if start is None else Sql.of("owner_id > :start")
    sources = page.binding.profile.source_names
    return await page.fetch(
        SQL["receipts"].format(after=after), start=start, size=size, sources=sources
    )


async def save(page: Page, gone: Sequence[str], reached: str | None, pruned: int) -> None:
    await page.fetch(SQL["save"], owners=gone, reached=reached, pruned=pruned)


def any_records(journal_keep: float) -> Sql:
    return SQL["any_records"].bind(keep=journal_keep or None)
