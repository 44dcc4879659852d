"""Delivering one request to a page of owners as a set, where none of them needs a look of its own.

It is all or nothing. `deliver.py` takes a page in which any owner is busy, fails, has a retry or
has had this request, and tells those from the rest.
"""

from functools import lru_cache
from typing import NamedTuple

from scanner.db.sql import Sql, queries
from scanner.delivery.hooks import require_time
from scanner.install.watches import writer
from scanner.plan.keys import Key
from scanner.plan.walking import SQL as WALK
from scanner.profile.hook import Hook
from scanner.store.page import Page
from scanner.store.requests import DeliveredSet

SQL = queries("everyone")
# Should a repair that took few locks begin to take one for each owner, they still fill under a
# third of the lock table of a server with default settings.
LARGEST_SET = 2000
_MANY_LOCKS = 100


class Stretch(NamedTuple):
    """The next `size` owners after the cursor."""

    key: Key
    size: int
    cursor: str | None
    watermark: str | None


class NotAsOne(Exception):
    """Some owner needs an answer of its own."""


async def deliver_as_set(
    page: Page, stretch: Stretch, reason: str, key: str
) -> tuple[DeliveredSet, bool]:
    """Gives the owners, who all have receipts now, and whether more follow them.

    The caller has the delivery lock, and a savepoint to roll back to if this raises.
    """
    repair = page.binding.profile.repair
    if not repair or await page.binding.lookups.owners_entries(page.tx):
        raise NotAsOne  # an entry needs a recheck for each owner
    keys = stretch.key.walking(WALK["keys"], stretch.cursor, stretch.watermark)
    statement = SQL["next_owners"].format(keys=keys.bind(size=stretch.size + 1))
    (found,) = await page.fetch(statement, size=stretch.size, writer=writer(page.binding.name))
    if found["any_retried"] or not found["owners"]:
        raise NotAsOne

    for hooks, counting in ((repair.lock or [], "locked"), (repair.sql, "with_receipts")):
        for number, hook in enumerate(hooks, start=1):
            require_time(page.tx)
            reading = counting if number == len(hooks) else None
            statement = _statement(hook, stretch.key.columns[0].type, reading)
            rows = await page.fetch(statement, packed=found["packed"], reason=reason, key=key)
            if reading and rows[0][0] < len(found["owners"]):
                raise NotAsOne
    return DeliveredSet(found["owners"], reason, repair.in_place), found["more"]


async def holds_many_locks(page: Page) -> bool:
    """In the table that all connections share. Locks on rows are not kept there."""
    return bool(await page.tx.value(SQL["locks_held"]) >= _MANY_LOCKS)


@lru_cache
def _statement(hook: Hook, owner_type: str, reading: str | None) -> Sql:
    if not reading:
        return hook.statement(SQL["request"]).format(owner_type=owner_type)
    result = "scanner_result" if hook.returns_rows else SQL["no_result"]
    whole = SQL[reading].format(hook=hook.as_result(SQL["request"]), result=result)
    return whole.format(owner_type=owner_type)
