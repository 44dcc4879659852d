"""The catalog page: fold the inbox into scopes, then take a scope's token to its owners."""

from collections.abc import Sequence
from datetime import datetime

from asyncpg import Record

from scanner.db.database import Database
from scanner.db.failures import describe
from scanner.db.sql import queries
from scanner.pages.delivery import MOST_OWNERS, take_turn
from scanner.pages.isolation import Failure, Isolation
from scanner.pages.page import RECORDED, Page, Stop, run_page
from scanner.pages.results import Kind, PageResult, Request, Status
from scanner.pages.retry import deliver_or_retry
from scanner.pages.walk import greatest_key, next_keys
from scanner.profile.binding import Binding

SQL = queries("catalog")
_FOLD_BATCH = 1000


async def catalog_page(
    db: Database,
    binding: Binding,
    size: int,
    now: datetime | None = None,
    *,
    scopes: int = 1,
    eager: bool = False,
) -> PageResult:
    """Cover `size` owners of the global scope, or as many as `scopes` single-owner scopes.

    With `eager`, do not wait for the global scope's backoff.
    """

    async def work(page: Page) -> None:
        tx, result = page.tx, page.result
        tx.values["eager"] = eager
        result.size = min(size, MOST_OWNERS)
        if not size or not await tx.value(SQL["any_due"]):
            raise Stop(Status.IDLE)
        await take_turn(page)
        folded = await tx.row(SQL["fold"], size=_FOLD_BATCH)
        if folded["oversized"]:
            result.warnings.append(f"dropped {folded['oversized']} changes with overlong owners")
        if scopes > 1 and folded["drained"] == _FOLD_BATCH >= 2 * folded["scopes"]:
            # A flood of repeats. Pages run back to back here, and would repair for each batch.
            return
        claimed = await _claim(page, min(scopes, MOST_OWNERS))
        if not claimed:
            if not folded["drained"]:
                raise Stop(Status.IDLE)
            return
        try:
            async with tx.savepoint():
                if claimed[0]["scope_id"] is None:
                    await _everyone(page, claimed[0])
                else:
                    await _single_owners(page, claimed)
        except RECORDED as error:
            result.fail(describe(error))
            await tx.fetch(SQL["fail"], ids=[scope["id"] for scope in claimed], error=result.error)

    return await run_page(db, binding, Kind.CATALOG, now, work)


async def _claim(page: Page, scopes: int) -> list[Record]:
    """The oldest goes first; after that the global scope and the single ones take turns."""
    everyone = await page.tx.fetch(SQL["claim_global"])
    singles = await page.tx.fetch(SQL["claim_single"], size=scopes)
    if not everyone:
        return singles
    scope = everyone[0]
    if not singles:
        its_turn = True
    elif scope["had_turn"] is None:
        its_turn = scope["changed_at"] <= singles[0]["changed_at"]
    else:
        its_turn = not scope["had_turn"]
    if scope["had_turn"] != its_turn:
        await page.tx.fetch(SQL["note_turn"], id=scope["id"], had_turn=its_turn)
    return everyone if its_turn else singles


async def _everyone(page: Page, scope: Record) -> None:
    tx = page.tx
    key = await page.binding.owners(tx)
    token, cursor, watermark = scope["scan_token"], scope["cursor_id"], scope["watermark_id"]
    if token is None or watermark is None or scope["walk"] not in (None, key.identity):
        token, cursor, watermark = scope["latest_token"], None, await greatest_key(tx, key)
    owners, more = await next_keys(tx, key, page.result.size, cursor, watermark)
    await deliver_or_retry(page, [_request(owner, str(token)) for owner in owners])
    page.result.examined = len(owners)

    save, tx.values["walk"] = SQL["save_pass"], key.identity
    if more:
        await tx.fetch(save, id=scope["id"], token=token, cursor=owners[-1], watermark=watermark)
    elif token == scope["latest_token"]:
        await tx.fetch(SQL["finish"], ids=[scope["id"]])
    else:  # it changed during the pass, so one more starts from the beginning
        await tx.fetch(save, id=scope["id"], token=None, cursor=None, watermark=None)


async def _single_owners(page: Page, scopes: Sequence[Record]) -> None:
    tx = page.tx
    key = await page.binding.owners(tx)
    find = key.walking(SQL["find_owners"]).format(owner_type=key.columns[0].type)

    async def look_up(names: Sequence[str]) -> dict[str, str | None]:
        return {names[row["position"]]: row["owner"] for row in await tx.fetch(find, owners=names)}

    # The application may have passed any text, and one that does not parse fails its batch.
    owners = await Isolation(tx).run([[scope["scope_id"] for scope in scopes]], look_up)
    requests, finished = [], []
    for scope in scopes:
        owner = owners[scope["scope_id"]]
        if isinstance(owner, str):
            requests.append(_request(owner, scope["latest_token"]))
        elif isinstance(owner, Failure):
            if owner.state_class != "22":
                page.result.fail(owner.error)
                await tx.fetch(SQL["fail"], ids=[scope["id"]], error=owner.error)
                continue
            page.result.warnings.append(f"dropped a change for a malformed owner: {owner.error}")
        finished.append(scope["id"])
    await deliver_or_retry(page, requests)
    await tx.fetch(SQL["finish"], ids=finished)
    page.result.examined = len(finished)


def _request(owner: str, token: object) -> Request:
    return Request(owner, "catalog", f"catalog:{token}", present=True)
