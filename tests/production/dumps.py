"""The real pg_dump, and psql to load what it writes."""

import uuid

from tests.production.steps import url_of


def dump(db, *options, role="postgres"):
    """The path of a plain dump. It raises if pg_dump fails."""
    path = db.server.write(f"{uuid.uuid4().hex}.sql", "")
    db.server.run("pg_dump", "--no-sync", "--file", str(path), *options, url_of(db, role))
    return path


def load(db, path):
    db.server.run("psql", "--no-psqlrc", "--set", "ON_ERROR_STOP=1", "--file", str(path), db.url)
