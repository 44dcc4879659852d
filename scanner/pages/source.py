"""The source page: check the next rows of whichever source's turn it is."""

import json
from collections.abc import Mapping
from datetime import datetime

import asyncpg
from asyncpg import Record

from scanner.db.database import Database
from scanner.db.failures import RECOVERABLE, describe
from scanner.pages.cursor import SQL, Sweep, claim_cursor, resume_or_open
from scanner.pages.delivery import MOST_OWNERS
from scanner.pages.page import RECORDED, Page, run_page
from scanner.pages.poison import Search, row_may_cause
from scanner.pages.results import Kind, Outcome, PageResult, Request, Status
from scanner.pages.retry import deliver_or_retry
from scanner.pages.walk import Check, Examined
from scanner.profile.binding import Binding

_SAVE = SQL["save"].format(missed_turns=SQL["missed_turns"])
_FAIL = SQL["fail"].format(missed_turns=SQL["missed_turns"])


class _FuseBlown(Exception):
    pass


async def source_page(
    db: Database,
    binding: Binding,
    sizes: Mapping[str, int],
    now: datetime | None = None,
    *,
    rest: bool = False,
    eager: bool = False,
) -> PageResult:
    """Run one page of one of the sources in `sizes`.

    With `rest`, honour each one's `every`. With `eager`, do not wait for a failed one's backoff.
    """

    async def work(page: Page) -> None:
        names = [name for name, size in sizes.items() if size]
        cursor = await claim_cursor(page, names, rest, eager)
        await _Visit(page, cursor, sizes[cursor["source"]]).run()

    return await run_page(db, binding, Kind.SOURCE, now, work)


class _Visit:
    """The claim outlives each savepoint here, so a failure is recorded under the same lock."""

    _sweep: Sweep
    _check: Check

    def __init__(self, page: Page, cursor: Record, size: int) -> None:
        self._page, self._tx, self._result, self._cursor = page, page.tx, page.result, cursor
        self._source = page.binding.profile.source(cursor["source"])
        self._search = Search(cursor["suspect_rows"], cursor["skips_in_a_row"])
        self._checking = self._delivering = False
        page.tx.values["source"] = page.result.source = self._source.name
        page.result.size = self._search.limit(size)
        page.result.narrowed = self._search.suspect_rows is not None

    async def run(self) -> None:
        tx, result, seen = self._tx, self._result, None
        try:
            seen = await self._check_or_narrow()
        except _FuseBlown as fuse:
            result.status, result.error = Status.PAUSED, str(fuse)
            await tx.fetch(SQL["blow_fuse"], sweep=self._sweep.sweep, reason=result.error)
            return
        except RECORDED as error:
            result.fail(describe(error))
            result.narrowed = False
        if seen is None:
            values = {"error": result.error, "back_off": not result.narrowed}
            await tx.fetch(_FAIL, **values, **vars(self._search))
            return
        self._sweep.sweep_examined += seen.examined
        self._sweep.sweep_findings += seen.found
        await tx.fetch(_SAVE, **vars(self._sweep), **vars(seen), **vars(self._search))
        result.examined, result.finished_sweep = seen.examined, not seen.more

    async def _check_or_narrow(self) -> Examined | None:
        tx, result = self._tx, self._result
        try:
            async with tx.savepoint():
                seen = await self._examine()
                await self._deliver(seen)
            self._search.passed(seen)
            return seen
        except RECOVERABLE as error:
            # In delivery, only an owner too long for an index is the fault of a row.
            too_long = isinstance(error, asyncpg.ProgramLimitExceededError)
            if not (row_may_cause(error) if self._checking else too_long and self._delivering):
                raise
            failure = error

        sweep, result.narrowed = self._sweep, True
        assert sweep.watermark is not None
        async with tx.savepoint():
            step = await self._search.failed(
                tx, self._check, sweep.cursor, sweep.watermark, result.size, failure
            )
            result.deliveries = []
            if step is None:
                result.fail(describe(failure))
            elif step.last_key is not None:
                result.skipped, result.error = step.last_key, describe(failure)
                await tx.fetch(
                    SQL["skip"], key=step.last_key, sweep=sweep.sweep, error=result.error
                )
        return step

    async def _examine(self) -> Examined:
        tx, binding, source, row = self._tx, self._page.binding, self._source, self._cursor
        if row["watermark_id"] is None or row["walk"] != (await binding.key(tx, source)).identity:
            binding.forget_source(source)
        key = await binding.key(tx, source)
        self._sweep = sweep = await resume_or_open(self._page, key, row)
        if sweep.watermark is None:
            return Examined()
        self._check = Check(source.check, key, await binding.owner(tx))
        fuse = source.max_findings if row["fused_sweep"] != sweep.sweep else None

        self._checking = True
        while True:
            size = self._result.size
            most = MOST_OWNERS if size > 1 else None
            seen = await self._check.examine(tx, sweep.cursor, sweep.watermark, size, most)
            if fuse is not None and sweep.sweep_findings + seen.found > fuse:
                raise _FuseBlown(
                    f"fuse: over max_findings ({fuse:,}) in one sweep; is the check right?"
                )
            if seen.found == len(seen.findings):
                self._checking, self._delivering = False, True
                return seen
            self._result.size = max(1, seen.examined * MOST_OWNERS // seen.found)

    async def _deliver(self, seen: Examined) -> None:
        if not seen.findings:
            return
        name, sweep = self._source.name, self._sweep
        key = f"drift:{name}:{sweep.sweep}:{'start' if sweep.cursor is None else sweep.cursor}"
        metadata = json.dumps({"source": name})
        requests = [Request(owner, "drift", key, metadata) for owner, _ in seen.findings]
        await deliver_or_retry(self._page, requests)
        deliveries = self._result.deliveries
        await self._tx.fetch(
            SQL["mark"],
            sweep=sweep.sweep,
            owners=[delivery.request.owner for delivery in deliveries],
            settled=[delivery.settled for delivery in deliveries],
            enqueued=[delivery.outcome is Outcome.ENQUEUED for delivery in deliveries],
        )
