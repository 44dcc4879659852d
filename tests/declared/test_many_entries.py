"""What grows with a profile's entries must not fall on each page, nor on one transaction."""

import asyncio

import pytest

from scanner.daemon.monitor import Monitor
from scanner.db.database import Database
from scanner.db.failures import ConnectionLost
from scanner.db.transaction import Limits, Transaction
from scanner.db.url import parse_target
from scanner.doctor.diagnosis import diagnose
from scanner.observe.state import State
from scanner.plan import lookups
from scanner.runner.holds import Holds
from scanner.settings import Settings

ENTRIES = 20


@pytest.fixture
async def engine(shop, engines):
    for n in range(ENTRIES):
        await shop.db.execute(f"create table t{n} (id integer primary key, twice integer)")
    shop.declare(*({"table": f"t{n}", "columns": {"twice": "2 * id"}} for n in range(ENTRIES)))
    return await engines.open(shop.db, shop.path)


async def test_a_start_earns_no_rest_and_a_page_confirms_few_tables(engine, monkeypatch):
    db, binding = engine.database, engine.binding
    monitor = Monitor(db, [binding], State(), Holds.of(Settings.model_construct(), db))
    busy = db.busy
    await monitor.register([binding], verify=True)
    assert db.busy == busy

    confirmed, unchanged = [], lookups.unchanged

    def noting(tables):
        confirmed.append({*tables})
        return unchanged(tables)

    await engine.scan()
    monkeypatch.setattr(lookups, "unchanged", noting)
    await engine.scan()
    assert "t1" in confirmed[0] and max(map(len, confirmed)) < ENTRIES


async def test_doctor_gives_each_entry_its_own_time(engine, monkeypatch):
    begun, begin = [], Transaction.begin

    async def noting(tx, *arguments):
        begun.append(tx)
        await begin(tx, *arguments)

    monkeypatch.setattr(Transaction, "begin", noting)
    assert await diagnose(engine.database, engine.binding) == []
    assert len(begun) > ENTRIES


async def test_a_transaction_that_runs_out_of_time_is_said_to_have_timed_out(db):
    async with Database(parse_target(db.url), Limits(statement=0.2)) as database:
        with pytest.raises(ConnectionLost, match=r"^timed out: a transaction took over 2\.8s"):
            async with asyncio.timeout(30), database.transaction() as tx:
                await tx.script("set local statement_timeout = 0")
                await tx.script("select pg_sleep(5)")
