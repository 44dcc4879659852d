"""Publications, a real subscriber, and a consumer that is slow to confirm."""

import re
import shlex
from pathlib import Path

import asyncpg
import pytest

from scanner.db.schema import MIGRATIONS, VERSION, schema_script
from scanner.install import publications
from scanner.runner.holds import Holds
from tests.production.steps import connect
from tests.production.test_upgrades import (
    IN_PROGRESS,
    TABLES,
    install_version,
    release,
    rows,
)
from tests.support.forum import SCHEMA
from tests.support.releases import released
from tests.support.servers import Server
from tests.support.waiting import until

MANUAL = Path(__file__).parents[2] / "docs/operate/replication.md"
REFRESH = "ALTER SUBSCRIPTION app REFRESH PUBLICATION"
INSTALLED = "select to_regclass('scanner.migrations') is not null"
AT_VERSION = "select max(version) from scanner.migrations"
COPIED = "select bool_and(srsubstate = 'r') from pg_subscription_rel"
SLOT_IS_READ = "select active from pg_replication_slots where slot_name = current_database()"
UPDATABLE = """
select quote_ident(attname) from pg_attribute
where attrelid = $1::text::regclass and attnum > 0 and attidentity = '' and not attisdropped
"""


@pytest.fixture(scope="module")
def server():
    quick = {"wal_retrieve_retry_interval": "20ms", "wal_writer_delay": "10ms"}
    workers = {"max_logical_replication_workers": "8", "max_worker_processes": "16"}
    workers |= {"max_sync_workers_per_subscription": "6", "max_replication_slots": "30"}
    with Server({"autovacuum": "off", "wal_level": "logical", **quick, **workers}) as server:
        yield server


@pytest.fixture
def command(forum, db, cli):
    """The command line, set up for the forum, which is not installed."""
    return cli.use(database_url=db.url, profile=forum.profile())


@pytest.fixture
async def subscriber(forum, db, databases):
    """It subscribes to all tables. Within one cluster, the slot has to be made beforehand."""
    copy = await databases.create()
    await copy.execute(SCHEMA)
    await db.execute("create publication everything for all tables")
    await db.execute("select pg_create_logical_replication_slot($1, 'pgoutput')", db.name)
    await copy.execute(
        f"create subscription app connection '{db.url}' publication everything"
        f" with (create_slot = false, slot_name = {db.name}, copy_data = false)"
    )
    yield copy
    await copy.execute("drop subscription app")


async def until_applied(db, subscriber):
    """Wait for a new row of the application's, and so for all that came before it."""
    await until(lambda: subscriber.fetchval(COPIED))
    post = await db.fetchval("insert into posts (member_id) values (0) returning id")
    await until(lambda: subscriber.fetchval("select true from posts where id = $1", post))


async def assert_same_rows(db, subscriber):
    await until_applied(db, subscriber)
    for table in ["migrations", *await db.column(TABLES)]:
        ours, theirs = await rows(db, table), await rows(subscriber, table)
        assert sorted(theirs, key=str) == sorted(ours, key=str), table


