"""scanner.causes: the statements that touch watched owners, and how often drift follows each."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from asyncpg import Record

from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.store.page import Page

SQL = queries("causes")
MOST = 500  # for one source


class Cause(NamedTuple):
    statement: str  # masked
    role: str
    application: str


# It stands for the changes at the end of an inbox that was too long to read. It is never shown, but
# it keeps the suspects that were read from being named.
UNREAD = Cause("", "", "")
Suspects = Counter[int]  # how often each cause touched one owner, by the cause's id


@lru_cache(maxsize=4096)
def id_of(cause: Cause) -> int:
    return int.from_bytes(hashlib.sha256("\0".join(cause).encode()).digest()[:7])


def pack(suspects: Suspects) -> list[int]:
    """As a recheck carries them: a cause's id, then how often that touched the owner, and so on."""
    return [*chain(*suspects.items())]


def unpack(packed: Sequence[int] | None) -> Suspects:
    suspects: Suspects = Counter()
    if packed:
        for cause, times in zip(packed[::2], packed[1::2], strict=True):
            suspects[cause] += times
    return suspects


async def count_changes(
    page: Page, source: str, changes: Mapping[Cause, int], unlisted: Collection[Cause] = ()
) -> None:
    """The `unlisted` stay suspects of every finding, until a whole sweep has followed them."""
    if not changes:
        return
    ids, (statements, roles, applications) = list(map(id_of, changes)), zip(*changes, strict=True)
    rows = await page.fetch(
        SQL["count_changes"],
        source=source,
        ids=ids,
        statements=statements,
        roles=roles,
        applications=applications,
        changes=list(changes.values()),
        unlisted=list(map(id_of, unlisted)),
    )
    if any(row["new"] for row in rows):
        # This page's own are spared, since their rechecks are still to come.
        await page.fetch(SQL["trim"], source=source, ids=ids[: MOST // 2], most=MOST)


async def not_yet_swept(page: Page, source: str) -> set[Cause]:
    """The causes that have changed a table without listing owners, since a whole sweep began."""
    return {Cause(*row) for row in await page.fetch(SQL["not_yet_swept"], source=source)}


async def wrong_already(page: Page, source: str, owners: Collection[str]) -> set[str]:
    """Those whose drift has been reported, or is waiting for a repair."""
    if not owners:
        return set()
    rows = await page.fetch(SQL["wrong_already"], source=source, owners=list(owners))
    return {owner for (owner,) in rows}


def blame(page: Page, source: str, findings: Iterable[Suspects]) -> None:
    """A finding counts once against each of its suspects."""
    drifted: Counter[int] = Counter()
    repeats: Counter[int] = Counter()
    alone: Counter[int] = Counter()
    for suspects in findings:
        for cause, times in suspects.items():
            drifted[cause] += 1
            repeats[cause] += times - 1
            if len(suspects) == 1:
                alone[cause] += 1
    if drifted:
        page.defer(
            SQL["blame"],
            source=source,
            ids=list(drifted),
            drifted=list(drifted.values()),
            repeats=[repeats[cause] for cause in drifted],
            alone=[alone[cause] for cause in drifted],
        )


def ranking(profiles: str, sources: str, everything: str = "false") -> Sql:
    """A SELECT of causes, the likeliest first. Its arguments are SQL."""
    parts = {"profiles": profiles, "sources": sources, "everything": everything}
    return SQL["ranked"].format(**{name: Sql.of(sql) for name, sql in parts.items()})


async def ranked(
    tx: Transaction, profiles: Sequence[str], sources: Sequence[str], everything: bool = False
) -> list[Record]:
    """`profiles` are the names of one binding, or of the tenants of one profile."""
    statement = ranking(":profiles::text[]", ":sources::text[]", ":everything")
    return await tx.fetch(statement, profiles=profiles, sources=sources, everything=everything)


async def prune(page: Page, keep: float) -> int:
    return int((await page.fetch(SQL["prune"], keep=keep))[0][0])
