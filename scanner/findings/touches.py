"""Turning the inbox's changes into one recheck for each owner, with its suspects."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from scanner.findings.following import followed
from scanner.findings.life import State
from scanner.masking import masked, without_ids
from scanner.store import causes, inbox, rechecks
from scanner.store.causes import Cause, Suspects
from scanner.store.inbox import Change
from scanner.store.page import Page
from scanner.store.rechecks import Claimed, FoundBy, Heading, Recheck

# Merging is cheap, so repeats of a few owners never wait for a page that has had to be small.
_FEWEST_TAKEN = 500


class TakenIn(NamedTuple):
    touched: int = 0  # how many owners the changes named, with repeats
    filed: int = 0  # how many were left to the recheck page
    kept: Claimed | None = None  # a batch for this very page, which is not stored


async def take_in(page: Page, size: int, due_by: datetime | None, keep: Sequence[str]) -> TakenIn:
    """Of one of the sources in `keep`, up to `size` owners are kept. All others are filed."""
    by_source: dict[str, list[Change]] = defaultdict(list)
    taken = await inbox.take(page, max(size, _FEWEST_TAKEN), due_by)
    for change in taken.changes:
        by_source[change.source].append(change)
    kept, filed = None, 0
    for source in sorted(by_source, key=lambda name: min(c.at for c in by_source[name])):
        changes = await followed(page, source, by_source[source])
        if any(change.unlisted and change.noted for change in changes):
            await inbox.owe_sweep(page, source)
        touched, suspects = await _merge(page, source, changes)
        if source in keep and not kept and touched:
            sweep, waiting = await rechecks.among(page, source, list(touched))
            oldest = [
                owner for owner in sorted(touched, key=touched.__getitem__) if owner not in waiting
            ]
            batch = [
                Recheck(
                    owner,
                    State.TOUCHED,
                    FoundBy.WATCH,
                    created_at=page.now,
                    touched_at=touched.pop(owner),
                    suspects=suspects.get(owner),
                )
                for owner in oldest[:size]
            ]
            kept = Claimed(Heading(source), sweep, batch) if batch else None
        rechecks.touch(page, source, touched, suspects)
        filed += len(touched)
    return TakenIn(taken.touched, filed, kept)


async def _merge(
    page: Page, source: str, changes: Sequence[Change]
) -> tuple[dict[str, datetime], dict[str, list[int]]]:
    """When each owner was first touched, and its suspects."""
    first: dict[str, datetime] = {}
    suspects: dict[str, Suspects] = defaultdict(Counter)
    counts: Counter[Cause] = Counter()
    unlisted: set[Cause] = set()
    for change in sorted(changes, key=lambda change: change.at, reverse=True):
        owners = dict.fromkeys(change.owners, change.at)
        first |= owners
        if change.statement and change.unlisted:
            cause = cause_of(change)
            counts[cause] += 1
            unlisted.add(cause)
        elif change.statement and owners:
            cause = cause_of(change)
            counts[cause] += len(owners)
            for owner in owners:
                suspects[owner][causes.id_of(cause)] += 1
    await causes.count_changes(page, source, counts, unlisted)
    return first, {owner: causes.pack(its) for owner, its in suspects.items()}


def cause_of(change: Change) -> Cause:
    application = without_ids(change.application or "")
    return Cause(masked(change.statement or ""), change.role or "", application)
