"""Putting the control schema and the profiles into a database."""

import asyncio
from collections.abc import Sequence

import asyncpg

from scanner.db import schema
from scanner.db.database import Database
from scanner.db.failures import describe
from scanner.db.sql import literal
from scanner.db.transaction import Limits, Transaction
from scanner.errors import ProfileError, ScannerError
from scanner.log import log
from scanner.plan import watches
from scanner.plan.binding import Binding
from scanner.profile.model import Profile

# While DDL waits for a lock the application queues behind it, so it waits briefly and often.
_LOCK_WAIT = "200ms"
_LOCK_ATTEMPTS = 30
# Only other scanners queue behind the wait for pages in flight, so that one can be longer.
_PAGE_WAIT = "2s"


def install_script(profiles: Sequence[Profile], grants: Sequence[str]) -> str:
    """All that `install` runs, for a team's own migration tool."""
    parts = [f"-- The scanner's control schema. Safe to repeat.\n{schema.schema_script(grants)};"]
    for profile in profiles:
        parts.append(f"-- The profile {profile.name}.\n{_registration(profile)};")
        if profile.setup:
            # On a line of its own, in case the setup ends in a comment.
            parts.append(f"{profile.setup.strip()}\n;")
    for profile in profiles:
        parts.append(f"-- The triggers of {profile.name}.\n{watches.install_script(profile)};")
    return "\n\n".join(parts)


async def install(db: Database, profiles: Sequence[Profile], grants: Sequence[str] = ()) -> None:
    """Everything happens in one transaction, so a failure leaves the database as it was."""
    for attempt in range(_LOCK_ATTEMPTS):
        try:
            async with db.transaction(limits=Limits(statement=0, lock=0)) as tx:
                await tx.script(schema.SQL["lock"])
                await tx.script(f"set local lock_timeout = '{_PAGE_WAIT}'")
                await tx.script(schema.await_pages_script())
                await tx.script(f"set local lock_timeout = '{_LOCK_WAIT}'")
                await tx.script(schema.schema_script(grants))
                for profile in profiles:
                    await _set_up(tx, profile)
                    await register(tx, Binding(profile))
                for profile in profiles:  # last, since writers wait from here until the commit
                    await tx.script(watches.install_script(profile))
        except (asyncpg.LockNotAvailableError, asyncpg.DeadlockDetectedError) as error:
            named = str(error.args[0]) if str(error.args[0]).endswith(" is busy") else None
            if not attempt:
                log.warning("giving way to the application, and trying again", reason=named)
            await asyncio.sleep(0.3)
        except asyncpg.PostgresError as error:
            raise ScannerError(f"nothing was installed: {describe(error)}") from None
        else:
            return
    raise ScannerError(
        f"nothing was installed: a table that it needs stayed locked{f' ({named})' * bool(named)}, "
        "so it gave way; try again"
    )


async def register(tx: Transaction, binding: Binding, *, verify: bool = True) -> None:
    """Create the cursor rows that are missing. Progress already stored is kept."""
    if verify:
        await binding.verify(tx)
    await tx.script(_registration(binding.profile))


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
    except (asyncpg.LockNotAvailableError, asyncpg.DeadlockDetectedError):
        raise
    except asyncpg.PostgresError as error:
        raise ProfileError(f"{profile.path}: setup: {describe(error)}") from None


def _registration(profile: Profile) -> str:
    names = ", ".join(map(literal, profile.source_names))
    return str(schema.SQL["register"].format(profile=literal(profile.name), sources=names))
