"""Reading the status of all profiles and tenants, in a few statements however many there are."""

import json
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from scanner.cron.jobs import active_jobs
from scanner.db.database import Database
from scanner.db.failures import RECORDED, describe
from scanner.db.schema import require_schema
from scanner.db.sql import queries
from scanner.db.transaction import Transaction
from scanner.install.mapping import blind_spots
from scanner.observe.lateness import describe_wait
from scanner.observe.merging import merged
from scanner.observe.standing import standing_of
from scanner.observe.status import LISTED, Cause, ProfileStatus, RolloverBacklog, Snapshot
from scanner.plan.binding import Binding
from scanner.profile.schemas import state_name
from scanner.runner.holds import Holds, HoldStatus
from scanner.store import causes, doubts, due_rows, journal
from scanner.store.due_work import LEFT_BEHIND
from scanner.store.unclaimed import read_unclaimed

SQL = queries("status")
_PROFILE = SQL["profile"].format(
    healing=SQL["healing"].format(
        causes=causes.ranking("array[c.profile]", "array[c.source]"),
        changes=journal.newest("5", of=("c.profile", "c.source")),
    ),
    known=SQL["known"].format(
        doubts=doubts.count_for("loaded.definition"), left_behind=LEFT_BEHIND
    ),
)
_PROFILES = SQL["profiles"].format(
    profile=_PROFILE.inline(
        pins="wanted.pins",
        profile="wanted.name",
        sources="wanted.sources",
        definitions="wanted.definitions",
        watched="wanted.watched",
    )
)
_BATCH = 250
_CAUSES = 3  # of each source, as in the statement above
# With more bindings than this, the daemon reads each one's own tables in its turn.
_ALWAYS_READ, _OLDEST, _BUDGET = 5, 300.0, 1.0


@dataclass
class _Own:
    """What takes statements of the binding's own, since it is not in the control tables."""

    read_at: float = -math.inf
    blind: dict[str, list[str]] = field(default_factory=dict)
    rollover: RolloverBacklog | None = None
    cron_jobs: list[str] = field(default_factory=list)
    holds: list[HoldStatus] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


async def read_status(
    db: Database, bindings: Sequence[Binding], holds: Holds, *, narrowed: bool = False
) -> Snapshot:
    """All of it afresh. `narrowed` says that the bindings are not all that there are."""
    return await StatusReader(db, holds, thorough=True).read(bindings, narrowed=narrowed)


class StatusReader:
    def __init__(self, db: Database, holds: Holds, *, thorough: bool = False) -> None:
        self._db, self._holds, self._thorough = db, holds, thorough
        self._own: dict[Binding, _Own] = {}
        # It is given each profile and tenant by itself, and the time when the reading began.
        self.on_read: Callable[[Sequence[ProfileStatus], float], None] = lambda *_: None

    async def read(self, bindings: Sequence[Binding], *, narrowed: bool = False) -> Snapshot:
        snapshot, statuses, began = Snapshot(), [], time.monotonic()
        for start in range(0, len(bindings), _BATCH):
            async with self._db.transaction(read_only=True) as tx:
                if not start:
                    await require_schema(tx)
                    snapshot.unclaimed = [] if narrowed else await read_unclaimed(tx, bindings)
                statuses += await _stored(tx, bindings[start : start + _BATCH])
        await self._read_own(bindings)
        shared = await self._holds.read_shared()
        tenants: dict[str, list[ProfileStatus]] = {}
        for binding, status in zip(bindings, statuses, strict=True):
            built_in = shared + await self._holds.read_vacuum(binding)
            _complete(status, binding, self._own.get(binding) or _Own(), built_in)
            if binding.tenant:
                tenants.setdefault(status.profile, []).append(status)
        for binding, status in zip(bindings, statuses, strict=True):
            if not binding.tenant:
                its = tenants.get(status.profile, [])
                snapshot.profiles.append(
                    await self._sum(status, its) if binding.is_root else status
                )
                snapshot.schemas += its
        self.on_read(statuses, began)
        return snapshot

    async def _sum(self, root: ProfileStatus, tenants: Sequence[ProfileStatus]) -> ProfileStatus:
        """A cause that is fourth in each tenant may be first in all, so they are ranked anew."""
        total = merged(root, tenants)
        blamed = {source.source for tenant in tenants for source in tenant.sources if source.causes}
        if blamed:
            names = [state_name(tenant.profile, tenant.tenant) for tenant in tenants]
            async with self._db.transaction(read_only=True) as tx:
                rows = await causes.ranked(tx, names, list(blamed))
            for source in total.sources:
                its = [row for row in rows if row["source"] == source.source]
                source.causes = [Cause(**row) for row in its[:_CAUSES]]
        return total

    async def _read_own(self, bindings: Sequence[Binding]) -> None:
        self._own = {b: self._own.get(b) or _Own() for b in bindings if _has_own(b)}
        began = time.monotonic()
        for n, binding in enumerate(sorted(self._own, key=lambda b: self._own[b].read_at)):
            overdue = self._own[binding].read_at < began - _OLDEST
            in_time = time.monotonic() < began + _BUDGET
            if not (self._thorough or n < _ALWAYS_READ or (overdue and in_time)):
                break
            async with self._db.transaction(read_only=True, schema=binding.schema) as tx:
                own = await _own(tx, binding)
            own.holds = await self._holds.read_own(binding)
            self._own[binding] = own


