"""Giving profiles their rows: carrying renamed state over, and keeping pauses that could be lost.

It is all SQL, so `install`, a printed script and a daemon do the same.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from scanner.db.schema import require_grant
from scanner.db.sql import Sql, do_block, literal, queries
from scanner.db.transaction import Transaction
from scanner.log import log
from scanner.plan.binding import OTHER_TABLE, Binding
from scanner.profile.model import Profile
from scanner.profile.schemas import state_name

SQL, _TENANTS = queries("register"), queries("tenants")
PAUSE_LOCK = queries("pauses")["lock"]
MARKER = SQL["marker"]  # whether a row of scanner.pauses only marks a name as given up


class StartedPaused(NamedTuple):
    profile: str
    source: str
    reason: str

    def warn(self) -> None:
        source = self.source or None
        log.warning("started paused", profile=self.profile, source=source, reason=self.reason)


async def register(
    tx: Transaction,
    bindings: Sequence[Binding],
    loaded: Sequence[Profile],
    before: Sequence[Profile] = (),
) -> list[StartedPaused]:
    """Progress already stored is kept. `before` is what a daemon ran until this reload."""
    for binding in bindings:
        await tx.script(registration_script(binding, loaded, before))
    return [StartedPaused(*row) for row in await tx.fetch(SQL["started_paused"])]


def registration_script(
    binding: Binding, loaded: Sequence[Profile], before: Sequence[Profile] = ()
) -> str:
    """One repeatable statement."""
    profile, schema = binding.profile, binding.schema
    earlier = [old for old in before if old.name in profile.names]
    had = {name for old in earlier for name in old.source_names}
    sources = [profile.source(name) for name in binding.source_names]
    tenant = SQL["tenant"].format(root=literal(profile.name), schema=literal(schema or ""))
    body = SQL["register"].format(
        carry=_carry(binding),
        tenant=tenant.format(marker=MARKER, lock=PAUSE_LOCK.inline(profile=literal(profile.name)))
        if schema
        else "",
        marker=MARKER,
        profile=literal(binding.name),
        sources=_listed(binding.source_names),
        loaded=_listed(name for each in loaded for name in each.names),
        vanished_profiles=_listed(old.name for old in before if not earlier),
        vanished=_listed(sorted(had - {name for source in sources for name in source.names})),
        appeared=_listed(source.name for source in sources if had and had.isdisjoint(source.names)),
    )
    return do_block(body)


def pinning_script(binding: Binding) -> str:
    """One repeatable statement that notes which table each name means, or refuses another."""
    body = _TENANTS["pin"].format(
        profile=literal(binding.name), names=_listed(binding.pinned), advice=literal(OTHER_TABLE)
    )
    return do_block(body)


async def require_same_tables(tx: Transaction, binding: Binding) -> None:
    await require_grant(tx)
    await tx.enter(None)
    problem = await tx.value(_TENANTS["other_table"], profile=binding.name, names=binding.pinned)
    binding.refuse_other_table(problem)


def moves(profile: Profile) -> list[tuple[str, str | None, str | None]]:
    """The old profile, old source and new source of each rename. The profile's own come first."""
    sources = profile.all_sources.values()
    return [
        *((old, None, None) for old in profile.renamed_from),
        *((profile.name, old, source.name) for source in sources for old in source.renamed_from),
    ]


def _carry(binding: Binding) -> Sql | str:
    named = [(state_name(old, binding.schema), *rest) for old, *rest in moves(binding.profile)]
    rows = ["(" + ", ".join(literal(n) if n else "null" for n in move) + ")" for move in named]
    if not rows:
        return ""
    twins = SQL["twins"].format(old=SQL["old"])
    return SQL["carry"].format(
        moves=", ".join(rows), marker=MARKER, tables=SQL["tables"], twins=twins
    )


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(literal, names))
