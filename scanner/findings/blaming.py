"""Tying findings to the statements that may have made them.

An owner's suspects are gathered when its drift is first seen, since the inbox and the sweep will
have moved on by the time that it has settled. They are blamed when the finding comes to count.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from scanner.findings.following import followed
from scanner.findings.life import FOUND_BEFORE
from scanner.findings.sighting import Sighting
from scanner.findings.touches import cause_of
from scanner.profile.sources import Source
from scanner.store import causes, inbox
from scanner.store.causes import Cause, Suspects
from scanner.store.page import Page
from scanner.store.rechecks import FoundBy

_TRUNCATE = re.compile(r"(^|;|\*/)\s*truncate\b", re.IGNORECASE)


async def blame(page: Page, source: Source, new: Sequence[Sighting]) -> None:
    """Each owner is one piece of evidence, however many rows it has and statements touched it."""
    suspects = await suspects_of(page, source, new)
    # A sweep finds again what was reported before, and that is no fault of any change since.
    swept = {each.owner for each in new if each.behind.found_by is FoundBy.SWEEP} & suspects.keys()
    known = await causes.wrong_already(page, source.name, swept)
    causes.blame(page, source.name, [suspects[owner] for owner in suspects.keys() - known])


async def suspects_of(
    page: Page, source: Source, sightings: Sequence[Sighting]
) -> dict[str, Suspects]:
    """By owner, for those that have any."""
    if not source.causes:
        return {}
    drift = [sighting for sighting in sightings if sighting.is_drift]
    # A finding that has been seen before is no fault of any change since, and carries its suspects.
    first_seen = [sighting for sighting in drift if sighting.behind.state not in FOUND_BEFORE]
    suspects: dict[str, Suspects] = defaultdict(Counter)
    for sighting in drift:
        suspects[sighting.owner] |= causes.unpack(sighting.behind.suspects)
    if first_seen:
        await _add_unrecorded(page, source.name, first_seen, suspects)
    return {owner: its for owner, its in suspects.items() if its}


async def _add_unrecorded(
    page: Page, source: str, sightings: Sequence[Sighting], suspects: Mapping[str, Suspects]
) -> None:
    """Add the suspects that no recheck has: those still in the inbox, and those with no owners."""
    touched = {each.owner for each in sightings if each.behind.found_by is FoundBy.WATCH}
    waiting = await inbox.still_waiting(page, source, list(touched))
    unlisted = await causes.not_yet_swept(page, source)
    met: set[Cause] = set()
    for change in await followed(page, source, waiting.changes):
        owners = touched.intersection(change.owners)
        if not (owners or change.unlisted):
            continue
        cause = cause_of(change)
        met.add(cause)
        if change.unlisted:
            unlisted.add(cause)
        for owner in owners:
            suspects[owner][causes.id_of(cause)] += 1
    if waiting.more and touched:
        met.add(causes.UNREAD)
        for owner in touched:
            suspects[owner][causes.id_of(causes.UNREAD)] = 1
    # Their changes are counted when their turn comes.
    await causes.count_changes(page, source, dict.fromkeys(met, 0))

    # A TRUNCATE fires no row trigger or callback, so what refills the table is not to blame.
    truncates = {cause for cause in unlisted if _TRUNCATE.search(cause.statement)}
    for owner in {sighting.owner for sighting in sightings}:
        if truncates:
            suspects[owner].clear()
        for cause in truncates or unlisted:
            suspects[owner][causes.id_of(cause)] = 1
