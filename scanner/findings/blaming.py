"""Tying findings that have just come to count to the statements that may have made them."""

from collections.abc import Sequence

from scanner.findings.sighting import Sighting
from scanner.findings.touches import later_suspects
from scanner.profile.sources import Source
from scanner.store import causes
from scanner.store.page import Page
from scanner.store.rechecks import FoundBy


async def blame(page: Page, source: Source, new: Sequence[Sighting]) -> None:
    if not (new := [sighting for sighting in new if sighting.behind.found_by is FoundBy.WATCH]):
        return
    behind = {sighting.behind.subject: sighting.behind for sighting in new}
    suspects = [recheck.suspects or () for recheck in behind.values()]
    # A finding that has stayed the same while it settled is no fault of any later change.
    if not source.wait:
        suspects += await later_suspects(page, source.name, [each.owner for each in new])
    causes.blame(page, source.name, suspects)
