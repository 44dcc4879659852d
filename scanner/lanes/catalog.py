"""The catalog page: fold the change log into scopes, then take a scope's token to its owners."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from uuid import UUID

from scanner.db.failures import DATA_ERROR, RECORDED, describe
from scanner.db.isolation import Failure, Isolation
from scanner.delivery.deliver import MOST_OWNERS, deliver_or_retry
from scanner.delivery.everyone import (
    LARGEST_SET,
    NotAsOne,
    Stretch,
    deliver_as_set,
    holds_many_locks,
)
from scanner.lanes.lane import Lane, Sizes
from scanner.lanes.result import Result
from scanner.plan.walking import greatest_key, look_up, next_keys
from scanner.store import catalog
from scanner.store.catalog import Scope
from scanner.store.page import Page, Status, Stop, open_page
from scanner.store.requests import Request

_FOLD_BATCH = 1000
_REASON = "catalog"


@dataclass(frozen=True)
class CatalogResult(Result):
    overlong: int = 0  # changes dropped, since no key can be as long as their owner
    malformed: Sequence[str] = ()  # the errors of those dropped for being no value of its type

    @property
    def warnings(self) -> list[str]:
        long = [f"dropped {self.overlong} changes with overlong owners"] if self.overlong else []
        return long + [f"dropped a change for a malformed owner: {e}" for e in self.malformed]


@dataclass(eq=False)
class CatalogLane(Lane[CatalogResult]):
    """A page covers some owners of the global scope, or single-owner scopes: one, unless `auto`."""

    # A set is larger than other batches only after one that went through with few locks.
    _largest_set: int = field(init=False, default=MOST_OWNERS)
    _takes_locks: bool = field(init=False, default=False)

    kind, result, due, schedules = "catalog", CatalogResult, catalog.DUE, ("rollover",)

    async def work(self, sizes: Sizes, now: datetime | None) -> CatalogResult:
        size = min(sizes(None), MOST_OWNERS)
        singles = size if self.auto else 1
        async with open_page(
            self.db, self.binding, now, self.asking().into(catalog.OPENING)
        ) as page:
            if not (size and page.opening["due"]):
                raise Stop(Status.IDLE)
            await page.lock_delivery()
            drained = folded = overlong = 0
            if page.opening["changes"]:
                drained, folded, overlong = await catalog.fold(page, _FOLD_BATCH)
            elif not page.opening["singles"]:
                singles = 0
            # In a flood of repeats, pages that run back to back would repair for each batch.
            flood = singles > 1 and drained == _FOLD_BATCH >= 2 * folded
            scopes = [] if flood else await catalog.claim(page, singles, self.eager)
            if not (scopes or drained):
                raise Stop(Status.IDLE)
            result = CatalogResult(size=size)
            if scopes:
                as_set = await self._as_set(page, scopes[0], sizes(None))
                result = as_set or replace(await _deliver(page, scopes, size), size=size)
        return replace(result, overlong=overlong)

    async def _as_set(self, page: Page, scope: Scope, allowed: int) -> CatalogResult | None:
        """With None, it has left no trace and no lock."""
        if scope.scope_id is not None:
            return None
        size, self._largest_set = min(allowed, self._largest_set), MOST_OWNERS
        try:
            async with page.tx.savepoint(check_deferred=True):
                token, stretch = await _next_stretch(page, scope, size)
                together, more = await deliver_as_set(page, stretch, _REASON, _key(token))
                if may_grow := more and allowed > MOST_OWNERS and not self._takes_locks:
                    self._takes_locks = await holds_many_locks(page)
        except (NotAsOne, *RECORDED):
            return None
        if may_grow and not self._takes_locks:
            self._largest_set = LARGEST_SET
        _move_on(page, scope, token, stretch, together.owners[-1] if more else None)
        return CatalogResult(Status.OK, size, len(together.owners), together=together)


async def _deliver(page: Page, scopes: Sequence[Scope], size: int) -> CatalogResult:
    try:
        async with page.tx.savepoint():
            if scopes[0].scope_id is None:
                return await _everyone(page, scopes[0], size)
            return await _single_owners(page, {str(scope.scope_id): scope for scope in scopes})
    except RECORDED as error:
        catalog.fail(page, [scope.id for scope in scopes], describe(error))
        return CatalogResult(Status.FAILED, error=describe(error))


async def _everyone(page: Page, scope: Scope, size: int) -> CatalogResult:
    token, stretch = await _next_stretch(page, scope, size)
    owners, more = await next_keys(page.tx, *stretch)
    deliveries = await deliver_or_retry(page, _requests(owners, token))
    _move_on(page, scope, token, stretch, owners[-1] if more else None)
    return CatalogResult(examined=len(owners), deliveries=deliveries)


async def _next_stretch(page: Page, scope: Scope, size: int) -> tuple[UUID, Stretch]:
    """Of the pass that is under way, or of a new one. It comes with that pass's token."""
    key = await page.binding.lookups.owners(page.tx)
    token, cursor, watermark = scope.scan_token, scope.cursor_id, scope.watermark_id
    if token is None or watermark is None or scope.walk not in (None, key.identity):
        token, cursor, watermark = scope.latest_token, None, await greatest_key(page.tx, key)
    return token, Stretch(key, size, cursor, watermark)


def _move_on(page: Page, scope: Scope, token: UUID, stretch: Stretch, cursor: str | None) -> None:
    """With no cursor, the pass is over."""
    walk = stretch.key.identity
    if cursor is not None:
        catalog.save_pass(page, scope.id, walk, token, cursor, stretch.watermark)
    elif token == scope.latest_token:
        catalog.finish(page, [scope.id])
    else:  # it changed during the pass, so one more starts from the beginning
        catalog.save_pass(page, scope.id, walk, None, None, None)


async def _single_owners(page: Page, scopes: dict[str, Scope]) -> CatalogResult:
    # The application may have passed any text, and one that does not parse fails its batch.
    find = partial(look_up, page.tx, await page.binding.lookups.owners(page.tx))
    owners = await Isolation(page.tx).run([list(scopes)], find)
    requests, finished, malformed, error = [], [], [], None
    for name, scope in scopes.items():
        if not isinstance(owner := owners[name], Failure):
            if owner.stored is not None:
                requests += _requests([owner.stored], scope.latest_token)
        elif owner.state_class == DATA_ERROR:
            malformed.append(owner.error)
        else:
            catalog.fail(page, [scope.id], error := owner.error)
            continue
        finished.append(scope.id)
    deliveries = await deliver_or_retry(page, requests)
    catalog.finish(page, finished)
    status = Status.FAILED if error else Status.OK
    return CatalogResult(status, 0, len(finished), deliveries, error, malformed=malformed)


def _requests(owners: Sequence[str], token: object) -> list[Request]:
    key = _key(token)
    return [Request(owner, _REASON, key, present=True) for owner in owners]


def _key(token: object) -> str:
    return f"{_REASON}:{token}"
