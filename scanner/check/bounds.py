"""`bounds`: the range of a page, with which a hand-written check can read a second table."""

from collections.abc import Sequence

from scanner.db.sql import Sql
from scanner.db.transaction import Transaction
from scanner.plan.keys import Key
from scanner.plan.walking import SQL
from scanner.profile.hook import Hook

_NAMES = ("bounds", "scanner_bounds")


async def bounds_names(tx: Transaction, hook: Hook) -> tuple[str, ...]:
    """The names under which this check reads it. A CTE or a table of the user's keeps its name."""
    wanted = [name for name in _NAMES if hook.mentions(name) and not hook.defines(name)]
    if "bounds" in wanted and await tx.value(SQL["bounds_taken"]):
        wanted.remove("bounds")
    return tuple(wanted)


def with_bounds(page: Sql, key: Key, names: Sequence[str], *, has_edge: bool = False) -> Sql:
    """The CTEs in `page`, and those after them. An edge spares a pass over the page."""
    last = key.first_of("keys[1]")
    bounds = SQL["bounds"].format(
        known_last=SQL["from_edge"].format(value=last) if has_edge else "null",
        known_count=SQL["from_edge"].format(value=Sql.of(":size::bigint")) if has_edge else "null",
        **key.first_slots,
    )
    return Sql.join(",\n", [page, *(bounds.format(name=name) for name in names)])
