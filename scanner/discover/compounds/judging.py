"""Whether a formula that fits in memory is more than chance, and what PostgreSQL says of it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import TIMES, Mask, Term, as_values, fetching
from scanner.discover.doubts import OVERWHELMING, names_a_person
from scanner.discover.found import Found
from scanner.discover.names import is_a_setting
from scanner.discover.paths import Path
from scanner.discover.reading import Unreadable
from scanner.discover.sample import SQL, is_whole
from scanner.discover.shapes.expressions import PERMISSIONS
from scanner.discover.shapes.subject import Subject
from scanner.discover.walk import Walk, for_rows

# Bits of evidence beyond what a formula costs, by how many words of the name it accounts for.
_BITS = (20, 5, 2, -1)
_MOST_WRONG_IF_NAMED, _MOST_WRONG = 0.3, 0.02  # of the rows that tell
_PLAIN, _MOST_COST, _MOST_PATHS = 12, 50, 3
_REPEATED = {"final", "effective", "current", "cached", "copy", "display", "search", "sort"}
_STAMPS = {"updated", "modified"}
_MOST_READ, _LONGEST = 2_000_000, 20_000  # rows, to test one formula; characters of a value
_DOUBT = "it was put together from what fits the sample, so it may lack a case, or only go with it"


@dataclass(frozen=True, eq=False)
class Candidate:
    term: Term
    wrong: float  # as a share of the rows that tell
    price: float  # its cost, less what the column's name says for it
    partial: bool  # it says nothing of the rows in which it is NULL

    @property
    def exact(self) -> bool:
        return not (self.wrong or self.partial)

    @property
    def rank(self) -> tuple[float, str]:
        fit = 100 * self.wrong + 12 * (self.wrong > 0)
        return fit + self.price, self.term.sql


def judged(target: Target, term: Term) -> Iterator[Candidate]:
    """For all rows. Failing that, for those in which it gives a value."""
    if not _may_follow(target, term):
        return
    right = target.matches(term.values)
    price = (
        term.cost
        + 20 * term.cut_out
        - 3 * min(target.likeness(term), 2)
        - 4 * target.sounds_made_up
    )
    wrong = _wrong(target, term, right, np.ones(len(right), bool))
    if wrong is not None:
        yield Candidate(term, wrong, price, False)
    plain = term.paths and target.likeness(term) and term.cost <= _PLAIN + 4
    if wrong != 0 and plain and _wrong(target, term, right, ~term.nulls) == 0:
        # If few rows are left out, they are those whose parent is gone.
        yield Candidate(term, 0, price + (25 if wrong is None else 10), True)


def _may_follow(target: Target, term: Term) -> bool:
    if term.cost > _MOST_COST or len(term.paths) > _MOST_PATHS:
        return False
    if target.says(_STAMPS) and all(path.single for path in term.paths):
        return False  # rows that are saved together are stamped together
    if target.is_flag and (is_a_setting(target.column.name) or target.says(PERMISSIONS)):
        return bool(term.paths and target.likeness(term))
    if term.in_document:
        return True
    if target.sample.key and not target.sample.can_write(target.column) and not term.column:
        return False  # a part of a key is at most a copy
    named = target.likeness(term) or target.looks_derived
    if not term.paths:
        if term.column:  # most that are equal today are a snapshot, or a default
            return target.says(_REPEATED) and target.kind not in TIMES and not target.is_flag
        # Columns of one row go together for many reasons, so the name has to speak for it.
        return bool(named or target.sounds_made_up)
    few = target.is_few and (target.kind != "number" or len(target.term.counts) < 5)
    if named or not (few or target.term.is_id):
        return True
    return not target.term.is_id and term.cost <= (20 if target.sounds_made_up else 13)


def _wrong(target: Target, term: Term, right: Mask, rows: Mask) -> float | None:
    """The share of the telling rows in which it is wrong, if it is convincing."""
    wrong, hits = (rows & ~right).sum(), rows & right & target.telling
    share = float(wrong / max(wrong + hits.sum(), 1))
    lenient = (target.may_have_drifted and term.cost < 30 and len(term.paths) < 3) or (
        term.in_document and not target.is_few
    )
    if (
        share > (_MOST_WRONG_IF_NAMED if lenient else _MOST_WRONG)
        or hits.sum() < 3
        or len(right) < 10
    ):
        return None
    bits = target.surprise[rows & right & _independent(target, term)].sum()
    if not term.paths or not target.is_few:
        bits = min(bits, target.surprise[hits].sum() + hits.sum())
    bits -= wrong * (2 + math.log2(rows.sum() / max(wrong, 1)))
    needed = term.cost + max(0, term.cost - _PLAIN) / 2 + _BITS[min(target.likeness(term), 3)]
    return share if bits >= needed else None


def _independent(target: Target, term: Term) -> Mask:
    """Rows that get their value from one parent are one piece of evidence."""
    from_parents = bool(term.paths) and all(not p.down or p.sideways for p in term.paths)
    links = {column for path in term.paths for column in path.columns}
    own = {column for sample, column in term.reads if sample is target.sample}
    if not from_parents or own - links - {target.column}:
        return np.ones(len(term.values), bool)
    keys = list(
        zip(*(target.beside[c].values.tolist() for c in links if c in target.beside), strict=True)
    )
    first = np.zeros(len(term.values), bool)
    first[list({str(key): n for n, key in enumerate(keys)}.values())] = True
    return first


async def confirmed(
    subject: Subject,
    target: Target,
    candidates: Sequence[Candidate],
    walk_of: Callable[[Path], Walk],
) -> list[Found]:
    """Those that hold on the whole sample. One that reads the same columns as a better is left."""
    found: list[Found] = []
    for candidate in candidates:
        if any(not each.differed and each.reads <= candidate.term.reads for each in found):
            continue
        try:
            if value := await _tested(subject, target, candidate, walk_of):
                found.append(value)
        except Unreadable as error:
            subject.skip(f"a formula for {target.column.quoted}", error)
    return found


async def _tested(
    subject: Subject, target: Target, candidate: Candidate, walk_of: Callable[[Path], Walk]
) -> Found | None:
    sample, column, term = target.sample, target.column, candidate.term
    rows, scanned = sample.rows, 3
    walks = [walk_of(path) for path in term.paths]
    for walk in walks:
        scanned += sum(hop.sample.size for hop in walk.path.hops if not hop.indexed)
    rows = rows[: _MOST_READ // scanned]
    for walk in walks:
        rows = rows[: max(len(target.values), int(_MOST_READ / 20 / walk.path.reach))]
        await walk.count(rows)
        rows = walk.within(rows)
    formula = _formula(target, term)
    values = (fetching(sql, target.kind, _LONGEST) for sql in (target.term.sql, f"({formula})"))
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
    whole = Target(sample, column, Term("", target.kind, stored, is_id=target.term.is_id), {})
    if is_whole(column):
        given = np.round(given)
    right, known = whole.matches(given), ~Term("", target.kind, given).nulls
    about = known if candidate.partial else np.ones(len(right), bool)
    wrong, agreed = int((about & ~right).sum()), int((right & known).sum())
    share = wrong / max(wrong + (about & right & whole.telling).sum(), 1)
    if share > max(_MOST_WRONG, min(2 * candidate.wrong + 0.05 * target.may_have_drifted, 0.4)):
        return None
    chosen = names_a_person(sample, column, subject.links) and not target.looks_derived
    if chosen and not term.in_document and (wrong or agreed < OVERWHELMING):
        return None
    return Found(
        sample,
        column,
        formula,
        agreed,
        wrong,
        int(about.sum()),
        wrong / max(int(about.sum()), 1),
        term.reads,
        doubts=[_DOUBT],
        where=f"({formula}) is not null" if candidate.partial else None,
        price=candidate.rank[0] - list(sample.table.columns).index(column.name) / 100,
    )


def _formula(target: Target, term: Term) -> str:
    column = target.column
    if target.kind in ("text", "json", "array") and (column.category != "S" or column.is_array):
        if not (term.column and term.column.type == column.type):
            return f"{term.operand}::{column.type}"
    elif target.kind == "text" and term.text != term.operand:
        return term.text
    subquery = not term.loose and term.sql.startswith("(select ") and term.sql.endswith(")")
    return term.sql[1:-1] if subquery else term.sql
