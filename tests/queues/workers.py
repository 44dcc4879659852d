"""Each queue's own schema and own worker. `work` runs jobs until none is left.

Every handler passes its payload to the SQL function `recount`.
"""

import asyncio
import json
import os
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from pathlib import Path

import asyncpg
import procrastinate
from pgqueuer import AsyncpgDriver, Queries, QueueManager
from pgqueuer.types import QueueExecutionMode

from tests.support.waiting import missing, require, until

GRAPHILE = Path(__file__).parent / "graphile"
PG_BOSS = Path(__file__).parent / "pg-boss"
OBAN = Path(__file__).parent / "oban"


async def run(*command, cwd):
    """Run a worker's program to its end. If this is cancelled, the program is killed."""
    process = await asyncio.create_subprocess_exec(
        *command,
        cwd=cwd,
        env={"PATH": os.environ["PATH"]},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    assert process.returncode == 0, output.decode()


@asynccontextmanager
async def listening(db, worker):
    """Runs the worker beside the block, which begins once that waits for notifications."""
    listens = (
        "select count(*) from pg_stat_activity"
        " where datname = current_database() and state = 'idle' and query ilike 'listen %'"
    )
    task = asyncio.create_task(worker)
    try:
        await until(lambda: task.done() or db.fetchval(listens))
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


class Worker:
    task = "recount"

    def __init__(self, db):
        self.db = db

    async def handle(self, payload):
        connection = await self.db.connect()
        await connection.execute("select recount($1)", payload)

    async def count(self):
        return await self.db.fetchval(f"select count(*) from {self.table}")

    async def allow_one_attempt(self):
        """Most queues give up after one attempt unless told otherwise."""


class Procrastinate(Worker):
    table = "procrastinate_jobs"
    filler = "insert into procrastinate_jobs (queue_name, task_name) select 'default', 'recount'"

    @asynccontextmanager
    async def app(self, **connection):
        connector = procrastinate.PsycopgConnector(
            conninfo=self.db.url, kwargs=connection, min_size=1, max_size=3
        )
        async with procrastinate.App(connector=connector).open_async() as app:
            yield app

    async def install(self, **connection):
        async with self.app(**connection) as app:
            await app.schema_manager.apply_schema_async()

    async def work(self, task="recount", handler=None, retry=False):
        async def recount(**payload):
            await self.handle(json.dumps(payload))

        async with self.app() as app:
            app.task(name=task, retry=retry)(handler or recount)
            await app.run_worker_async(
                wait=False, install_signal_handlers=False, listen_notify=False
            )


class PgQueuer(Worker):
    table = "pgqueuer"
    filler = "insert into pgqueuer (entrypoint, priority, status) select 'recount', 0, 'queued'"

    async def queries(self):
        return Queries(AsyncpgDriver(await self.db.connect()))

    async def install(self):
        await (await self.queries()).install()

    async def work(self):
        manager = QueueManager(await self.queries())

        @manager.entrypoint("recount", concurrency_limit=1, on_failure="hold")
        async def recount(job):
            await self.handle(job.payload.decode())

        await manager.run(timedelta(milliseconds=50), mode=QueueExecutionMode.drain)


class Graphile(Worker):
    table = "graphile_worker._private_jobs"
    filler = f"insert into {table} (task_id) select 1"

    async def command(self, *arguments):
        program = GRAPHILE / "node_modules/graphile-worker/dist/cli.js"
        if not program.exists():
            missing("npm, with which `make test` installs graphile-worker")
        await run(require("node"), program, "--connection", self.db.url, *arguments, cwd=GRAPHILE)

    async def install(self, *arguments):
        await self.command("--schema-only", *arguments)

    async def work(self):
        await self.command("--once")

    async def allow_one_attempt(self):
        await self.db.execute(f"update {self.table} set max_attempts = 1")


class PgBoss(Worker):
    table = "pgboss.job"
    filler = f"insert into {table} (name) select 'recount'"

    def __init__(self, db, version=10, schema="pgboss"):
        self.db, self.version, self.schema = db, version, schema

    async def command(self, name, argument=None):
        if not (PG_BOSS / f"node_modules/pg-boss-{self.version}").exists():
            missing("npm, with which `make test` installs pg-boss")
        arguments = (str(self.version), self.db.url, self.schema, name, json.dumps(argument))
        await run(require("node"), "worker.mjs", *arguments, cwd=PG_BOSS)

    async def install(self, queues=None):
        await self.command("create", queues or {"recount": {}})

    async def work(self):
        await self.command("work")

    async def allow_one_attempt(self):
        await self.db.execute(f"update {self.table} set retry_limit = 0")


class Oban(Worker):
    table = "oban_jobs"
    task = "__main__.Recount"
    filler = f"insert into {table} (worker) select '{task}'"

    async def command(self, name, schema="public", queue="default"):
        if not (OBAN / ".venv/installed").exists():
            missing("Python 3.12 or micromamba, with which `make test` installs Oban")
        python = OBAN / ".venv/bin/python"
        await run(python, "worker.py", self.db.url, schema, name, queue, cwd=OBAN)

    async def install(self):
        await self.command("install")

    async def work(self):
        await self.command("work")

    async def allow_one_attempt(self):
        await self.db.execute(f"update {self.table} set max_attempts = 1")


class Outbox(Worker):
    task = None
    table = "scanner.outbox"
    filler = f"insert into {table} (profile, owner_id, payload) select 'forum', -n, '{{}}'"

    async def install(self):
        """`scanner install` makes the table."""

    async def work(self):
        """The manual's relay, with a broker that runs each job at once and drops failures."""
        manual = (Path(__file__).parents[2] / "docs/how-to/queues.md").read_text()
        claim = manual.split("## Outbox")[1].split("```sql")[1].split("```")[0]
        relay = await self.db.connect()
        async with relay.transaction():
            for row in await relay.fetch(claim):
                with suppress(asyncpg.RaiseError):
                    await self.handle(row["payload"])


WORKERS = {
    "procrastinate": Procrastinate,
    "pgqueuer": PgQueuer,
    "graphile": Graphile,
    "pg-boss": PgBoss,
    "oban": Oban,
    "outbox": Outbox,
}
