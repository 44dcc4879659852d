"""The columns that a hand-written check reads from `page`.

PostgreSQL wants SELECT on each column that a statement names, used or not. So for a role that may
not read the whole table, `page` has only the key and the columns that the check reads.
"""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import asyncpg

from scanner.check.bounds import with_bounds
from scanner.check.whole_rows import names_in, uses_whole_rows
from scanner.db.transaction import Transaction
from scanner.plan.keys import Key
from scanner.plan.tables import Column
from scanner.plan.walking import SQL
from scanner.profile.hook import Hook

# A binding makes a new key when its table changes, and the answers go with the old one.
_known: WeakKeyDictionary[Key, dict[Hook, str]] = WeakKeyDictionary()


async def carried_by(tx: Transaction, check: Hook, key: Key, bounds: Sequence[str]) -> str:
    """The select list of `page`."""
    if key.table.readable:
        return "*"
    known = _known.setdefault(key, {})
    if check not in known:
        known[check] = await _select_list(tx, check, key, bounds)
    return known[check]


async def _select_list(tx: Transaction, check: Hook, key: Key, bounds: Sequence[str]) -> str:
    if uses_whole_rows(check.text, key.table.columns):
        return "*"
    named = names_in(check.text)
    read = []
    for column in key.table.columns.values():
        if column in key.columns or (
            column.name in named and await _reads(tx, check, key, bounds, column)
        ):
            read.append(column.quoted)
    return ", ".join(read)


async def _reads(
    tx: Transaction, check: Hook, key: Key, bounds: Sequence[str], column: Column
) -> bool:
    """The name may mean another table's column, so PostgreSQL is asked. Nothing is run."""
    page = SQL["doubled_page"].format(table=key.table.name, column=column.quoted)
    statement = SQL["result"].format(hook=check.as_result(with_bounds(page, key, bounds)))
    try:
        async with tx.savepoint():
            await tx.result_types(statement)
    except asyncpg.AmbiguousColumnError:
        return True
    return False
