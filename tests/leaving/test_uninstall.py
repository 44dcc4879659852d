"""`scanner uninstall`."""

import re

import pytest

from scanner.db import schema
from scanner.profile.scripts import created_by
from tests.declared.shop import COUNT, LIKES
from tests.leaving.steps import WATCHED, dump, fill

INSTALLED = "select to_regnamespace('scanner') is not null"
SETUP = """
-- create table in_a_comment ();
create index if not exists by_title on posts (title);
create or replace function report() returns trigger language plpgsql as $$
begin perform scanner.catalog_changed('shop'); return null; end $$;
create or replace trigger report after insert on likes for each row execute function report();
"""
USES = """
create view jobs as select * from scanner.outbox;
create materialized view history as select * from scanner.journal;
create table notes (
    profile text references scanner.profiles, wait interval default scanner.backoff(1),
    job scanner.outbox, n integer check (scanner.backoff(n) is not null)
);
create policy known on notes using (profile in (select profile from scanner.pauses));
create function atomic() returns interval return scanner.backoff(1);
create procedure dynamic() language plpgsql as $$ begin execute 'table "scanner" . OUTBOX'; end $$;
create function searching() returns void language sql set search_path = scanner
as $$ select catalog_changed('shop') $$;
create table scanner.mine (id serial primary key);
"""
HARMLESS = """
create function stands_aside() returns text language sql as $$
    -- It once called scanner.catalog_changed.
    select current_setting('scanner.repairing', true) || current_setting('scanner.journal', true)
$$;
create table parts (id integer, post_id integer) partition by hash (id);
create table part partition of parts for values with (modulus 1, remainder 0);
"""


async def test_the_schema_dump_is_as_it_was_before_install(shop, db):
    await db.execute(f"{LIKES}; {HARMLESS}; create role {db.name}")
    before = dump(db)
    shop.declare(COUNT | {"watch": {"likes": "post_id", "parts": "post_id"}, "causes": True})
    await shop("install", "--grant", db.name)
    await fill(db)
    asked = await shop("uninstall", code=2)
    assert "scanner handback" in asked.stdout and "--yes" in asked.stderr
    assert dump(db) != before
    shop.path.unlink()
    assert "shop is not loaded" in (await shop("uninstall", "--yes")).stdout
    assert dump(db) == before
    await db.execute(f"drop role {db.name}")
    assert "not installed" in (await shop("uninstall", "--yes")).stdout


async def test_a_setup_trigger_that_calls_the_scanner_stops_it_and_writes_go_on(shop, db):
    await shop.open(LIKES, WATCHED, setup=SETUP)
    refused = await shop("uninstall", "--yes", code=2)
    cures = re.findall(r"(?m)^    (.*;)$", refused.stdout)
    assert cures == ["DROP TRIGGER report on public.likes;", "DROP FUNCTION public.report();"]
    await db.execute("insert into likes (post_id) values (1)")
    await db.execute("".join(cures))
    assert "  index by_title\n" in (await shop("uninstall", "--yes")).stdout
    await db.execute("insert into likes (post_id) values (1)")


async def test_each_use_is_named_with_a_statement_that_ends_it(shop, db):
    await shop.open(LIKES, COUNT)
    await db.execute(USES)
    refused = await shop("uninstall", "--yes", code=2)
    cures = re.findall(r"(?m)^    (.*;)$", refused.stdout)
    assert len(cures) == 11, refused.stdout
    assert await db.fetchval(INSTALLED)
    await db.execute("".join(cures))
    await shop("uninstall", "--yes")
    await db.execute("table mine; table notes")


@pytest.mark.parametrize("version", [1, 7])
async def test_an_older_schema_is_removed(shop, db, monkeypatch, version):
    before = dump(db)
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:version])
        await db.execute(schema.schema_script())
    await db.execute("insert into scanner.pauses values ('old', '', 'why')")
    assert "the pause of old (why)" in (await shop("uninstall", "--yes")).stdout
    assert dump(db) == before


async def test_a_newer_schema_or_someone_elses_is_left_alone(shop, db):
    await db.execute("create schema scanner; create table scanner.migrations (version integer)")
    await db.execute("create function scanner.watch_feed() returns integer return 7")
    assert "not installed" in (await shop("uninstall", "--yes")).stdout
    assert await db.fetchval("select scanner.watch_feed()") == 7
    await db.execute("create table scanner.cursors (); insert into scanner.migrations values (99)")
    assert "upgrade the scanner" in (await shop("uninstall", "--yes", code=2)).stderr
    assert await db.fetchval(INSTALLED)


def test_the_names_that_a_setup_creates():
    script = f'{SETUP} CREATE UNIQUE INDEX ON app."A b" (x); create temp table scratch ()'
    assert created_by(script) == [
        *("index by_title", "function report", "trigger report", 'index ON app."A b"')
    ]
