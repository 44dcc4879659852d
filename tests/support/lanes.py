"""One page of each lane, with its size given and no pace."""

from weakref import WeakKeyDictionary

from scanner.lanes.catalog import CatalogLane
from scanner.lanes.inbox import InboxLane
from scanner.lanes.prune import PruneLane
from scanner.lanes.recheck import RecheckLane
from scanner.lanes.retry import RetryLane
from scanner.lanes.rollover.lane import RolloverLane
from scanner.lanes.source import SourceLane

# A process has one binding for a profile, so a new binding stands for a new process.
_POSITIONS = WeakKeyDictionary()


async def source_page(db, binding, sizes, now=None, rest=False):
    return await SourceLane(db, binding, auto=rest).page(lambda name: sizes.get(name, 0), now)


async def retry_page(db, binding, size, now=None):
    return await RetryLane(db, binding).page(lambda _: size, now)


async def recheck_page(db, binding, size, now=None):
    """Stored rechecks go first. With none due, it is an inbox page, which looks at owners too."""
    result = await RecheckLane(db, binding).page(lambda _: size, now)
    if result.status == "idle" and binding.watched:
        return await inbox_page(db, binding, size, now)
    return result


async def inbox_page(db, binding, size, now=None):
    return await InboxLane(db, binding, auto=True).page(lambda _: size, now)


async def catalog_page(db, binding, size, now=None, scopes=None):
    return await CatalogLane(db, binding, auto=bool(scopes)).page(lambda _: scopes or size, now)


async def prune_page(db, binding):
    return await PruneLane(db, binding, owed=True).page(lambda _: 1)


async def rollover_page(db, binding, size, now=None):
    lane = RolloverLane(db, binding, position=_POSITIONS.get(binding))
    result = await lane.page(lambda _: size, now)
    _POSITIONS[binding] = lane.position
    return result
