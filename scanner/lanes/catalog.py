"""The catalog page: fold the change log into scopes, then take a scope's token to its owners."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from scanner.db.failures import DATA_ERROR, RECORDED, describe
from scanner.db.isolation import Failure, Isolation
from scanner.delivery.deliver import MOST_OWNERS, deliver_or_retry
from scanner.delivery.everyone import Stretch, deliver_as_set
from scanner.lanes.lane import Lane, Sizes
from scanner.lanes.result import Result
from scanner.plan.walking import greatest_key, look_up, next_keys
from scanner.store import catalog
from scanner.store.catalog import Scope
from scanner.store.page import Page, Status, Stop, open_page
from scanner.store.requests import DeliveredSet, Request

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


class CatalogLane(Lane[CatalogResult]):
    """A page covers some owners of the global scope, or single-owner scopes: one, unless `auto`."""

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
            result = await _deliver(page, scopes, size) if scopes else CatalogResult()
        return replace(result, size=size, overlong=overlong)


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
    key, repair = await page.binding.lookups.owners(page.tx), page.binding.profile.repair
    token, cursor, watermark = scope.scan_token, scope.cursor_id, scope.watermark_id
    if token is None or watermark is None or scope.walk not in (None, key.identity):
        token, cursor, watermark = scope.latest_token, None, await greatest_key(page.tx, key)
    stretch = Stretch(key, size, cursor, watermark)
    if delivered := await deliver_as_set(page, stretch, _REASON, _key(token)):
        owners, more = delivered
        together = DeliveredSet(owners, _REASON, in_place=bool(repair and repair.in_place))
        result = CatalogResult(examined=len(owners), together=together)
    else:
        owners, more = await next_keys(page.tx, *stretch)
        deliveries = await deliver_or_retry(page, _requests(owners, token))
        result = CatalogResult(examined=len(owners), deliveries=deliveries)
    if more:
        catalog.save_pass(page, scope.id, key.identity, token, owners[-1], watermark)
    elif token == scope.latest_token:
        catalog.finish(page, [scope.id])
    else:  # it changed during the pass, so one more starts from the beginning
        catalog.save_pass(page, scope.id, key.identity, None, None, None)
    return result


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
