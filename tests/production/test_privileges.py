"""The roles of docs/operate/privileges.md, on the reference application as Supabase sets it up."""

import re
from pathlib import Path

import asyncpg
import pytest

from scanner.demo.application import Application
from scanner.demo.recompute import wrong_users
from scanner.install.installing import install
from scanner.profile.loading import load_profiles
from tests.declared.shop import COUNT, DAILY
from tests.production.steps import DAMAGED_SHOP, connect, mend_list_and_undo, url_of
from tests.support.waiting import until

PAGE = Path(__file__).parents[2] / "docs/operate/privileges.md"
CHANGE = "update exercise set load_factor = 2 where user_id = $1"
EVERY_USE = """
select format(template, oid::regclass) from pg_class,
    unnest(array['select from %s', 'delete from %s', 'insert into %s default values']) template
where relnamespace = 'scanner'::regnamespace and relkind in ('r', 'p', 'v')
union all select format('select nextval(%s)', oid) from pg_class
where relnamespace = 'scanner'::regnamespace and relkind = 'S'
union all select format('select %s(%s)', oid::regproc,
    (select string_agg('null::' || t::regtype, ', ') from unnest(proargtypes) t))
from pg_proc where pronamespace = 'scanner'::regnamespace
"""


@pytest.fixture
async def owner(db, new_role):
    """The role, no superuser, that owns the application and installs the scanner."""
    role = await new_role("owner")
    await db.execute(f"""
        grant create on database {db.name} to {role}; grant create on schema public to {role};
        alter default privileges for role {role} revoke execute on functions from public
    """)
    return role


async def create_application(db, owner):
    app = Application(db.connection)
    await db.execute(f"set role {owner}")
    await app.create()
    await db.execute("reset role")
    return app


async def install_stats(db, owner, *grants):
    async with connect(url_of(db, owner)) as database:
        await install(database, load_profiles("stats"), grants)


async def test_the_documented_grants_are_enough_for_every_kind_of_work(db, cli, owner):
    app, role = await create_application(db, owner), f"daemon_{db.name}"
    (grants,) = re.findall(r"```sql\n(create role.*?)```", PAGE.read_text(), re.DOTALL)
    await db.execute(grants.replace("scanner_daemon", role))
    await db.execute(f"alter role {role} password '{db.server.password}'")
    await db.execute("alter table session enable row level security")
    await install_stats(db, owner, role)

    kinds = await app.kinds_of_damage()
    due, changed, *damaged = await app.generate("test", len(kinds) + 2, 3)
    for kind, who in zip(kinds, damaged, strict=True):
        await app.ask("inflict", kind=kind, who=who)
    await db.execute(CHANGE, changed)
    await db.execute("update pr_snapshot_rollover set next_refresh_at = 'infinity'")
    await db.execute(
        "update pr_snapshot_rollover set next_refresh_at = now() where user_id = $1", due
    )
    busy = await db.connect()
    await busy.execute("select pg_advisory_lock(user_write_lock_key($1))", damaged[0])

    cli.use(database_url=url_of(db, role), max_active_backends=1000)
    await cli("doctor")
    daemon = await cli.daemon()
    await until(lambda: db.fetchval("select count(*) from scanner.retries"))
    await busy.close()

    async def all_delivered():
        requested = set(await db.column("select user_id from stats_jobs"))
        waiting = await db.fetchval("select count(*) from scanner.retries")
        return requested == {due, changed, *damaged} and not waiting

    await until(all_delivered)
    assert await daemon.answers("/status")
    assert await daemon.stop() == 0
    assert [event for event in daemon.events() if event["level"] == "error"] == []
    assert "permission denied" not in daemon.log.read_text()
    await app.drain()
    assert await wrong_users(app) == set()


@pytest.fixture
async def shop_role(db, shop, new_role):
    """Runs the shop's commands as a role that may write only what the entries declare."""
    role = await new_role("daemon")
    await db.execute(f"""{DAMAGED_SHOP}
        grant select on posts, likes, sales, daily to {role};
        grant update (likes_count) on posts to {role};
        grant insert, update, delete on daily to {role}
    """)
    shop.declare(COUNT, DAILY)
    await shop("install", "--grant", role)
    shop.cli.use(database_url=url_of(db, role))
    return role


async def test_install_grant_covers_declared_entries_history_and_undo(shop, shop_role):
    await mend_list_and_undo(shop)


@pytest.mark.parametrize(
    ("privilege", "table"),
    [("UPDATE", "posts"), ("UPDATE", "daily"), ("INSERT", "daily"), ("DELETE", "daily")],
)
async def test_doctor_names_the_grant_that_an_entry_lacks(db, shop, shop_role, privilege, table):
    await db.execute(f"revoke {privilege} on {table} from {shop_role}")
    said = " ".join((await shop("doctor", code=1)).stdout.split())
    assert f"derived.{table}" in said and f"permission denied for table {table}" in said
    assert privilege in said and shop_role in said, said


async def test_client_roles_can_use_nothing_yet_their_changes_are_reported(db, owner, new_role):
    clients = [await new_role("anon"), await new_role("authenticated")]
    for kind in ("schemas", "tables", "sequences", "functions"):
        await db.execute(
            f"alter default privileges for role {owner} grant all on {kind} to {', '.join(clients)}"
        )
    app = await create_application(db, owner)
    users = await app.generate("test", 2, 1)
    await install_stats(db, owner)
    uses = await db.column(EVERY_USE)
    assert {"select from scanner.cursors", "select scanner.backoff(null::integer)"} < set(uses)

    for role, who in zip(clients, users, strict=True):
        client = await asyncpg.connect(url_of(db, role))
        db.connections.append(client)
        await client.execute(CHANGE, who)
        with pytest.raises(asyncpg.InsufficientPrivilegeError, match="schema scanner"):
            await client.execute(uses[0])
        # Each object is closed in itself too, in case someone opens the schema.
        await db.execute(f"grant usage on schema scanner to {role}")
        for statement in uses:
            with pytest.raises(asyncpg.InsufficientPrivilegeError):
                await client.execute(statement)
    assert await db.column("select scope_id::uuid from scanner.catalog_inbox order by id") == users
