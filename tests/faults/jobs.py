"""`scanner sweep --jobs 3`, again and again under faults, on the primary or on its standby."""

import asyncio
import random
import signal
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import asyncpg

from tests.declared.shop import write_profile
from tests.support.process import Cli
from tests.support.servers import Server
from tests.support.standby import Standby
from tests.support.waiting import until

_ENTRY = {
    "table": "tiles",
    "columns": {"marks": "select count(*) from marks where tile = tiles.id"},
    "max_findings": "off",
}
_NOTE_PAGES = """
create trigger ledger after update on scanner.cursors for each row
when ((old.sweep, old.cursor_id) is distinct from (new.sweep, new.cursor_id))
execute function note_page()
"""
_MARK = """
with marked as (insert into marks values ($1)) update tiles set marks = marks + 1 where id = $1
"""
_PLANT = """
with noted as (insert into planted (tile) values ($1))
update tiles set marks = marks + 1000 where id = $1
"""
# Drift that was planted by then is still there, and none has been added to it since.
_LOST = """
select count(*) from tiles t where marks <> (select count(*) from marks where tile = t.id)
    and (select max(id) from planted where tile = t.id) <= $1
"""
_TERMINATE = """
select pg_terminate_backend(pid) from pg_stat_activity
where application_name like '%scanner%' order by random() limit 1
"""
_FAULTS = ("terminated backend", "terminated backend", "SIGSTOP", "SIGKILL", "server crash")


class JobsTrial(AsyncExitStack):
    def __init__(self, folder, seed, *, replica):
        super().__init__()
        self._folder, self._dice, self._replica = folder, random.Random(seed), replica
        self.figures = dict.fromkeys(("Faults", "Sweeps that exited 0"), 0)
        self.problems = []

    async def run(self, faults):
        await self._set_up()
        writing = asyncio.create_task(self._write())
        try:
            while self.figures["Faults"] < faults:
                await self._sweep(min(3, faults - self.figures["Faults"]))
        finally:
            writing.cancel()
            await asyncio.wait([writing])
        if await self._sweep(0):
            self.problems.append("the last sweep failed, with no fault")
        for line in await self._ask("select array(select p::text from problems p)"):
            self.problems.append(line)
        self.figures["Pages"] = await self._ask("select count(*) from pages")
        self.figures["Rows written"] = await self._ask("select count(*) from scanner.journal")

    async def _set_up(self):
        self.primary = self._read = self.enter_context(Server())
        self._cli = cli = await self.enter_async_context(Cli(self._folder))
        profile = write_profile(self._folder / "tiles.toml", _ENTRY)
        cli.use(database_url=self.primary.url(), profile=profile, jobs=3)
        tables, ledger = Path(__file__).with_suffix(".sql").read_text().split("analyze;")
        await self._do(f"{tables} analyze")
        await cli("install")
        await self._do(ledger + _NOTE_PAGES)
        if self._replica:
            self._read = self.enter_context(Standby(self.primary))
            cli.use(replica_url=self._read.url())

    async def _sweep(self, faults):
        """Gives its exit code. Its pages are small, so that the faults strike among them."""
        planted = await self._ask("select coalesce(max(id), 0) from planted")
        arguments = ("sweep", "--page-size", "20", "--page-target", "1ms")
        with (self._folder / "sweep.log").open("w") as log:
            process = await self._cli.spawn(arguments, {}, stdout=log, stderr=log)
            for _ in range(faults):
                pages = await self._ask("select count(*) from pages") + self._dice.randrange(1, 12)

                async def far_enough(pages=pages):
                    ended = process.returncode is not None
                    return ended or await self._ask("select count(*) >= $1 from pages", pages)

                await until(far_enough, timeout=120)
                if process.returncode is None:
                    self.figures["Faults"] += 1
                    await self._strike(self._dice.choice(_FAULTS), process)
            code = await asyncio.wait_for(process.wait(), 200)
        if "Traceback" in (said := (self._folder / "sweep.log").read_text()):
            self.problems.append(said[said.find("Traceback") :])
        if code == 0:
            self.figures["Sweeps that exited 0"] += 1
            if lost := await self._ask(_LOST, planted):
                self.problems.append(f"a sweep exited 0, and left {lost} rows wrong")
        return code

    async def _strike(self, fault, process):
        with suppress(ProcessLookupError):
            if fault == "SIGKILL":
                process.kill()
                await process.wait()
            elif fault == "SIGSTOP":
                process.send_signal(signal.SIGSTOP)
                await asyncio.sleep(0.2)
                process.send_signal(signal.SIGCONT)
            elif fault == "server crash":
                await asyncio.to_thread(self._read.stop, "immediate")
                await asyncio.to_thread(self._read.start)
            else:
                server = self._dice.choice([self.primary, self._read])
                await self._ask(_TERMINATE, server=server)

    async def _write(self):
        dice = random.Random(self._dice.random())
        while True:
            with suppress(OSError, asyncpg.PostgresError, asyncpg.InterfaceError):  # a crash
                for statement in (_MARK, _MARK, _PLANT):
                    await self._ask(statement, dice.randint(1, 4000))
            await asyncio.sleep(0.05)

    async def _ask(self, query, *arguments, server=None):
        connection = await asyncpg.connect((server or self.primary).url())
        try:
            return await connection.fetchval(query, *arguments)
        finally:
            connection.terminate()

    async def _do(self, script):
        connection = await asyncpg.connect(self.primary.url())
        await connection.execute(script)
        await connection.close()
