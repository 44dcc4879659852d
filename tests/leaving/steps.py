"""A profile with a row in every control table, and ways to look at what is left."""

import re
import subprocess

from tests.declared.shop import COUNT

WATCHED = COUNT | {"watch": {"likes": "post_id"}}
ROWS = """
insert into scanner.pauses values ('{p}', '{s}', 'on purpose') on conflict do nothing;
update scanner.cursors set calls = 3, sweep = 2 where profile = '{p}' and source = '{s}';
insert into scanner.requests values ('{p}', '{n}', 'drift', 'drift:{s}:0:start');
insert into scanner.retries (profile, owner_id, reason, request_key, metadata)
values ('{p}', '{n}', 'drift', 'key', '{{"source": "{s}"}}');
select scanner.catalog_changed('{p}', '{n}');
insert into scanner.catalog (profile, scope_id, latest_token) values ('{p}', '{n}', gen_random_uuid());
insert into scanner.outbox (profile, owner_id, payload) values ('{p}', '{n}', '{{}}');
insert into scanner.rollovers (profile, owner_id, next_day) values ('{p}', '{n}', current_date);
insert into scanner.rollover_walks values ('{p}', '', false) on conflict do nothing;
insert into scanner.skipped values ('{p}', '{s}', '{n}', 2, 'bad');
insert into scanner.marks values ('{p}', '{n}', '{s}', 2, 1, true);
insert into scanner.pruning values ('{p}', null, 1) on conflict do nothing;
insert into scanner.takeovers values ('{p}', {n}, 'nightly', '0 3 * * *', true);
insert into scanner.rechecks values ('{p}', '{s}', false, '{n}', '', null, null, 0, null, now(), now());
insert into scanner.journal (profile, source, owner_id, action) values ('{p}', '{s}', '{n}', 'update');
insert into scanner.journal_pages
values ('{p}', '{s}', 0, nextval('scanner.journal_id_seq'), now(), 't', 'id', null, false, '{{}}', '{{}}', '{{}}', '{{}}', '{{}}', '{{}}', '{{}}');
insert into scanner.causes values ('{p}', '{s}', {n}, 'truncate t', 'app', 'web', 9, 3, now());
insert into scanner.doubts values ('{p}', '{s}', '', 1, 'undone', now()) on conflict do nothing;
insert into scanner.fuses values ('{p}', '{s}', 'digest') on conflict do nothing;
insert into scanner.notices values ('{p}', '{s}', 'wrong', '{{}}') on conflict do nothing;
insert into scanner.notice_outbox (profile, owner_id, payload) values ('{p}', 'Slack', '{{}}');
insert into scanner.waits values ('{p}', '{s}', 8, 'bounce') on conflict do nothing;
insert into scanner.activity values ('{p}', '{s}', date_trunc('day', now()), 1, 1, 0, '{{}}')
on conflict do nothing;
"""  # noqa: E501


async def fill(db, profile="shop", source="posts", owner=1):
    await db.execute(ROWS.format(p=profile, s=source, n=owner))


async def counts(db, profile, source=None):
    """For every control table that can have such rows, how many it has."""
    tables = await db.column(
        "select table_name from information_schema.columns"
        " where table_schema = 'scanner' and column_name = $1",
        "source" if source else "profile",
    )
    chosen = f"profile = '{profile}'" + f" and source = '{source}'" * bool(source)
    return {
        table: await db.fetchval(f"select count(*) from scanner.{table} where {chosen}")
        for table in tables
    }


async def left(db, profile, source=None):
    return {table for table, count in (await counts(db, profile, source)).items() if count}


async def pauses(db):
    rows = await db.fetch("select profile, source, reason from scanner.pauses")
    return {f"{profile}/{source}".rstrip("/"): reason for profile, source, reason in rows}


async def triggers(db):
    return await db.fetchval("select count(*) from pg_trigger where not tgisinternal")


def dump(db):
    command = [db.server.binaries / "pg_dump", "--schema-only", db.url]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return re.sub(r"(?m)^\\(un)?restrict .*", "", text)
