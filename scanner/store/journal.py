"""scanner.journal: what the scanner has written, and whose repair it has asked for."""

import json
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.plan.keys import Key
from scanner.store.page import Page
from scanner.store.requests import Request, arrays

SQL = queries("journal")
_FEWEST_PACKED = "100"  # writes of one statement
WITH_IDS = SQL["with_ids"].format(unpacked=SQL["unpacked"], pages_with_ids=SQL["pages_with_ids"])
Values = dict[str, str | None]


class Group(NamedTuple):
    """The group that an entry was written with. Its entries follow one another, and share `at`."""

    values: str  # JSON
    writes: int
    rows: int  # that it had afterwards


class Entry(NamedTuple):
    id: int
    at: datetime
    action: str
    relation: str
    undone: bool
    stored_bytes: int  # of `before` and `after`, compressed
    key: Values
    before: Values
    after: Values
    plan: str | None  # the id of the plan that it was written for
    group: Group | None = None


def recording_writes(
    source: str, key: Key, written: str, plan: str | None, *, noted: bool = False
) -> Sql:
    """Common table expressions that record each row of the one named `written`.

    A `:doubted` write is not known to have healed, and gets a verdict later if `:verified`.
    If `noted`, each row has a `note` for its detail, and so is never packed with the others.
    """
    statement = SQL["rows_only" if noted else "rows_or_page"]
    statement = statement.format(rows=SQL["record_writes"], page=SQL["record_page"]).format(
        packed="false" if noted else "(table scanner_packed)",
        is_packed=SQL["packed"].format(fewest=_FEWEST_PACKED),
        detail=SQL["noted_detail" if noted else "detail"],
    )
    detail = json.dumps({"plan": plan}) if plan else None
    first = key.columns[0].name if key.columns else ""
    statement = statement.format(written=written)
    return statement.bind(source=source, relation=key.table.name, key_column=first, detail=detail)


def newest(
    most: str,
    chosen: Sql | str = "true",
    pages: Sql | str = "true",
    of: tuple[str, str] = (":profile::text", ":source::text"),
) -> Sql:
    """A source's last entries that are `chosen`, newest first. All are in the `pages`."""
    profile, source = map(Sql.of, of)
    statement = SQL["newest"].format(unpacked=SQL["unpacked"])
    return statement.format(
        most=Sql.of(most), chosen=chosen, pages=pages, profile=profile, source=source
    )


def record_requests(
    page: Page, requests: Sequence[Request], verified: Collection[str], healed: Collection[str]
) -> None:
    """`verified` are the sources whose repairs get a verdict. The `healed` owners have theirs."""
    if requests:
        known = {"verified": list(verified), "healed": [r.owner in healed for r in requests]}
        page.defer(SQL["record_requests"], **known, **arrays(requests))


def judge(page: Page, source: str, healed: Collection[str], unhealed: Sequence[str]) -> None:
    """Give these owners' entries that wait for one their outcome."""
    if healed or unhealed:
        for name in ("judge", "judge_pages"):
            page.defer(SQL[name], source=source, healed=list(healed), unhealed=unhealed)


async def history(
    tx: Transaction,
    sources: Sequence[tuple[str, str]],
    limit: int,
    *,
    owners: Sequence[str] | None = None,
    since: datetime | None = None,
    after_id: int = 0,
) -> list[str]:
    """The newest entries of these profiles' sources, each as a line of JSON."""
    of = "wanted_profile", "wanted_source"
    entries = newest(":limit", SQL["in_history"], SQL["pages_in_history"], of)
    rows = await tx.fetch(
        SQL["history"].format(newest=entries),
        profiles=[profile for profile, _ in sources],
        sources=[source for _, source in sources],
        owners=owners,
        since=since,
        after_id=after_id,
        limit=limit,
    )
    return [row[0] for row in rows]


async def latest_id(tx: Transaction, profile: str, sources: Sequence[str]) -> int:
    return int(await tx.value(SQL["latest"], profile=profile, sources=sources))


async def source_of(tx: Transaction, profile: str, id: int) -> str | None:
    source: str | None = await tx.value(SQL["source_of"], profile=profile, id=id)
    return source


async def entries_before(page: Page, source: str, id: int, size: int) -> list[Entry]:
    """Newest first, with `before` and `after` left empty."""
    entries = newest("(select :size::bigint)", Sql.of("id < :id"), SQL["pages_before"])
    rows = await page.fetch(SQL["before"].format(newest=entries), source=source, id=id, size=size)
    return [
        Entry._make([*row[:6], json.loads(row[6] or "{}"), {}, {}, row[7], _group(row[8])])
        for row in rows
    ]


def _group(fields: Sequence[str] | None) -> Group | None:
    return Group(fields[0], int(fields[1]), int(fields[2])) if fields else None


async def ends_of_group(page: Page, source: str, id: int) -> tuple[int, int]:
    """Both are the id itself, for an entry that was written alone."""
    ((first, last),) = await page.fetch(SQL["ends_of_group"], source=source, id=id)
    return first, last


async def with_values(page: Page, source: str, entries: Sequence[Entry]) -> list[Entry]:
    """Fills `before` and `after` in. A long value is cut short, but can still be compared."""
    statement = SQL["values"].format(
        before=SQL["shortened"].format(values="scanner_before"),
        after=SQL["shortened"].format(values="scanner_after"),
        entries=selecting(source, [entry.id for entry in entries]),
    )
    found = {
        id: {"before": json.loads(before or "{}"), "after": json.loads(after or "{}")}
        for id, before, after in await page.fetch(statement)
    }
    return [entry._replace(**found[entry.id]) for entry in entries if entry.id in found]


def selecting(source: str, ids: Sequence[int]) -> Sql:
    return SQL["entries"].format(with_ids=WITH_IDS).bind(source=source, ids=ids)


def mark_undone(page: Page, source: str, ids: Sequence[int]) -> None:
    in_pages = SQL["mark_undone_in_pages"].format(pages_with_ids=SQL["pages_with_ids"])
    for statement in (SQL["mark_undone"], in_pages):
        page.defer(statement, source=source, ids=ids)


async def prune(page: Page, keep: float, size: int) -> int:
    statement = SQL["prune"].format(fewest=_FEWEST_PACKED)
    return int((await page.fetch(statement, keep=keep, size=size))[0][0])
