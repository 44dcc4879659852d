"""Handing requests to the application's repair. Every lane that asks for one comes through here."""

from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import NamedTuple

from scanner.db.isolation import Failure, Isolation, batch_and_loners
from scanner.db.transaction import Transaction
from scanner.delivery.hooks import Hooks, Lock
from scanner.plan.binding import Binding
from scanner.store import journal, rechecks, retries
from scanner.store.page import Page
from scanner.store.requests import Delivery, Outcome, Request, history, store_receipts

# Advisory locks come out of one table that every connection shares.
MOST_OWNERS = 500

_DATA_OR_CONSTRAINT = ("22", "23")
_BUSY = "busy: the application holds this owner's lock"
_SET_ASIDE = "left to its retry, since its last attempt ran out of time"


class FirstLook(NamedTuple):
    """A way to see at once which of a source's owners a repair in place has healed."""

    source: str
    healed: Callable[[Collection[str]], Awaitable[set[str]]]


async def deliver_or_retry(
    page: Page,
    requests: Sequence[Request],
    *,
    spare_slow: bool = True,
    look: FirstLook | None = None,
) -> list[Delivery]:
    """Afterwards each is covered, or has a receipt or a retry row. It needs the delivery lock."""
    if not requests:
        return []
    deliveries = await deliver(page, requests[:MOST_OWNERS], spare_slow=spare_slow, look=look)
    deliveries += [
        Delivery(request, Outcome.FAILED, f"beyond the {MOST_OWNERS} owners that one page delivers")
        for request in requests[MOST_OWNERS:]
    ]
    retries.store(page, deliveries, attempted=False)
    return deliveries


async def deliver(
    page: Page,
    requests: Sequence[Request],
    *,
    spare_slow: bool = False,
    look: FirstLook | None = None,
) -> list[Delivery]:
    """Deliver and store receipts. The caller has the delivery lock, and keeps the undelivered.

    With `spare_slow`, an owner that is already being retried alone is not tried here. A request
    marked `alone` that there was no time for gets no answer, and stays where it came from.
    """
    deliveries, fresh = [], []
    repeats, retried, awaited = await history(page, requests, look.source if look else None)
    for request in requests:
        if request in repeats:
            deliveries.append(Delivery(request, Outcome.COVERED))
        elif spare_slow and retried.get(request.owner):
            deliveries.append(Delivery(request, Outcome.FAILED, _SET_ASIDE, alone=True))
        else:
            fresh.append(request)

    binding, tx = page.binding, page.tx
    asked = {r.owner: None for r in fresh if r.reason != "drift"}
    entries = await binding.lookups.owners_entries(tx) if asked else []
    for entry in entries:
        rechecks.ask(page, entry.name, list(asked))

    hooks, isolation = await hooks_of(tx, binding), Isolation(tx)
    sources = {request.source for request in fresh if request.reason == "drift"}
    verified = {str(name) for name in sources if await binding.lookups.is_verified(tx, name)}
    for batch in _rounds(fresh):
        if hooks:
            answers = await hand_over(hooks, isolation, batch)
        else:  # the entries are all the repair that there is
            answers = [Delivery(r, Outcome.ENQUEUED if entries else Outcome.COVERED) for r in batch]
        if enqueued := [d for d in answers if d.outcome is Outcome.ENQUEUED]:
            await tx.flush()  # an owner's receipt from an earlier round cannot share a statement
            # One verdict covers an owner's earlier repairs too, so their recheck has to give it.
            repaired = [d.request.owner for d in enqueued if d.request.owner not in awaited]
            healed = await look.healed(repaired) if look else set()
            for delivery in enqueued if healed else ():
                delivery.healed = delivery.request.owner in healed
            store_receipts(page, enqueued)
            drift = [d.request for d in enqueued if d.request.reason == "drift"]
            journal.record_requests(page, drift, verified, healed)
        deliveries += answers
    delivered = [
        d.request
        for d in deliveries
        if d.request.reason == "drift" and d.delivered and not d.healed
    ]
    if (checked := [request for request in delivered if request.source in verified]) and hooks:
        rechecks.verify(page, checked, at_once=hooks.repair.in_place)
    for delivery in deliveries if retried else []:
        delivery.has_retry = delivery.request.owner in retried
    return deliveries


async def hooks_of(tx: Transaction, binding: Binding) -> Hooks | None:
    if not (repair := binding.profile.repair):
        return None
    owners = await binding.lookups.owners(tx) if binding.profile.owners else None
    return Hooks(tx, repair, (await binding.lookups.owner(tx)).type, owners)


async def hand_over(hooks: Hooks, isolation: Isolation, batch: list[Request]) -> list[Delivery]:
    """Lock these owners, and run the repair for them."""
    # Locks are taken in a step of their own, so that undoing a repair does not release them.
    locks = await isolation.run(_groups(batch), hooks.lock, followed=True)
    free = (Lock.HELD, Lock.ORPHAN)
    ready = [request for request in batch if locks[request] in free]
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
    return batch_and_loners(batch, lambda request: request.alone)


def _rounds(requests: Sequence[Request]) -> list[list[Request]]:
    """Batches in which no owner appears twice, since an upsert or a job key would raise.

    An owner's drift request goes last, when the job made for another reason may cover it.
    """
    if len({request.owner for request in requests}) == len(requests):
        return [list(requests)] if requests else []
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
