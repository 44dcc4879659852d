"""The status page's three answers. None claims more than the stored state shows."""

import math
import time
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from scanner.observe.concerns import worst_first
from scanner.observe.standing import OLD_SECONDS
from scanner.observe.status import Cause, ProfileStatus, SourceStatus, Standing
from scanner.wording import age, counted

_NAMED = 3  # sources
_COMPARED = 6  # sweeps, against as many before them
_NOISE = 2  # findings


class Answer(NamedTuple):
    tone: Literal["good", "busy", "warn", "bad", "unknown"]
    lead: str
    detail: str
    cause: Cause | None = None


_STALE = Answer("unknown", "Unknown.", "The figures below are out of date.")


_BY_STANDING = {
    Standing.WRONG: Answer("bad", "No.", ""),
    Standing.MENDING: Answer("busy", "Not yet.", ""),
    Standing.UNKNOWN: Answer("unknown", "Unknown.", ""),
    Standing.RIGHT: Answer("good", "Yes.", ""),
}


def is_it_right(profile: ProfileStatus, doing: str) -> Answer:
    """The worst standing of its sources. `doing` is running, paused, held, stopped or unknown."""
    if doing == "unknown":
        return _STALE
    if not profile.sources:
        return Answer("unknown", "Unknown.", "The profile has no sources.")
    worst = min((source.standing for source in profile.sources), key=lambda each: each.rank)
    if worst is Standing.RIGHT:
        oldest = age(max(source.coverage_age_seconds or 0 for source in profile.sources))
        detail = f"Every row was checked in the last {oldest}, and no known drift is left."
    else:
        detail = _reasons([source for source in profile.sources if source.standing is worst])
    if worst is Standing.MENDING and profile.outbox.failing:
        return Answer("bad", "Not yet.", f"Repairs cannot be delivered. {detail}")
    return _BY_STANDING[worst]._replace(detail=detail)


def is_it_improving(profile: ProfileStatus, doing: str) -> Answer:
    if doing == "unknown":
        return _STALE
    sources = worst_first(profile.sources)
    if stopped := _stopped(profile, doing):
        return Answer("unknown", "Unknown.", stopped)
    halves = {s.source: _halves(s.recent_findings) for s in sources if len(s.recent_findings) > 1}
    for name, (before, now) in halves.items():
        if now > 1.5 * before + _NOISE:
            detail = f"A sweep of {name} now finds {now:,}, up from {before:,}."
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
        return Answer("good", "Yes.", f"A sweep now finds {now:,}, down from {before:,}.")
    return Answer("warn", "About the same.", f"A sweep now finds {now:,}, after {before:,}.")


def what_breaks_it(profile: ProfileStatus, doing: str) -> Answer:
    if doing == "unknown":
        return _STALE
    sources = profile.sources
    # A bug that was mended long ago keeps its rank, and is not what breaks the data now.
    recent = {s.source: list(filter(_is_recent, s.causes)) for s in sources}
    if firsts := [(name, causes[0]) for name, causes in recent.items() if causes]:
        name, cause = max(firsts, key=lambda first: (first[1].enough_evidence, first[1].likelihood))
        if not cause.enough_evidence:
            detail = f"No statement stands out yet in {name}. `scanner causes` lists the suspects."
            return Answer("unknown", "Too little evidence.", detail)
        detail = f"Drift in {name} followed {cause.drifted:,} of its {cause.changes:,} changes."
        if 2 * cause.drifted < cause.changes:
            return Answer("warn", "Perhaps this statement.", detail, cause)
        return Answer("warn", "Most likely this statement.", detail, cause)
    if blind := _names(s for s in sources if s.watch and s.watch.blind):
        return Answer("unknown", "Unknown.", f"Watching {blind} is blind.")
    if outranked := _names(s for s in sources if s.causes and _has_drifted(s)):
        detail = f"The top causes in {outranked} are over a day old. `scanner causes` lists all."
        return Answer("unknown", "Unknown.", detail)
    if drifting := worst_first(filter(_has_drifted, sources)):
        return Answer("unknown", "Unknown.", _why_no_cause(drifting))
    if stopped := _stopped(profile, doing):
        return Answer("unknown", "Unknown.", stopped)
    if unsure := [source for source in sources if source.standing is not Standing.RIGHT]:
        return Answer("unknown", "Unknown.", _reasons(unsure))
    if not sources:
        return Answer("unknown", "Unknown.", "The profile has no sources.")
    return Answer("good", "Nothing seen.", "No drift has been found lately.")


def _why_no_cause(drifting: Sequence[SourceStatus]) -> str:
    """About the worst source, and those that lack a cause for the same reason."""

    def reason(source: SourceStatus) -> str:
        if not source.watch:
            return "That takes `watch` and `causes`."
        if not source.watch.records_causes:
            return "That takes `causes = true`."
        return "It may be older than the watch, or come from a write that the watch does not see."

    why = reason(drifting[0])
    names = _names(source for source in drifting if reason(source) == why)
    return f"No statement is tied to the drift in {names}. {why}"


def _stopped(profile: ProfileStatus, doing: str) -> str | None:
    if profile.read_only:
        return "Nothing is checked while the database is read-only."
    if doing != "running":
        return f"Nothing is checked while the profile is {doing}."
    if paused := _names(s for s in profile.sources if s.paused):
        return f"Checking of {paused} is paused."
    if profile.tenants and profile.tenants.paused:
        return f"Checking of {counted(profile.tenants.paused, 'tenant')} is paused."
    if failing := _names(s for s in profile.sources if s.state == "failing"):
        return f"Checking of {failing} fails."
    return None


def _reasons(sources: Sequence[SourceStatus]) -> str:
    said = [f"{s.source}: {s.standing_reason}." for s in worst_first(sources)[:_NAMED]]
    if more := len(sources) - len(said):
        said.append(f"And {counted(more, 'other source')}.")
    return " ".join(said)


def _is_recent(cause: Cause) -> bool:
    return bool(cause.last_drift_at and time.time() - cause.last_drift_at.timestamp() < OLD_SECONDS)


def _has_drifted(source: SourceStatus) -> bool:
    watched = source.watch and source.watch.findings
    lately = source.healed or source.unhealed or source.verifying or source.reported_count
    return bool(watched or lately or any(source.recent_findings[-_COMPARED:]))


def _halves(findings: list[int]) -> tuple[int, int]:
    """What a sweep has found lately, on average, after what one found before that."""
    count = min(len(findings) // 2, _COMPARED)
    before, now = findings[-2 * count : -count], findings[-count:]
    return math.ceil(sum(before) / count), math.ceil(sum(now) / count)


def _names(sources: Iterable[SourceStatus]) -> str:
    names = [source.source for source in worst_first(sources)]
    if len(names) > _NAMED:
        names[2:] = [f"{len(names) - 2} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
