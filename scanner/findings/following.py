"""Following the joins from what a trigger noted to the owners, for `watch = true`.

The joins are read as they are now, and not as they were at the write. That loses no owner: a row on
the way that has changed since is in a watched table too, and its own change names where it led.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from scanner.db.failures import RECORDED, describe
from scanner.db.transaction import Transaction
from scanner.install.watches import installed_map
from scanner.log import log
from scanner.plan.binding import Binding
from scanner.plan.equality import INTEGERS
from scanner.plan.watching.routes import ANY_CHANGE, Hop, Route
from scanner.plan.watching.working_out import SQL
from scanner.store.inbox import Change
from scanner.store.page import Page

MOST_JOINED = 10_000  # rows that one join may add for one page, above which a sweep is cheaper
_LONGEST = 2000  # bytes of an owner, as in the inbox, since rechecks have it in an index

_Leads = dict[str, set[str]]  # from each value to the next ones


async def followed(page: Page, source: str, changes: Sequence[Change]) -> list[Change]:
    """The same changes, each with its owners. One whose owners can't be told is `unlisted`."""
    if not any(change.noted for change in changes):
        return list(changes)
    installed = await installed_map(page.tx, page.binding.name, source)
    routes = installed.routes if installed else {}
    sought: dict[tuple[str, Route], set[str]] = defaultdict(set)
    for change in changes:
        for route in routes.get(change.table, []):
            sought[change.table, route].update(change.noted.get(route.column, ()))
    leads = {key: await _follow(page, source, key[1], values) for key, values in sought.items()}

    resolved = []
    for change in changes:
        owners: set[str] = set()
        unlisted = change.unlisted
        for route in routes.get(change.table, []):
            values, its = change.noted.get(route.column, ()), leads[change.table, route]
            if its is None:
                unlisted |= bool(values)
            else:
                owners |= _through(its, values)
        if change.noted:
            change = change._replace(owners=[] if unlisted else sorted(owners), unlisted=unlisted)
        resolved.append(change)
    return resolved


async def take_hop(
    tx: Transaction, binding: Binding, hop: Hop, values: Collection[str]
) -> _Leads | None:
    """None if the values lead to too many rows."""
    table = await binding.lookups.table(tx, hop.table)
    by, to = table.column(hop.by), table.column(hop.to)
    # A wider integer still uses the index, and takes any value that the other table can hold.
    sought_type = "bigint" if by.type_oid in INTEGERS else by.type.removesuffix("[]")
    sought = f"cast(scanner_sought.value as {sought_type})"
    statement = SQL["hop"].format(
        table=table.name,
        matches=f"scanner_row.{by.quoted} "
        + (f"&& array[{sought}]" if by.is_array else f"= {sought}"),
        next_values=("unnest" if to.is_array else "") + f"(scanner_row.{to.quoted})",
        next_text=to.text("scanner_next.value"),
    )
    most = len(values) + MOST_JOINED
    rows = await tx.fetch(statement, values=list(values), most=most + 1)
    if len(rows) > most:
        return None
    leads: _Leads = defaultdict(set)
    for value, following in rows:
        leads[value].add(following)
    return leads


async def _follow(page: Page, source: str, route: Route, values: set[str]) -> _Leads | None:
    if route.column == ANY_CHANGE:
        return None
    leads = {value: {value} for value in values}
    for hop in route.hops:
        if not (reached := _through(leads, values)):
            break
        if page.tx.past_deadline:
            return None
        try:
            async with page.tx.savepoint():
                step = await take_hop(page.tx, page.binding, hop, reached)
        except RECORDED as error:
            log.warning(
                "could not follow a watched join, so a sweep is brought forward",
                profile=page.binding.name,
                source=source,
                table=hop.table,
                error=describe(error),
            )
            return None
        # Many values may share a row that leads to many more.
        if step is None or _weight(leads, step) > 10 * (len(values) + MOST_JOINED):
            return None
        leads = {value: _through(step, its) for value, its in leads.items()}
    return (
        leads if all(len(owner.encode()) <= _LONGEST for owner in _through(leads, values)) else None
    )


def _through(leads: _Leads, values: Iterable[str]) -> set[str]:
    return {following for value in values for following in leads.get(value, ())}


def _weight(leads: _Leads, step: _Leads) -> int:
    return sum(len(step.get(value, ())) for its in leads.values() for value in its)
