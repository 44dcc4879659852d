"""scanner.rechecks: the rows and owners that are to be looked at again, and when."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from enum import StrEnum, auto
from typing import NamedTuple

from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.findings.life import State
from scanner.store.due_work import LEFT_BEHIND, Asking
from scanner.store.page import Page
from scanner.store.requests import Request

SQL = queries("rechecks")
ANY_BUSY = "busy: "  # begins each reason that is no fault of the row's, and soon passes
BUSY = f"{ANY_BUSY}the application holds this row's lock"


class FoundBy(StrEnum):
    SWEEP = auto()
    WATCH = auto()
    REQUEST = auto()  # someone announced a change, so what follows from it is no drift


class Recheck(NamedTuple):
    """An owner that is waiting for a verdict may begin a second life meanwhile, in the same row.

    So `verify_until` may be set in any state.
    """

    subject: str
    state: State = State.ASKED
    found_by: FoundBy = FoundBy.REQUEST
    fingerprint: str | None = None
    attempts: int = 0  # looks or writes that have failed
    error: str | None = None
    created_at: datetime | None = None
    due_at: datetime | None = None  # if None, it is worked out when the recheck is filed
    touched_at: datetime | None = None  # by a watched write
    suspects: Sequence[int] | None = None  # as `causes.pack` gives them
    found_at: datetime | None = None
    verify_until: datetime | None = None
    origin: str | None = None  # the window in which a sweep found it
    seen_at: datetime | None = None  # when it was first seen with this fingerprint
    looked_at: datetime | None = None  # and when last
    looks: int = 0  # that have found it still wrong, while it settled
    sweep: int | None = None  # that found it, for a careful source
    place: int | None = None  # how many rows that sweep had examined when it came to this one

    @property
    def began_at(self) -> datetime | None:
        """When its drift was made, if a watch knows that, or else when it was found."""
        return self.touched_at or self.created_at

    @property
    def alone(self) -> bool:
        """Whether it may fail again, and so is tried apart from the others."""
        return self.error is not None and not self.error.startswith(ANY_BUSY)

    def failed(self, error: str, attempted: bool = True) -> "Recheck":
        if not attempted and self.attempts:
            return self
        return self._replace(attempts=self.attempts + 1, error=error, due_at=None)


class Heading(NamedTuple):
    """What the rechecks of one page have in common."""

    source: str
    by_row: bool = False  # their subjects are keys, and not owners
    walk: str = ""
    after_key: str | None = None
    origin: str | None = None
    definition: str | None = None  # that filed them


class Claimed(NamedTuple):
    heading: Heading
    sweep: int  # the latest of their source
    batch: list[Recheck]


class Waiting(NamedTuple):
    failing: int
    settling: int  # with the restless
    restless: int
    held: int  # by the fuse
    asked: int
    first: float  # seconds until the first that settles or is held is due
    last: float  # and until the last is
    changing: list[str]  # the keys of a few that are settling


_OURS = SQL["ours"].format(left_behind=LEFT_BEHIND)
_OLDEST = SQL["oldest"].format(ours=_OURS)
DUE = SQL["any_due"].format(oldest=_OLDEST)
TOUCHED_ARE_DUE = SQL["touched_are_due"].format(oldest=_OLDEST)
_CLAIM = SQL["claim"].format(
    oldest=_OLDEST, ours=_OURS, sweep=SQL["sweep"].inline(source="r.source")
)
_AMONG = SQL["among"].format(sweep=SQL["sweep"])
_FILE, _TOUCH = (SQL[name].format(suspects=SQL["suspects"]) for name in ("file", "touch"))


def any_of(source: str) -> Sql:
    return SQL["any"].bind(source=source)


async def claim(page: Page, asking: Asking, size: int) -> Claimed | None:
    """Take the oldest out of the table."""
    if not (rows := await page.fetch(asking.into(_CLAIM), size=size)):
        return None
    heading = Heading(*(rows[0][name] for name in Heading._fields))
    width = len(Recheck._fields)
    batch = [Recheck(row[0], State(row[1]), FoundBy(row[2]), *row[3:width]) for row in rows]
    return Claimed(heading, rows[0]["latest_sweep"], batch)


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
            definition=page.binding.profile.definitions[heading.source],
            delay=delay,
            **columns | {"suspects": [_as_text(each) for each in columns["suspects"]]},
        )


def ask(page: Page, source: str, owners: Sequence[str]) -> None:
    """Have an entry computed again for these owners."""
    file(page, Heading(source), [Recheck(owner, State.ASKED) for owner in owners])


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


async def unfinished_since(page: Page, sources: Sequence[str]) -> datetime | None:
    since: datetime | None = (await page.fetch(SQL["unfinished_since"], sources=sources))[0][0]
    return since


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