async def _stored(tx: Transaction, bindings: Sequence[Binding]) -> list[ProfileStatus]:
    wanted = [
        {
            "name": binding.name,
            "sources": binding.source_names,
            "definitions": [binding.profile.definitions[name] for name in binding.source_names],
            "watched": [source.name for source in binding.watched],
            "pins": binding.pinned,
        }
        for binding in bindings
    ]
    # SQL_ASCII refuses an escape.
    rows = await tx.fetch(_PROFILES, wanted=json.dumps(wanted, ensure_ascii=False), listed=LISTED)
    return [ProfileStatus.model_validate_json(row[0]) for row in rows]


def _has_own(binding: Binding) -> bool:
    profile = binding.profile
    own = not binding.is_root and (profile.watched or profile.rollover or profile.holds)
    return bool(own or (profile.cron_jobs and not binding.tenant))


async def _own(tx: Transaction, binding: Binding) -> _Own:
    own = _Own(time.monotonic())
    if binding.watched:
        try:
            async with tx.savepoint():
                own.blind = await blind_spots(tx, binding)
        except RECORDED as error:
            own.problems.append(f"triggers: {describe(error)}")
    if binding.profile.rollover and not binding.is_root:
        try:
            # The due table is the application's, and its being locked must not hide the rest.
            async with tx.savepoint():
                backlog = await due_rows.backlog(
                    tx, binding.name, await binding.lookups.due_table(tx)
                )
            own.rollover = RolloverBacklog(**backlog)
        except RECORDED as error:
            own.problems.append(f"rollover: {describe(error)}")
    try:
        own.cron_jobs = [] if binding.tenant else await active_jobs(tx, binding.profile)
    except RECORDED as error:
        own.problems.append(f"cron jobs: {describe(error)}")
    return own


def _complete(status: ProfileStatus, binding: Binding, own: _Own, shared: list[HoldStatus]) -> None:
    repair = binding.profile.repair
    status.profile, status.tenant = binding.profile.name, binding.schema
    status.in_place = bool(repair and repair.in_place)
    status.rollover, status.active_cron_jobs = own.rollover, own.cron_jobs
    status.holds = shared + own.holds
    status.problems += own.problems
    for source in status.sources:
        if source.watch:
            source.watch.blind = own.blind.get(source.source, [])
            source.watch.records_causes = binding.profile.source(source.source).causes
    if binding.tenant and len(status.sources) < len(binding.source_names):
        status.problems.append("it is new, and no scanner has taken it on yet")
    for source in status.sources:
        written = binding.profile.source(source.source)
        source.standing, source.standing_reason = standing_of(source, status, written.every)
        describe_wait(source, written)
