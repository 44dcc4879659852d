"""A few of a source's wrong rows, for the status page.

The control tables hold only owners, so their rows have to be checked again. A request never waits
for that: it gets what is cached, and leaves a wish that one background task sees to in time.
"""

import asyncio
import json
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import asyncpg

from scanner.check.findings import Check, Finding
from scanner.check.step import check_of
from scanner.db.database import Database
from scanner.db.failures import describe
from scanner.db.transaction import Limits, Transaction
from scanner.errors import ScannerError
from scanner.observe.state import State
from scanner.observe.status import LISTED, ProfileStatus, SourceStatus, Standing
from scanner.plan.binding import Binding
from scanner.plan.lookups import Stale
from scanner.profile.references import Reference
from scanner.profile.schemas import state_name
from scanner.profile.sources import Source
from scanner.store import marks

_FRESH_SECONDS = 30.0
_KEPT_SECONDS = 300.0
_LONGEST_STATEMENT = 1.0  # seconds
_SHARE = 0.05  # of the time, at most, however many people are looking
_MOST_WISHES = 20
_LONGEST_DETAIL = 500

Values = Mapping[str, str | None]


@dataclass(frozen=True)
class Row:
    key: Values
    kind: str  # wrong, missing, extra or orphan
    columns: Sequence[str] = ()  # that differ
    # The rest are None unless the daemon may show stored values.
    stored: Values | None = None
    expected: Values | None = None
    detail: str | None = None  # of a rule or a hand-written check


@dataclass(frozen=True)
class Look:
    rows: Sequence[Row] = ()
    error: str | None = None
    at: float = field(default_factory=time.monotonic)

    @property
    def age(self) -> float:
        return time.monotonic() - self.at


class Examples:
    def __init__(
        self,
        db: Database,
        state: State,
        bindings: Callable[[], Mapping[str, Binding]],
        *,
        show_values: bool,
    ) -> None:
        self._db, self._state, self._bindings = db, state, bindings
        self._show_values = show_values
        self._looks: dict[tuple[str, str], Look] = {}  # by binding and source
        self._wishes: list[tuple[str, str]] = []
        self._wished = asyncio.Event()

    def of(self, profile: ProfileStatus, source: SourceStatus) -> Look | None:
        """The latest look, if there is one. It asks for another if that is due and allowed."""
        if source.standing is not Standing.WRONG:
            return None
        name = state_name(profile.profile, profile.tenant), source.source
        look = self._looks.get(name)
        due = look is None or look.age > _FRESH_SECONDS
        has_room = name not in self._wishes and len(self._wishes) < _MOST_WISHES
        if due and has_room and self._may_check(profile, source):
            self._wishes.append(name)
            self._wished.set()
        return look if look and look.age < _KEPT_SECONDS else None

    def _may_check(self, profile: ProfileStatus, source: SourceStatus) -> bool:
        paused = self._state.unsaved_pause or profile.paused or source.paused
        return self._state.ready and not paused and not any(hold.held for hold in profile.holds)

    async def run(self) -> None:
        while await self._wished.wait():
            name, began = self._wishes[0], time.monotonic()
            self._looks = {k: look for k, look in self._looks.items() if look.age < _KEPT_SECONDS}
            if binding := self._bindings().get(name[0]):
                self._looks[name] = await self._look(binding, name[1])
            self._wishes.remove(name)
            if not self._wishes:
                self._wished.clear()
            await asyncio.sleep((time.monotonic() - began) * (1 / _SHARE - 1))

    async def _look(self, binding: Binding, name: str) -> Look:
        if name not in binding.source_names:  # a reload has removed it
            return Look()
        source, usual = binding.profile.source(name), self._db.limits
        limits = Limits(min(usual.statement, _LONGEST_STATEMENT), usual.lock)
        try:
            async with self._db.transaction(
                read_only=True, limits=limits, schema=binding.schema
            ) as tx:
                owners = await marks.some_wrong(tx, binding.name, name, LISTED)
                check = await check_of(tx, binding, source, detailed=True)
                column = await binding.lookups.owned_by(tx, source)
                findings = await _findings(tx, check, owners)
        except (ScannerError, asyncpg.PostgresError, Stale) as error:
            return Look(error=describe(error))
        owner = column.name if column else "owner"
        return Look([self._row(finding, source, check, owner) for finding in findings[:LISTED]])

    def _row(self, finding: Finding, source: Source, check: Check, owner_column: str) -> Row:
        if finding.has_values:
            its = json.loads(finding.detail or "")
            kind = "orphan" if isinstance(source, Reference) else finding.kind
            columns = list(its["stored"] if kind == "orphan" else its["stored"] | its["expected"])
            # JSON has put the key's columns in an order of its own.
            order = {column.name: n for n, column in enumerate(check.key.columns)}
            key = dict(sorted(its["key"].items(), key=lambda item: order.get(item[0], len(order))))
            if not self._show_values:
                return Row(key, kind, columns)
            return Row(key, kind, columns, its["stored"], its["expected"])
        key = {owner_column: finding.owner}
        if finding.row is not None:
            names = [column.name for column in check.key.columns]
            key = dict(zip(names, check.key.fields(finding.row), strict=False))
        detail = finding.detail if self._show_values else None
        if detail and len(detail) > _LONGEST_DETAIL:
            detail = detail[:_LONGEST_DETAIL] + "…"
        return Row(key, finding.kind, detail=detail)


async def _findings(tx: Transaction, check: Check, owners: Sequence[str]) -> list[Finding]:
    findings: list[Finding] = []
    if named := [owner for owner in owners if owner]:
        findings += (await check.recheck(tx, named, False, None, LISTED)).findings
    if "" in owners:
        # It also stands for a NULL owner, and then it may be no value of the owner's type.
        with suppress(asyncpg.DataError):
            async with tx.savepoint():
                findings += (await check.recheck(tx, [""], False, None, LISTED)).findings
    return findings
