"""Whoever could dump the database before `install` can after it, and nobody else gains a thing."""

import pytest

from scanner.db.schema import access_script, schema_script
from tests.declared.shop import COUNT, LIKES
from tests.production.dumps import dump

RIGHTS = """
select distinct privilege from pg_class,
    unnest(array['select', 'insert', 'update', 'delete', 'truncate', 'trigger']) privilege
where relnamespace = 'scanner'::regnamespace and has_table_privilege($1, oid, privilege)
union select 'nextval' from pg_class where relnamespace = 'scanner'::regnamespace
    and case relkind when 'S' then has_sequence_privilege($1, oid, 'usage') end
union select 'execute' from pg_proc
where pronamespace = 'scanner'::regnamespace and has_function_privilege($1, oid, 'execute')
union select privilege from unnest(array['usage', 'create']) privilege
where has_schema_privilege($1, 'scanner', privilege)
order by 1
"""
NEW_SEQUENCE = f"create sequence scanner.made_later; {access_script()}"
READS = ["select", "usage"]


def defaults(role, privilege="select", scope=""):
    return "".join(
        f"alter default privileges {scope} grant {privilege} on {kind} to {role};"
        for kind in ("tables", "sequences")
    )


def plain(role):
    return "".join(
        f"grant select on all {kind} in schema public to {role};"
        for kind in ("tables", "sequences")
    )


async def test_every_role_that_could_dump_still_can_and_only_reads(db, shop, new_role):
    names = ("wide", "narrow", "writer", "plain", "all_data", "member", "owner")
    roles = wide, narrow, writer, granted, all_data, member, owner = [
        await new_role(name) for name in names
    ]
    group = await new_role("readers")
    await db.execute(f"""
        {defaults(wide)} {defaults(narrow, scope="in schema public")} {defaults(writer, "all")}
        alter default privileges grant all on schemas to {writer};
        alter default privileges grant all on functions to {writer};
        {LIKES} {plain(granted)} {plain(group)}
        alter role {group} nologin; grant {group} to {member}; grant pg_read_all_data to {all_data};
        alter table posts owner to {owner}; alter table likes owner to {owner};
        insert into posts values (1, 9)
    """)
    for role in roles:
        dump(db, role=role)
    shop.declare(COUNT)
    await shop("install")
    await db.execute(NEW_SEQUENCE)
    for role in roles:
        assert "COPY scanner.journal" in dump(db, role=role).read_text()
        assert await db.column(RIGHTS, role) == READS, role


async def test_roles_that_could_not_dump_and_api_roles_get_nothing(db, new_role):
    names = ("anon", "authenticated", "service_role", "behind_api", "shared")
    clients = [await new_role(name) for name in names]
    gateway, partial, filtered = [await new_role(n) for n in ("authenticator", "some", "filtered")]
    await db.execute(f"""
        {defaults(", ".join([*clients, filtered]), "all")} {LIKES}
        grant {clients[3]} to {gateway}; grant {clients[4]} to {clients[0]};
        grant select on posts to {partial}; alter table likes enable row level security;
        {"".join(f"alter role {role} bypassrls;" for role in [*clients, gateway, partial])}
        {defaults("public", "all")}
    """)
    for script in (schema_script(), NEW_SEQUENCE, schema_script()):
        await db.execute(script)
        for role in (*clients, gateway, partial, filtered, "public"):
            assert await db.column(RIGHTS, role) == [], role


@pytest.mark.parametrize("tables", ["", f"{LIKES} grant select on posts, likes to public;"])
async def test_having_what_everyone_has_is_not_enough(db, new_role, tables):
    backup, anyone = await new_role("backup"), await new_role("anyone")
    await db.execute(defaults(backup) + tables + schema_script())
    assert (await db.column(RIGHTS, backup), await db.column(RIGHTS, anyone)) == (READS, [])


async def test_grants_made_by_hand_are_kept_and_a_reader_gets_new_sequences(db, new_role):
    relay, backup = await new_role("relay"), await new_role("backup")
    await db.execute(f"""
        {LIKES} {defaults(relay, "all")} {schema_script()};
        grant usage on schema scanner to {relay}, {backup}; grant all on scanner.outbox to {relay};
        grant select on all tables in schema scanner to {backup}
    """)
    before = await db.column(RIGHTS, relay)
    await db.execute(f"{NEW_SEQUENCE}; {schema_script()}")
    assert "delete" in before and await db.column(RIGHTS, relay) == before
    assert "made_later" in dump(db, "--schema", "scanner", role=backup).read_text()


async def test_nothing_is_granted_or_revoked_when_all_is_right(db, new_role):
    backup, daemon, anon = [await new_role(name) for name in ("backup", "daemon", "anon")]
    await db.execute(f"""
        {defaults(f"{backup}, {anon}", "all")} {LIKES} {schema_script([daemon])}; {NEW_SEQUENCE};
        create sequence commands;
        create function count_command() returns event_trigger language plpgsql
            as $$ begin perform nextval('commands'); end $$;
        create event trigger counting on ddl_command_start execute function count_command()
    """)
    await db.execute(access_script())
    assert not await db.fetchval("select is_called from commands")
    await db.execute(f"grant select on scanner.cursors to public; {access_script()}")
    assert await db.fetchval("select last_value from commands") == 2
