"""Repairs that an operator asks for."""

import asyncio
from collections.abc import Sequence

import asyncpg

from scanner.db.database import Database
from scanner.db.failures import describe
from scanner.errors import ScannerError
from scanner.lanes.catalog import CatalogLane
from scanner.lanes.request import RequestLane
from scanner.plan.binding import Binding
from scanner.plan.rules import spelt_owners
from scanner.plan.walking import estimate_rows, look_up, spelt_as
from scanner.profile.rules import Rule
from scanner.profile.sources import Derived
from scanner.runner.rechecking import finish_rechecks
from scanner.runner.runner import GIVE_WAY, Runner, ShowProgress
from scanner.runner.tally import Tally
from scanner.store import catalog, marks, rechecks
from scanner.store.pauses import switches_on

_SHOWN = 10


async def find_owners(
    db: Database, binding: Binding, typed: Sequence[str], *, orphans: bool
) -> list[str]:
    """The owners as the database writes them. One mistake refuses the whole list."""
    trimmed = {text: text.strip("\ufeff \t\r\n") for text in typed}
    async with db.transaction(read_only=True) as tx:
        key = await binding.lookups.owners(tx)
        # As typed too, since a text key may really have space around it.
        exact = typed if key.columns[0].category == "S" else []
        try:
            found = await look_up(tx, key, [*exact, *trimmed.values()])
        except asyncpg.DataError as error:
            raise ScannerError(f"nothing was requested: {describe(error)}") from None
    rows = [found[a if a in found and found[a].stored else b] for a, b in trimmed.items()]
    missing = [repr(row.parsed) for row in rows if row.stored is None]
    if missing and not orphans:
        raise ScannerError(
            f"nothing was requested: {key.table.name} has no {', '.join(missing[:_SHOWN])}. "
            "For owners that have been deleted, add --orphans"
        )
    return list(dict.fromkeys(row.stored or row.parsed for row in rows))


async def find_entry_owners(
    db: Database, binding: Binding, name: str, typed: Sequence[str]
) -> list[str]:
    """The owners as this entry's column writes them. They need have no row in its table."""
    entry = binding.profile.source(name)
    if not isinstance(entry, Derived | Rule):
        raise ScannerError(f"{name} is not a [[derived]] entry or a rule: leave --source out")
    async with db.transaction(read_only=True) as tx:
        if not (column := await binding.lookups.owned_by(tx, entry)):
            raise ScannerError(f"{name} has no owners: run `scanner sweep --source {name}`")
        if isinstance(entry, Rule):
            plan = await binding.lookups.rule(tx, entry)
            owners = [await spelt_owners(tx, plan, [text]) for text in typed]
        else:
            owners = [await spelt_as(tx, column, [text]) for text in typed]
    if bad := [repr(text) for text, spelt in zip(typed, owners, strict=True) if not spelt]:
        raise ScannerError(
            f"nothing was requested: {', '.join(bad[:_SHOWN])} cannot be {column.name}, "
            f"which is of the type {column.type}"
        )
    return list(dict.fromkeys(owner for (owner,) in owners))


async def recompute(runner: Runner, binding: Binding, tally: Tally, entry: str | None) -> None:
    """See through what a request has left for this entry, or for those of the owners."""
    async with runner.db.transaction(read_only=True) as tx:
        names = [entry] if entry else [e.name for e in await binding.lookups.owners_entries(tx)]
    before = tally.undelivered
    for name in names if not tally.problems else []:
        await finish_rechecks(runner, binding, name, tally)
    async with runner.db.transaction(read_only=True) as tx:
        waiting = await rechecks.waiting(tx, binding.name, names)
        if entry and isinstance(binding.profile.source(entry), Rule):
            tally.reported = await marks.count_reported(tx, binding.name, names)
    tally.undelivered, tally.settling = before + waiting.failing, waiting.settling
    tally.changing, tally.held = waiting.changing, waiting.held
    if waiting.asked and not tally.problems:
        for name in {*names} & {*await switches_on(runner.db, binding.name)}:
            tally.problems.append(f"{name} is paused; the request is stored for when it is resumed")


async def request_owners(
    runner: Runner,
    binding: Binding,
    owners: Sequence[str],
    show: ShowProgress,
    entry: str | None = None,
) -> Tally:
    tally, lane = Tally(), RequestLane(runner.db, binding, owners=owners, entry=entry)
    async for result in runner.pages(lane, held=False):
        tally.add(result)
        tally.examined += result.examined
        show(binding.name, tally.examined, len(owners))
    if result.trouble:
        tally.problems.append(f"{result.trouble}; the last {len(lane.owners):,} were not requested")
    return tally


async def request_everyone(runner: Runner, binding: Binding, show: ShowProgress) -> Tally:
    """Stored as a catalog change first, so that a daemon finishes it if this is interrupted."""
    db, tally = runner.db, Tally()
    async with db.transaction() as tx:
        expected = await estimate_rows(tx, (await binding.lookups.owners(tx)).table)
        await catalog.ask_everyone(tx, binding.name)
    lane = CatalogLane(db, binding, auto=True, eager=True)
    while True:
        async for result in runner.pages(lane):
            tally.add(result)
            tally.examined += result.examined
            show(binding.name, tally.examined, expected)
            if result.examined < result.size:
                break  # this pass is over, and other changes may never stop coming
        if result.trouble:
            tally.problems.append(f"{result.trouble}; the request is stored for the daemon")
            return tally
        async with db.transaction(read_only=True) as tx:
            if not await catalog.everyone_pending(tx, binding.name):
                show(binding.name, tally.examined, tally.examined)
                return tally
        await asyncio.sleep(GIVE_WAY)  # a daemon has the scope
