"""One step of a sweep: a cursor in, and the findings and the next cursor out.

When a row makes the check fail, each later step takes half of the suspect rows, until one row is
left. That row is skipped, so that the rest can still be checked.
"""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache

from scanner.check.bounds import bounds_names
from scanner.check.findings import Check, Examined, TellEdge, Window
from scanner.check.hand_written import HandWrittenCheck
from scanner.check.kinds import declared_check
from scanner.check.null_keys import count_null_keys
from scanner.check.page_columns import carried_by
from scanner.check.rules import RuleCheck
from scanner.db.failures import RECOVERABLE, TooSlow, describe, is_fault_of_a_row
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.plan.binding import Binding
from scanner.profile.rules import Rule
from scanner.profile.sources import Derived, HandWritten, Source
from scanner.store.cursors import Cursor

_TOO_MANY = 10
_MOST_OF_A_ROW = 100_000


@dataclass
class RowFault(Exception):
    """An error that one of the window's rows may have caused. It has aborted the transaction."""

    error: str
    size: int


@dataclass(frozen=True)
class Step:
    check: Check
    start: Cursor  # as it was given, or at the start of a new sweep
    end: Cursor
    size: int
    seen: Examined | None  # None if the window failed, and the next one will be smaller
    error: str | None = None
    skipped: str | None = None  # the key of the row that it stepped over

    @property
    def window(self) -> Window | None:
        """A declared entry or a rule needs none, since its findings name their own rows."""
        if (
            not isinstance(self.check, HandWrittenCheck)
            or not self.seen
            or self.start.watermark_id is None
        ):
            return None
        until = self.seen.last_key if self.seen.more else self.start.watermark_id
        return Window(self.start.cursor_id, str(until), self.seen.examined)

    def counted_from(self, at: Cursor) -> "Step":
        """For one that was checked ahead, when the sweep's totals up to its start were unknown."""
        assert self.seen is not None
        more = self.end.sweep_not_compared - self.start.sweep_not_compared
        end = replace(_past(at, self.seen), sweep_not_compared=at.sweep_not_compared + more)
        return replace(self, start=at, end=end)


async def take_step(
    tx: Transaction,
    binding: Binding,
    cursor: Cursor,
    size: int,
    now: datetime | None = None,
    *,
    most: int,
    detailed: bool = False,
    fault: RowFault | None = None,
    check: Check | None = None,
    tell: TellEdge | None = None,
    seen: Examined | None = None,
) -> Step:
    """Check the next window, shrunk until it has at most `most` findings.

    After a RowFault, call it again in a new transaction, with that fault. `check` is from
    `check_at`, if that was called in another transaction. `seen` is the window, if it is known.
    """
    check = check or await check_at(tx, binding, cursor, detailed)
    at = await _open(tx, check, cursor, binding.profile.definitions[cursor.source], now)
    if seen:
        step = Step(check, at, _past(at, seen), size, seen)
    else:
        step = await _step_from(tx, check, at, size, most, fault, tell)
    if step.seen is None:
        return step
    source = binding.profile.source(cursor.source)
    count = await count_null_keys(tx, source, check.key, at.cursor_id, step.end.cursor_id)
    return replace(step, end=replace(step.end, sweep_not_compared=at.sweep_not_compared + count))


