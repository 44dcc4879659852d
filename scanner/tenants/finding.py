"""Finding the tenants of the profiles that have `schemas`."""

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

import asyncpg

from scanner.db.database import Database
from scanner.db.failures import describe
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError, ScannerError
from scanner.log import log
from scanner.plan.binding import Binding
from scanner.plan.tenant import SQL, Tenant
from scanner.profile.model import Profile, suggestion
from scanner.profile.names import mentioned, names_in, written
from scanner.profile.schemas import narrowed


async def bind(
    db: Database, profiles: Sequence[Profile], only: Sequence[str] = ()
) -> list[Binding]:
    """A binding for each profile, followed by one for each of its tenants.

    `only` names tenants, by globs too. Profiles with none of those are left out.
    """
    bindings, known = [], []
    for profile in chosen_profiles(profiles, only):
        found = await find_tenants(db, profile) if profile.schemas else []
        if profile.schemas and not found:
            log.warning("no schema matches `schemas`", profile=profile.name)
        known += [tenant.schema for tenant in found]
        chosen = narrowed([tenant.schema for tenant in found], only)
        if chosen or not only:
            bindings += [
                Binding(profile),
                *(Binding(profile, t) for t in found if t.schema in chosen),
            ]
    for text in only:
        if not narrowed(known, [text]):
            raise ScannerError(f"no tenant is named {text!r}{suggestion(text, known)}")
    return bindings


def chosen_profiles(profiles: Sequence[Profile], only: Sequence[str]) -> list[Profile]:
    if not (chosen := [profile for profile in profiles if profile.schemas or not only]):
        raise ScannerError("--schema picks tenants, and no profile has `schemas`")
    return chosen


async def find_tenants(db: Database, profile: Profile, own: Collection[str] = ()) -> list[Tenant]:
    """A name is each tenant's own if any tenant has such a table, or has had one, as in `own`."""
    assert profile.schemas
    async with db.transaction(read_only=True) as tx:
        schemas: dict[str, int] = dict(map(tuple, await tx.fetch(SQL["schemas"])))
        if query := profile.schemas.sql:
            try:
                rows = await tx.fetch(SQL["listed"].format(query=query.subquery()))
            except asyncpg.PostgresError as error:
                raise ProfileError(f"{profile.path}: schemas: {describe(error)}") from None
            names = sorted(schemas.keys() & {row[0] for row in rows})
        else:
            names = sorted(s for s in schemas if fnmatchcase(s, str(profile.schemas.glob)))
        rows = await tx.fetch(
            SQL["own_names"],
            names=await _reachable(tx, profile),
            schemas=[schemas[name] for name in names],
        )
    own_names = tuple(sorted({*own, *written(profile), *(row[0] for row in rows)}))
    return [Tenant(name, schemas[name], own_names) for name in names]


async def _reachable(tx: Transaction, profile: Profile) -> list[str]:
    """The names in the profile, and in the functions that it calls."""
    names = new = {*mentioned(profile)}
    while new:
        bodies = await tx.fetch(SQL["bodies"], names=[*new])
        new = names_in(row[0] for row in bodies) - names
        names = names | new
    return [*names]
