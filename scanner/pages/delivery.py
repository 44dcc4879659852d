"""Handing requests to the application's repair. All four kinds of page come through here."""

from collections import Counter
from collections.abc import Sequence

from scanner.pages.hooks import SQL, Hooks, Lock, arrays
from scanner.pages.isolation import Failure, Isolation
from scanner.pages.page import Page, Stop
from scanner.pages.results import Delivery, Outcome, Request, Status

# Advisory locks come out of one table that every connection shares.
MOST_OWNERS = 500
GIVE_WAY = 0.02  # seconds to wait while another scanner has what a page needs

_TAKE_TURN = SQL["take_turn"].format(turn=SQL["turn"])
WAIT_FOR_TURN = SQL["wait_for_turn"].format(turn=SQL["turn"])

_DATA_OR_CONSTRAINT = ("22", "23")
_BUSY = "busy: the application holds this owner's lock"
_SET_ASIDE = "left to its retry, since its last attempt ran out of time"


async def take_turn(page: Page) -> None:
    """Become the profile's one deliverer until the transaction ends, or yield the page.

    Otherwise two scanners could each settle an owner, and one delete the other's retry.
    """
    if not await page.tx.value(_TAKE_TURN):
        raise Stop(Status.YIELDED)


async def deliver(
    page: Page, requests: Sequence[Request], *, spare_slow: bool = False
) -> list[Delivery]:
    """Deliver and store receipts. The caller has taken the turn, and keeps what did not settle.

    With `spare_slow`, an owner that is already being retried alone is not tried here. A request
    marked `alone` that there was no time for gets no answer, and stays where it came from.
    """
    tx = page.tx
    deliveries, fresh = [], []
    for request, history in zip(
        requests, await tx.fetch(SQL["history"], **arrays(requests)), strict=True
    ):
        if history["slow"] is not None:
            page.retried.add(request.owner)
        if history["repeated"]:
            deliveries.append(Delivery(request, Outcome.COVERED))
        elif history["slow"] and spare_slow:
            deliveries.append(Delivery(request, Outcome.FAILED, _SET_ASIDE, alone=True))
        else:
            fresh.append(request)

    hooks = Hooks(tx, page.binding.profile.repair, await page.binding.owners(tx))
    isolation = Isolation(tx)
    for batch in _rounds(fresh):
        answers = await _settle(hooks, isolation, batch)
        if enqueued := [d for d in answers if d.outcome is Outcome.ENQUEUED]:
            await tx.fetch(
                SQL["store_receipts"],
                **arrays([delivery.request for delivery in enqueued]),
                jobs=[delivery.job_id for delivery in enqueued],
                versions=[delivery.target_version for delivery in enqueued],
            )
        deliveries += answers
    return deliveries


async def _settle(hooks: Hooks, isolation: Isolation, batch: list[Request]) -> list[Delivery]:
    # Locks are taken in a step of their own, so that undoing a repair does not release them.
    locks = await isolation.run(_groups(batch), hooks.lock)
    ready = [request for request in batch if locks[request] in (Lock.HELD, Lock.ORPHAN)]
    repairs = await isolation.run(_groups(ready), hooks.enqueue)

    deliveries = []
    for request in batch:
        answer = repairs.get(request, locks[request])
        if isinstance(answer, Delivery):
            deliveries.append(answer)
        elif isinstance(answer, Lock):
            deliveries.append(Delivery(request, Outcome.BUSY, _BUSY, alone=request.alone))
        elif answer.attempted or not request.alone:
            deliveries.append(_failed(request, answer, gone=locks[request] is Lock.ORPHAN))
    return deliveries


def _failed(request: Request, failure: Failure, gone: bool) -> Delivery:
    hopeless = gone and failure.state_class in _DATA_OR_CONSTRAINT
    return Delivery(request, Outcome.FAILED, failure.error, failure.slow, hopeless)


def _groups(batch: Sequence[Request]) -> list[list[Request]]:
    return [[r for r in batch if not r.alone], *([r] for r in batch if r.alone)]


def _rounds(requests: Sequence[Request]) -> list[list[Request]]:
    """Batches in which no owner appears twice, since an upsert or a job key would raise.

    An owner's drift request goes last, when the job made for another reason may cover it.
    """
    rounds: dict[int, list[Request]] = {}
    seen: Counter[str] = Counter()
    others = Counter(request.owner for request in requests if request.reason != "drift")
    for request in requests:
        if request.reason == "drift":
            number = others[request.owner]
        else:
            number = seen[request.owner]
            seen[request.owner] += 1
        rounds.setdefault(number, []).append(request)
    return [rounds[number] for number in sorted(rounds)]
