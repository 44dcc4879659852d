"""scanner.marks and scanner.skipped: the owners that a sweep found, and the rows it passed over."""

from collections.abc import Collection, Mapping, Sequence

from scanner.db.sql import queries
from scanner.db.transaction import Transaction
from scanner.store.page import Page

SQL = queries("marks")


def mark(
    page: Page, source: str, sweep: int, states: Mapping[str, str], reported: Sequence[str]
) -> None:
    """An owner's state is the outcome of its repair, or `settling`, or `reported`."""
    page.defer(
        SQL["mark"],
        source=source,
        sweep=sweep,
        owners=list(states),
        states=list(states.values()),
        reported=reported,
    )


def judge(page: Page, source: str, healed: Collection[str], unhealed: Collection[str]) -> None:
    """An owner that has healed is not stuck, however often it is broken anew."""
    theirs = SQL["of_owners"].bind(owners=[*healed])
    for name in ("drop_healed", "clear_healed") if healed else ():
        page.defer(SQL[name].format(of_owners=theirs), source=source)
    if unhealed:
        page.defer(SQL["unhealed"], source=source, owners=[*unhealed])


async def update_reported(
    page: Page, source: str, found: Sequence[str], clean: Sequence[str]
) -> set[str]:
    """The clean are reported no longer. Gives those of the found that were reported before."""
    rows = await page.fetch(SQL["update_reported"], source=source, found=found, clean=clean)
    return {row[0] for row in rows}


def skip(page: Page, source: str, sweep: int, key: str, error: str) -> None:
    page.defer(SQL["skip"], source=source, sweep=sweep, key=key, error=error)


async def count_skipped(tx: Transaction, profile: str, sources: Sequence[str]) -> int:
    return int(await tx.value(SQL["count_skipped"], profile=profile, sources=sources))


async def count_reported(tx: Transaction, profile: str, sources: Sequence[str]) -> dict[str, int]:
    """For each source that has any: the owners whose drift was only reported."""
    rows = await tx.fetch(SQL["count_reported"], profile=profile, sources=sources)
    return {row["source"]: row["count"] for row in rows}


async def some_wrong(tx: Transaction, profile: str, source: str, most: int) -> list[str]:
    rows = await tx.fetch(SQL["some_wrong"], profile=profile, source=source, most=most)
    return [row[0] for row in rows]
