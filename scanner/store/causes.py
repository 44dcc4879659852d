"""scanner.causes: the statements that touch watched owners, and how often drift follows each."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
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


@lru_cache(maxsize=4096)
def id_of(cause: Cause) -> int:
    return int.from_bytes(hashlib.sha256("\0".join(cause).encode()).digest()[:7])


async def count_changes(page: Page, source: str, changes: Mapping[Cause, int]) -> None:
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
    )
    if any(row["new"] for row in rows):
        # This page's own are spared, since their rechecks are still to come.
        await page.fetch(SQL["trim"], source=source, ids=ids[: MOST // 2], most=MOST)


def blame(page: Page, source: str, suspects: Iterable[Sequence[int]]) -> None:
    """Each list has a cause's id, then how often that touched the owner, and so on."""
    times: Counter[int] = Counter()
    for listed in suspects:
        for cause, count in zip(listed[::2], listed[1::2], strict=True):
            times[cause] += count
    if times:
        page.defer(SQL["blame"], source=source, ids=list(times), times=list(times.values()))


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
