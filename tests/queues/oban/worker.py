"""worker.py URL SCHEMA install|work|listen QUEUE, on the Python that `make oban` provides."""

import asyncio
import json
import sys

from oban import Cancel, Oban, Snooze, schema, worker

url, prefix, command, queue = sys.argv[1:]
pool = None


async def first_row(statement, *values):
    async with pool.connection() as connection:
        return await (await connection.execute(statement, values)).fetchone()


@worker()
class Recount:
    async def process(self, job):
        await first_row("select public.recount(%s)", json.dumps(job.args))


@worker()
class PutOff:
    async def process(self, job):
        """Owner 1 waits a minute, owner 2 a day, owner 3 gives up, and any other fails."""
        return {"1": Snooze(60), "2": Snooze(86400), "3": Cancel("no")}[job.args["owner"]]


async def main():
    global pool
    pool = await Oban.create_pool(url, min_size=1, max_size=4)
    if command == "install":
        await schema.install(pool, prefix)
    else:
        # A listener polls once an hour, so only a notification can bring it a second job.
        stager = {"interval": 3600 if command == "listen" else 0.05}
        busy = f"select 1 from {prefix}.oban_jobs where state in ('available', 'executing')"
        async with Oban(pool=pool, prefix=prefix, queues={queue: 1}, stager=stager):
            while command == "listen" or await first_row(busy):
                await asyncio.sleep(0.02)
    await pool.close()


asyncio.run(main())
