"""The first half of a recheck page: turn the inbox's changes into one recheck for each owner."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import chain

from scanner.masking import masked, without_ids
from scanner.store import causes, inbox, rechecks
from scanner.store.causes import Cause
from scanner.store.inbox import Change
from scanner.store.page import Page


async def take_in(page: Page, watched: Sequence[str], size: int, due_by: datetime | None) -> int:
    """Gives how many owners the busiest source's changes named, with repeats."""
    by_source: dict[str, list[Change]] = defaultdict(list)
    for change in await inbox.take(page, watched, size, due_by):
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
            application = without_ids(change.application or "")
            cause = Cause(masked(change.statement), change.role or "", application)
            counts[cause] += len(owners)
            for owner in owners:
                suspects[owner][causes.id_of(cause)] += 1
    await causes.count_changes(page, source, counts)
    listed = {owner: [*chain(*times.items())] for owner, times in suspects.items()}
    rechecks.touch(page, source, first, listed)
