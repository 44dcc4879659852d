"""Pages have a connection, whatever the daemon's other tasks are waiting for."""

import asyncio
from contextlib import AsyncExitStack

from scanner.db.database import Database
from scanner.db.sql import Sql
from scanner.db.transaction import Limits
from scanner.db.url import parse_target
from tests.declared.shop import write_profile
from tests.engine.steps import GATE, WAITING
from tests.support.waiting import until
from tests.tenants.estate import COUNT

SLOW = f"set local lock_timeout = 0; {GATE}"
OURS = """
    select count(*) from pg_stat_activity
    where datname = current_database() and application_name = 'scanner'
"""


async def test_three_slow_tenant_set_ups_stop_neither_pages_nor_the_status(estate, db, cli):
    await estate.add("public", wrong=())
    (folder := cli.folder / "profiles").mkdir()
    write_profile(folder / "shop.toml", COUNT | {"every": "0s"})
    for name in "abc":
        write_profile(folder / f"{name}.toml", COUNT, name=name, schemas=f"{name}_*", setup=SLOW)
    cli.use(profile=folder)
    await cli("install")
    await estate.add("a_1", "b_1", "c_1")
    gate = await estate.hold(GATE)
    daemon = await cli.daemon(duty_cycle=1)
    await until(lambda: db.fetchval(WAITING))

    await db.execute("update posts set likes_count = 7")
    await until(lambda: estate.right("public"), timeout=20)
    sweeps = await daemon.metric("scanner_cursor_sweep", profile="shop") or 0

    async def status_is_read_again():
        return (await daemon.metric("scanner_cursor_sweep", profile="shop") or 0) > sweeps

    await until(status_is_read_again, timeout=20)
    assert await db.fetchval(OURS) <= 3
    await gate.execute("rollback")
    await until(lambda: estate.right("a_1", "b_1", "c_1"))


async def test_the_kept_connection_is_free_when_all_others_are_taken(db):
    taken, done = asyncio.Semaphore(0), asyncio.Event()

    async def occupy():
        async with database.transaction():
            taken.release()
            await done.wait()

    async with AsyncExitStack() as stack:
        database = await stack.enter_async_context(Database(parse_target(db.url), Limits(60)))
        await stack.enter_async_context(database.keeping_one())
        others = asyncio.gather(*(occupy() for _ in range(3)))
        for _ in range(2):
            await taken.acquire()
        async with asyncio.timeout(20), database.transaction() as tx:
            assert await tx.value(Sql.of(OURS)) == 3
        done.set()
        await others
