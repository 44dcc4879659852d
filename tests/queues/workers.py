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

from tests.support.waiting import missing, require

GRAPHILE = Path(__file__).parent / "graphile"


class Worker:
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
        process = await asyncio.create_subprocess_exec(
            *(require("node"), program, "--connection", self.db.url, *arguments),
            cwd=GRAPHILE,
            env={"PATH": os.environ["PATH"]},
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        try:
            output, _ = await process.communicate()
        finally:
            if process.returncode is None:
                process.kill()
        assert process.returncode == 0, output.decode()

    async def install(self, *arguments):
        await self.command("--schema-only", *arguments)

    async def work(self):
        await self.command("--once")

    async def allow_one_attempt(self):
        await self.db.execute(f"update {self.table} set max_attempts = 1")


class Outbox(Worker):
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
    "outbox": Outbox,
}
