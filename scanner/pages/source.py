"""The source page: check the next rows of whichever source's turn it is."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from asyncpg import Record

from scanner.db.database import Database
from scanner.db.failures import describe
from scanner.db.sql import queries
from scanner.db.transaction import Transaction
from scanner.pages.delivery import MOST_OWNERS
from scanner.pages.page import RECORDED, Page, Stop, run_page
from scanner.pages.results import Kind, PageResult, Request, Status
from scanner.pages.retry import deliver_or_retry
from scanner.pages.walk import Check, Examined, estimate_rows, greatest_key
from scanner.profile.binding import Binding
from scanner.profile.keys import Key
from scanner.profile.model import Source

SQL = queries("source")
_SWEEPING = SQL["sweeping"]
_CLAIM = SQL["claim"].format(due=SQL["due"], sweeping=_SWEEPING)
_SAVE = SQL["save"].format(missed_turns=SQL["missed_turns"])
_FAIL = SQL["fail"].format(missed_turns=SQL["missed_turns"])


@dataclass
class _Sweep:
    """Where a source stands. The names are the parameters of the `save` statement."""

    walk: str
    sweep: int
    started_at: datetime
    cursor: str | None
    watermark: str | None
    sweep_examined: int
    sweep_expected: int
    sweep_findings: int = 0


class _FuseBlown(Exception):
    def __init__(self, sweep: int, limit: int) -> None:
        self.sweep = sweep
        self.reason = f"fuse: over max_findings ({limit:,}) in one sweep; is the check right?"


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
        cursor = await _claim(page, [name for name, size in sizes.items() if size], rest, eager)
        source = binding.profile.source(cursor["source"])
        page.result.source, page.result.size = source.name, sizes[source.name]
        try:
            # The claim outlives this savepoint, so a failure is recorded under the same lock.
            async with page.tx.savepoint():
                sweep, seen = await _check_and_deliver(page, source, cursor)
        except _FuseBlown as fuse:
            page.result.status, page.result.error = Status.PAUSED, fuse.reason
            await page.tx.fetch(SQL["blow_fuse"], source=source.name, **vars(fuse))
            return
        except RECORDED as error:
            page.result.fail(describe(error))
            await page.tx.fetch(_FAIL, source=source.name, error=page.result.error)
            return
        sweep.sweep_examined += seen.examined
        sweep.sweep_findings += seen.found
        await page.tx.fetch(_SAVE, source=source.name, **vars(sweep), **vars(seen))
        page.result.examined, page.result.finished_sweep = seen.examined, not seen.more

    return await run_page(db, binding, Kind.SOURCE, now, work)


async def _claim(page: Page, names: Collection[str], rest: bool, eager: bool) -> Record:
    if not names:
        raise Stop(Status.IDLE)
    profile = page.binding.profile
    rests = [timedelta(seconds=profile.source(name).every if rest else 0) for name in names]
    claim = partial(page.tx.fetch, _CLAIM, sources=names, rests=rests, eager=eager)
    claimed = await claim(has_data=False)
    if not claimed and not await nothing_to_scan(page.tx, page.binding):
        claimed = await claim(has_data=True)
    if not claimed:
        raise Stop(Status.IDLE)
    return claimed[0]


async def nothing_to_scan(tx: Transaction, binding: Binding) -> bool:
    """Whether the application has no data yet. Asked first, since even a claim is a write."""
    if await tx.value(_SWEEPING, profile=binding.name):
        return False
    try:
        async with tx.savepoint():
            if await greatest_key(tx, await binding.owners(tx)) is not None:
                return False
            for source in binding.profile.sources:
                if await greatest_key(tx, await binding.key(tx, source)) is not None:
                    return False
    except RECORDED:
        return False  # the source that this breaks will record it
    return True


async def _check_and_deliver(page: Page, source: Source, cursor: Record) -> tuple[_Sweep, Examined]:
    tx, binding = page.tx, page.binding
    if cursor["watermark_id"] is None or cursor["walk"] != (await binding.key(tx, source)).identity:
        binding.forget_source(source)
    key = await binding.key(tx, source)
    sweep = await _resume_or_open(page, key, cursor)
    if sweep.watermark is None:
        return sweep, Examined()

    check = Check(source.check, key, await binding.owner(tx))
    size = page.result.size
    fuse = source.max_findings if cursor["fused_sweep"] != sweep.sweep else None
    while True:
        most = MOST_OWNERS if size > 1 else None
        seen = await check.examine(tx, sweep.cursor, sweep.watermark, size, most)
        if fuse is not None and sweep.sweep_findings + seen.found > fuse:
            raise _FuseBlown(sweep.sweep, fuse)
        if seen.found == len(seen.findings):
            break
        page.result.size = size = max(1, seen.examined * MOST_OWNERS // seen.found)

    start = "start" if sweep.cursor is None else sweep.cursor
    request_key = f"drift:{source.name}:{sweep.sweep}:{start}"
    metadata = json.dumps({"source": source.name})
    await deliver_or_retry(
        page, [Request(o, "drift", request_key, metadata) for o, _ in seen.findings]
    )
    return sweep, seen


async def _resume_or_open(page: Page, key: Key, row: Record) -> _Sweep:
    under_way = row["watermark_id"] is not None
    same_walk = row["walk"] == key.identity
    if under_way and same_walk:
        return _Sweep(
            key.identity,
            row["sweep"],
            row["sweep_started_at"],
            row["cursor_id"],
            row["watermark_id"],
            row["sweep_examined"],
            row["sweep_expected"],
            row["sweep_findings"],
        )
    return _Sweep(
        key.identity,
        # An abandoned sweep gives up its number, so that its request keys are not used again.
        row["sweep"] + under_way,
        page.now,
        None,
        await greatest_key(page.tx, key),
        0,
        (same_walk and row["sweep_examined"]) or await estimate_rows(page.tx, key),
    )
