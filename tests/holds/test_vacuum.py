"""Yielding to real vacuums."""

import pytest

from scanner.profile.loading import load_profiles
from scanner.profile.written import tables_written
from tests.declared.shop import write_profile
from tests.holds.steps import (
    background,
    entry,
    filled,
    hold_named,
    table,
    until_filled,
    vacuuming,
)
from tests.support.waiting import until

# Few rows to a page, so that a vacuum of it is long and a fill is short.
PARTITIONED = """
create table "Big" (id integer primary key, twice integer, filler text) partition by range (id);
create table middle partition of "Big" for values from (1) to (1000) partition by range (id);
create table leaf partition of middle for values from (1) to (1000) with (fillfactor = 10);
insert into "Big" select n, null, repeat('x', 900) from generate_series(1, 200) n;
"""
BIG = '"Big"'


def roomy(name):
    return f"""
        create table {name} (id integer primary key, twice integer, filler text)
        with (fillfactor = 10);
        insert into {name} select n, null, repeat('x', 900) from generate_series(1, 200) n;
    """


async def test_a_partitions_vacuum_holds_its_tables_writes_and_nothing_else(shop):
    await shop.open(PARTITIONED + table("other"), entry(f"PUBLIC.{BIG}"), entry("other"))
    async with vacuuming(shop.db, "leaf"):
        hold = await hold_named(shop, "vacuum", "--yield-to-vacuum")
        assert "running on public.Big" in hold["reason"]
        shop.cli.use(yield_to_vacuum="true")
        assert "vacuum" not in (await shop("status", "--no-yield-to-vacuum")).stdout
        assert len(await shop.findings()) == 400
        await shop("sweep", "--source", "other")
        assert (await shop("once", "scan")).json["held"] == ["vacuum"]
        sweep = await background(shop, "sweep", "--source", "Big")
        await until(lambda: sweep.events("held"))
        assert await filled(shop, BIG) == 0
    assert await sweep.process.wait() == 0
    assert await filled(shop, BIG) == 200

    async with vacuuming(shop.db, "leaf"):
        await shop("undo", "--source", "Big", "--since", "1h", "--dry-run")
        undo = await background(shop, "undo", "--source", "Big", "--since", "1h")
        await until(lambda: undo.events("held"))
        assert await filled(shop, BIG) == 200
    assert await undo.process.wait() == 0
    assert await filled(shop, BIG) == 0


async def test_a_daemon_goes_on_with_other_tables_and_loses_no_watched_change(shop):
    entries = [entry(name, watch={name: "id"}, every="1h") for name in ("busy", "other")]
    await shop.open(roomy("busy") + table("other"), *entries)
    await shop("sweep", "--source", "busy")
    async with vacuuming(shop.db, "busy"):
        daemon = await shop.cli.daemon(yield_to_vacuum="true", duty_cycle=1, watch_interval="50ms")
        await daemon.until_metric("scanner_held", 1, hold="vacuum")
        await until_filled(shop, "other", 200)
        for name in ("busy", "other"):
            await shop.db.execute(f"update {name} set twice = null where id = 7")
        await until_filled(shop, "other", 200)
        assert await filled(shop, "busy") == 199
    await until_filled(shop, "busy", 200)


async def test_one_tenants_vacuum_holds_no_other(shop):
    schemas = "create schema t_a; create schema t_b;" + roomy("t_a.items") + roomy("t_b.items")
    await shop.open(schemas, entry("items"), schemas="t_*")
    async with vacuuming(shop.db, "t_a.items"):
        sweep = await background(shop, "sweep", "--yield-to-vacuum")
        await until_filled(shop, "t_b.items", 200)
        assert await filled(shop, "t_a.items") == 0
        assert "t_a.items" in (await hold_named(shop, "vacuum", "--yield-to-vacuum"))["reason"]
    assert await sweep.process.wait() == 0
    assert await filled(shop, "t_a.items") == 200


async def test_a_toast_table_counts_and_a_namesake_does_not(shop):
    await shop.open(
        "create table items (id integer primary key, twice integer, body text);"
        "alter table items alter body set storage external;"
        "insert into items values (1, null, repeat('x', 2000000));"
        "create schema old;" + roomy("old.items"),
        entry("items"),
    )
    shop.cli.use(yield_to_vacuum="true")
    async with vacuuming(shop.db, "old.items"):
        assert not (await hold_named(shop, "vacuum"))["held"]
    toast = "select reltoastrelid::regclass::text from pg_class where oid = 'items'::regclass"
    async with vacuuming(shop.db, await shop.db.fetchval(toast)):
        assert (await hold_named(shop, "vacuum"))["held"]
        shop.declare(entry("items", action="report"))
        assert not (await hold_named(shop, "vacuum"))["held"]


@pytest.mark.parametrize(
    ("repair", "tables"),
    [
        ({"sql": 'UPDATE ONLY App."Sums" s set n = 0 from request'}, {("app", "Sums")}),
        (
            {
                "sql": "with gone as (delete from old using request), held as (select from members"
                " for no key update of members) insert into sums select owner from request"
                " on conflict (id) do update set n = 0"
            },
            {(None, "old"), (None, "sums")},
        ),
        ({"sql": "select mend(owner) from request"}, {(None, "members"), (None, "posts")}),
        ({"queue": "outbox"}, set()),
    ],
)
def test_the_tables_that_a_repair_writes(tmp_path, repair, tables):
    source = {"name": "counts", "table": "posts", "check": "select id as owner from page"}
    keys = {"owners": {"table": "members"}, "sources": [source], "repair": repair}
    (profile,) = load_profiles(str(write_profile(tmp_path / "shop.toml", **keys)))
    assert tables_written(profile) == {None: tables, "counts": tables}
