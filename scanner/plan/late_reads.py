"""Whether a check calls a function, which may read a table only after the statement has begun.

A statement locks the tables that it names before it takes its snapshot. A function locks its own
when it is first called. If `truncate` and a reload commit in between, it sees the table empty,
though it never was. So such a statement is believed only on a second run, while the locks of the
first are still held.
"""

from weakref import WeakKeyDictionary

from scanner.db.transaction import Transaction
from scanner.plan.comparison import Comparison
from scanner.plan.declared import SQL, Declared
from scanner.plan.reads import Reads, formula_reads, statement_reads

VOLATILE = "v"
# An entry is planned afresh for each sweep, and the answer goes with the old plan.
_known: WeakKeyDictionary[Declared, bool] = WeakKeyDictionary()


async def reads_late(tx: Transaction, comparison: Comparison) -> bool:
    plan = comparison.plan
    if plan not in _known:
        if plan.entry.same or plan.entry.guard:  # which may call functions too
            reads = await statement_reads(tx, comparison.computed(comparison.window([], [])))
        else:
            reads = await formula_reads(tx, plan)
        _known[plan] = bool(await volatilities(tx, reads))
    return _known[plan]


async def volatilities(tx: Transaction, reads: Reads) -> set[str]:
    """PostgreSQL's letter for each of the functions that may read a table."""
    return set(await tx.value(SQL["volatilities"], names=reads.functions))
