"""Whether a check calls a function, which may read a table only after the statement has begun.

A statement locks the tables that it names before it takes its snapshot. A function locks its own
when it is first called. If `truncate` and a reload commit in between, it sees the table empty,
though it never was. So such a statement is believed only on a second run, while the locks of the
first are still held.
"""

from weakref import WeakKeyDictionary

from scanner.db.sql import Sql
from scanner.db.transaction import Transaction
from scanner.plan.comparison import Comparison
from scanner.plan.declared import SQL, Declared
from scanner.plan.reads import statement_reads

VOLATILE = "v"
# An entry is planned afresh for each sweep, and the answer goes with the old plan.
_known: WeakKeyDictionary[Declared, bool] = WeakKeyDictionary()


async def reads_late(tx: Transaction, comparison: Comparison) -> bool:
    if comparison.plan not in _known:
        whole = comparison.computed(comparison.window([], []))
        _known[comparison.plan] = bool(await volatilities(tx, whole))
    return _known[comparison.plan]


async def volatilities(tx: Transaction, statement: Sql) -> set[str]:
    """PostgreSQL's letter for each function that the statement calls and that may read a table."""
    names = (await statement_reads(tx, statement)).functions
    return set(await tx.value(SQL["volatilities"], names=names))
