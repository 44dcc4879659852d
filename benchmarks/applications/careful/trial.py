"""One run: the application, a daemon and the witness, on a fresh copy of the data."""

import asyncio
import itertools
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import asyncpg

from benchmarks.applications.careful.oracle import Oracle, Request, Write
from benchmarks.applications.careful.witness import SQL, Cell, Witness
from benchmarks.applications.catalog import Application
from benchmarks.applications.databases import Databases
from benchmarks.applications.truth import Formula, Truth
from benchmarks.rig import Rig, until

_BETWEEN_CENSUSES = 0.5  # seconds
_PATIENCE = 60  # seconds after the load, for the daemon to mend what is left


class Setting(NamedTuple):
    careful: bool
    watch: bool

    def __str__(self) -> str:
        return ("careful" if self.careful else "not careful") + (", watched" if self.watch else "")

    def applied_to(self, discovered: str) -> str:
        """The profile made to write. It sweeps often, so that it meets many requests half done."""
        text = re.sub(r"(?m)^careful = .*\n", "", discovered)
        text = re.sub(r'(?m)^action = "report".*', 'every = "1s"', text)
        if self.watch:
            text = re.sub(r"(?m)^# (?=(watch|owner) = )", "", text)
        return f"careful = {str(self.careful).lower()}\n{text}"


class Outcome(NamedTuple):
    oracle: Oracle
    left_wrong: list[Cell]  # in the profile's columns, whoever broke them
    pauses: list[str]


@dataclass
class Trial:
    databases: Databases
    application: Application
    listed: Sequence[Truth]
    claims: Sequence[Formula]
    discovered: str
    seconds: int

    @property
    def claimed(self) -> list[Truth]:
        """The derived columns that the profile has."""
        columns = {claim.stored for claim in self.claims}
        return [truth for truth in self.listed if truth.stored in columns]

    async def run(self, setting: Setting) -> Outcome:
        rig = Rig(self.databases.server, 0, self.application.name)
        self.databases.restore(self.application, rig.name)
        profile = rig.server.folder / f"{rig.name}.toml"
        profile.write_text(setting.applied_to(self.discovered))
        rig.scanner("install", profile=profile)
        db = await asyncpg.connect(rig.url)
        derived = {truth.stored for truth in self.listed}
        witness = Witness(db, self.listed, [c for c in self.claims if c.stored in derived])
        await witness.set_up()
        await witness.take_census()

        async def mended() -> bool:
            census = await witness.take_census()
            return all(cell in census.false_claims for cell in self._left_wrong(witness))

        async with rig.daemon(profile=profile, level="info") as daemon:
            await daemon.ready()
            await self._load_and_plant(rig.name, db, witness)
            with suppress(TimeoutError):
                await until(mended, daemon, every=_BETWEEN_CENSUSES, patience=_PATIENCE)
        await witness.take_census()

        requests = [Request(*row) for row in await db.fetch(str(SQL["requests"]))]
        writes = await _writes(db)
        pauses = [reason for (reason,) in await db.fetch(str(SQL["pauses"]))]
        await db.close()
        oracle = Oracle(witness.censuses, requests, writes)
        return Outcome(oracle, self._left_wrong(witness), pauses)

    async def _load_and_plant(
        self, database: str, db: asyncpg.Connection, witness: Witness
    ) -> None:
        load = asyncio.create_task(
            asyncio.to_thread(self.databases.load, self.application, database, self.seconds)
        )
        columns = itertools.cycle([truth for truth in self.claimed if truth.damage])
        while not load.done():
            under_load = await db.fetchval(str(SQL["any_request"]))
            await witness.take_census(next(columns) if under_load else None)
            await asyncio.wait([load], timeout=_BETWEEN_CENSUSES)
        load.result()

    def _left_wrong(self, witness: Witness) -> list[Cell]:
        claimed = {(truth.table, truth.column) for truth in self.claimed}
        return [
            cell
            for cell, value in witness.censuses[-1].values.items()
            if value.is_wrong and (cell.table, cell.column) in claimed
        ]


async def _writes(db: asyncpg.Connection) -> list[Write]:
    """Each value that the scanner has changed, oldest first."""
    writes = []
    for (table,) in await db.fetch(str(SQL["written_tables"])):
        rows = await db.fetch(str(SQL["writes"].format(table=table)), table)
        for at, row, column, before, after in rows:
            writes.append(Write(at, Cell(table, row, column), before, after))
    return sorted(writes, key=lambda write: write.at)
