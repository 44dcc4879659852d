"""The control schema: its forward-only migrations, and whether a database has the right ones."""

from collections.abc import Sequence

import asyncpg

from scanner.db.sql import Sql, literal, queries
from scanner.db.transaction import Transaction
from scanner.errors import NotInstalled, SchemaError
from scanner.resources import SQL_DIR

SQL = queries("install")
MIGRATIONS = sorted((SQL_DIR / "migrations").glob("[0-9]*.sql"))
VERSION = len(MIGRATIONS)


def schema_script(grants: Sequence[str] = (), guard: str = "") -> str:
    """One repeatable statement that brings any earlier schema, or none, up to date."""
    steps = [
        SQL["migration"].format(
            version=str(version),
            name=literal(path.stem),
            body=literal("\n" + path.read_text(encoding="utf-8")),
        )
        for version, path in enumerate(MIGRATIONS, start=1)
    ]
    body = SQL["schema"].format(
        version=str(VERSION),
        guard=f"{guard};" if guard else "",
        await_pages=_await_pages(),
        migrations=Sql.join("\n\n", steps),
        grants=", ".join(map(literal, grants)),
    )
    return "do " + literal(f"\n{body}\n")


def await_pages_script() -> str:
    """If there is a migration to apply, wait for the pages in flight and keep new ones out."""
    return "do " + literal(f"begin\n{_await_pages()}\nend")


def _await_pages() -> Sql:
    return SQL["await_pages"].format(version=str(VERSION))


def require_version(found: int | None) -> None:
    if (found or 0) < VERSION:
        raise SchemaError(
            f"the scanner schema is at version {found or 0} and this release needs {VERSION}: "
            "run `scanner install`"
        )
    if found != VERSION:
        raise SchemaError(
            f"the scanner schema is at version {found}, newer than this release ({VERSION}): "
            "upgrade the scanner"
        )


async def require_schema(tx: Transaction) -> None:
    try:
        require_version(await tx.value(SQL["version"]))
    except (asyncpg.UndefinedTableError, asyncpg.InvalidSchemaNameError):
        raise NotInstalled(
            "the scanner is not installed in this database: run `scanner install`"
        ) from None
    except asyncpg.InsufficientPrivilegeError:
        raise SchemaError(
            "this role may not use the scanner schema: run `scanner install --grant ROLE`"
        ) from None


def not_registered(profile: str) -> SchemaError:
    return SchemaError(
        f"the profile {profile}, or one of its sources, is not registered: run `scanner install`"
    )
