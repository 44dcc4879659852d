"""Which findings a person has let past a careful source's fuse, by resuming it."""

from collections.abc import Sequence

from scanner.findings.sighting import Sighting
from scanner.profile.sources import CAREFUL_FEW, Fuse
from scanner.store.fuses import Allowed, Stored


def after_a_resume(
    stored: Stored, fuse: Fuse, settled: Sequence[Sighting]
) -> tuple[Stored, Allowed]:
    """A resume allows what had been found by then. Only if that is still there does it allow more.

    Otherwise the cause has passed, and the rest of the sweep keeps its fuse.
    """
    if not (resumed_at := stored.allowed_until):
        return stored, Allowed()
    as_found = Allowed(resumed_at, seen_by=resumed_at)
    enough = min(CAREFUL_FEW, CAREFUL_FEW if fuse.number is None else fuse.number)
    if stored.still_there <= enough:
        old = [each for each in settled if is_allowed(each, as_found)]
        stored = stored._replace(still_there=stored.still_there + len(old))
    if stored.still_there <= enough:
        return stored, as_found
    seen_by = None
    if stored.sweep > (stored.allowed_sweep or 0):
        seen_by = max(resumed_at, stored.allowed_sweep_ended_at or resumed_at)
    return stored._replace(accepted=True), Allowed(resumed_at, stored.allowed_sweep, seen_by)


def is_allowed(sighting: Sighting, allowed: Allowed) -> bool:
    began, seen, sweep = sighting.behind.began_at, sighting.behind.seen_at, sighting.behind.sweep
    if allowed.seen_by and seen and seen > allowed.seen_by:
        return False
    if allowed.until and began and began <= allowed.until:
        return True
    return allowed.sweep is not None and sweep is not None and sweep <= allowed.sweep
