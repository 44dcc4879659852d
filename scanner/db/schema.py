"""The control schema: its forward-only migrations, and whether a database has the right ones."""

from collections.abc import Sequence

import asyncpg

from scanner.db.sql import Sql, do_block, literal, queries
from scanner.db.transaction import Transaction
from scanner.errors import NotInstalled, SchemaError
from scanner.resources import SQL_DIR

SQL = queries("install")
MIGRATIONS = sorted((SQL_DIR / "migrations").glob("[0-9]*.sql"))
VERSION = len(MIGRATIONS)
_ACCESS = queries("access")
_SCHEMA_TESTS = {"is_ours": SQL["is_ours"], "contents": SQL["contents"]}
_FOREIGN = (
    "this database has a schema named scanner that the scanner did not make, and the scanner "
    "needs that name: rename that schema, or move its objects to another"
)
_ABSENT = "the scanner is not installed in this database: run `scanner install`"
_NOT_GRANTED = "this role may not use the scanner schema: run `scanner install --grant ROLE`"


def schema_script(grants: Sequence[str] = (), guard: str = "") -> str:
    """One repeatable statement that brings any earlier schema, or none, up to date."""
    bodies = (literal("\n" + path.read_text(encoding="utf-8")) for path in MIGRATIONS)
    body = (
        SQL["schema"]
        .format(recognise=SQL["recognise"])
        .format(
            version=str(VERSION),
            names=", ".join(literal(path.stem) for path in MIGRATIONS),
            bodies=",\n\n".join(bodies),
            guard=f"{guard};" if guard else "",
            await_pages=_await_pages(),
            ledger=SQL["ledger"],
            shape=SQL["shape"],
            foreign=literal(_FOREIGN),
            access=_access("new_objects"),
            grants=", ".join(map(literal, grants)),
            **_SCHEMA_TESTS,
        )
    )
    return do_block(body)


def access_script() -> str:
    """One repeatable statement that opens the schema to backups and closes it to everyone else.

    The schema script has it too. Run it again after making a sequence in the schema.
    """
    body = _access(new_objects="'{}'")
    return do_block(body)


def _access(new_objects: str) -> Sql:
    parts = {name: _ACCESS[name] for name in ("clients", "revokes", "readers")}
    whole = _ACCESS["access"].format(new_objects=new_objects, **parts)
    return whole.format(dumped=_ACCESS["dumped"])


def await_pages_script() -> str:
    """If there is a migration to apply, wait for the pages in flight and keep new ones out."""
    return do_block(f"begin\n{_await_pages()}\nend")


def _await_pages() -> Sql:
    return SQL["await_pages"].format(version=str(VERSION), **_SCHEMA_TESTS)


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
    standing = await tx.value(SQL["standing"].format(**_SCHEMA_TESTS))
    if standing == "absent":
        raise NotInstalled(_ABSENT)
    if standing == "foreign":
        raise SchemaError(_FOREIGN)
    try:
        require_version(await tx.value(SQL["version"]))
    except (asyncpg.UndefinedTableError, asyncpg.InvalidSchemaNameError):
        raise NotInstalled(_ABSENT) from None
    except asyncpg.InsufficientPrivilegeError:
        raise SchemaError(_NOT_GRANTED) from None


async def require_grant(tx: Transaction) -> None:
    """Reading the schema is enough to look, but work needs what `install --grant` gives."""
    if not await tx.value(SQL["granted"]):
        raise SchemaError(_NOT_GRANTED)


def not_registered(profile: str) -> SchemaError:
    return SchemaError(
        f"the profile {profile}, or one of its sources, is not registered: run `scanner install`"
    )
