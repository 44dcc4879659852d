"""Removing what is stored about owners and keys that are gone. It follows a finished sweep."""

from collections.abc import Sequence

from scanner.db.database import Database
from scanner.db.sql import Sql, queries
from scanner.pages.delivery import take_turn
from scanner.pages.hooks import existing
from scanner.pages.isolation import Failure, Isolation
from scanner.pages.page import Page, run_page
from scanner.pages.results import Kind, PageResult
from scanner.profile.binding import Binding

SQL = queries("prune")
_BATCH = 500
_DATA_ERROR = "22"


async def prune_page(db: Database, binding: Binding) -> PageResult:
    """One batch. `examined` is the number of rows removed, so another is worthwhile if not 0."""

    async def work(page: Page) -> None:
        tx, pruned = page.tx, 0
        await take_turn(page)
        for table in ("scanner.marks", "scanner.skipped"):
            pruned += await tx.value(SQL["stale"].format(table=table), size=_BATCH)

        start = await tx.value(SQL["reached"])
        after = "true" if start is None else Sql.of("owner_id > :start")
        rows = await tx.fetch(
            SQL["receipts"].format(after=after),
            start=start,
            size=_BATCH,
            sources=binding.profile.source_names,
        )
        gone = await _gone(page, [row["owner_id"] for row in rows if not row["marked"]])
        reached = rows[-1]["owner_id"] if len(rows) == _BATCH else None
        page.result.examined = pruned = pruned + len(gone)
        if pruned or reached != start:
            await tx.fetch(SQL["save"], owners=gone, reached=reached, pruned=pruned)

    return await run_page(db, binding, Kind.SOURCE, None, work)


async def _gone(page: Page, owners: list[str]) -> list[str]:
    key = await page.binding.owners(page.tx)

    async def look_up(batch: Sequence[str]) -> dict[str, bool]:
        present = await existing(page.tx, key, batch)
        return {owner: owner in present for owner in batch}

    # Text that is no value of the key's type is left from an earlier key.
    return [
        owner
        for owner, present in (await Isolation(page.tx).run([owners], look_up)).items()
        if not present or (isinstance(present, Failure) and present.state_class == _DATA_ERROR)
    ]
