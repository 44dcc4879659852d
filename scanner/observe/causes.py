"""The likeliest causes of some sources' drift, for `scanner causes`."""

from collections.abc import Iterator, Sequence
from typing import Any

from scanner.db.database import Database
from scanner.plan.binding import Binding
from scanner.profile.schemas import name_fields
from scanner.store.causes import ranked

Row = dict[str, Any]


async def likeliest_causes(
    db: Database, chosen: Sequence[tuple[Binding, str]], limit: int, everything: bool
) -> list[Row]:
    """Up to `limit` for each profile. Its tenants' counts are added up, as in the status."""
    rows = []
    async with db.transaction(read_only=True) as tx:
        for profile in dict.fromkeys(binding.profile.name for binding, _ in chosen):
            its = [(b.name, source) for b, source in chosen if b.profile.name == profile]
            names, sources = [*{name for name, _ in its}], [*{source for _, source in its}]
            label = profile if len(names) > 1 else names[0]
            found = await ranked(tx, names, sources, everything)
            rows += [{"profile": label, **row} for row in found[:limit]]
    return rows


def lines_by_tenant(row: Row, everything: bool) -> Iterator[Row]:
    """One cause as JSON lines: one for each tenant, with its own counts."""
    names = ("source", "statement", "application", "role", "enough_evidence")
    shared = {name: row[name] for name in names}
    for name, changes, drifted, at in row["shares"]:
        if drifted or everything:
            own = {"changes": changes, "drifted": drifted, "last_drift_at": at and at.isoformat()}
            yield {**name_fields(name), **shared, **own}
