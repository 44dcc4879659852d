"""The pg_cron jobs that a profile names."""

from asyncpg import Record

from scanner.db.sql import queries
from scanner.db.transaction import Transaction
from scanner.profile.model import Profile

SQL = queries("cron")
SIDE_BY_SIDE = "must not run beside the scanner: run `scanner takeover`"


async def read_jobs(tx: Transaction, profile: Profile) -> list[Record] | None:
    """Those that this role can see, or None if pg_cron is not in this database."""
    if not profile.cron_jobs or not await tx.value(SQL["installed"]):
        return None
    async with tx.savepoint() as savepoint:
        savepoint.keep = False
        await tx.script(SQL["own_rows"])
        return await tx.fetch(SQL["jobs"], names=profile.cron_jobs)


async def active_jobs(tx: Transaction, profile: Profile) -> list[str]:
    jobs = await read_jobs(tx, profile) or []
    return sorted({job["job_name"] for job in jobs if job["active"]})
