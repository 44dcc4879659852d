"""Where in a sweep each of a page's findings lies, so that the fuse can tell its neighbours.

Numbering every row of every page would slow a sweep down. It is needed only where some neighbouring
rows could have too many findings: in a page that has that many itself, and at each end of any
other, where the next page may add to them.
"""

from collections.abc import Sequence

from scanner.check.declared import DeclaredCheck
from scanner.check.findings import Finding
from scanner.check.hand_written import HandWrittenCheck
from scanner.check.step import Step
from scanner.db.sql import Sql
from scanner.db.transaction import Transaction
from scanner.plan import ranges
from scanner.plan.keys import Key
from scanner.plan.walking import SQL

NEIGHBOURS = 1000  # rows


async def places_of(tx: Transaction, step: Step, too_many: int) -> list[int]:
    """For each finding, how many rows the sweep had examined when it came to it."""
    assert step.seen is not None
    findings, rows, first = step.seen.findings, step.seen.examined, step.start.sweep_examined
    if step.seen.groups is not None:
        return [first + (finding.place or 1) for finding in findings]
    known: dict[str, int] = {}
    margin = 0
    if rows > 1 and (len(findings) >= too_many or rows <= 2 * NEIGHBOURS):
        known = await _positions(tx, step, findings, None)
    elif rows > 1:
        from_the_end = await _positions(tx, step, findings, NEIGHBOURS, backwards=True)
        known = {subject: rows + 1 - position for subject, position in from_the_end.items()}
        known |= await _positions(tx, step, findings, NEIGHBOURS)
        margin = NEIGHBOURS
    gap = (rows - 2 * margin) / len(findings)
    return [
        first + known.get(finding.subject, margin + 1 + int(n * gap))
        for n, finding in enumerate(findings)
    ]


async def _positions(
    tx: Transaction,
    step: Step,
    findings: Sequence[Finding],
    most: int | None,
    *,
    backwards: bool = False,
) -> dict[str, int]:
    """From 1, for the findings among the first `most` rows of the window, or among its last."""
    check, key = step.check, step.check.key
    if not key.columns:
        return {}
    names = [f"scanner_k{n}" for n in range(len(key.columns))]
    selected = [f"{term.sql} as {name}" for term, name in zip(key.terms, names, strict=True)]
    subject, where = key.text(names), key.where
    if isinstance(check, DeclaredCheck):
        where = check.plan.entry.where
    elif isinstance(check, HandWrittenCheck) and check.owned_by:
        selected.append(f"{check.owned_by.text()} as scanner_owner")
        subject = "scanner_owner"
    window = ranges.between(
        key.terms, key.fields(step.start.cursor_id), key.fields(step.end.cursor_id)
    )
    missing = [finding.subject for finding in findings if finding.kind == "missing"]
    statement = SQL["numbered"].format(
        subject=subject,
        selected=", ".join(selected),
        table=key.table.name,
        rows=ranges.every([window, where.condition() if where else "true", *key.without_nulls]),
        inner_order=key.order(backwards=backwards),
        outer_order=key.order(names, backwards=backwards),
        missing=_as_rows(key, missing) if missing else "",
    )
    subjects = [finding.subject for finding in findings]
    return {row[0]: row[1] for row in await tx.fetch(statement, most=most, subjects=subjects)}


def _as_rows(key: Key, keys: Sequence[str]) -> Sql:
    fields = (
        f"cast({'scanner_key' if key.bare else f'scanner_key::jsonb ->> {n}'} as {term.type})"
        for n, term in enumerate(key.terms)
    )
    return SQL["missing"].format(fields=", ".join(fields)).bind(missing=keys)
