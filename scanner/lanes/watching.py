"""Turning the inbox's changes into one recheck for each owner, with its suspects."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import chain

from scanner.masking import masked, without_ids
from scanner.store import causes, inbox, rechecks
from scanner.store.causes import Cause
from scanner.store.inbox import Change
from scanner.store.page import Page

# Merging is cheap, so repeats of a few owners never wait for a page that has had to be small.
_FEWEST_TAKEN = 500


async def take_in(page: Page, watched: Sequence[str], size: int, due_by: datetime | None) -> int:
    """Gives how many owners the busiest source's changes named, with repeats."""
    by_source: dict[str, list[Change]] = defaultdict(list)
    for change in await inbox.take(page, watched, max(size, _FEWEST_TAKEN), due_by):
        by_source[change.source].append(change)
    for source, changes in by_source.items():
        await _merge(page, source, changes)
    named = (sum(len(change.owners or "?") for change in each) for each in by_source.values())
    return max(named, default=0)


async def _merge(page: Page, source: str, changes: Sequence[Change]) -> None:
    first: dict[str, datetime] = {}
    suspects: dict[str, Counter[int]] = defaultdict(Counter)
    counts: Counter[Cause] = Counter()
    for change in sorted(changes, key=lambda change: change.at, reverse=True):
        owners = dict.fromkeys(change.owners or (), change.at)
        first |= owners
        if change.statement and owners:
            cause = _cause(change)
            counts[cause] += len(owners)
            for owner in owners:
                suspects[owner][causes.id_of(cause)] += 1
    await causes.count_changes(page, source, counts)
    listed = {owner: [*chain(*times.items())] for owner, times in suspects.items()}
    rechecks.touch(page, source, first, listed)


async def later_suspects(page: Page, source: str, owners: Sequence[str]) -> list[list[int]]:
    """A check also sees the changes that are still in the inbox, so one of them may be at fault."""
    times: Counter[Cause] = Counter()
    for change in await inbox.still_waiting(page, source, owners):
        times[_cause(change)] += len({*(change.owners or ())})
    # Their changes are counted when their turn comes.
    await causes.count_changes(page, source, dict.fromkeys(times, 0))
    return [[causes.id_of(cause), count] for cause, count in times.items()]


def _cause(change: Change) -> Cause:
    application = without_ids(change.application or "")
    return Cause(masked(change.statement or ""), change.role or "", application)
