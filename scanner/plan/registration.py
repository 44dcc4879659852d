"""Giving profiles their rows: carrying renamed state over, and keeping pauses that could be lost.

It is all SQL, so `install`, a printed script and a daemon do the same.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from scanner.db.sql import Sql, literal, queries
from scanner.db.transaction import Transaction
from scanner.log import log
from scanner.profile.model import Profile

SQL = queries("register")
MARKER = SQL["marker"]  # whether a row of scanner.pauses only marks a name as given up


class StartedPaused(NamedTuple):
    profile: str
    source: str
    reason: str

    def warn(self) -> None:
        source = self.source or None
        log.warning("started paused", profile=self.profile, source=source, reason=self.reason)


async def register(
    tx: Transaction, profiles: Sequence[Profile], before: Sequence[Profile] = ()
) -> list[StartedPaused]:
    """Progress already stored is kept. `before` is what a daemon ran until this reload."""
    for profile in profiles:
        await tx.script(registration_script(profile, profiles, before))
    return [StartedPaused(*row) for row in await tx.fetch(SQL["started_paused"])]


def registration_script(
    profile: Profile, loaded: Sequence[Profile], before: Sequence[Profile] = ()
) -> str:
    """One repeatable statement."""
    earlier = [old for old in before if old.name in profile.names]
    had = {name for old in earlier for name in old.source_names}
    sources = profile.all_sources.values()
    body = SQL["register"].format(
        carry=_carry(profile),
        marker=MARKER,
        profile=literal(profile.name),
        sources=_listed(profile.source_names),
        loaded=_listed(name for each in loaded for name in each.names),
        vanished_profiles=_listed(old.name for old in before if not earlier),
        vanished=_listed(sorted(had - {name for source in sources for name in source.names})),
        appeared=_listed(source.name for source in sources if had and had.isdisjoint(source.names)),
    )
    return "do " + literal(f"\n{body}\n")


def moves(profile: Profile) -> list[tuple[str, str | None, str | None]]:
    """The old profile, old source and new source of each rename. The profile's own come first."""
    sources = profile.all_sources.values()
    return [
        *((old, None, None) for old in profile.renamed_from),
        *((profile.name, old, source.name) for source in sources for old in source.renamed_from),
    ]


def _carry(profile: Profile) -> Sql | str:
    rows = [
        "(" + ", ".join(literal(name) if name else "null" for name in move) + ")"
        for move in moves(profile)
    ]
    if not rows:
        return ""
    twins = SQL["twins"].format(old=SQL["old"])
    return SQL["carry"].format(
        moves=", ".join(rows), marker=MARKER, tables=SQL["tables"], twins=twins
    )


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(literal, names))
