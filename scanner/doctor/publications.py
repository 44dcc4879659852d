"""Remarks on publications that hold the scanner's tables, or would after `install`."""

from pathlib import Path

import asyncpg

from scanner.db import schema
from scanner.db.database import Database
from scanner.doctor.report import Remark, Severity
from scanner.install.publications import DANGER, SQL, STEPS

_IF_STOPPED = (
    "A subscriber that lacks one of the tables or columns stops, and its slot keeps WAL. "
    "To mend it: scanner install --subscriber --database-url SUBSCRIBER_URL"
)


async def check_publications(db: Database, path: Path) -> list[Remark]:
    async with db.transaction(read_only=True) as tx:
        found = await tx.row(SQL["publishing"].format(names=SQL["names"]))
    if not found["names"]:
        return []
    names = ", ".join(found["names"])
    if await _has_migrations_to_apply(db):
        return [Remark(Severity.WARNING, path, "", DANGER % names, STEPS)]
    message = f"tables of the scanner's are in the publication {names}"
    if slots := ", ".join(found["idle_slots"]):
        message += f", and nothing is reading the replication slot {slots}"
        return [Remark(Severity.WARNING, path, "", message, (_IF_STOPPED,))]
    return [Remark(Severity.NOTE, path, "", message, (_IF_STOPPED,))]


async def _has_migrations_to_apply(db: Database) -> bool:
    try:
        async with db.transaction(read_only=True) as tx:
            return bool(await tx.value(schema.SQL["version"]) < schema.VERSION)
    except (asyncpg.UndefinedTableError, asyncpg.InvalidSchemaNameError):
        return True
    except asyncpg.InsufficientPrivilegeError:
        return False  # each profile's own examination says so