async def _step_from(
    tx: Transaction,
    check: Check,
    at: Cursor,
    size: int,
    most: int,
    fault: RowFault | None,
    tell: TellEdge | None,
) -> Step:
    if at.watermark_id is None:
        return Step(check, at, _past(at, Examined()), size, Examined())
    if fault:
        return await _narrow(tx, check, at, at.watermark_id, fault)
    if at.suspect_rows is not None:
        size = min(size, max(1, at.suspect_rows // 2))
    careful = at.in_gap or at.suspect_rows is not None
    while True:
        try:
            place = at.cursor_id, at.watermark_id
            seen = await check.examine(tx, *place, size, most, careful=careful, tell=tell)
        except RECOVERABLE as error:
            if isinstance(error, TooSlow) or is_fault_of_a_row(error):
                raise RowFault(describe(error), size) from None
            raise
        if seen.found == len(seen.findings):
            return Step(
                check,
                at,
                _past(at, seen, (at.suspect_rows or 0) - (seen.walked or seen.examined)),
                size,
                seen,
            )
        # Missing rows are no sign that the window was too long, until they count towards its size.
        if not careful and any(finding.kind == "missing" for finding in seen.findings):
            size, careful = min(size, most), True
        elif size > 1:
            size = max(1, min(size - 1, (seen.walked or seen.examined) * most // seen.found))
        elif seen.found <= _MOST_OF_A_ROW:
            most = seen.found  # one row's owners cannot be spread over pages
        else:
            raise RowFault(
                f"one row gives {seen.found:,} findings; the limit is {_MOST_OF_A_ROW:,}", 1
            )


async def check_of(
    tx: Transaction, binding: Binding, source: Source, detailed: bool = False
) -> Check:
    """With `detailed`, its findings say all that there is to show."""
    if isinstance(source, Derived):
        return _declared_check(await binding.lookups.declared(tx, source), detailed)
    if isinstance(source, Rule):
        return _rule_check(await binding.lookups.rule(tx, source))
    assert isinstance(source, HandWritten)
    key, owner = await binding.lookups.key(tx, source), await binding.lookups.owner(tx)
    owned_by, bounds = (
        await binding.lookups.owned_by(tx, source),
        await bounds_names(tx, source.check),
    )
    carried = await carried_by(tx, source.check, key, bounds)
    return HandWrittenCheck(
        source.check,
        key,
        owner,
        detailed,
        owned_by,
        bounds,
        carried,
        source.time_zone,
        settles=bool(source.wait and owned_by),
    )


# It remembers how it is best planned, for as long as the binding keeps its plan.
_declared_check = lru_cache(maxsize=1024)(declared_check)
_rule_check = lru_cache(maxsize=1024)(RuleCheck)


async def check_at(
    tx: Transaction, binding: Binding, cursor: Cursor, detailed: bool = False
) -> Check:
    """The check for a cursor's next step, planned afresh for each sweep."""
    source = binding.profile.source(cursor.source)
    if cursor.watermark_id is None:
        binding.lookups.replan(source)
    return await check_of(tx, binding, source, detailed)


async def _open(
    tx: Transaction, check: Check, cursor: Cursor, definition: str, now: datetime | None
) -> Cursor:
    """The cursor as it is, if its sweep is this definition's to go on with, or else a new sweep's.

    A sweep that an earlier release began is finished by any definition, and vouches for none.
    """
    under_way, same = cursor.watermark_id is not None, cursor.walk == check.identity
    if under_way and same and cursor.definition in (None, definition):
        return cursor
    was_whole = same and not under_way
    return replace(
        cursor,
        walk=check.identity,
        definition=definition,
        vouches=cursor.vouches and cursor.definition == definition and same and not under_way,
        doubts_seen=cursor.doubts,
        # An abandoned sweep gives up its number, so that its request keys are not used again.
        sweep=cursor.sweep + 1 if under_way else cursor.sweep,
        sweep_started_at=now,
        cursor_id=None,
        watermark_id=await check.watermark(tx),
        sweep_examined=0,
        sweep_findings=0,
        sweep_not_compared=0,
        sweep_expected=(was_whole and cursor.sweep_examined) or await check.estimate(tx),
    )


async def _narrow(tx: Transaction, check: Check, at: Cursor, end: str, fault: RowFault) -> Step:
    await check.examine(tx, at.cursor_id, end, 0, 0)  # an empty window's error is no row's fault
    if fault.size > 1 or at.suspect_rows is None:
        return Step(check, at, replace(at, suspect_rows=fault.size), fault.size, None, fault.error)
    if at.skips_in_a_row + 1 >= _TOO_MANY:
        raise ProfileError(f"the check fails on {_TOO_MANY} rows in a row: {fault.error}")
    try:
        seen = await check.step_over(tx, at.cursor_id, end)
    except ProfileError:
        raise ProfileError(fault.error) from None
    # The next row is tried alone too, which saves a search when they come in runs.
    past = _past(at, seen, suspects=1, skips=at.skips_in_a_row + 1)
    return Step(
        check, at, past, 1, seen, None if seen.last_key is None else fault.error, seen.last_key
    )


def _past(at: Cursor, seen: Examined, suspects: int = 0, skips: int = 0) -> Cursor:
    return replace(
        at,
        cursor_id=seen.last_key if seen.more else None,
        watermark_id=at.watermark_id if seen.more else None,
        sweep=at.sweep if seen.more else at.sweep + 1,
        sweep_examined=at.sweep_examined + seen.counted,
        sweep_findings=at.sweep_findings + seen.found,
        vouches=at.vouches if seen.more else at.definition is not None,
        doubts_answered=at.doubts_answered if seen.more else at.doubts_seen,
        in_gap=seen.in_gap,
        suspect_rows=suspects if suspects > 0 and seen.more else None,
        skips_in_a_row=skips if seen.more else 0,
    )
