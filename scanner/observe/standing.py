"""The one place that says whether a source's data is right. Everything else shows what it says."""

from collections.abc import Iterator

from scanner.observe.status import ProfileStatus, SourceStatus, Standing
from scanner.wording import age, counted, not_compared_words, some_of

LATE_SECONDS = 60  # as in ScannerWatchLate
OLD_SECONDS = 86400  # as in ScannerCoverageTooOld


def standing_of(source: SourceStatus, profile: ProfileStatus, rest: float) -> tuple[Standing, str]:
    """The worst that holds, and why. `rest` is the source's time between sweeps."""
    for standing, reasons in (
        (Standing.WRONG, _left_alone(source)),
        (Standing.MENDING, _on_its_way(source, profile)),
        (Standing.UNKNOWN, _not_checked(source, profile)),
        (Standing.UNKNOWN, _not_vouched_for(source, rest)),
    ):
        if reason := next(reasons, None):
            return standing, reason
    return Standing.RIGHT, f"every row was checked in the last {age(source.coverage_age_seconds)}"


def _left_alone(source: SourceStatus) -> Iterator[str]:
    if source.fuse_blown:
        yield "so much was found that its fuse blew"
    if count := source.known.restless:
        findings, named = counted(count, "finding"), some_of(source.never_still, count)
        yield f"{findings} at every look, and never still enough to mend: {named}"
    if source.reported_count:
        yield f"{counted(source.reported_count, 'owner')} with drift that is only reported"
    if source.known.stuck:
        yield f"{counted(source.known.stuck, 'owner')} that repairs do not mend"
    if source.known.unhealed:
        yield f"{counted(source.known.unhealed, 'repair')} did not heal"


def _on_its_way(source: SourceStatus, profile: ProfileStatus) -> Iterator[str]:
    known = source.known
    if known.past_the_fuse:
        yield "the sweep that blew the fuse has not finished"
    for count, thing, rest in (
        (known.failed + known.retries, "repair", "must be tried again"),
        (source.verifying, "repair", "to verify"),
        (known.held, "finding", "waiting for the fuse, or for another entry"),
        (known.settling, "finding", "still settling"),
        (known.asked - known.unseen, "owner", "to compute again"),
        (profile.catalog.pending_scopes, "catalog change", "to deliver"),
        (profile.rollover.due if profile.rollover else 0, "owner", "to roll over"),
    ):
        if count > 0:
            yield f"{counted(count, thing)} {rest}"


def _not_checked(source: SourceStatus, profile: ProfileStatus) -> Iterator[str]:
    """Why drift could be there, or could come, with nobody finding it."""
    if source.state == "failing":
        yield "its check fails"
    if source.paused:
        yield "it is paused"
    if profile.paused:
        yield "the profile is paused"
    if profile.read_only:
        yield "nothing is checked while the database is read-only"
    if source.skipped_count:
        yield f"{counted(source.skipped_count, 'row')} could not be checked"
    if source.known.unseen:
        yield f"{counted(source.known.unseen, 'owner')} could not be checked"
    if profile.problems:
        yield "part of the state could not be read"
    if watch := source.watch:
        if watch.blind:
            yield "its watch is blind"
        if watch.oldest_age_seconds > LATE_SECONDS:
            yield "its watch is late"
    if source.not_compared:
        yield not_compared_words(source.not_compared)


def _not_vouched_for(source: SourceStatus, rest: float) -> Iterator[str]:
    if source.coverage_age_seconds is None:
        yield "no sweep has finished yet"
    elif source.coverage_age_seconds > max(OLD_SECONDS, 2 * rest):
        yield f"some rows were last checked {age(source.coverage_age_seconds)} ago"
    if not source.known.vouched:
        yield "its latest sweep is not a whole one of this definition"
    if source.known.doubt:
        yield f"since its last whole sweep began, {source.known.doubt}"
    if source.known.unproved:
        yield f"{counted(source.known.unproved, 'repair')} that no sweep has verified yet"
    if source.watch and source.watch.sweep_owed:
        yield "its watch has missed changes, and waits for a sweep"
