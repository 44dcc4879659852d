"""Putting the control schema and the profiles into a database."""

from collections.abc import Sequence

import asyncpg

from scanner.db import schema
from scanner.db.database import Database
from scanner.db.failures import describe
from scanner.db.giving_way import BUSY, WAIT_BRIEFLY, giving_way
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.plan import watches
from scanner.plan.binding import Binding
from scanner.plan.registration import StartedPaused, register, registration_script
from scanner.profile.model import Profile


def install_script(profiles: Sequence[Profile], grants: Sequence[str]) -> str:
    """All that `install` runs, for a team's own migration tool."""
    parts = [f"-- The scanner's control schema. Safe to repeat.\n{schema.schema_script(grants)};"]
    for profile in profiles:
        script = registration_script(profile, profiles)
        parts.append(f"-- The profile {profile.name}.\n{script};")
    for profile in profiles:
        if profile.setup:
            # On a line of its own, in case the setup ends in a comment.
            parts.append(f"{profile.setup.strip()}\n;")
    for profile in profiles:
        parts.append(f"-- The triggers of {profile.name}.\n{watches.install_script(profile)};")
    return "\n\n".join(parts)


async def install(db: Database, profiles: Sequence[Profile], grants: Sequence[str] = ()) -> None:
    """Everything happens in one transaction, so a failure leaves the database as it was."""

    async def work(tx: Transaction) -> list[StartedPaused]:
        await tx.script(schema.await_pages_script())
        await tx.script(WAIT_BRIEFLY)
        await tx.script(schema.schema_script(grants))
        # Before any setup, since a rename waits for pages and must keep no writer waiting too.
        paused = await register(tx, profiles)
        for profile in profiles:
            await _set_up(tx, profile)
            await Binding(profile).verify(tx)
        for profile in profiles:  # last, since writers wait from here until the commit
            await tx.script(watches.install_script(profile))
        return paused

    for each in await giving_way(db, work, "installed"):
        each.warn()


async def require_installed(db: Database, bindings: Sequence[Binding]) -> None:
    async with db.transaction(read_only=True) as tx:
        await schema.require_schema(tx)
        for binding in bindings:
            sources = binding.profile.source_names
            if not await tx.value(schema.SQL["registered"], profile=binding.name, sources=sources):
                raise schema.not_registered(binding.name)


async def _set_up(tx: Transaction, profile: Profile) -> None:
    try:
        await tx.script(f"{profile.setup or ''}\n; select")
    except BUSY:
        raise
    except asyncpg.PostgresError as error:
        raise ProfileError(f"{profile.path}: setup: {describe(error)}") from None
