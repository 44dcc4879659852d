"""Databases that each server makes once, for its tests' databases to be cloned from."""

from weakref import WeakKeyDictionary

from scanner.db.schema import schema_script
from scanner.demo.application import Application
from tests.support.database import Databases

_MADE = WeakKeyDictionary()  # by server, then by the function that filled it


async def nothing(db):
    """Unlike template0 it has had a connection, which leaves a cache that its clones start with."""


async def control_schema(db):
    """With no profile, so that a test still registers its own, and at its own time."""
    await db.execute(schema_script())


async def reference_application(db):
    await Application(db.connection).create()
    await control_schema(db)


async def template(server, fill):
    """The name of a database that `fill` has filled. It lasts as long as the server."""
    made = _MADE.setdefault(server, {})
    if fill not in made:
        db = await Databases(server).create()
        await fill(db)
        await db.connection.close()
        made[fill] = db.name
    return made[fill]
