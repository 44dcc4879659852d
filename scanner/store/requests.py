"""A request for an owner's repair, what became of it, and its receipt in scanner.requests."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from scanner.db.sql import queries
from scanner.install.watches import writer
from scanner.store.page import Page

SQL = queries("requests")


class Outcome(StrEnum):
    ENQUEUED = "enqueued"
    COVERED = "covered"  # by an unstarted job, or by the same request made before
    BUSY = "busy"
    FAILED = "failed"


_DELIVERED = (Outcome.ENQUEUED, Outcome.COVERED)


# A page makes and looks up thousands of these, and frozen, compared ones cost several times more.
@dataclass(slots=True, eq=False)
class Request:
    owner: str
    reason: str
    key: str
    metadata: str = "{}"  # JSON
    alone: bool = False  # may be slow, so is tried apart from the others
    present: bool = False  # its owner has just been read from the owners table
    # For drift: its source, the watched write that led to it, and the window where it was found.
    source: str | None = None
    touched_at: datetime | None = None
    origin: tuple[str, str] | None = None  # the check's identity, and the window


@dataclass(slots=True)
class Delivery:
    request: Request
    outcome: Outcome
    error: str | None = None
    alone: bool = False  # how to try it next time
    hopeless: bool = False  # the owner is gone, and its repair can never work
    job_id: str | None = None
    target_version: int | None = None
    has_retry: bool = False  # the owner had a row in scanner.retries beforehand
    in_place: bool = False  # the repair itself has run, and not only been queued
    healed: bool = False  # and this page has seen that it worked

    @property
    def delivered(self) -> bool:
        return self.outcome in _DELIVERED


class DeliveredSet(NamedTuple):
    """Owners who were all enqueued for one reason, and so need no `Delivery` each."""

    owners: Sequence[str]
    reason: str
    in_place: bool


def arrays(requests: Sequence[Request]) -> dict[str, Sequence[object]]:
    """A batch as the parallel arrays that statements take."""
    return {
        "owners": [request.owner for request in requests],
        "reasons": [request.reason for request in requests],
        "keys": [request.key for request in requests],
        "metadata": [request.metadata for request in requests],
    }


def short_arrays(requests: Sequence[Request]) -> dict[str, Sequence[object]]:
    """The same, but a value that the whole batch shares is sent and parsed only once."""
    return {
        name: values if name == "owners" else once_if_shared(values)
        for name, values in arrays(requests).items()
    }


def once_if_shared(values: Sequence[object]) -> Sequence[object]:
    return values[:1] if values and values.count(values[0]) == len(values) else values


class History(NamedTuple):
    repeats: set[Request]  # that were delivered before
    retried: dict[str, bool]  # the owners with a retry, and whether it is slow
    awaited: set[str]  # the owners with an earlier repair that has no verdict yet


async def history(page: Page, requests: Sequence[Request], source: str | None) -> History:
    """Only the verdicts of `source` are looked up.

    It also marks the rest of the transaction as the repair's, which its own watches then ignore.
    """
    marked = writer(page.binding.name)
    rows = await page.fetch(SQL["history"], writer=marked, source=source, **short_arrays(requests))
    return History(
        {requests[n] for n, repeated, _, _ in rows if repeated},
        {requests[n].owner: slow for n, _, slow, _ in rows if slow is not None},
        {requests[n].owner for n, _, _, awaited in rows if awaited},
    )


def store_receipts(page: Page, deliveries: Sequence[Delivery]) -> None:
    page.defer(
        SQL["store_receipts"],
        **short_arrays([delivery.request for delivery in deliveries]),
        jobs=_unless_null([delivery.job_id for delivery in deliveries]),
        versions=_unless_null([delivery.target_version for delivery in deliveries]),
    )


def _unless_null(values: Sequence[object]) -> Sequence[object]:
    """`unnest` fills a short array up with NULL."""
    return [] if values.count(None) == len(values) else values
