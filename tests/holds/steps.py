"""Tables to fill, commands in the background, and vacuums that last."""

import asyncio
import uuid
from contextlib import asynccontextmanager, suppress

import asyncpg

from tests.support.process import Daemon
from tests.support.waiting import until


def table(name, rows=200):
    return f"""
        create table {name} (id integer primary key, twice integer);
        insert into {name} select generate_series(1, {rows});
        analyze {name};
    """


def entry(name, **keys):
    return {"table": name, "columns": {"twice": "id * 2"}, "max_findings": "off", **keys}


async def filled(shop, name):
    return await shop.db.fetchval(f"select count(twice) from {name}")


async def until_filled(shop, name, rows):
    async def reached():
        return await filled(shop, name) >= rows

    await until(reached)


async def background(shop, *arguments, **settings):
    log = shop.cli.folder / f"{uuid.uuid4().hex}.log"
    with log.open("w") as output:
        process = await shop.cli._start(arguments, settings, None, output, output)
    return Daemon(process, None, log)


async def hold_named(shop, name, *arguments, **settings):
    (profile,) = (await shop("status", "--json", *arguments, **settings)).json["profiles"]
    return next(hold for hold in profile["holds"] if hold["hold"] == name)


async def plain_role(shop, *tables):
    """The name and URL of a role that has only what writing these tables takes."""
    role = f"role_{uuid.uuid4().hex}"
    await shop.db.execute(f"create role {role} login password 'pw'")
    await shop.db.execute(f"grant select, update on {', '.join(tables)} to {role}")
    await shop("install", "--grant", role)
    return role, shop.db.url.replace(f"postgres:{shop.db.server.password}", f"{role}:pw")


@asynccontextmanager
async def vacuuming(db, name):
    """A real VACUUM, slowed to a few pages a second. It is cancelled when the block ends."""
    connection = await db.connect()
    pid = connection.get_server_pid()
    await connection.execute("set vacuum_cost_delay = 100; set vacuum_cost_limit = 1")
    running = asyncio.create_task(connection.execute(f"vacuum (disable_page_skipping) {name}"))
    await until(lambda: db.fetch("select from pg_stat_progress_vacuum where pid = $1", pid))
    try:
        yield
        assert not running.done(), "the vacuum was too quick for the test"
    finally:
        await db.execute("select pg_cancel_backend($1)", pid)
        with suppress(asyncpg.QueryCanceledError):
            await running
