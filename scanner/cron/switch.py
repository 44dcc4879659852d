"""Switching the jobs off, and back to how they were. No job is ever created or deleted."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from asyncpg import Record

from scanner.cron.carry import carry_over
from scanner.cron.jobs import SQL, read_jobs
from scanner.db.database import Database
from scanner.db.transaction import Limits, Transaction
from scanner.errors import ScannerError
from scanner.plan.binding import Binding
from scanner.store.page import await_delivery_lock

_PATIENT = Limits(statement=120, lock=30)
# pg_cron may still start a run that it had decided on, so the quiet has to last.
_QUIET_LOOKS, _BETWEEN_LOOKS = 6, 0.25


class Refused(ScannerError):
    exit_code = 1


class HandedBack(NamedTuple):
    job: Record
    found: bool  # it was still there to restore


@asynccontextmanager
async def _changing(db: Database) -> AsyncIterator[Transaction]:
    async with db.transaction(limits=_PATIENT) as tx:
        if not await tx.value(SQL["installed"]):
            raise ScannerError(
                "pg_cron is not installed in this database, so its jobs cannot be switched"
            )
        yield tx


async def switch_off(db: Database, bindings: Sequence[Binding]) -> list[Record]:
    """All of the jobs or none, and only once their work is known to carry over."""
    switched = []
    async with _changing(db) as tx:
        for binding in bindings:
            await await_delivery_lock(tx, binding.name)
            jobs = await read_jobs(tx, binding.profile) or []
            if missing := {*binding.profile.cron_jobs} - {job["job_name"] for job in jobs}:
                raise ScannerError(
                    f"nothing was changed: found no cron job named {', '.join(sorted(missing))}. "
                    "Connect as the role that owns it, or correct `cron_jobs` in the profile"
                )
            async with tx.savepoint() as rehearsal:
                rehearsal.keep = False
                await carry_over(tx, binding)
            for job in jobs:
                await tx.fetch(SQL["record"], profile=binding.name, **job)
            switched += jobs
        await tx.script(SQL["own_rows"])
        for job in switched:
            await tx.fetch(SQL["alter"], job_id=job["job_id"], schedule=None, active=False)
    return switched


async def finish_takeover(db: Database, binding: Binding) -> dict[str, int | None]:
    """Wait for any run in flight, then carry its work over, unless that has been done."""
    quiet = 0
    while quiet < _QUIET_LOOKS:
        await asyncio.sleep(_BETWEEN_LOOKS)
        async with db.transaction(read_only=True) as tx:
            await tx.script(SQL["own_rows"])
            quiet = 0 if await tx.value(SQL["in_flight"], profile=binding.name) else quiet + 1
    async with _changing(db) as tx:
        await await_delivery_lock(tx, binding.name)
        uncarried = await tx.fetch(SQL["note_carried"], profile=binding.name)
        return await carry_over(tx, binding) if uncarried else {}


async def hand_back(db: Database, bindings: Sequence[Binding], force: bool) -> list[HandedBack]:
    """Put each job that `takeover` recorded back as it was."""
    restored = []
    async with _changing(db) as tx:
        await tx.script(SQL["own_rows"])
        for binding in bindings:
            await await_delivery_lock(tx, binding.name)
            jobs = await tx.fetch(SQL["forget"], profile=binding.name)
            retries, scopes = await tx.row(SQL["undelivered"], profile=binding.name)
            if jobs and (retries or scopes) and not force:
                raise Refused(
                    f"nothing was changed: {binding.name} has {retries:,} retries and {scopes:,} "
                    "catalog scopes that the old jobs would never deliver. Let the daemon finish "
                    "them, or add --force"
                )
            for job in jobs:
                found = bool(await tx.fetch(SQL["alter"], **job))
                if not (found or force):
                    raise Refused(
                        f"nothing was changed: the cron job {job['job_name']} is gone, or is "
                        "another role's. Add --force to restore the others"
                    )
                restored.append(HandedBack(job, found))
    return restored
