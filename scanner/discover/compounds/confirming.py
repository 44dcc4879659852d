"""What PostgreSQL gives for a compound formula, on the whole sample. That decides."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from scanner.discover.compounds.judging import MOST_WRONG, Compound
from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import Term, as_values, fetching, nulls_of
from scanner.discover.data import OVERWHELMING, names_a_person
from scanner.discover.found import Found
from scanner.discover.paths import Path
from scanner.discover.reading import Unreadable
from scanner.discover.sample import SQL, is_whole
from scanner.discover.shapes.subject import Subject
from scanner.discover.walk import Walk, for_rows

_MOST_READ, _LONGEST = 2_000_000, 20_000  # rows, to test one formula; characters of a value
_DOUBT = "it was put together from what fits the sample, so it may lack a case, or only go with it"
_MOVES = "its window of time was read from the data, so make its bounds move as yours do"
_SCOPED = (
    "{} of the {} sampled rows that its `where` leaves out differ from it: "
    "they follow another rule, or the application gets that sort of row wrong"
)
_ROUNDS = "some rows differ from it in their last digit, as if the application rounds another way"


async def confirmed(
    subject: Subject,
    target: Target,
    compounds: Sequence[Compound],
    walk_of: Callable[[Path], Walk],
) -> list[Found]:
    """Those that hold on the whole sample. One that reads the same columns as a better is left."""
    found: list[Found] = []
    for compound in compounds:
        if any(not each.differed and each.reads <= compound.term.reads for each in found):
            continue
        try:
            if value := await _tested(subject, target, compound, walk_of):
                found.append(value)
        except Unreadable as error:
            subject.skip(f"a formula for {target.column.quoted}", error)
    return sorted(found, key=lambda each: each.price or 0)


async def _tested(
    subject: Subject, target: Target, compound: Compound, walk_of: Callable[[Path], Walk]
) -> Found | None:
    sample, column, term = target.sample, target.column, compound.term
    rows, scanned = sample.rows, 3
    parts = [term, *filter(None, [compound.scope])]
    walks = [walk_of(path) for path in {path for part in parts for path in part.paths}]
    for walk in walks:
        scanned += sum(hop.sample.size for hop in walk.path.hops if not hop.indexed)
    rows = rows[: _MOST_READ // scanned]
    for walk in walks:
        rows = rows[: max(len(target.values), int(_MOST_READ / 20 / walk.path.reach))]
        await walk.count(rows)
        rows = walk.within(rows)
    formula = _formula(target, term)
    values = [fetching(sql, target.kind, _LONGEST) for sql in (target.term.sql, f"({formula})")]
    values.append(f"({compound.scope.sql}) is true" if compound.scope else "true")
    exactly = f"{target.term.sql} is not distinct from round(({formula})::numeric)"
    values.append(exactly if column in sample.beyond_floats else "true")
    found = await for_rows(
        subject.reader,
        sample,
        SQL["of_each_row"].format(values="".join(f", {sql}" for sql in values)),
        rows,
        lambda row: scanned / 10 + sum(3 * walk.children[row] for walk in walks),
        SQL["probing"] if all(walk.path.indexed for walk in walks) else None,
    )
    if not found:
        return None
    stored, given = (as_values((r[0][n] for r in found.values()), target.kind) for n in (1, 2))
    held = Term("", target.kind, stored, is_id=target.term.is_id)
    whole = Target(sample, column, held, {}, tolerance=compound.tolerance)
    if is_whole(column):
        given = np.round(given)
    with np.errstate(all="ignore"):
        right, known = whole.matches(given), ~nulls_of(given)
    right &= np.array([r[0][4] for r in found.values()], bool)
    about = known if compound.partial else np.array([r[0][3] for r in found.values()], bool)
    wrong, agreed = int((about & ~right).sum()), int((about & right & known).sum())
    share = wrong / max(wrong + (about & right & whole.telling).sum(), 1)
    if share > max(MOST_WRONG, min(2 * compound.wrong + 0.05 * target.may_have_drifted, 0.4)):
        return None
    chosen = names_a_person(sample, column, subject.links) and not target.looks_derived
    if chosen and not term.in_document and (wrong or agreed < OVERWHELMING):
        return None
    doubts = [_ROUNDS if compound.tolerance else _MOVES if term.windowed else _DOUBT]
    where = f"({formula}) is not null" if compound.partial else None
    left_out = int((~about & ~right).sum()) if compound.scope else 0
    if compound.scope:
        where = compound.scope.sql
        doubts.append(_SCOPED.format(left_out, (~about).sum()))
    price = replace(compound, wrong=compound.wrong or share).rank[0]
    return Found(
        sample,
        column,
        formula,
        agreed,
        wrong,
        int(about.sum()),
        wrong / max(int(about.sum()), 1),
        frozenset().union(*(part.reads for part in parts)),
        doubts=doubts,
        tolerance=compound.tolerance,
        where=where,
        left_out=left_out,
        price=price - list(sample.table.columns).index(column.name) / 100,
    )


def _formula(target: Target, term: Term) -> str:
    column = target.column
    if target.kind in ("text", "json", "array") and (column.category != "S" or column.is_array):
        if not (term.column and term.column.type == column.type):
            # PostgreSQL has no cast from one enum to another.
            return f"{term.text if target.kind == 'text' else term.operand}::{column.type}"
    elif target.kind == "text" and term.text != term.operand:
        return term.text
    subquery = not term.loose and term.sql.startswith("(select ") and term.sql.endswith(")")
    return term.sql[1:-1] if subquery else term.sql