async def follow_the_manual(command, db, subscriber):
    """Run the manual's own lines, with the application's rows arriving after each."""
    logged = len(db.server.log.read_text())
    steps = re.findall(r"```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL)[0]
    for line in steps.replace("$SUBSCRIBER_URL", subscriber.url).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        await (command(*arguments) if program == "scanner" else subscriber.execute(arguments[-1]))
        await until_applied(db, subscriber)
    assert "ERROR" not in db.server.log.read_text()[logged:]


async def test_a_first_install_is_refused_and_the_steps_keep_the_subscriber_going(
    forum, db, command, subscriber
):
    warned = (await command("doctor", code=1)).stdout
    refused = (await command("install", code=2)).stderr
    for text in (warned, refused):
        assert "publication everything" in text
        assert all(step in text for step in publications.STEPS)
    assert "publication everything" in (await command("install", "--subscriber", code=2)).stderr
    assert await db.fetchval("select to_regnamespace('scanner')") is None

    await follow_the_manual(command, db, subscriber)
    await forum.add_members([1, 2], broken=[1])
    await command("sweep")
    await command("install")  # there is nothing to migrate
    await command("install", "--subscriber", database_url=subscriber.url)
    await assert_same_rows(db, subscriber)
    assert await subscriber.column("select owner_id from scanner.requests") == ["1"]
    assert re.search("note: .* publication everything", (await command("doctor")).stdout)


@pytest.mark.parametrize("version", [6, 10])
async def test_an_upgrade_from_a_real_release_is_refused_and_the_steps_work(
    forum, db, command, subscriber, version
):
    await install_version(subscriber, version)
    await subscriber.execute("delete from scanner.migrations")  # as from a dump of the schema
    await released(command, version)("install")
    await subscriber.execute(REFRESH)
    await until_applied(db, subscriber)

    assert "publication everything" in (await command("install", code=2)).stderr
    assert "--allow-published" in (await command("doctor", code=1)).stdout
    assert await db.fetchval(AT_VERSION) == version
    await follow_the_manual(command, db, subscriber)
    await forum.add_members([1, 2], broken=[1])
    await command("sweep")
    await assert_same_rows(db, subscriber)
    assert await subscriber.fetchval(AT_VERSION) == VERSION


async def test_a_stopped_subscriber_is_mended_and_every_table_takes_every_write(
    db, command, subscriber, tmp_path
):
    await install_version(db, VERSION)
    for table, values in IN_PROGRESS.items():
        await db.execute(f"insert into scanner.{table} {values}")
    await until(lambda: re.search(r'"scanner[.\w]*" does not exist', db.server.log.read_text()))
    await command("install", "--subscriber", database_url=subscriber.url)
    await subscriber.execute(REFRESH)
    await assert_same_rows(db, subscriber)

    # A new column stops it too, and here only after the migration's row in the ledger has arrived.
    future = tmp_path / "9999_future.sql"
    future.write_text("alter table scanner.cursors add x integer")
    with release([*MIGRATIONS, future]):
        with pytest.raises(asyncpg.ObjectNotInPrerequisiteStateError):
            await db.execute(publications.guard_script())
        await db.execute(schema_script())
        await db.execute("update scanner.cursors set x = 1")
        await until(lambda: 'missing replicated column: "x"' in db.server.log.read_text())
        await subscriber.execute(publications.subscriber_script())

    # An update of the view `journal` would leave no pages.
    tables = sorted(await db.column(TABLES), reverse=True)
    for table in tables:
        column = await db.fetchval(UPDATABLE, f"scanner.{table}")
        assert await db.execute(f"update scanner.{table} set {column} = {column}") != "UPDATE 0"
    await assert_same_rows(db, subscriber)
    for table in tables:
        await db.execute(f"delete from scanner.{table}")
    await assert_same_rows(db, subscriber)

    await subscriber.execute("alter subscription app disable")
    await until(lambda: db.fetchval(f"select not ({SLOT_IS_READ})"))
    said = (await command("doctor", code=1)).stdout
    assert re.search(f"warning: .* nothing is reading the replication slot {db.name}", said)


@pytest.mark.parametrize(
    ("version", "published", "refused"),
    [
        (0, "all tables", True),
        (0, "tables in schema scanner", True),
        (VERSION - 1, "tables in schema scanner", True),
        (VERSION - 1, "table scanner.outbox", True),
        (VERSION - 1, "table members", False),
        (0, "tables in schema public", False),
        (VERSION, "all tables", False),
    ],
)
async def test_the_command_and_its_script_refuse_only_a_change_to_what_is_published(
    db, command, version, published, refused
):
    if "schema" in published and db.get_server_version().major < 15:
        pytest.skip("a publication of a schema needs PostgreSQL 15")
    await (install_version(db, version) if version else db.execute("create schema scanner"))
    await db.execute(f'create publication "it\'s 100%" for {published}')
    script = (await command("install", "--print", database_url=None)).stdout
    done = await command("install", code=2 if refused else 0)
    assert ('publication "it\'s 100%"' in done.stderr) is refused
    if refused:
        with pytest.raises(asyncpg.ObjectNotInPrerequisiteStateError, match="it's 100%"):
            await db.execute(script)
        # psql goes on after an error, unless it is told not to.
        db.server.run("psql", db.url, "--file", str(db.server.write("install.sql", script)))
        assert (await db.fetchval(INSTALLED) and await db.fetchval(AT_VERSION)) == version
        script = (await command("install", "--print", "--allow-published")).stdout
    await db.execute(script)
    assert await db.fetchval(AT_VERSION) == VERSION


async def test_a_subscriber_gets_no_rows_and_an_install_of_its_own_is_left_alone(
    db, command, databases
):
    other = await databases.create()
    script = (await command("install", "--subscriber", "--print", database_url=None)).stdout
    for _ in range(2):
        await other.execute(script)
    for table in ["migrations", *IN_PROGRESS]:
        assert await rows(other, table) == []

    await command("install")
    assert "would collide" in (await command("install", "--subscriber", code=2)).stderr
    assert await db.fetchval(AT_VERSION) == VERSION


async def test_a_logical_consumer_that_lags_holds_nothing(forum, db, subscriber):
    await until_applied(db, subscriber)
    lagging = "select replay_lag > '1 microsecond' from pg_stat_replication"

    async def lags():
        await until_applied(db, subscriber)
        return await db.fetchval(lagging)

    await until(lags)
    async with connect(db.url) as database:
        (hold,) = await Holds(database, max_replica_lag=1e-6).read_built_in()
    assert (hold.held, hold.error) == (False, None)
