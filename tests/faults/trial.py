"""Three daemons and a live application under a seeded list of faults, and the verdict.

The seed fixes the faults, their aims and the writes. How they interleave is up to the machine.
"""

import asyncio
import random
import shutil
import time
from collections import Counter, defaultdict
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from scanner.demo.application import Application
from scanner.demo.recompute import wrong_users
from scanner.resources import SQL_DIR
from tests.faults.cluster import Cluster
from tests.faults.proxy import Proxy, Stage
from tests.faults.victim import WEIGHTS, Victim
from tests.faults.writers import Writers
from tests.support.process import Cli
from tests.support.waiting import until

_HERE = Path(__file__).parent
_SETTINGS = {
    "pace": "auto",
    "page_size": 10,
    "page_target": "20ms",
    "duty_cycle": 0.3,
    "statement_timeout": "500ms",
}
_COUNTS = {
    "Requests delivered": "stats_jobs where request_key is not null",
    "Retries filed": "ledger.retries",
    "Rollovers made due": "ledger.rollovers",
    "Catalog tokens": "ledger.tokens",
    "Catalog tokens not superseded": "ledger.owed_tokens",
    "Increments of declared counters": "board.replies",
    "Declared rows written": "ledger.writes",
    "Journal entries for them": "ledger.journalled",
    "Declared rows left to a recheck": "ledger.rechecks",
    "Watched writes": "ledger.ballots",
    "Watched writes with a bug": "ledger.ballots where kind <> 'sound'",
    "Rows that watching repaired": "scanner.journal where source = 'polls'",
    "Late updates beside the careful entry": "ledger.paid",
    "Delayed beyond its wait": "ledger.paid where took >= ledger.wait()",
    "Lost to a crash or promotion": "ledger.owed",
    "Reloads in one transaction": "ledger.reloads where kind = 'in one transaction'",
    "Reloads in two steps": "ledger.reloads where kind = 'in two steps'",
    "Blown fuses resumed": "ledger.resumes",
    "Drift planted": "ledger.adjustments where kind = 'planted'",
    "Careful writes that mended drift": "ledger.adjustments where kind = 'mended'",
    "Careful writes for an update lost or overdue": "ledger.adjustments where kind = 'overdue'",
    "Careful writes that were wrong": "ledger.adjustments where kind = 'wrong'",
    "Careful rows with drift at the end": "ledger.photo_drift",
}


def plan(count, seed):
    """Every kind once, and the rest by weight."""
    dice = random.Random(seed)
    faults = [*WEIGHTS, *dice.choices(list(WEIGHTS), WEIGHTS.values(), k=count)][:count]
    dice.shuffle(faults)
    return faults


