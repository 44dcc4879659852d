"""The stored state of each profile. `status`, `/status` and the gauges all show this."""

from datetime import datetime
from enum import StrEnum, auto

from pydantic import BaseModel, Field, computed_field

from scanner.runner.holds import HoldStatus
from scanner.store.unclaimed import Unclaimed

LISTED = 10
_STOPPED = 600  # seconds with no page, after which a sweep's end cannot be told
READ_ONLY = "no page can commit: the database is a standby, or default_transaction_read_only is on"


class Standing(StrEnum):
    """What is known about a source's data. They are listed from the worst to the best."""

    WRONG = auto()  # drift is known, and nothing is going to mend it
    MENDING = auto()  # drift is known, and its repair is under way or waits its turn
    UNKNOWN = auto()  # none is known, but no sweep vouches for the data
    RIGHT = auto()  # none is known, and a whole sweep vouches for it

    @property
    def rank(self) -> int:
        return list(Standing).index(self)


class Known(BaseModel):
    """What a standing is worked out from, beside the figures that are shown."""

    stuck: int = 0  # owners, as are the next two
    unhealed: int = 0
    unproved: int = 0  # their repairs were asked for, and have not been seen to work
    settling: int = 0  # rechecks, as are the next five
    restless: int = 0
    held: int = 0  # by the fuse
    failed: int = 0
    asked: int = 0
    unseen: int = 0  # the look at them fails
    retries: int = 0
    learned_wait: float | None = None
    learned_from: str | None = None
    past_the_fuse: bool = False  # the sweep under way has blown the fuse, and was resumed
    vouched: bool = False  # this definition ran the last whole sweep
    doubt: str | None = None  # what has happened since that began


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
    likelihood: float = 0.0  # what causes are ranked by
    enough_evidence: bool = True  # if not, it is only a suspect


class Watch(BaseModel):
    findings: int = 0  # in the last day
    oldest_age_seconds: float = 0.0  # of a change that has not been looked at
    sweep_owed: bool = False
    blind: list[str] = []
    records_causes: bool = Field(default=False, exclude=True)


class SourceStatus(BaseModel):
    source: str
    standing: Standing = Standing.UNKNOWN
    standing_reason: str = ""
    taking_turns: bool = False  # two definitions are sweeping it in turn
    known: Known = Field(default=Known(), exclude=True)
    calls: int
    examined: int
    sweep: int
    cursor_id: str | None
    watermark_id: str | None
    sweep_started_at: datetime | None
    sweep_examined: int
    sweep_expected: int
    sweep_age_seconds: float | None = None  # of the sweep under way, as is the next
    sweep_idle_seconds: float | None = None  # since its last page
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
    not_compared: int = 0  # rows with a NULL in the key
    last_sweep_findings: int | None = None
    reported_count: int = 0  # owners whose drift was found and left
    reported: list[str] = []
    never_still: list[str] = []  # rows or owners that are wrong at every look; reported too
    settle_seconds: float = 0.0
    settle_reason: str | None = None
    bounces: int = 0  # writes that a late update made wrong again; 0 after a day with none
    bounce_advice: str | None = None
    recent_findings: list[int] = []  # of the last sweeps, the oldest first
    healed: int = 0  # in the last day, as are the next three
    undone: int = 0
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
    def sweep_seconds_left(self) -> float | None:
        """The rest of the sweep at its rate so far, or None if there is nothing to go by."""
        left, age = self.sweep_expected - self.sweep_examined, self.sweep_age_seconds or 0
        going = self.state == "sweeping" and (self.sweep_idle_seconds or 0) < _STOPPED
        if not going or self.fuse_blown or min(left, age, self.sweep_examined) <= 0:
            return None
        return round(left * age / self.sweep_examined, 1)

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
    stopped: str | None = None  # why the relay sends nothing until a resume


class Notices(BaseModel):
    """The messages that one service has not taken yet."""

    service: str
    waiting: int
    attempts: int
    last_error: str | None
    oldest_age_seconds: float


class Catalog(BaseModel):
    pending_scopes: int
    last_error: str | None


class RolloverBacklog(BaseModel):
    due: int
    oldest_due_age_seconds: float
    last_success_at: datetime | None = None


class Tenants(BaseModel):
    active: int = 0
    paused: int = 0
    failing: int = 0
    troubles: list[str] = []  # of a few that are not active

    @property
    def count(self) -> int:
        return self.active + self.paused + self.failing


class ProfileStatus(BaseModel):
    """Of a profile with `schemas`: the sum of its tenants, or the worst of them."""

    profile: str
    # Pydantic's models have an attribute named `schema` already.
    tenant: str | None = Field(default=None, serialization_alias="schema")
    tenants: Tenants | None = None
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
    notices: list[Notices] = []
    rollover: RolloverBacklog | None = None
    holds: list[HoldStatus] = []
    active_cron_jobs: list[str] = []
    problems: list[str] = []  # the parts that could not be read


class Snapshot(BaseModel):
    profiles: list[ProfileStatus] = []
    schemas: list[ProfileStatus] = []  # each tenant by itself
    unclaimed: list[Unclaimed] = []  # which other daemons may own
