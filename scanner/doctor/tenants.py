"""What can be wrong with a profile's `schemas`, whatever each tenant holds."""

from scanner.db.database import Database
from scanner.doctor.report import Remark, Severity
from scanner.plan.tenant import SQL
from scanner.profile.model import Profile
from scanner.profile.names import qualified
from scanner.tenants.finding import find_tenants

_ADVICE = "Take the schema out of that name, so that each tenant uses its own table."


async def check_schemas(db: Database, profile: Profile) -> list[Remark]:
    if not (schemas := {tenant.schema for tenant in await find_tenants(db, profile)}):
        return [Remark(Severity.WARNING, profile.path, "schemas", "no schema matches")]
    # Even where `public` is a tenant, its name is how a profile says that a table is shared.
    pairs = [pair for pair in qualified(profile) if pair[0] in schemas - {"public"}]
    async with db.transaction(read_only=True) as tx:
        rows = await tx.fetch(
            SQL["tables_named"], schemas=[p[0] for p in pairs], names=[p[1] for p in pairs]
        )
    messages = (f"every tenant would use {name}, which is one tenant's" for (name,) in rows)
    return [Remark(Severity.WARNING, profile.path, "schemas", m, (_ADVICE,)) for m in messages]
