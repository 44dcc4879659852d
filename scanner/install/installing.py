"""Putting the control schema and the profiles into a database."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial

import asyncpg

from scanner.db import schema
from scanner.db.database import Database
from scanner.db.failures import describe
from scanner.db.giving_way import BUSY, WAIT_BRIEFLY, giving_way
from scanner.db.sql import Sql, literal, queries
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.install import triggers, watches
from scanner.install.mapping import maps_of
from scanner.install.registration import (
    StartedPaused,
    pinning_script,
    register,
    registration_script,
    require_same_tables,
)
from scanner.plan.binding import Binding
from scanner.plan.tenant import SQL
from scanner.profile.model import Profile

_SETUP = queries("setup")
# A part of an installation. It says whether it has left the application's writers waiting.
_Step = Callable[[Transaction], Awaitable[bool | None]]


def install_script(
    loaded: Sequence[Profile],
    grants: Sequence[str],
    tenants: Sequence[Binding] = (),
    guard: str = "",
    maps: Mapping[str, watches.Maps] | None = None,
) -> str:
    """All that `install` runs, for a team's own migration tool. `maps` are by binding."""

    def recording(binding: Binding) -> str:
        return watches.recording_script(binding, (maps or {}).get(binding.name))

    own = [Binding(profile) for profile in loaded]
    control = schema.schema_script(grants, guard)
    parts = [f"-- The scanner's control schema. Safe to repeat.\n{control};"]
    parts += [f"-- The profile {b.name}.\n{registration_script(b, loaded)};" for b in own]
    # On a line of its own, in case the setup ends in a comment.
    parts += [f"{setup}\n;" for binding in own if (setup := _setup_of(binding))]
    parts += [f"-- The tables of {b.name}.\n{pinning_script(b)};" for b in own]
    parts += [f"-- What {b.name} watches.\n{recording(b)};" for b in own]
    for tenant in tenants:
        steps = [
            SQL["use_schema"].format(schema=literal(str(tenant.schema))),
            registration_script(tenant, loaded),
            f"{_setup_of(tenant)}\n",
            recording(tenant),
            _mark_set_up(tenant),
            "reset search_path;",
        ]
        parts.append(f"-- A tenant of {tenant.profile.name}.\n" + ";\n".join(map(str, steps)))
    # Last, since writers wait from here until the commit.
    parts.append(f"-- The triggers.\n{triggers.triggers_script()};")
    return "\n\n".join(parts)


async def install(db: Database, profiles: Sequence[Profile], grants: Sequence[str] = ()) -> None:
    """All but the tenants."""
    bindings = [Binding(profile) for profile in profiles]
    paused: list[StartedPaused] = []

    async def begin(tx: Transaction) -> None:
        await tx.script(schema.await_pages_script())
        await tx.script(WAIT_BRIEFLY)
        await tx.script(schema.schema_script(grants))
        # Before any setup, since a rename waits for pages and must keep no writer waiting too.
        paused[:] = await register(tx, bindings, profiles)

    async def finish(tx: Transaction) -> None:
        await tx.script(WAIT_BRIEFLY)
        for binding in bindings:
            await binding.verify(tx)
            await tx.script(pinning_script(binding))
        for binding in bindings:
            await tx.script(watches.recording_script(binding, await maps_of(tx, binding)))
        await tx.script(schema.access_script())

    setups = [partial(_run_setup, binding) for binding in bindings]
    await _run_steps(db, [begin, *setups, finish], "nothing was installed")
    for each in paused:
        each.warn()
    upgraded = await triggers.make_lacking_functions(db)
    await triggers.update_triggers(db, [*(binding.name for binding in bindings), *upgraded])


async def set_up_tenant(db: Database, tenant: Binding) -> None:
    """Its `setup` and its triggers."""

    async def finish(tx: Transaction) -> None:
        await tx.script(WAIT_BRIEFLY)
        await Binding(tenant.profile, tenant.tenant).verify(tx)
        await tx.enter(tenant.schema)
        await tx.script(watches.recording_script(tenant, await maps_of(tx, tenant)))
        if tenant.watched:
            await tx.script(schema.access_script())

    await _run_steps(db, [partial(_run_setup, tenant), finish], "nothing was set up")
    await triggers.update_triggers(db, [tenant.name])
    async with db.transaction() as tx:
        await tx.script(_mark_set_up(tenant))


async def _run_steps(db: Database, steps: Sequence[_Step], failure: str) -> None:
    """In one transaction, so that a failure changes nothing, unless writers would wait for that."""

    async def until_writers_wait(tx: Transaction) -> Sequence[_Step]:
        for done, step in enumerate(steps, start=1):
            if await step(tx):
                return steps[done:]
        return []

    while steps:
        steps = await giving_way(db, until_writers_wait, failure)
        failure = "`setup` has been run, but the rest was not done"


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


async def _run_setup(binding: Binding, tx: Transaction) -> bool:
    if not (setup := _setup_of(binding)):
        return False
    await tx.script(WAIT_BRIEFLY)
    await tx.enter(binding.schema)
    newest = await tx.value(_SETUP["newest_relation"])
    try:
        await tx.script(f"{setup}\n; select")
    except BUSY:
        raise
    except asyncpg.PostgresError as error:
        raise ProfileError(f"{binding.profile.path}: setup: {describe(error)}") from None
    return bool(await tx.value(_SETUP["stops_writers"], newest=newest))
