"""Remarks on state that no loaded profile claims."""

from collections.abc import Sequence

import asyncpg

from scanner.db.database import Database
from scanner.db.schema import require_schema
from scanner.db.transaction import Limits
from scanner.doctor.report import Remark, Severity
from scanner.errors import SchemaError
from scanner.install.registration import moves
from scanner.plan.binding import Binding
from scanner.profile.schemas import split_name
from scanner.store.unclaimed import read_unclaimed


async def unclaimed_state(db: Database, bindings: Sequence[Binding]) -> list[Remark]:
    """A source's remark goes with its profile, and a whole profile's with the first one."""
    profiles = [binding.profile for binding in bindings if not binding.tenant]
    limits = Limits(max(db.limits.statement, 10), lock=1)
    try:
        async with db.transaction(read_only=True, limits=limits) as tx:
            await require_schema(tx)
            found = await read_unclaimed(tx, bindings)
    except (SchemaError, asyncpg.InsufficientPrivilegeError):
        return []  # each profile's own examination says so
    heirs = {(name, source): each for each in profiles for name, source, _ in moves(each)}
    paths, remarks = {profile.name: profile.path for profile in profiles}, []
    for state in found:
        severity, advice = Severity.WARNING if state.waiting else Severity.NOTE, state.advice
        name, _ = split_name(state.profile)
        path, heir = paths.get(name, profiles[0].path), heirs.get((name, state.source))
        if heir and (state.source or not state.renamed_to):
            severity, path, advice = Severity.NOTE, heir.path, "`scanner install` carries it over."
        # Catalog changes for a name that was never registered have a remark of their own.
        if state.registered:
            remarks.append(Remark(severity, path, "", state.summary, (advice,)))
    return remarks
