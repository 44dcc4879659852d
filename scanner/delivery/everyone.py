"""Delivering one request to a page of owners as a set, where none of them needs a look of its own.

It is all or nothing. `deliver.py` takes a page in which any owner is busy, fails, has a retry or has
had this request, and tells those from the rest.
"""

from functools import lru_cache
from typing import NamedTuple

from scanner.db.failures import RECOVERABLE
from scanner.db.sql import Sql, queries
from scanner.delivery.hooks import require_time
from scanner.install.watches import writer
from scanner.plan.keys import Key
from scanner.plan.walking import SQL as WALK
from scanner.plan.walking import NextKeys
from scanner.profile.hook import Hook
from scanner.profile.repair import Repair
from scanner.store.page import Page

SQL = queries("everyone")


class Stretch(NamedTuple):
    """The next `size` owners after the cursor."""

    key: Key
    size: int
    cursor: str | None
    watermark: str | None


class _NotAsOne(Exception):
    """Some owner needs an answer of its own."""


async def deliver_as_set(page: Page, stretch: Stretch, reason: str, key: str) -> NextKeys | None:
    """Gives the owners, who all have receipts now. With None, it has left no trace and no lock.

    The caller has the delivery lock.
    """
    repair = page.binding.profile.repair
    if not repair or await page.binding.lookups.owners_entries(page.tx):
        return None  # an entry needs a recheck for each owner
    try:
        async with page.tx.savepoint(check_deferred=True):
            return await _deliver(page, repair, stretch, reason, key)
    except (_NotAsOne, *RECOVERABLE):
        return None


async def _deliver(page: Page, repair: Repair, stretch: Stretch, reason: str, key: str) -> NextKeys:
    keys = stretch.key.walking(WALK["keys"], stretch.cursor, stretch.watermark)
    statement = SQL["next_owners"].format(keys=keys.bind(size=stretch.size + 1))
    (found,) = await page.fetch(statement, size=stretch.size, writer=writer(page.binding.name))
    if found["any_retried"] or not found["owners"]:
        raise _NotAsOne

    for hooks, counting in ((repair.lock or [], "locked"), (repair.sql, "with_receipts")):
        for number, hook in enumerate(hooks, start=1):
            require_time(page.tx)
            reading = counting if number == len(hooks) else None
            statement = _statement(hook, stretch.key.columns[0].type, reading)
            rows = await page.fetch(statement, packed=found["packed"], reason=reason, key=key)
            if reading and rows[0][0] < len(found["owners"]):
                raise _NotAsOne
    return NextKeys(found["owners"], found["more"])


@lru_cache
def _statement(hook: Hook, owner_type: str, reading: str | None) -> Sql:
    if not reading:
        return hook.statement(SQL["request"]).format(owner_type=owner_type)
    result = "scanner_result" if hook.returns_rows else SQL["no_result"]
    whole = SQL[reading].format(hook=hook.as_result(SQL["request"]), result=result)
    return whole.format(owner_type=owner_type)