class Trial(AsyncExitStack):
    def __init__(self, folder, seed):
        super().__init__()
        self._folder, self._seed = folder, seed
        self.landed = defaultdict(Counter)  # by fault, then by stage
        self.in_declared_writes = Counter()  # those of them that had locked rows, by fault
        self.figures, self.problems = {}, []

    async def run(self, faults, calm=0.0):
        """Each daemon is left alone for `calm` seconds between two faults."""
        await self._set_up()
        writers, began = self._writers, time.monotonic()
        waiting = list(enumerate(faults))[::-1]

        async def torment(victim):
            while waiting:
                number, fault = waiting.pop()
                # A global change repairs everyone, which would hide drift that was never found.
                writers.global_changes = number < len(faults) * 0.7
                dice = random.Random(f"{self._seed} {number}")
                stage, declared = await victim.suffer(fault, dice)
                self.landed[fault][stage] += 1
                self.in_declared_writes[fault] += declared and stage >= Stage.LOCKED
                await asyncio.sleep(calm)

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(writers.work())
            writing = tasks.create_task(writers.write())
            await asyncio.wait([tasks.create_task(torment(victim)) for victim in self._victims])
            writers.writing = False
            await writing
            self.figures["Seconds of faults"] = round(time.monotonic() - began)
            await self._judge()
            writers.working = False

    def reached(self, stage, fault=None):
        """How many faults struck a page that had got at least this far."""
        counts = [self.landed[fault]] if fault else self.landed.values()
        return sum(n for count in counts for at, n in count.items() if at >= stage)

    async def _set_up(self):
        profiles = shutil.copytree(SQL_DIR / "profiles/stats", self._folder / "profiles")
        shutil.copy(_HERE / "board.toml", profiles)
        profile = profiles / "profile.toml"
        profile.write_text(profile.read_text().replace("[[sources]]", '[[sources]]\nevery = "0s"'))
        self.cluster = cluster = self.enter_context(Cluster())
        proxies = [await self.enter_async_context(Proxy(lambda: cluster.primary)) for _ in range(3)]
        cli = await self.enter_async_context(Cli(self._folder))
        async with cluster.connect() as connection:
            app = Application(connection)
            await app.create()
            users = await app.generate(str(self._seed), 30, 4)
            for schema in ("board.sql", "polls.sql", "photos.sql"):
                await connection.execute((_HERE / schema).read_text())
            await cli.use(profile=profiles)("install", database_url=cluster.primary.url())
            for ledger in (
                "ledger.sql",
                "board_ledger.sql",
                "polls_ledger.sql",
                "photos_ledger.sql",
            ):
                await connection.execute((_HERE / ledger).read_text())
            # A claim whose worker was cut off comes back when its lease ends.
            await connection.execute("update stats_projection_worker_settings set lease = '2s'")
        cli.use(**_SETTINGS)
        self._writers = Writers(cluster, users, self._seed, cli)
        self._victims = [Victim(cluster, cli, proxy, self) for proxy in proxies]
        await asyncio.gather(*(victim.start() for victim in self._victims))

    async def _judge(self):
        writers, began = self._writers, time.monotonic()
        async with self.cluster.connect() as connection:
            wrong, backlog = set(), 0

            async def settled():
                nonlocal wrong, backlog
                await asyncio.sleep(0.5)  # recomputing without a break would starve the daemons
                backlog = await connection.fetchval("table ledger.backlog")
                backlog += await connection.fetchval("select count(*) from board.drift")
                backlog += await connection.fetchval("table ledger.watch_backlog")
                backlog += await connection.fetchval("select count(*) from ledger.photo_drift")
                return not backlog and not (wrong := await wrong_users(Application(connection)))

            with suppress(AssertionError):
                await until(settled, timeout=120)
            self.figures["Seconds to catch up"] = round(time.monotonic() - began)
            await connection.execute("analyze")
            broken = await connection.fetch("table ledger.problems")
            miswritten = await connection.fetch("table ledger.write_problems")
            drifted = await connection.fetchval("select count(*) from board.drift")
            unwatched = await connection.fetch("table ledger.watch_problems")
            careless = await connection.fetch("table ledger.careful_problems")
            for name, rows in _COUNTS.items():
                self.figures[name] = await connection.fetchval(f"select count(*) from {rows}")
        watching = Counter(problem for problem, _ in unwatched)
        self.figures |= {
            "Application transactions": writers.committed,
            "Cut off by a crash or promotion": writers.interrupted,
            "Failed for any other reason": len(writers.failures),
            "Slowest application transaction, in seconds": round(writers.slowest, 1),
            "Requests or tokens lost or doubled": len(broken),
            "Owners with drift at the end": len(wrong),
            "Declared writes that were wrong, needless or not journalled once": len(miswritten),
            "Declared rows with drift at the end": drifted,
            "Watched rows with drift at the end": watching["watched drift"],
            "Changes left in the inbox": watching["left in the inbox"],
        }
        self.problems += [f"{backlog} pieces of work never finished"] if backlog else []
        self.problems += [f"drift: {owner}" for owner in wrong]
        self.problems += [f"{problem}: {owner} {key}" for problem, owner, key in broken]
        self.problems += [f"{problem}: {write}" for problem, write in miswritten]
        self.problems += [f"{problem}: {detail}" for problem, detail in unwatched + careless]
        self.problems += writers.failures
        for victim in self._victims:
            await until(lambda victim=victim: victim.daemon.answers("/readyz"))
            logs = [daemon.log.read_text() for daemon in victim.daemons]
            self.problems += [log[log.find("Traceback") :] for log in logs if "Traceback" in log]

    def report(self):
        lines = ["| Fault | In a page | After locking | After writing | In a declared write |"]
        lines.append("|---|--:|--:|--:|--:|")
        writes = self.in_declared_writes
        for fault in (*WEIGHTS, None):
            counts = " | ".join(str(self.reached(stage, fault)) for stage in list(Stage)[1:])
            lines.append(
                f"| {fault or 'all'} | {counts} | {writes[fault] if fault else writes.total()} |"
            )
        lines += ["", f"| Seed {self._seed} | |", "|---|--:|"]
        lines += [f"| {name} | {value:,} |" for name, value in self.figures.items()]
        return "\n".join(lines)
