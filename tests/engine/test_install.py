"""Installing the control schema: again, at once, for other roles, and by a printed script."""

import asyncio
import uuid

import asyncpg
import pytest

from scanner.db.database import Database
from scanner.db.schema import VERSION
from scanner.db.transaction import Limits
from scanner.db.url import parse_target
from scanner.errors import ScannerError, SchemaError
from scanner.install.installing import install, install_script, require_installed
from scanner.plan.binding import Binding
from scanner.profile.loading import load_profile
from tests.support.engine import Engine
from tests.support.forum import SOURCE

SETUP = "create table if not exists extra (note text default 'it''s $sql$') -- no semicolon"
OPEN_TO = """
select relname::text from pg_class where relnamespace = 'scanner'::regnamespace and case relkind
    when 'r' then has_table_privilege($1, oid, 'select, insert, update, delete, truncate, trigger')
    when 'S' then has_sequence_privilege($1, oid, 'usage, select, update') end
union all select proname from pg_proc
where pronamespace = 'scanner'::regnamespace and has_function_privilege($1, oid, 'execute')
union all select 'schema' where has_schema_privilege($1, 'scanner', 'usage, create')
"""


@pytest.fixture
async def role(db):
    """A plain role, with a name that needs quoting."""
    name = f"Role-{uuid.uuid4().hex}"
    await db.execute(f"create role \"{name}\" login password '{db.server.password}'")
    return name


def connect(db, role="postgres"):
    return Database(parse_target(db.url.replace("//postgres:", f"//{role}:")), Limits(30, 1))


async def run_install(forum, *grants, **changes):
    async with connect(forum.db) as database:
        await install(database, [load_profile(forum.profile(**changes))], grants)


async def test_installing_again_keeps_progress_and_adds_new_sources(forum):
    await forum.add_members([1, 2, 3])
    await (await forum.engine(setup=SETUP)).scan(size=2)
    before = await forum.cursor()
    await run_install(forum, setup=SETUP, sources=[SOURCE, SOURCE | {"name": "more"}])
    assert before["cursor_id"] == "2" and await forum.cursor() == before
    assert (await forum.cursor("more"))["calls"] == 0


async def test_racing_installs_all_succeed(forum, db):
    await asyncio.gather(*(run_install(forum, setup=SETUP) for _ in range(5)))
    assert await db.fetchval("select count(*) from scanner.migrations") == VERSION
    assert await db.column("select source from scanner.cursors") == ["counts"]


async def test_a_grant_lets_a_plain_role_run_every_kind_of_page(forum, db, role):
    await forum.add_members([1, 2, 3], broken=[1])
    await db.execute(f'grant all on all tables in schema public to "{role}"')
    await db.execute("insert into due values (2, '2020-01-01')")
    await run_install(forum)
    async with connect(db, role) as database:
        engine = Engine(database, Binding(load_profile(forum.profile())))
        with pytest.raises(SchemaError, match="--grant"):
            await require_installed(database, [engine.binding])
        await run_install(forum, role)
        await run_install(forum)
        await db.execute("select scanner.catalog_changed('forum', '3')")
        await forum.fault([1])
        assert (await engine.scan())["failed_count"] == 1
        await db.execute("delete from faults; update scanner.retries set next_attempt_at = now()")
        assert (await engine.scan())["ok"] and (await engine.rollover())["ok"]
    assert (await forum.jobs(), await forum.retries()) == ([1, 2, 3], {})
    assert "migrations" in await db.column(OPEN_TO, role)
    assert not await db.fetchval(
        "select has_table_privilege($1, 'scanner.migrations', 'insert, update, delete')", role
    )


async def test_default_privileges_open_nothing_to_public_or_client_roles(forum, db, role):
    for kind in ("schemas", "tables", "sequences", "functions"):
        await db.execute(f'alter default privileges grant all on {kind} to public, "{role}"')
    for _ in range(2):
        await run_install(forum)
        assert await db.column(OPEN_TO, role) == await db.column(OPEN_TO, "public") == []


async def test_a_schema_from_the_future_is_refused(forum, db):
    engine = await forum.engine()
    await db.execute("insert into scanner.migrations values ($1, 'future')", VERSION + 1)
    with pytest.raises(ScannerError, match="upgrade the scanner"):
        await run_install(forum)
    with pytest.raises(SchemaError, match="upgrade the scanner"):
        await engine.scan()
    with pytest.raises(asyncpg.RaiseError, match="upgrade the scanner"):
        await db.execute(install_script([], []))


@pytest.mark.parametrize(
    ("grants", "changes", "message"),
    [
        ([], {"setup": f"{SETUP}\n; select 1 / 0"}, "setup: division by zero"),
        ([], {"setup": SETUP, "owners": {"table": "absent"}}, "absent does not exist"),
        (["no'such\\role"], {"setup": SETUP}, "role .* does not exist"),
    ],
)
async def test_a_failed_install_leaves_nothing(forum, db, grants, changes, message):
    with pytest.raises(ScannerError, match=message):
        await run_install(forum, *grants, **changes)
    left = await db.fetchrow("select to_regnamespace('scanner'), to_regclass('extra')")
    assert left == (None, None)


async def test_the_printed_script_installs_and_can_be_repeated(forum, db, role):
    await forum.add_members([1, 2], broken=[2])
    profile = load_profile(forum.profile(setup=SETUP))
    script = db.server.write(f"{db.name}.sql", install_script([profile], [role]))
    await db.execute(script.read_text())
    db.server.run(
        *("psql", "--no-psqlrc", "--set", "ON_ERROR_STOP=1", "--file", str(script)),
        f"host=127.0.0.1 port={db.server.port} user=postgres dbname={db.name}",
    )
    async with connect(db) as database:
        assert (await Engine(database, Binding(profile)).scan())["ok"]
    assert await forum.jobs() == [2]
    assert "cursors" in await db.column(OPEN_TO, role)
    assert await db.fetchval("insert into extra default values returning note") == "it's $sql$"
