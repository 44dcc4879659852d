"""Which profiles and tenants have work: one statement over the control tables, however many."""

from collections.abc import Collection, Iterable

from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.profile.model import Profile
from scanner.store.inbox import NEEDING_UPKEEP

SQL = queries("stirring")
KINDS = ("source", "retry", "catalog", "recheck")


async def stirring(
    tx: Transaction, profiles: Iterable[Profile], kinds: Collection[str], *, levels: bool
) -> list[tuple[str, str]]:
    """Each name with a kind of page. With `levels`, also those whose inbox needs upkeep."""
    sources = [(p.name, source) for p in profiles for source in p.all_sources.values()]
    parts = Sql.join("\nunion all\n", (SQL[kind] for kind in kinds))
    rows = await tx.fetch(
        SQL["all"].format(parts=parts).format(needing_upkeep=NEEDING_UPKEEP),
        profiles=[profile for profile, _ in sources],
        sources=[source.name for _, source in sources],
        rests=[source.every for _, source in sources],
        levels=levels,
    )
    return [(name, kind) for name, kind in rows]
