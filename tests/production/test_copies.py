"""`install` on a copy that has the schema and no rows, and on a schema that is someone else's."""

import asyncpg
import pytest

from scanner.db import schema
from scanner.db.schema import MIGRATIONS, VERSION, schema_script
from tests.declared.shop import COUNT, LIKES
from tests.production.dumps import dump, load
from tests.production.test_backups import RIGHTS, defaults

LEDGER = "select name from scanner.migrations order by version"


def script_of(version):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", MIGRATIONS[:version])
        patch.setattr(schema, "VERSION", version)
        return schema_script()


async def shape_of(db):
    return sorted(await db.fetchval(f"select {schema.SQL['shape']}"))


async def test_each_migration_leaves_a_shape_of_its_own(db):
    """Recognition needs that. If this fails, have the new migration add or rename something."""
    shapes = set()
    for version in range(1, VERSION + 1):
        await db.execute(script_of(version))
        shapes.add(tuple(await shape_of(db)))
    assert len(shapes) == VERSION


@pytest.mark.parametrize("version", [6, *range(10, VERSION + 1)])
async def test_a_schema_only_copy_is_recognised_and_upgraded(db, databases, version):
    await db.execute(script_of(version))
    copy = await databases.create()
    load(copy, dump(db, "--schema-only", "--no-comments", "--no-owner", "--no-acl"))
    for each in (db, copy):
        await each.execute(schema_script())
    assert await copy.column(LEDGER) == [path.stem for path in MIGRATIONS]
    assert await shape_of(copy) == await shape_of(db)
    assert await copy.column(RIGHTS, "public") == []


async def test_a_copy_of_a_watched_database_is_installed_and_mended(db, databases, shop, new_role):
    daemon, anon = await new_role("daemon"), await new_role("anon")
    await shop.open(LIKES, COUNT | {"watch": {"likes": "post_id"}})
    await shop("install", "--grant", daemon)
    copy = await databases.create()
    await copy.execute(defaults(anon, "all"))
    load(copy, dump(db, "--schema-only"))
    await copy.execute("insert into posts values (1, 9); insert into likes (post_id) values (1)")
    shop.cli.use(database_url=copy.url)
    assert "run `scanner install`" in (await shop("doctor", code=1)).stdout
    for command in ("install", "doctor", "sweep"):
        await shop(command)
    assert await copy.column("select likes_count from posts") == [1]
    assert await copy.column(RIGHTS, daemon) == await db.column(RIGHTS, daemon)
    assert await copy.column(RIGHTS, anon) == []


async def test_a_copy_of_no_known_version_is_refused(db):
    await db.execute(f"{schema_script()}; delete from scanner.migrations")
    for change in ("alter table scanner.cursors add later text", "drop table scanner.marks"):
        await db.execute(f"begin; {change}")
        with pytest.raises(asyncpg.RaiseError, match="matches no version"):
            await db.execute(schema_script())
        await db.execute("rollback")
    await db.execute(f"create index on scanner.journal_rows (at); {schema_script()}")
    assert len(await db.column(LEDGER)) == VERSION


@pytest.mark.parametrize("table", ["barcodes (code text)", "migrations (version text)"])
async def test_someone_elses_schema_is_refused(db, shop, table):
    await db.execute(f"{LIKES} create schema scanner; create table scanner.{table}")
    shop.declare(COUNT)
    before = await shape_of(db)
    assert "the scanner did not make" in (await shop("install", code=2)).stderr
    assert "the scanner did not make" in (await shop("doctor", code=1)).stdout
    assert await shape_of(db) == before
    await db.execute(f"drop table scanner.{table.split()[0]}")
    await shop("install")
