"""scanner.pauses: the durable pause switch, which every page reads."""

from collections.abc import Sequence

from scanner.db.database import Database
from scanner.db.sql import Sql, queries
from scanner.db.transaction import Limits, Transaction
from scanner.profile.schemas import split_name

SQL = queries("pauses")
RELAY_ADVICE = "Its jobs are kept. Mend the endpoint or its URL, then run `scanner resume`"


async def set_paused(
    db: Database, profiles: Sequence[str], paused: bool, source: str = "", reason: str | None = None
) -> None:
    """Switch whole profiles, or one source of each."""
    # Two replicas that get the same signal wait for each other here, which harms nobody.
    patient = Limits(db.limits.statement, lock=0)
    async with db.transaction(limits=patient) as tx:
        for profile in sorted(profiles):
            await tx.fetch(Sql.concat("select ", SQL["lock"]), profile=split_name(profile)[0])
            statement = SQL["pause" if paused else "resume"]
            await tx.fetch(statement, profile=profile, source=source, reason=reason)


async def stop_relay(tx: Transaction, profile: str, reason: str) -> bool:
    """Pause the sending of jobs, and nothing else. Says whether it was running until now."""
    return bool(await tx.fetch(SQL["stop_relay"], profile=profile, reason=reason))


async def switches_on(db: Database, profile: str) -> list[str]:
    """The paused sources, and the empty name if the whole profile is paused."""
    async with db.transaction(read_only=True) as tx:
        return [row[0] for row in await tx.fetch(SQL["switches_on"], profile=profile)]


def is_paused(source: str) -> Sql:
    return SQL["is_paused"].bind(source=source)


def is_paused_by_hand(source: str) -> Sql:
    """Whether anything but its own fuse has paused this source, or its profile."""
    return SQL["is_paused_by_hand"].bind(source=source)


async def paused_by_hand(tx: Transaction, profile: str, source: str) -> bool:
    return bool(await tx.value(is_paused_by_hand(source), profile=profile))
