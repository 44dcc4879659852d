"""The status page's three answers. None claims more than the stored state shows."""

import time
from collections.abc import Iterable
from typing import Literal, NamedTuple

from scanner.observe.status import Cause, ProfileStatus, SourceStatus
from scanner.wording import age, counted

LATE_SECONDS = 60  # as in ScannerWatchLate
_OLD_SECONDS = 86400  # as in ScannerCoverageTooOld
_COMPARED = 6  # sweeps, against as many before them
_NOISE = 2  # findings


class Answer(NamedTuple):
    tone: Literal["good", "busy", "warn", "bad", "unknown"]
    lead: str
    detail: str
    cause: Cause | None = None


_STALE = Answer("unknown", "Unknown.", "The figures below are out of date.")


def is_it_right(profile: ProfileStatus, doing: str) -> Answer:
    """`doing` is running, paused, held or unknown."""
    if doing == "unknown":
        return _STALE
    sources = profile.sources
    if wrong := _listed(
        (sum(s.reported_count for s in sources), "owner", "with drift that is only reported"),
        (profile.stuck.count, "owner", "that repairs do not mend"),
    ):
        return Answer("bad", "No.", wrong)
    if fused := _names(s for s in sources if s.fuse_blown):
        return Answer("bad", "Probably not.", f"So much was found in {fused} that its fuse blew.")
    if unhealed := sum(s.unhealed for s in sources):
        detail = f"{counted(unhealed, 'repair')} did not heal in the last day."
        return Answer("bad", "Maybe not.", detail)
    if profile.retries.count:
        detail = f"{counted(profile.retries.count, 'repair')} must be tried again."
        return Answer("warn", "Not yet.", detail)
    if gap := _unchecked(profile, doing):
        return Answer("unknown", "Unknown.", gap)

    covered = f"Every row was checked in the last {age(_coverage_age(profile))}"
    for what, which in (
        ("is blind", [s for s in sources if s.watch and s.watch.blind]),
        ("is late", [s for s in sources if s.watch and s.watch.oldest_age_seconds > LATE_SECONDS]),
        ("waits for a sweep", [s for s in sources if s.watch and s.watch.sweep_owed]),
    ):
        if which:
            return Answer("warn", "Not sure.", f"{covered}, but watching {_names(which)} {what}.")
    if pending := _listed(
        (sum(s.verifying for s in sources), "repair", "to verify"),
        (profile.rechecks.settling, "finding", "still settling"),
        (profile.catalog.pending_scopes, "catalog change", "to deliver"),
        (profile.rollover.due if profile.rollover else 0, "owner", "to roll over"),
    ):
        return Answer("busy", "Catching up.", pending)
    if unproved := _names(
        s for s in sources if s.last_sweep_findings and not (s.changes and s.changes[0].outcome)
    ):
        return Answer("warn", "Not sure.", f"{covered}, but no repair of {unproved} is verified.")
    return Answer("good", "Yes.", f"{covered}, and no known drift is left.")


def is_it_improving(profile: ProfileStatus, doing: str) -> Answer:
    if doing == "unknown":
        return _STALE
    sources = profile.sources
    if stopped := _stopped(profile, doing):
        return Answer("unknown", "Unknown.", stopped)
    halves = {s.source: _halves(s.recent_findings) for s in sources if len(s.recent_findings) > 1}
    for name, (before, now) in halves.items():
        if now > 1.5 * before + _NOISE:
            detail = f"The latest sweeps of {name} found {now:,}, up from {before:,}."
            return Answer("bad", "No, worse.", detail)
    # What watching mends never reaches a sweep, so clean sweeps alone would flatter.
    if watched := sum(s.watch.findings for s in sources if s.watch):
        detail = f"Watching caught {counted(watched, 'finding')} in the last day."
        return Answer("warn", "Still drifting.", detail)
    if young := _names(s for s in sources if s.source not in halves):
        return Answer("unknown", "Too early to say.", f"That takes two sweeps of {young}.")
    if not halves:
        return Answer("unknown", "Unknown.", "The profile has no sources.")
    before, now = map(sum, zip(*halves.values(), strict=True))
    if not (before or now):
        return Answer("good", "Staying clean.", "The latest sweeps found nothing.")
    if not now or before > 1.5 * now + _NOISE:
        return Answer("good", "Yes.", f"The latest sweeps found {now:,}, down from {before:,}.")
    return Answer("warn", "About the same.", f"The latest sweeps found {now:,}, after {before:,}.")


