"""The holds on the rate of WAL and on the archive queue."""

import asyncio
import re
import time

import pytest

from scanner.errors import ScannerError
from scanner.runner.wal_budget import WalBudget
from scanner.settings import load_settings
from tests.holds.steps import background, entry, filled, hold_named, plain_role, table
from tests.support.standby import Standby
from tests.support.waiting import until

MB = 1024**2
POSITION = "select (pg_current_wal_insert_lsn() - '0/0')::bigint"


@pytest.mark.parametrize(
    ("typed", "rate"),
    [
        *((text, 10 * MB) for text in ("10MB", "10 MB/s", " 10mb / sec", "10MiB/s", "10M")),
        *(("500kB", 500 * 1024), ("500 KB/S", 500 * 1024), ("1.5GB", 1536 * MB), ("4096", 4096)),
        *(("off", 0), ("OFF", 0), ("0", 0), ("0MB", 0)),
    ],
)
def test_a_rate_is_read_as_people_type_it(typed, rate):
    assert load_settings(max_wal_rate=typed).max_wal_rate == rate


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        *(("10", "give it a unit"), ("9" * 400 + "MB", "to 1024GB")),
        *((text, "not bits") for text in ("10Mb/s", "10 mbps", "10Mbit")),
        *((text, "such as 10MB") for text in ("1,5MB", "10MB/min", "-1MB", "fast")),
    ],
)
def test_a_doubtful_rate_is_refused(typed, advice):
    with pytest.raises(ScannerError, match=f"--max-wal-rate .*{advice}"):
        load_settings(max_wal_rate=typed)


def test_the_budget_is_owed_in_full_for_a_page_and_in_part_for_others():
    budget = WalBudget(rate=100, position=0, at=0)
    budget.observe(0, 1000)  # which earns no credit
    budget.observe(10_000, 1000)
    budget.observe(10_000, 1098)
    assert budget.overdrawn
    budget.observe(10**9, 1099)  # an index is built during the hold
    budget.observe(10**9, 1127)
    assert budget.overdrawn
    budget.observe(5, 1129)  # a failover
    assert not budget.overdrawn


async def test_a_fill_keeps_to_the_rate_and_logs_its_hold_once(lone_shop):
    shop = lone_shop
    await shop.open(table("items", 4000), entry("items"))
    before, began = await shop.db.fetchval(POSITION), time.monotonic()
    done = await shop("sweep", "--max-wal-rate", "500 kB/s", "--page-target", "5ms")
    seconds, written = time.monotonic() - began, await shop.db.fetchval(POSITION) - before
    assert await filled(shop, "items") == 4000
    assert written > MB / 2
    assert written < (seconds + 1) * 500 * 1024  # a second's worth may be owed
    assert done.stderr.count('"held"') <= 1


async def test_the_applications_wal_holds_on_a_primary_and_on_its_standby(lone_shop):
    shop = lone_shop
    await shop.open(table("items") + "create table noise (filler text);", entry("items"))
    writer = await shop.db.connect()

    async def write():
        while True:
            await writer.execute("insert into noise select 'x' from generate_series(1, 200)")
            await asyncio.sleep(0.02)

    with Standby(shop.db.server) as standby:
        writing = asyncio.create_task(write())
        try:
            line = (await shop("once", "scan", max_wal_rate="20kB")).json
            assert (line["held"], line["examined_count"]) == (["wal_rate"], 0)
            url = standby.url(shop.db.name)
            hold = await hold_named(shop, "wal_rate", max_wal_rate="20kB", database_url=url)
            assert "more than 20 kB/s of WAL" in hold["reason"]
            hold = await hold_named(shop, "archive_queue", max_archive_queue=1, database_url=url)
            assert "archives no WAL" in hold["error"]
            assert not (await hold_named(shop, "wal_rate", max_wal_rate="1GB"))["held"]
        finally:
            writing.cancel()
            await asyncio.wait([writing])


async def test_a_stalled_archiver_holds_until_it_catches_up(lone_shop):
    shop = lone_shop
    await shop.open(table("items"), entry("items"))
    for _ in range(3):
        await shop.db.execute("update items set id = id where id = 1; select pg_switch_wal()")
    assert not (await hold_named(shop, "archive_queue", max_archive_queue=50))["held"]
    sweep = await background(shop, "sweep", "--max-archive-queue", 2)
    (held,) = await until(lambda: sweep.events("held"))
    assert "WAL segments wait to be archived, and the limit is 2" in held["reason"]
    assert await filled(shop, "items") == 0

    shop.db.server.write("let-go", "")
    await shop.db.execute("update items set id = id where id = 1; select pg_switch_wal()")
    assert await sweep.process.wait() == 0
    assert await filled(shop, "items") == 200


async def test_a_hold_that_is_refused_names_its_grant_and_stops_nothing(lone_shop):
    shop = lone_shop
    await shop.open(table("items"), entry("items"))
    role, url = await plain_role(shop, "items")
    await shop.db.execute("revoke execute on function pg_current_wal_insert_lsn from public")
    shop.cli.use(database_url=url, max_wal_rate="1GB", max_archive_queue=50, yield_to_vacuum="on")
    said = (await shop("doctor", code=1)).stdout
    for hold, cure in (
        ("wal_rate", "pg_current_wal_insert_lsn.*GRANT EXECUTE"),
        ("archive_queue", "GRANT pg_monitor"),
        ("vacuum", "GRANT pg_monitor"),
    ):
        assert re.search(f"the hold {hold}.*{cure}", said), said
    assert (await shop("status")).stdout.count(" is broken: ") == 3
    assert (await shop("sweep")).stderr.count("hold is broken") == 3
    assert await filled(shop, "items") == 200

    await shop.db.execute(f"grant pg_monitor to {role}")
    await shop.db.execute(f"grant execute on function pg_current_wal_insert_lsn to {role}")
    await shop("doctor")
