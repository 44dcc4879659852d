"""Putting the control schema and the profiles into a database."""

from collections.abc import Sequence

import asyncpg

from scanner.db import schema
from scanner.db.database import Database
from scanner.db.failures import describe
from scanner.db.giving_way import BUSY, WAIT_BRIEFLY, giving_way
from scanner.db.sql import Sql, literal
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.plan import watches
from scanner.plan.binding import Binding
from scanner.plan.registration import (
    StartedPaused,
    pinning_script,
    register,
    registration_script,
    require_same_tables,
)
from scanner.plan.tenant import SQL
from scanner.profile.model import Profile


def install_script(
    loaded: Sequence[Profile], grants: Sequence[str], tenants: Sequence[Binding] = ()
) -> str:
    """All that `install` runs, for a team's own migration tool."""
    own = [Binding(profile) for profile in loaded]
    parts = [f"-- The scanner's control schema. Safe to repeat.\n{schema.schema_script(grants)};"]
    parts += [f"-- The profile {b.name}.\n{registration_script(b, loaded)};" for b in own]
    # On a line of its own, in case the setup ends in a comment.
    parts += [f"{setup}\n;" for binding in own if (setup := _setup_of(binding))]
    parts += [f"-- The tables of {b.name}.\n{pinning_script(b)};" for b in own]
    parts += [f"-- The triggers of {b.name}.\n{watches.install_script(b)};" for b in own]
    for tenant in tenants:
        steps = [
            SQL["use_schema"].format(schema=literal(str(tenant.schema))),
            registration_script(tenant, loaded),
            f"{_setup_of(tenant)}\n",
            watches.install_script(tenant),
            _mark_set_up(tenant),
            "reset search_path;",
        ]
        parts.append(f"-- A tenant of {tenant.profile.name}.\n" + ";\n".join(map(str, steps)))
    return "\n\n".join(parts)


async def install(db: Database, profiles: Sequence[Profile], grants: Sequence[str] = ()) -> None:
    """All but the tenants. It is one transaction, so a failure leaves the database as it was."""
    bindings = [Binding(profile) for profile in profiles]

    async def work(tx: Transaction) -> list[StartedPaused]:
        await tx.script(schema.await_pages_script())
        await tx.script(WAIT_BRIEFLY)
        await tx.script(schema.schema_script(grants))
        # Before any setup, since a rename waits for pages and must keep no writer waiting too.
        paused = await register(tx, bindings, profiles)
        for binding in bindings:
            await _set_up(tx, binding)
        for binding in bindings:
            await tx.script(pinning_script(binding))
        for binding in bindings:  # last, since writers wait from here until the commit
            await tx.script(watches.install_script(binding))
        return paused

    for each in await giving_way(db, work, "installed"):
        each.warn()


async def set_up_tenant(db: Database, tenant: Binding) -> None:
    """Its `setup` and its triggers, in a transaction of its own."""

    async def work(tx: Transaction) -> None:
        await tx.script(WAIT_BRIEFLY)
        await tx.enter(tenant.schema)
        await _set_up(tx, Binding(tenant.profile, tenant.tenant))
        await tx.script(watches.install_script(tenant))
        await tx.script(_mark_set_up(tenant))

    await giving_way(db, work, "set up")


async def require_installed(
    db: Database, bindings: Sequence[Binding], *, strict: bool = True
) -> None:
    """Unless `strict`, a name may have come to mean another table. Tenants need no install."""
    async with db.transaction(read_only=True) as tx:
        await schema.require_schema(tx)
        for binding in (binding for binding in bindings if not binding.tenant):
            sources = binding.source_names
            if not await tx.value(schema.SQL["registered"], profile=binding.name, sources=sources):
                raise schema.not_registered(binding.name)
            if strict:
                await require_same_tables(tx, binding)


def _setup_of(binding: Binding) -> str:
    return "" if binding.is_root else (binding.profile.setup or "").strip()


def _mark_set_up(tenant: Binding) -> Sql:
    return SQL["mark_set_up"].format(profile=literal(tenant.name))


async def _set_up(tx: Transaction, binding: Binding) -> None:
    try:
        await tx.script(f"{_setup_of(binding)}\n; select")
    except BUSY:
        raise
    except asyncpg.PostgresError as error:
        raise ProfileError(f"{binding.profile.path}: setup: {describe(error)}") from None
    await binding.verify(tx)
