"""scanner.rechecks: the rows and owners that are to be looked at again, and when."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.store import inbox
from scanner.store.page import Page
from scanner.store.requests import Request

SQL = queries("rechecks")
BUSY = "busy: the application holds this row's lock"


class Recheck(NamedTuple):
    subject: str
    fingerprint: str | None = None
    attempts: int = 0
    error: str | None = None
    created_at: datetime | None = None
    due_at: datetime | None = None  # if None, it is worked out when the recheck is filed
    acts: bool = True  # if not, it only looks whether a repair has worked
    touched_at: datetime | None = None  # by a watched write
    suspects: Sequence[int] | None = None  # as `causes.blame` takes them
    found_at: datetime | None = None
    verify_until: datetime | None = None
    origin: str | None = None  # the window in which a sweep found it

    @property
    def alone(self) -> bool:
        """Whether it may fail again, and so is tried apart from the others."""
        return self.error not in (None, BUSY)

    def failed(self, error: str, attempted: bool = True) -> "Recheck":
        if not attempted and self.attempts:
            return self
        return self._replace(attempts=self.attempts + 1, error=error, due_at=None)

    def only_looking(self, due_at: datetime, origin: str | None) -> "Recheck":
        looking = Recheck(self.subject, created_at=self.created_at, due_at=due_at, acts=False)
        return looking._replace(
            found_at=self.found_at, verify_until=self.verify_until, origin=origin
        )


class Heading(NamedTuple):
    """What the rechecks of one page have in common."""

    source: str
    by_row: bool = False  # their subjects are keys, and not owners
    walk: str = ""
    after_key: str | None = None
    origin: str | None = None


class Claimed(NamedTuple):
    heading: Heading
    sweep: int  # the latest of their source
    batch: list[Recheck]


class Waiting(NamedTuple):
    failing: int
    settling: int
    asked: int
    seconds: float  # until the last that has not failed is due


_ANY_DUE = SQL["any_due"].format(oldest=SQL["oldest"])
_CLAIM = SQL["claim"].format(oldest=SQL["oldest"], sweep=SQL["sweep"].inline(source="r.source"))
_AMONG = SQL["among"].format(sweep=SQL["sweep"])
_FILE, _TOUCH = (SQL[name].format(suspects=SQL["suspects"]) for name in ("file", "touch"))


def any_work(sources: Sequence[str], watched: Sequence[str], due_by: datetime | None) -> Sql:
    """One row: whether a recheck is `due`, and whether an inbox has `changed` or is `high`."""
    changed, high = (inbox.ANY, inbox.NEEDS_UPKEEP) if watched else ("false", "false")
    statement = SQL["any_work"].format(due=_ANY_DUE, changed=changed, high=high)
    return statement.bind(sources=sources, due_by=due_by)


async def any_due_now(page: Page, sources: Sequence[str], due_by: datetime | None) -> bool:
    return bool((await page.fetch(_ANY_DUE, sources=sources, due_by=due_by))[0][0])


def any_of(source: str) -> Sql:
    return SQL["any"].bind(source=source)


async def claim(
    page: Page, sources: Sequence[str], size: int, due_by: datetime | None
) -> Claimed | None:
    """Take the oldest out of the table."""
    if not (rows := await page.fetch(_CLAIM, sources=sources, size=size, due_by=due_by)):
        return None
    heading = Heading(*rows[0][:4])._replace(origin=rows[0]["origin"])
    return Claimed(heading, rows[0]["sweep"], [Recheck(*row[5:]) for row in rows])


async def among(page: Page, source: str, owners: Sequence[str]) -> tuple[int, set[str]]:
    """The source's latest sweep, and the owners that must wait: for a recheck, or a pause."""
    ((sweep, waiting),) = await page.fetch(_AMONG, source=source, owners=owners)
    return sweep, set(waiting)


def file(page: Page, heading: Heading, rechecks: Sequence[Recheck], delay: float = 0) -> None:
    """One that has failed is due after a backoff, and any other after `delay` seconds."""
    if rechecks:
        columns = dict(zip(Recheck._fields, zip(*rechecks, strict=True), strict=True))
        page.defer(
            _FILE,
            source=heading.source,
            by_row=heading.by_row,
            walk=heading.walk,
            after=heading.after_key,
            delay=delay,
            **columns | {"suspects": [_as_text(each) for each in columns["suspects"]]},
        )


def touch(
    page: Page, source: str, owners: Mapping[str, datetime], suspects: Mapping[str, Sequence[int]]
) -> None:
    """Each owner comes with the time of the first write that touched it."""
    if owners:
        listed = [_as_text(suspects.get(owner)) for owner in owners] if suspects else []
        times = list(owners.values())
        page.defer(_TOUCH, source=source, subjects=list(owners), times=times, suspects=listed)


def verify(page: Page, requests: Sequence[Request], *, at_once: bool) -> None:
    """Have these owners' repairs checked. A job gets a second, before the first look."""
    if requests:
        page.defer(
            SQL["verify"],
            sources=[request.source for request in requests],
            subjects=[request.owner for request in requests],
            times=[request.touched_at for request in requests],
            walks=[request.origin and request.origin[0] for request in requests],
            origins=[request.origin and request.origin[1] for request in requests],
            within=page.binding.profile.verify_within,
            at_once=at_once,
        )


def _as_text(suspects: Sequence[int] | None) -> str | None:
    """Arrays of different lengths cannot travel as one array."""
    return "{" + ",".join(map(str, suspects)) + "}" if suspects else None


def clear(page: Page, source: str, rows: Sequence[str]) -> None:
    if rows:
        page.defer(SQL["clear"], source=source, subjects=rows)


async def hurry(tx: Transaction, profile: str, source: str, error: str = "") -> bool:
    """Make those that failed due now; with `error`, only those whose error begins so."""
    return bool(await tx.fetch(SQL["hurry"], profile=profile, source=source, error=error))


async def waiting(tx: Transaction, profile: str, sources: Sequence[str]) -> Waiting:
    return Waiting(*await tx.row(SQL["waiting"], profile=profile, sources=sources))


async def next_verdict(
    tx: Transaction, profile: str, sources: Sequence[str], begun_by: datetime
) -> float | None:
    """The seconds until the next look at a repair that was made by then, if one has no verdict."""
    seconds: float | None = await tx.value(
        SQL["next_verdict"], profile=profile, sources=sources, begun_by=begun_by
    )
    return seconds
