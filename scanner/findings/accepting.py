"""Accepting a careful source's new definition, once few enough of the table's rows differ from it.

Findings that have not settled count here too. If that makes too many, the fuse decides.
"""

from scanner.check.findings import Check
from scanner.check.rules import RuleCheck
from scanner.db.failures import RECOVERABLE
from scanner.plan.walking import spread_keys
from scanner.profile.sources import Fuse, Source
from scanner.store import fuses
from scanner.store.cursors import Cursor
from scanner.store.fuses import Sample
from scanner.store.page import Page

_WINDOWS, _WINDOW = 100, 100  # of a sample, and rows in each
_DRAWN = 40_000  # rows, whose keys show where to put the windows


async def follow_sweep(page: Page, source: Source, cursor: Cursor) -> None:
    """After a sweep's first or last page. A large table gets a sample, which is done sooner."""
    finished = cursor.watermark_id is None
    if not (cursor.definition and (finished or cursor.sweep_expected > _WINDOWS * _WINDOW)):
        return
    stored = await fuses.read(page, source.name)
    if finished and stored.allowed_sweep == stored.sweep:
        await page.lock_delivery()
        fuses.end_allowed_sweep(page, source.name)
        await page.tx.flush()  # what follows may write the same row
    if stored.accepted or (stored.exists and not finished):
        return
    await page.lock_delivery()
    if finished:
        few = _are_few(source, cursor.sweep_findings, cursor.sweep_examined)
        fuses.swept(page, source.name, cursor.sweep_examined, accepted=few)
    else:
        fuses.want_sample(page, source.name, cursor.sweep_expected)


async def go_on_sampling(page: Page, check: Check, sample: Sample, size: int) -> int:
    """Check about `size` more rows, and say how many. If that fails, it is left to the sweep."""
    source, before = page.binding.profile.source(sample.source), sample.rows
    try:
        async with page.tx.savepoint():
            sample = await _next_windows(page, check, sample, size)
    except RECOVERABLE:
        fuses.save_sample(page, sample._replace(keys=[]), accepted=False)
        return 0
    whole = not sample.keys and sample.rows >= _WINDOWS * _WINDOW / 2
    fuses.save_sample(page, sample, whole and _are_few(source, sample.findings, sample.rows))
    return sample.rows - before


async def _next_windows(page: Page, check: Check, sample: Sample, size: int) -> Sample:
    if sample.keys is None:
        percent = min(100, 100 * _DRAWN / sample.table_rows)
        if isinstance(check, RuleCheck):
            return sample._replace(keys=await check.spread_keys(page.tx, _WINDOWS, percent))
        return sample._replace(keys=await spread_keys(page.tx, check.key, _WINDOWS, percent))
    count, end = max(1, size // _WINDOW), await check.watermark(page.tx)
    rows, findings = sample.rows, sample.findings
    for key in sample.keys[:count] if end else ():
        seen = await check.examine(page.tx, key, str(end), _WINDOW, 0)
        rows, findings = rows + seen.counted, findings + seen.found
    return sample._replace(keys=sample.keys[count:], rows=rows, findings=findings)


def _are_few(source: Source, findings: int, rows: int) -> bool:
    return findings <= (source.max_findings or Fuse()).most_among(rows)