def what_breaks_it(profile: ProfileStatus, doing: str) -> Answer:
    if doing == "unknown":
        return _STALE
    sources = profile.sources
    # A bug that was mended long ago keeps its rank, and is not what breaks the data now.
    recent = {s.source: list(filter(_is_recent, s.causes)) for s in sources}
    if firsts := [(name, causes[0]) for name, causes in recent.items() if causes]:
        # Each source has ranked its own. Between them, the share is weighted by the count.
        name, cause = max(firsts, key=lambda first: first[1].drifted ** 2 / first[1].changes)
        detail = f"Drift in {name} followed {cause.drifted:,} of its {cause.changes:,} changes."
        if 2 * cause.drifted < cause.changes:
            return Answer("warn", "Perhaps this statement.", detail, cause)
        return Answer("warn", "Most likely this statement.", detail, cause)
    if blind := _names(s for s in sources if s.watch and s.watch.blind):
        return Answer("unknown", "Unknown.", f"Watching {blind} is blind.")
    if outranked := _names(s for s in sources if s.causes and _has_drifted(s)):
        detail = f"The top causes in {outranked} are over a day old. `scanner causes` lists all."
        return Answer("unknown", "Unknown.", detail)
    if drifting := _names(s for s in sources if _has_drifted(s)):
        detail = f"No statement is tied to the drift in {drifting}. That takes watch and causes."
        return Answer("unknown", "Unknown.", detail)
    if gap := _unchecked(profile, doing):
        return Answer("unknown", "Unknown.", gap)
    return Answer("good", "Nothing seen.", "No drift has been found lately.")


def _stopped(profile: ProfileStatus, doing: str) -> str | None:
    if doing != "running":
        return f"Nothing is checked while the profile is {doing}."
    if profile.read_only:
        return "Nothing is checked while the database is read-only."
    if paused := _names(s for s in profile.sources if s.paused):
        return f"Checking of {paused} is paused."
    if profile.tenants and profile.tenants.paused:
        return f"Checking of {counted(profile.tenants.paused, 'tenant')} is paused."
    if failing := _names(s for s in profile.sources if s.state == "failing"):
        return f"Checking of {failing} fails."
    return None


def _unchecked(profile: ProfileStatus, doing: str) -> str | None:
    """Why some rows could be wrong without anyone knowing."""
    if stopped := _stopped(profile, doing):
        return stopped
    if not profile.sources:
        return "The profile has no sources."
    if unswept := _names(s for s in profile.sources if s.coverage_age_seconds is None):
        return f"No sweep of {unswept} has finished yet."
    if skipped := sum(s.skipped_count for s in profile.sources):
        return f"{counted(skipped, 'row')} could not be checked."
    if (oldest := _coverage_age(profile)) > _OLD_SECONDS:
        return f"Some rows were last checked {age(oldest)} ago."
    if profile.problems:
        return "Part of the state could not be read."
    return None


def _coverage_age(profile: ProfileStatus) -> float:
    return max(s.coverage_age_seconds or 0 for s in profile.sources)


def _is_recent(cause: Cause) -> bool:
    return bool(
        cause.last_drift_at and time.time() - cause.last_drift_at.timestamp() < _OLD_SECONDS
    )


def _has_drifted(source: SourceStatus) -> bool:
    watched = source.watch and source.watch.findings
    lately = source.healed or source.unhealed or source.verifying or source.reported_count
    return bool(watched or lately or any(source.recent_findings[-_COMPARED:]))


def _halves(findings: list[int]) -> tuple[int, int]:
    """What the latest sweeps found, after what as many sweeps found before them."""
    count = min(len(findings) // 2, _COMPARED)
    return sum(findings[-2 * count : -count]), sum(findings[-count:])


def _listed(*counts: tuple[int, str, str]) -> str:
    parts = [f"{counted(count, thing)} {rest}" for count, thing, rest in counts if count]
    return f"{', '.join(parts)}." if parts else ""


def _names(sources: Iterable[SourceStatus]) -> str:
    names = [source.source for source in sources]
    if len(names) > 3:
        names[2:] = [f"{len(names) - 2} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
