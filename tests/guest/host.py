"""An application's database, which the scanner may be installed in as a guest."""

from tests.guest.programs import HERE, load
from tests.support.waiting import until

PROFILE = HERE / "application.toml"
TABLES = "select tablename from pg_tables where schemaname = 'public'"
SEQUENCES = "select sequencename, last_value from pg_sequences where schemaname = 'public'"


async def create_roles(db):
    """`owner` owns the tables and installs the scanner. `writer` has rights on the tables only."""
    for role in ("owner", "writer"):
        if not await db.fetchval("select to_regrole($1)", role):
            await db.execute(f"create role {role} login password '{db.server.password}'")


async def empty_database(databases):
    db = await databases.create()
    await create_roles(db)
    await db.execute(f"alter database {db.name} owner to owner; alter schema public owner to owner")
    return db


async def application_database(databases):
    db = await empty_database(databases)
    await load(db, (HERE / "application.sql").read_text())
    return db


def url_of(db, role):
    return db.url.replace("//postgres:", f"//{role}:")


async def install(cli, db, profile=PROFILE, role="owner"):
    """Install the scanner, and point later commands at this database."""
    await cli.use(database_url=url_of(db, role), profile=profile)("install")


async def start_daemon(cli, db):
    """Start a daemon, and wait until every source has had its first sweep."""
    daemon = await cli.daemon(watch_interval="50ms", pace="fixed")
    await until(lambda: db.fetchval("select bool_and(sweep > 0) from scanner.cursors"))
    return daemon


async def contents(db):
    """Every row and sequence of the application."""
    found = dict(await db.fetch(SEQUENCES))
    for table in await db.column(TABLES):
        found[table] = await db.column(f"select t::text from {table} t order by 1")
    return found


async def assert_watched(cli, db):
    """No trigger is blind, and a write reaches the inbox. No daemon may be running."""
    assert "blind" not in (await cli("status")).stdout
    waiting = "select count(*) from scanner.inbox"
    before = await db.fetchval(waiting)
    await db.execute("insert into badges (member_id) values (1)")
    assert await db.fetchval(waiting) > before
