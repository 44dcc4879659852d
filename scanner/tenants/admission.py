"""Taking on tenants: their rows in the control tables, and then their `setup` and triggers."""

from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

import asyncpg

from scanner.db.database import Database
from scanner.db.failures import describe
from scanner.db.transaction import Limits
from scanner.errors import DatabaseUnreachable, ScannerError
from scanner.install.installing import set_up_tenant
from scanner.install.registration import moves, register
from scanner.log import log
from scanner.plan.binding import Binding
from scanner.plan.tenant import SQL
from scanner.profile.model import Profile

_PATIENT = Limits(statement=60, lock=2)  # a rename rewrites the journal; only scanners wait for it


class Admitted(NamedTuple):
    binding: Binding
    registered: bool = True  # it has its rows in the control tables, so its pages can run
    problem: str | None = None

    def warn(self) -> None:
        if self.problem:
            log.warning(
                "could not set a tenant up; if this role may not, run `scanner install`",
                profile=self.binding.profile.name,
                schema=self.binding.schema,
                error=self.problem,
            )


async def admit(
    db: Database,
    bindings: Sequence[Binding],
    loaded: Sequence[Profile],
    before: Sequence[Profile] = (),
    *,
    anew: bool = False,
) -> AsyncIterator[Admitted]:
    """Each tenant gets what it lacks, or with `anew` all of it. One that fails stops no other."""
    tenants = [binding for binding in bindings if binding.tenant]
    standing: dict[str, asyncpg.Record] = {}
    for profile in {binding.profile.name: binding.profile for binding in tenants}.values():
        async with db.transaction(read_only=True) as tx:
            rows = await tx.fetch(
                SQL["standing"], profile=profile.name, sources=profile.source_names
            )
        standing |= {row["profile"]: row for row in rows}
    had = {profile.name: profile.source_names for profile in before}
    for binding in tenants:
        assert binding.tenant
        profile, row = binding.profile, standing.get(binding.name)
        registered = set_up = False
        # A row with another OID is that of an earlier schema of the same name.
        if row is not None and row["schema_oid"] == binding.tenant.oid:
            registered, set_up = row["registered"], row["set_up"]
        needs_setup = bool(profile.setup or profile.watched) and not set_up
        changed = moves(profile) or had.get(profile.name) not in (None, profile.source_names)
        try:
            if changed or not registered:
                async with db.transaction(limits=_PATIENT) as tx:
                    paused = await register(tx, [binding], loaded, before)
                registered = True
                for each in paused:
                    each.warn()
            if anew or needs_setup:
                await set_up_tenant(db, binding)
        except DatabaseUnreachable:
            raise
        except (ScannerError, asyncpg.PostgresError) as error:
            yield Admitted(binding, registered, describe(error))
        else:
            yield Admitted(binding)


async def admit_all(db: Database, bindings: Sequence[Binding], loaded: Sequence[Profile]) -> None:
    """For a command that writes, and so cannot go on with a tenant that has no rows."""
    async for each in admit(db, bindings, loaded):
        if not each.registered:
            raise ScannerError(f"cannot register {each.binding.name}: {each.problem}")
        each.warn()
