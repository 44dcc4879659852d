"""Saying that a key allows NULL, and which `where` leaves such rows out."""

import json

from scanner.check.null_keys import count_null_keys
from scanner.db.failures import RECOVERABLE
from scanner.doctor.report import Report, Severity
from scanner.plan.keys import Key
from scanner.profile.sources import Source
from scanner.wording import MOST_NULL_KEYS, counted


async def note_null_keys(report: Report, source: Source, key: Key) -> None:
    """A source that has a `where`, and no such row within it, is taken to be cured."""
    if not key.skips_nulls:
        return
    try:
        async with report.tx.savepoint():
            count = await count_null_keys(report.tx, source, key)
    except RECOVERABLE:
        count = None  # the table is too large to count at once, or another remark says why
    if source.where and count == 0:
        return
    message = f"its key ({_listed(key)}) allows NULL, and a row with a NULL in it is not compared"
    if count is not None:
        least = "at least " if count >= MOST_NULL_KEYS else ""
        message += f" ({least}{counted(count, 'row')} now)"
    condition = " and ".join(key.without_nulls)
    if source.where:
        cure = f"have `where` also require: {condition}"
    else:
        cure = f"set: where = {json.dumps(condition, ensure_ascii=False)}"
    advice = f"While there is one, the source is never `right`. To leave them out, {cure}"
    report.add(Severity.NOTE, source.label, message, advice)


def note_null_owners(report: Report, key: Key) -> None:
    if key.skips_nulls:
        report.add(
            Severity.NOTE,
            "owners",
            f"its key ({_listed(key)}) allows NULL, and a row that has NULL there is no owner",
            "No finding or repair can name such a row. If they matter, choose another `key`.",
        )


def _listed(key: Key) -> str:
    return ", ".join(column.quoted for column in key.columns)
