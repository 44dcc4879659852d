"""The maps of the sources that have `watch = true`: as they are now, and as they were installed."""

from typing import Protocol, runtime_checkable

from scanner.check.declared import DeclaredCheck
from scanner.check.findings import Check
from scanner.check.step import check_of
from scanner.db.sql import Sql
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.install import watches
from scanner.plan.binding import Binding
from scanner.plan.ranges import SOME_OWNER
from scanner.plan.watching.routes import WatchMap
from scanner.plan.watching.working_out import stamp_of, work_out
from scanner.profile.sources import Source


@runtime_checkable
class _Narrowed(Protocol):
    def for_some_owner(self) -> Sql:
        """What `recheck` computes for `ranges.SOME_OWNER`. It is only planned."""


async def map_of(tx: Transaction, binding: Binding, source: Source) -> WatchMap:
    """It leaves the transaction as it was, and goes by the catalog as it is now."""
    binding = Binding(binding.profile, binding.tenant)
    async with tx.savepoint() as savepoint:
        savepoint.keep = False
        owner = await binding.lookups.owned_by(tx, source)
        check = await check_of(tx, binding, source)
        definition = binding.profile.definitions[source.name]
        return await work_out(tx, _statement(check), check.key.table, owner, definition)


async def maps_of(tx: Transaction, binding: Binding) -> dict[str, WatchMap]:
    """What `install` would store now, by source."""
    return {s.name: await map_of(tx, binding, s) for s in binding.watched if s.works_out_its_map}


async def current_map(tx: Transaction, binding: Binding, source: Source) -> WatchMap:
    """The installed one, unless something has changed that it was worked out from."""
    if installed := await watches.installed_map(tx, binding.name, source.name):
        definition = binding.profile.definitions[source.name]
        if installed.stamp == await stamp_of(tx, installed.objects, definition):
            return installed
    return await map_of(tx, binding, source)


async def blind_spots(tx: Transaction, binding: Binding) -> dict[str, list[str]]:
    """For each source that has any: why a change could go unnoticed until the next sweep."""
    maps, failed = {}, {}
    for source in binding.watched:
        if source.works_out_its_map:
            try:
                maps[source.name] = await current_map(tx, binding, source)
            except ProfileError as error:
                maps[source.name] = WatchMap(routes={})
                failed[source.name] = [f"what it reads cannot be worked out: {error}"]
    return await watches.blind_spots(tx, binding, maps) | failed


def _statement(check: Check) -> Sql:
    """For one owner if that finds all the owner's drift, and otherwise for the whole table."""
    if isinstance(check, DeclaredCheck):
        rows = check.comparison.of_owners([SOME_OWNER], [], indexed=False)
        if rows.chosen == "true":
            return check.comparison.computed(rows)
    elif isinstance(check, _Narrowed):
        return check.for_some_owner()
    return check.plain("")
