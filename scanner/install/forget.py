"""Dropping the state and the triggers of one profile, or of one of its sources."""

from collections.abc import Sequence

from scanner.db.database import Database
from scanner.db.giving_way import giving_way
from scanner.db.schema import require_schema
from scanner.db.sql import queries
from scanner.db.transaction import Limits, Transaction
from scanner.errors import ScannerError
from scanner.install.inventory import SQL, Inventory, Share
from scanner.install.triggers import update_triggers
from scanner.install.watches import functions_script
from scanner.profile.model import suggestion
from scanner.profile.schemas import narrowed, split_name, state_name

_AWAIT_DELIVERY = queries("page")["await_delivery"].format(key=queries("page")["delivery_lock"])


async def states(db: Database, profile: str, source: str | None, only: Sequence[str]) -> list[str]:
    """The names that the profile has state under: its tenants', and then its own."""
    async with db.transaction(read_only=True) as tx:
        await require_schema(tx)
        rows = await tx.fetch(SQL["states"], profile=profile, source=source)
    schemas = [schema for (name,) in rows if (schema := split_name(name)[1])]
    for text in only:
        if not narrowed(schemas, [text]):
            raise ScannerError(
                f"{profile} has no state for a tenant {text!r}{suggestion(text, schemas)}"
            )
    tenants = [state_name(profile, schema) for schema in sorted(narrowed(schemas, only))]
    has_its_own = any(name == profile for (name,) in rows)
    if not only and (has_its_own or not tenants):
        return [*tenants, profile]
    return tenants


async def would_forget(db: Database, profile: str, source: str | None) -> Inventory:
    async with db.transaction(read_only=True, limits=Limits(statement=0, lock=2)) as tx:
        return await _inventory_of(Share(tx, profile, source))


async def forget(db: Database, profile: str, source: str | None) -> Inventory:
    """It gives what was lost. The state goes in one transaction, and the triggers after it."""

    async def work(tx: Transaction) -> Inventory:
        await tx.fetch(_AWAIT_DELIVERY, profile=profile)
        lost = await _inventory_of(share := Share(tx, profile, source))
        watched = [row["table_name"] for row in await share.fetch("watched_tables")]
        for table, chosen in (await share.tables()).values():
            await tx.fetch(SQL["delete"].format(table=table, chosen=chosen))
        if source:
            await tx.fetch(SQL["delete_receipts"], profile=profile, source=source)
        await tx.script(functions_script(watched))  # other sources may still watch them
        return lost

    lost = await giving_way(db, work, "nothing was forgotten")
    await update_triggers(db, [profile])
    return lost


async def _inventory_of(share: Share) -> Inventory:
    await require_schema(share.tx)
    if (inventory := await share.inventory()).rows:
        return inventory
    name, kind = share.profile or "", "profile"
    known = [row[0] for row in await share.tx.fetch(SQL["profiles"])]
    if share.source and name in known:
        known = [row[0] for row in await share.tx.fetch(SQL["sources"], profile=name)]
        name, kind = share.source, f"source of {name}"
    hint = suggestion(name, known) or f"; there are: {', '.join(known) or 'none'}"
    raise ScannerError(f"the database has no {kind} named {name!r}{hint}")
