"""The stored state of each profile. `status`, `/status` and the gauges all show this."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import BaseModel, computed_field

from scanner.cron.jobs import active_jobs
from scanner.db.database import Database
from scanner.db.failures import RECORDED, describe
from scanner.db.schema import require_schema
from scanner.db.sql import queries
from scanner.db.transaction import Transaction
from scanner.plan.binding import Binding
from scanner.plan.watches import CAPACITY, blind_spots
from scanner.runner.holds import Holds, HoldStatus
from scanner.store import causes, due_rows
from scanner.store.unclaimed import Unclaimed, read_unclaimed

SQL = queries("status")
_LISTED = 10
_PROFILE = SQL["profile"].format(
    healing=SQL["healing"].format(
        causes=causes.ranking("c.profile", "array[c.source]"), capacity=str(CAPACITY)
    )
)
READ_ONLY = "no page can commit: the database is a standby, or default_transaction_read_only is on"


class Skipped(BaseModel):
    row_key: str
    last_error: str


class Change(BaseModel):
    """A journal entry without its values, since HTTP shows it to anyone."""

    at: datetime
    action: str
    owner: str | None
    key: dict[str, str | None] | None
    columns: list[str]
    outcome: str | None
    undone: bool


class Cause(BaseModel):
    statement: str
    application: str
    role: str
    changes: int
    drifted: int
    last_drift_at: datetime | None


class Watch(BaseModel):
    findings: int = 0  # in the last day
    oldest_age_seconds: float = 0  # of a change that has not been looked at
    sweep_owed: bool = False
    blind: list[str] = []


class SourceStatus(BaseModel):
    source: str
    calls: int
    examined: int
    sweep: int
    cursor_id: str | None
    watermark_id: str | None
    sweep_started_at: datetime | None
    sweep_examined: int
    sweep_expected: int
    last_finished_at: datetime | None
    coverage_age_seconds: float | None
    last_error: str | None
    paused: bool
    pause_reason: str | None
    fuse_blown: bool
    failures: int
    suspect_rows: int | None
    skipped_count: int
    skipped: list[Skipped]
    last_sweep_findings: int | None = None
    reported_count: int = 0  # owners whose drift was found and left
    reported: list[str] = []
    recent_findings: list[int] = []  # of the last sweeps, the oldest first
    healed: int = 0  # in the last day, as are the next two
    unhealed: int = 0
    unhealed_owners: list[str] = []
    verifying: int = 0
    changes: list[Change] = []
    causes: list[Cause] = []
    watch: Watch | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def progress_ratio(self) -> float:
        """An estimate, from the size of the last sweep or from the table's statistics."""
        if self.watermark_id is None:
            return 1.0 if self.last_finished_at else 0.0
        return min(self.sweep_examined / self.sweep_expected, 0.99) if self.sweep_expected else 0.0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def state(self) -> str:
        if self.paused:
            return "paused"
        if self.suspect_rows and not self.failures:
            return "shrinking"
        if self.last_error:
            return "failing"
        if self.watermark_id is not None:
            return "sweeping"
        return "resting" if self.last_finished_at else "new"


class Retry(BaseModel):
    owner: str
    reason: str
    source: str | None = None
    attempts: int
    last_error: str | None
    next_attempt_at: datetime | str  # an operator may have set it to infinity


class Retries(BaseModel):
    count: int
    due: int
    slow: int
    oldest_age_seconds: float
    oldest: list[Retry]


class Rechecks(BaseModel):
    due: int = 0
    settling: int = 0


class StuckOwner(BaseModel):
    owner: str
    source: str
    sweeps: int


class Stuck(BaseModel):
    count: int
    some: list[StuckOwner]


class FailingJob(BaseModel):
    owner: str
    attempts: int
    last_error: str | None


class Outbox(BaseModel):
    jobs: int = 0
    failing: int = 0  # those that the scanner's relay has tried in vain
    some: list[FailingJob] = []


class Catalog(BaseModel):
    pending_scopes: int
    last_error: str | None


class RolloverBacklog(BaseModel):
    due: int
    oldest_due_age_seconds: float
    last_success_at: datetime | None = None


class ProfileStatus(BaseModel):
    profile: str
    paused: bool
    pause_reason: str | None
    read_only: bool = False
    in_place: bool = False  # its repair mends the data itself, and queues no job
    sources: list[SourceStatus]
    retries: Retries
    rechecks: Rechecks = Rechecks()
    stuck: Stuck
    pruned: int
    catalog: Catalog
    outbox_oldest_age_seconds: float
    outbox: Outbox = Outbox()
    rollover: RolloverBacklog | None = None
    holds: list[HoldStatus] = []
    active_cron_jobs: list[str] = []
    problems: list[str] = []  # the parts that could not be read


class Snapshot(BaseModel):
    profiles: list[ProfileStatus] = []
    unclaimed: list[Unclaimed] = []  # which other daemons may own


async def read_status(db: Database, bindings: Sequence[Binding], holds: Holds) -> Snapshot:
    async with db.transaction(read_only=True) as tx:
        await require_schema(tx)
        profiles = [await _profile(tx, binding) for binding in bindings]
        unclaimed = await read_unclaimed(tx, [binding.profile for binding in bindings])
    for status, binding in zip(profiles, bindings, strict=True):
        status.holds = await holds.read(binding)
    return Snapshot(profiles=profiles, unclaimed=unclaimed)


async def _profile(tx: Transaction, binding: Binding) -> ProfileStatus:
    sources = binding.profile.source_names
    watched = [source.name for source in binding.profile.watched]
    stored = await tx.value(
        _PROFILE, profile=binding.name, sources=sources, watched=watched, listed=_LISTED
    )
    status = ProfileStatus.model_validate_json(stored)
    status.in_place = bool(binding.profile.repair and binding.profile.repair.in_place)
    if watched:
        try:
            async with tx.savepoint():
                blind = await blind_spots(tx, binding.profile)
            for source in status.sources:
                if source.watch:
                    source.watch.blind = blind.get(source.source, [])
        except RECORDED as error:
            status.problems.append(f"triggers: {describe(error)}")
    if binding.profile.rollover:
        try:
            # The due table is the application's, and its being locked must not hide the rest.
            async with tx.savepoint():
                backlog = await due_rows.backlog(tx, binding.name, await binding.due_table(tx))
            status.rollover = RolloverBacklog(**backlog)
        except RECORDED as error:
            status.problems.append(f"rollover: {describe(error)}")
    try:
        status.active_cron_jobs = await active_jobs(tx, binding.profile)
    except RECORDED as error:
        status.problems.append(f"cron jobs: {describe(error)}")
    return status
