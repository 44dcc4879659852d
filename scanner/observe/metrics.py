"""Prometheus metrics: counters of this process's pages, and gauges of the stored state."""

import collections
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import Any

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from scanner.lanes import LANES
from scanner.lanes.findings_result import FindingsResult
from scanner.lanes.relay import RelayLane, RelayResult
from scanner.lanes.result import Result
from scanner.observe.state import State
from scanner.observe.status import ProfileStatus, SourceStatus, Standing
from scanner.profile.model import Profile
from scanner.profile.schemas import split_name
from scanner.store.page import Status
from scanner.store.requests import Outcome

_REASONS = ("drift", "catalog", "rollover", "manual")
_BUCKETS = (0.005, 0.01, 0.025, 0.04, 0.05, 0.06, 0.075, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_HEAL_BUCKETS = (0.1, 0.25, 0.5, 1, 2, 3, 5, 10, 30, 60, 120, 300, 600, 1800)

# A reading of None leaves the series out, since 0 would say that all is well.
_SOURCE_GAUGES: dict[str, tuple[str, Callable[[SourceStatus], float | None]]] = {
    "cursor_calls": ("Committed pages of the source.", lambda s: s.calls),
    "cursor_examined": ("Rows examined, by all scanners.", lambda s: s.examined),
    "cursor_sweep": ("Sweeps finished.", lambda s: s.sweep),
    "cursor_progress_ratio": ("Estimated share of the sweep done.", lambda s: s.progress_ratio),
    "cursor_last_finished_timestamp_seconds": (
        "When the last sweep finished.",
        lambda s: s.last_finished_at.timestamp() if s.last_finished_at else None,
    ),
    "coverage_age_seconds": (
        "Time since the last finished sweep began.",
        lambda s: s.coverage_age_seconds,
    ),
    "source_paused": ("Whether the source's own switch is on.", lambda s: s.paused),
    "source_failures": ("Pages that have failed in a row.", lambda s: s.failures),
    "suspect_rows": ("Rows in which a failing one is being sought.", lambda s: s.suspect_rows or 0),
    "skipped_rows": ("Rows stepped over because they fail the check.", lambda s: s.skipped_count),
    "last_sweep_findings": ("Findings of the last whole sweep.", lambda s: s.last_sweep_findings),
    "reported_owners": ("Owners whose drift was only reported.", lambda s: s.reported_count),
    "fuse_blown": ("Whether the source paused itself at max_findings.", lambda s: s.fuse_blown),
    "settle_seconds": ("How long a finding must stay the same.", lambda s: s.settle_seconds),
    "bounced_writes": ("Writes that a late update made wrong again.", lambda s: s.bounces),
    "watch_blind": (
        "Whether a change to a watched table could go unnoticed.",
        lambda s: bool(s.watch.blind) if s.watch else None,
    ),
}
_PROFILE_GAUGES: dict[str, tuple[str, Callable[[ProfileStatus], float | None]]] = {
    "retries": ("Requests waiting to be tried again.", lambda p: p.retries.count),
    "retries_due": ("Retries whose time has come.", lambda p: p.retries.due),
    "retry_oldest_age_seconds": (
        "Time since the oldest retry first failed.",
        lambda p: p.retries.oldest_age_seconds,
    ),
    "rechecks_due": ("Rows and owners due to be looked at again.", lambda p: p.rechecks.due),
    "watch_oldest_age_seconds": (
        "Age of the oldest watched change that has not been looked at.",
        lambda p: max(
            (s.watch.oldest_age_seconds for s in p.sources if s.watch and not s.paused), default=0
        ),
    ),
    "slow_owners": ("Owners retried alone after running out of time.", lambda p: p.retries.slow),
    "stuck_owners": ("Owners still broken after their repairs.", lambda p: p.stuck.count),
    "pruned_rows": ("Stale receipts, marks and skipped rows removed.", lambda p: p.pruned),
    "catalog_pending_scopes": (
        "Catalog scopes not yet delivered, the change log included.",
        lambda p: p.catalog.pending_scopes,
    ),
    "outbox_oldest_age_seconds": (
        "Age of the oldest row in the outbox.",
        lambda p: p.outbox_oldest_age_seconds,
    ),
    "outbox_jobs": ("Jobs in the outbox.", lambda p: p.outbox.jobs),
    "outbox_failing_jobs": ("Jobs that the relay has tried in vain.", lambda p: p.outbox.failing),
    "notices_waiting": (
        "Messages that a service has not taken yet.",
        lambda p: sum(each.waiting for each in p.notices),
    ),
    "rollover_due": (
        "Owners due to roll over.",
        lambda p: p.rollover.due if p.rollover else None,
    ),
    "rollover_oldest_due_age_seconds": (
        "Time since the oldest due owner fell due.",
        lambda p: p.rollover.oldest_due_age_seconds if p.rollover else None,
    ),
}


class Metrics:
    def __init__(self, state: State) -> None:
        prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        self._stored = _StoredState(state)
        registry.register(self._stored)
        ProcessCollector(registry=registry)
        page = ("profile", "kind", "source")
        self._pages = Counter(
            "scanner_pages_total", "Pages run.", (*page, "outcome"), registry=registry
        )
        self._duration = Histogram(
            "scanner_page_duration_seconds",
            "Time inside the transaction of a page that had work.",
            page,
            buckets=_BUCKETS,
            registry=registry,
        )
        self._size = Gauge("scanner_page_size", "Size of the last page.", page, registry=registry)
        self._rows = Counter(
            "scanner_rows_examined_total",
            "Source rows examined by this process.",
            ("profile", "source"),
            registry=registry,
        )
        self._requests = Counter(
            "scanner_requests_total",
            "Repair requests.",
            ("profile", "reason", "outcome"),
            registry=registry,
        )
        self._findings = Counter(
            "scanner_findings_total",
            "Findings that counted.",
            ("profile", "source", "kind", "found_by"),
            registry=registry,
        )
        self._written = Counter(
            "scanner_rows_written_total",
            "Rows of declared entries written.",
            ("profile", "source", "action"),
            registry=registry,
        )
        self._verifications = Counter(
            "scanner_verifications_total",
            "Verdicts on repairs.",
            ("profile", "source", "outcome"),
            registry=registry,
        )
        self._relayed = Counter(
            "scanner_relay_attempts_total",
            "Jobs sent to a webhook or a broker.",
            ("profile", "outcome"),
            registry=registry,
        )
        self._healing = Histogram(
            "scanner_heal_seconds",
            "Time until drift had healed: from the write if it was watched, else from the finding.",
            ("profile", "source"),
            buckets=_HEAL_BUCKETS,
            registry=registry,
        )

    def declare(self, profiles: list[Profile]) -> None:
        """Start every counter at zero, or `increase()` would miss its first event."""
        self._stored.profiles = [profile.name for profile in profiles]
        for profile in profiles:
            lanes = [("source", source) for source in profile.source_names]
            lanes += [
                (lane.kind, "") for lane in LANES if lane.kind != "source" and lane.serves(profile)
            ]
            if profile.repair and profile.repair.relayed:
                lanes.append((RelayLane.kind, ""))
                for verdict in ("delivered", "failed"):
                    self._relayed.labels(profile.name, verdict)
            for kind, source in lanes:
                self._duration.labels(profile.name, kind, source)
                for status in (Status.OK, Status.FAILED, Status.YIELDED):
                    self._pages.labels(profile.name, kind, source, status)
            for source, each in profile.all_sources.items():
                self._rows.labels(profile.name, source)
                self._healing.labels(profile.name, source)
                for verdict in ("healed", "unhealed"):
                    self._verifications.labels(profile.name, source, verdict)
                kinds = ("wrong", "missing", "extra") if each in profile.derived else ("wrong",)
                for labels in product(kinds, ("sweep", "watch") if each.watch else ("sweep",)):
                    self._findings.labels(profile.name, source, *labels)
            for entry in profile.derived:
                for action in ("update", "insert", "delete"):
                    self._written.labels(profile.name, entry.name, action)
            for reason, outcome in product(_REASONS, Outcome):
                self._requests.labels(profile.name, reason, outcome)

    def record(self, result: Result) -> None:
        page = (result.ran.profile, result.ran.kind, result.source or "")
        self._pages.labels(*page, result.status).inc()
        if result.status in (Status.OK, Status.FAILED):
            self._duration.labels(*page).observe(result.ran.seconds)
            self._size.labels(*page).set(result.size)
        if result.source:
            self._rows.labels(result.ran.profile, result.source).inc(result.examined)
        for labels, count in result.requests.items():
            self._requests.labels(result.ran.profile, *labels).inc(count)
        if isinstance(result, RelayResult):
            self._relayed.labels(result.ran.profile, "delivered").inc(len(result.sent))
            self._relayed.labels(result.ran.profile, "failed").inc(len(result.refused))
        if isinstance(result, FindingsResult) and (done := result.handled):
            for kind, count in done.found.items():
                self._findings.labels(result.ran.profile, done.source, kind, done.found_by).inc(
                    count
                )
            for action, count in collections.Counter(done.written.values()).items():
                self._written.labels(result.ran.profile, done.source, action).inc(count)
            for verdict, owners in (("healed", done.healed), ("unhealed", done.unhealed)):
                self._verifications.labels(result.ran.profile, done.source, verdict).inc(
                    len(owners)
                )
            healing = self._healing.labels(result.ran.profile, done.source)
            for seconds in done.healed:
                healing.observe(seconds)


class _StoredState(Collector):
    def __init__(self, state: State) -> None:
        self._state = state
        self.profiles: list[str] = []

    def collect(self) -> Iterator[Metric]:
        state, profiles = self._state, self._state.snapshot.profiles
        for name, (text, read_source) in _SOURCE_GAUGES.items():
            readings = {(p.profile, s.source): read_source(s) for p in profiles for s in p.sources}
            yield self._gauge(name, text, ["profile", "source"], readings)
        for name, (text, read) in _PROFILE_GAUGES.items():
            yield self._gauge(name, text, ["profile"], {(p.profile,): read(p) for p in profiles})

        standings = {
            (p.profile, s.source, standing.value): s.standing is standing
            for p in profiles
            for s in p.sources
            for standing in Standing
        }
        text = "1 for what is known about the source's data, and 0 for the other standings."
        yield self._gauge("standing", text, ["profile", "source", "standing"], standings)

        waiting = collections.Counter({(p.profile,): 0 for p in profiles})
        for unclaimed in state.snapshot.unclaimed:
            waiting[split_name(unclaimed.profile)[0],] += unclaimed.waiting
        text = "Work that waits under a profile or source which this process has not loaded."
        yield self._gauge("unclaimed_waiting", text, ["profile"], waiting)

        census = {
            (p.profile, name): getattr(p.tenants, name)
            for p in profiles
            for name in (("active", "paused", "failing") if p.tenants else ())
        }
        yield self._gauge("tenants", "Schemas of the profile.", ["profile", "state"], census)

        age = GaugeMetricFamily(
            "scanner_status_age_seconds", "Time since these gauges were read.", labels=["profile"]
        )
        for name in self.profiles:
            age.add_metric([name], state.snapshot_age)
        yield age

        text = "Log lines dropped because stderr was not read."
        yield CounterMetricFamily("scanner_log_lines_dropped", text, state.dropped_log_lines())

        jobs = {(p.profile, job): 1 for p in profiles for job in p.active_cron_jobs}
        text = "A cron job that the scanner replaces is active."
        yield self._gauge("cron_job_active", text, ["profile", "job_name"], jobs)

        # A profile's own hold may have a built-in one's name, and the worse of the two is shown.
        holds = {
            (p.profile, hold.hold): hold
            for p in profiles
            for hold in sorted(p.holds, key=lambda hold: (hold.held, bool(hold.error)))
        }
        held = {labels: hold.held for labels, hold in holds.items()}
        yield self._gauge("held", "Whether the hold is stopping pages.", ["profile", "hold"], held)
        broken = {labels: bool(hold.error) for labels, hold in holds.items()}
        yield self._gauge("hold_broken", "Whether its query fails.", ["profile", "hold"], broken)

        paused = {(p.profile,): p.paused for p in profiles}
        if state.unsaved_pause:
            paused = {(name,): True for name in self.profiles}
        yield self._gauge("paused", "Whether the profile is paused.", ["profile"], paused)
        yield self._gauge(
            "database_up", "Whether the database answers.", [], {(): state.database_up}
        )

    def _gauge(
        self, name: str, text: str, labels: list[str], readings: Mapping[Any, float | None]
    ) -> GaugeMetricFamily:
        family = GaugeMetricFamily(f"scanner_{name}", text, labels=labels)
        for values, reading in readings.items():
            if reading and name.endswith("_age_seconds"):
                reading += self._state.snapshot_age  # ages go on growing while the database is down
            if reading is not None:
                family.add_metric(values, reading)
        return family
