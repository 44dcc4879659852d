"""Holding a careful entry's findings while a value that its formula reads may be wrong itself.

Otherwise drift in one derived column would be copied into the right columns that are built on it.
Which of the other entry's rows a formula reads is not known. So a finding waits for all of that
entry's findings of about its own age, and in the same table its own row is checked too.
"""

from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from datetime import datetime, timedelta

from scanner.check.step import check_of
from scanner.db.failures import RECORDED
from scanner.findings.sighting import Look, Sighting
from scanner.profile.sources import Derived
from scanner.store import cursors, doubts, rechecks
from scanner.store.page import Page


async def resting_on_drift(
    page: Page, look: Look, settled: Sequence[Sighting], wait: timedelta
) -> set[str]:
    """The subjects of those that have to wait."""
    if not (inputs := await _inputs(page, look.source.name)):
        return set()
    began = {each.finding.subject: each.behind.began_at or page.now for each in settled}
    since = await rechecks.unfinished_since(page, [entry.name for entry in inputs])
    held = {subject for subject, at in began.items() if since and since <= at + wait}
    for entry in inputs:
        if rest := {subject: at for subject, at in began.items() if subject not in held}:
            held |= await _wrong_in_the_same_rows(page, look, entry, rest)
    return held


async def _inputs(page: Page, name: str) -> list[Derived]:
    """The entries that write what this source reads, less any that would wait for it in turn."""
    writers = [entry for entry in page.binding.profile.derived if entry.action == "write"]
    if all(entry.name == name for entry in writers):
        return []
    reads = await doubts.noted_reads(page)
    built_on: dict[str, list[Derived]] = {}
    unread = [name]
    while unread:
        if (reader := unread.pop()) not in built_on:
            its = reads.get(reader, set())
            others = (entry for entry in writers if entry.name != reader)
            built_on[reader] = [entry for entry in others if await _is_read(page, entry, its)]
            unread += [entry.name for entry in built_on[reader]]
    return [entry for entry in built_on[name] if not _leads_to(built_on, entry.name, name)]


async def _is_read(page: Page, entry: Derived, reads: Set[str]) -> bool:
    if doubts.reads_table(reads, entry.bare_table):
        with suppress(*RECORDED):  # its own pages say what is wrong with it
            async with page.tx.savepoint():
                plan = await page.binding.lookups.declared(page.tx, entry)
            rows = entry.missing == "insert" or entry.extra == "delete"
            columns = [value.column.name for value in plan.values]
            return doubts.reads_any(reads, entry.bare_table, columns, rows=rows)
    return False


def _leads_to(built_on: Mapping[str, Sequence[Derived]], start: str, goal: str) -> bool:
    reached, unread = set(), [start]
    while unread:
        if (name := unread.pop()) not in reached:
            reached.add(name)
            unread += [entry.name for entry in built_on[name]]
    return goal in reached


async def _wrong_in_the_same_rows(
    page: Page, look: Look, entry: Derived, began: Mapping[str, datetime]
) -> set[str]:
    """What is found is left to that entry's own sweep, and so to its own fuse."""
    wrong: set[str] = set()
    with suppress(*RECORDED):
        async with page.tx.savepoint():
            check = await check_of(page.tx, page.binding, entry)
            if check.identity == look.check.identity:
                seen = await check.recheck(page.tx, list(began), True, None, len(began))
                wrong = {finding.subject for finding in seen.findings}
    if wrong:
        name = page.binding.name
        row = (await cursors.progress(page.tx, [name], entry.name, ""))[name]
        last = row["last_started_at"]
        if not row["under_way"] and last and last < min(map(began.__getitem__, wrong)):
            doubts.cast(page, entry.name, f"{look.source.name} has met drift in it")
    return wrong
