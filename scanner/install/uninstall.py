"""Removing all that `install` made."""

from collections.abc import Sequence
from dataclasses import dataclass

from scanner.db import schema
from scanner.db.database import Database
from scanner.db.giving_way import WAIT_BRIEFLY, giving_way
from scanner.db.transaction import Limits, Transaction
from scanner.errors import ScannerError
from scanner.install.dependents import Dependent, dependents
from scanner.install.inventory import SQL, Inventory, Share
from scanner.install.triggers import remove_triggers, tables_with_triggers
from scanner.profile.model import Profile
from scanner.profile.schemas import split_name
from scanner.profile.scripts import created_by


@dataclass(frozen=True)
class Installation:
    inventory: Inventory
    dependents: list[Dependent]  # while there is one, nothing is removed
    # What each registered profile's `setup` made, or None if the profile is not loaded.
    set_up: dict[str, list[str] | None]
    has_schema: bool = True  # a copy made without it has only the triggers


async def would_uninstall(db: Database, profiles: Sequence[Profile]) -> Installation | None:
    async with db.transaction(read_only=True, limits=Limits(statement=0, lock=2)) as tx:
        if await _is_installed(tx):
            return await _survey(tx, profiles)
        if tables := await tables_with_triggers(tx):
            return Installation(Inventory({}, [], 0, [], tables), [], {}, has_schema=False)
        return None


async def uninstall(db: Database, profiles: Sequence[Profile]) -> Installation | None:
    """It gives what there was, and None if nothing was installed."""
    failure = "the triggers are gone, but the scanner schema was not removed"

    async def drop_schema(tx: Transaction) -> None:
        if not await _is_installed(tx):
            return
        await tx.script(SQL["keep_pages_out"])
        if await dependents(tx):
            raise ScannerError(f"{failure}: the application has just begun to use it")
        await tx.script(WAIT_BRIEFLY)
        await tx.script(SQL["drop_schema"])

    found = await would_uninstall(db, profiles)
    if not (found and found.dependents):
        # Triggers go first, so that no writer is left waiting for the inbox that they fill.
        await remove_triggers(db)
        await giving_way(db, drop_schema, failure)
    return found


async def _is_installed(tx: Transaction) -> bool:
    """A schema of that name that lacks the scanner's tables is someone else's."""
    if not {"migrations", "cursors"} <= {row["name"] for row in await tx.fetch(SQL["tables"])}:
        return False
    if (version := await tx.value(schema.SQL["version"])) > schema.VERSION:
        schema.require_version(version)
    return True


async def _survey(tx: Transaction, profiles: Sequence[Profile]) -> Installation:
    made = {name: created_by(profile.setup or "") for profile in profiles for name in profile.names}
    set_up = {
        name: made.get(name)
        for (name,) in await tx.fetch(SQL["profiles"])
        if not split_name(name)[1]
    }
    return Installation(await Share(tx).inventory(), await dependents(tx), set_up)
