"""What needs a person, worst first, across all profiles and tenants."""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum, auto

from scanner.observe.status import ProfileStatus, Snapshot, SourceStatus, Standing
from scanner.wording import counted, not_compared_words

_PERSISTENT = 3  # attempts, after which a retry is unlikely to clear by itself


class Severity(IntEnum):
    """From the worst to the mildest."""

    FUSE_BLOWN = auto()
    WRONG = auto()
    FAILING = auto()
    INCOMPLETE = auto()
    PAUSED = auto()

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")

    @property
    def tone(self) -> str:
        return "bad" if self <= Severity.FAILING else "warn"


@dataclass(frozen=True)
class Concern:
    severity: Severity
    profile: ProfileStatus  # or one tenant of it
    source: SourceStatus | None
    summary: str
    action: str  # the subcommand to run next
    error: str | None = None

    @property
    def command(self) -> str:
        return command_for(self.action, self.profile, self.source)


def command_for(action: str, profile: ProfileStatus, source: SourceStatus | None) -> str:
    words = ["scanner", *action.split()]
    if source and action != "doctor":
        words += ["--source", source.source]
    if profile.tenant:
        words += ["--schema", profile.tenant]
    return shlex.join(words)


def badness(source: SourceStatus) -> tuple[int, bool, int, bool]:
    """Sorts the worst source first."""
    known = source.known
    owners = source.reported_count + known.stuck + known.unhealed
    size = max(owners, source.last_sweep_findings or 0) if owners else 0
    return source.standing.rank, not source.fuse_blown, -size, source.state != "failing"


def worst_first(sources: Iterable[SourceStatus]) -> list[SourceStatus]:
    return sorted(sources, key=badness)


def each_with_tables(snapshot: Snapshot) -> list[ProfileStatus]:
    """The tenants, and the profiles that have none."""
    return [profile for profile in snapshot.profiles if not profile.tenants] + snapshot.schemas


def concerns_of(snapshot: Snapshot) -> list[Concern]:
    concerns = [concern for profile in snapshot.profiles for concern in _of_profile(profile)]
    paused = {profile.profile for profile in snapshot.profiles if profile.paused}
    for each in each_with_tables(snapshot):
        if each.paused and each.profile not in paused:
            concerns.append(Concern(Severity.PAUSED, each, None, _paused(each), "resume"))
        for source in each.sources:
            concerns += filter(None, [concern_of(each, source)])
    return sorted(concerns, key=lambda c: (c.severity, badness(c.source) if c.source else ()))


def concern_of(profile: ProfileStatus, source: SourceStatus) -> Concern | None:
    """The worst thing about one source, if a person has to see to it."""
    error = source.last_error if source.state == "failing" else None
    if source.fuse_blown:
        severity, action = Severity.FUSE_BLOWN, "audit"
        summary = "The fuse has blown: " + (source.pause_reason or "").removeprefix("fuse: ")
    elif source.standing is Standing.WRONG:
        severity, summary, action = Severity.WRONG, f"{source.standing_reason}.", "audit"
    elif error:
        severity, summary, action = Severity.FAILING, "Its check fails.", "doctor"
    elif source.watch and source.watch.blind:
        severity, summary, action = Severity.INCOMPLETE, "Its watch is blind.", "doctor"
        error = "; ".join(source.watch.blind)
    elif source.skipped_count:
        severity, action = Severity.INCOMPLETE, "audit"
        summary = f"{counted(source.skipped_count, 'row')} could not be checked."
        error = next((row.last_error for row in source.skipped), None)
    elif source.not_compared:
        severity, action = Severity.INCOMPLETE, "doctor"
        summary = f"{not_compared_words(source.not_compared)}."
    elif source.paused:
        severity, summary, action = Severity.PAUSED, _paused(source), "resume"
    else:
        return None
    return Concern(severity, profile, source, summary, action, error)


def _of_profile(profile: ProfileStatus) -> Iterator[Concern]:
    def failing(summary: str, action: str, error: str | None) -> Concern:
        return Concern(Severity.FAILING, profile, None, summary, action, error)

    if (outbox := profile.outbox).stopped:
        summary = "The relay has stopped, and keeps its jobs. Mend the endpoint or its URL first."
        yield failing(summary, "resume", outbox.stopped)
    elif outbox.failing:
        error = next((job.last_error for job in outbox.some), None)
        yield failing(f"{counted(outbox.failing, 'job')} could not be delivered.", "retries", error)
    for unsent in (each for each in profile.notices if each.last_error):
        summary = f"{counted(unsent.waiting, 'notice')} could not be sent to {unsent.service}."
        yield failing(summary, "notify --test", unsent.last_error)
    if persistent := [retry for retry in profile.retries.oldest if retry.attempts >= _PERSISTENT]:
        yield failing("Repairs keep failing.", "retries", persistent[0].last_error)
    if profile.catalog.last_error:
        yield failing("The catalog fan-out failed.", "doctor", profile.catalog.last_error)
    if profile.problems:
        yield failing("Part of the state could not be read.", "doctor", "; ".join(profile.problems))
    for hold in profile.holds:
        if hold.error:
            yield failing(f"The hold {hold.hold} is broken.", "doctor", hold.error)
    if jobs := profile.active_cron_jobs:
        summary = "The old pg_cron jobs are still active, and do the same work as the scanner."
        yield failing(summary, "doctor", ", ".join(jobs))
    if profile.paused:
        yield Concern(Severity.PAUSED, profile, None, _paused(profile), "resume")


def _paused(what: ProfileStatus | SourceStatus) -> str:
    return f"Paused. {what.pause_reason or ''}".strip()
