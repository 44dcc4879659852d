"""One schema of a profile with `schemas`, and the tables that must be its own."""

from dataclasses import dataclass

from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError

SQL = queries("tenants")


@dataclass(frozen=True)
class Tenant:
    schema: str
    oid: int  # tells it from an earlier schema of the same name
    own_names: tuple[str, ...]  # which must not fall through to a later schema of the search path

    def strays(self) -> Sql:
        return SQL["strays"].bind(names=self.own_names, schema=self.schema)

    async def require_usage(self, tx: Transaction) -> None:
        """PostgreSQL leaves a schema that the role may not use off the search path, in silence."""
        if lacking := await tx.fetch(SQL["lacks_usage"], schema=self.schema):
            schema, role = lacking[0]
            raise ProfileError(
                f"permission denied for the tenant: run GRANT USAGE ON SCHEMA {schema} TO {role}"
            )

    async def require_own_tables(self, tx: Transaction) -> None:
        if strays := await tx.fetch(self.strays()):
            name, other = strays[0]
            raise ProfileError(
                f"the schema {self.schema} has no table {name}, and "
                f"{other}.{name} does not stand in for a tenant's. If all tenants are meant to "
                "share that table, write its schema in the profile"
            )
