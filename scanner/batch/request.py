"""Repairs that an operator asks for."""

import asyncio
from collections.abc import Sequence
from functools import partial
from uuid import uuid4

import asyncpg

from scanner.batch.runner import SQL, Runner, Tally
from scanner.db.database import Database
from scanner.db.failures import describe
from scanner.errors import ScannerError
from scanner.pages.catalog import catalog_page
from scanner.pages.delivery import GIVE_WAY, MOST_OWNERS
from scanner.pages.page import Page, run_page
from scanner.pages.results import Kind, Outcome, PageResult, Request, Status
from scanner.pages.retry import deliver_or_retry
from scanner.pages.walk import estimate_rows
from scanner.profile.binding import Binding

_SHOWN = 10


async def find_owners(
    db: Database, binding: Binding, typed: Sequence[str], *, orphans: bool
) -> list[str]:
    """The owners as the database writes them. One mistake refuses the whole list."""
    async with db.transaction(read_only=True) as tx:
        key = await binding.owners(tx)
        (column,) = key.columns
        statement = key.walking(SQL["canonical"]).format(
            owner_type=column.type, parsed_text=column.text(f"cast(scanner_owner as {column.type})")
        )
        try:
            # As typed first, since a text key may really have space around it.
            exact = await tx.fetch(statement, owners=typed) if column.type == "text" else []
            rows = await tx.fetch(statement, owners=[text.strip("\ufeff \t\r\n") for text in typed])
        except asyncpg.DataError as error:
            raise ScannerError(f"nothing was requested: {describe(error)}") from None
    rows = [a if a["stored"] else b for a, b in zip(exact or rows, rows, strict=True)]
    missing = [repr(row["parsed"]) for row in rows if row["stored"] is None]
    if missing and not orphans:
        raise ScannerError(
            f"nothing was requested: {key.table.name} has no {', '.join(missing[:_SHOWN])}. "
            "For owners that have been deleted, add --orphans"
        )
    return list(dict.fromkeys(row["stored"] or row["parsed"] for row in rows))


async def request_owners(runner: Runner, binding: Binding, owners: Sequence[str]) -> Tally:
    tally, key = Tally(), f"manual:{uuid4()}"

    async def work(size: int, page: Page) -> None:
        page.result.size = size = min(size, MOST_OWNERS)
        batch = owners[tally.examined : tally.examined + size]
        await deliver_or_retry(page, [Request(o, "manual", key) for o in batch], spare_slow=False)
        page.result.examined = len(batch)

    async def page(size: int) -> PageResult:
        return await run_page(runner.db, binding, Kind.RETRY, None, partial(work, size))

    while tally.examined < len(owners):
        result = await runner.page(binding.profile, Kind.RETRY, None, page)
        if result.status is not Status.OK:
            left = len(owners) - tally.examined
            tally.problems.append(f"{_trouble(result)}; the last {left:,} were not requested")
            break
        _count(tally, result)
        tally.examined += result.examined
        runner.show(binding.name, tally.examined, len(owners))
    return tally


async def request_everyone(runner: Runner, binding: Binding) -> Tally:
    """Stored as a catalog change first, so that a daemon finishes it if this is interrupted."""
    db, tally = runner.db, Tally()
    async with db.transaction() as tx:
        expected = await estimate_rows(tx, await binding.owners(tx))
        await tx.fetch(SQL["ask_everyone"], profile=binding.name)

    async def page(size: int) -> PageResult:
        return await catalog_page(db, binding, size, scopes=size, eager=True)

    while True:
        result = await runner.page(binding.profile, Kind.CATALOG, None, page)
        if result.status in (Status.FAILED, Status.PAUSED):
            tally.problems.append(f"{_trouble(result)}; the request is stored for the daemon")
            return tally
        _count(tally, result)
        runner.show(binding.name, tally.examined, expected)
        if result.examined < result.size or result.status is Status.IDLE:
            async with db.transaction(read_only=True) as tx:
                if not await tx.value(SQL["everyone_pending"], profile=binding.name):
                    runner.show(binding.name, tally.examined, tally.examined)
                    return tally
            await asyncio.sleep(GIVE_WAY)


def _count(tally: Tally, result: PageResult) -> None:
    tally.add(result)
    tally.undelivered += result.count(Outcome.BUSY, Outcome.FAILED)


def _trouble(result: PageResult) -> str:
    return f"failed: {result.error}" if result.error else "is paused"
