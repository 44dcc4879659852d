"""Formulas with cases: one term or constant for some rows, and another for the rest.

The first case is the test and the outcome that are right for the most rows. Then the next.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scanner.discover.compounds.conditions import Condition, Conditions
from scanner.discover.compounds.target import Target
from scanner.discover.compounds.terms import (
    TIMES,
    Mask,
    Term,
    Values,
    as_values,
    combined,
    constant,
)
from scanner.discover.names import is_a_stamp

_MOST_CASES, _MOST_CONSTANTS = 7, 12
_BLANKS: dict[tuple[str, object], str] = {("interval", 0): "'0'", ("array", "[]"): "'{}'"}
_DAY, _YEAR_2200 = 86400, 7.258e9
_EXCEPTION = 15  # bits
_STATES = {"status", "state", "stage"}
_LABELS, _NEAR = {"type", "kind", "status", "state", "namespace", "class", "role"}, 8
_MOST_WRONG = (0, 0.12)  # as a share of a case's rows: first with no drift, and then with some


class _Case(NamedTuple):
    test: Condition
    outcome: Term


def constants(target: Target) -> list[Term]:
    """NULL, and the values that many rows have."""
    counts = target.term.counts
    if target.kind in TIMES[:3]:  # only one that stands for "never", such as the start of 1970
        counts = Counter({at: times for at, times in counts.items() if not _DAY < at < _YEAR_2200})
    most = _MOST_CONSTANTS if target.is_few and not target.term.is_id else 1
    values = [value for value, times in counts.most_common(most) if times > 1 or target.is_few]
    # A state that is kept as an id has a default, as one that is kept as a word does.
    if (target.term.is_id and not target.says(_STATES)) or target.kind == "interval":
        values = [value for value in values if value in (0, -1, "")]
    if target.kind in ("json", "array"):
        values = [value for value in values if value in ("[]", "{}")]
    terms = []
    for value in [*values, *([None] if target.term.nulls.any() else [])]:
        held = as_values([value] * len(target.values), target.kind)
        sql = _BLANKS.get((target.kind, value)) or constant(value, target.kind)
        terms.append(Term(sql, target.kind, held, cost=1))
    return terms


def may_have_cases(target: Target, terms: Sequence[Term]) -> bool:
    """It holds a few values, or some terms give most of its rarer ones between them."""
    given = np.logical_or.reduce([~target.telling, *(target.matches(t.values) for t in terms)])
    if target.contested:
        return bool(given.all())
    return target.holds_labels or given[target.rare].mean() >= 0.8


def with_cases(
    target: Target, terms: Sequence[Term], conditions: Conditions, more: Sequence[Condition]
) -> Iterator[Term]:
    """`terms` are right in some rows, and the best come first. `more` are for this column alone."""
    terms = [term for term in terms if not _is_its_stamp(term)]
    outcomes = [*terms, *constants(target)]
    outcomes += [term.zeroed for term in terms[:3] if term.is_amount and term.nulls.any()]
    tests = [Condition("{0} is not null", (term,), ~term.nulls, 0, strict=False) for term in terms]
    tests += more
    usable = testable(target, conditions)
    passes = np.vstack([*(test.passes for test in tests), usable.passes])
    tests += usable.each
    costs = np.array([test.full_cost for test in tests])
    if not (outcomes and tests):
        return
    prices = costs[:, None] + np.array([outcome.cost for outcome in outcomes])
    for n, term in enumerate(terms):
        prices[n, n] = term.cost - 1  # which `coalesce` says
    right = np.array([target.matches(outcome.values) for outcome in outcomes])
    choosing = _Choosing(passes.astype(np.float32), right, prices, target.surprise + 0.3)
    for tolerance in _MOST_WRONG if target.may_have_drifted else _MOST_WRONG[:1]:
        if chosen := choosing.cases(tolerance):
            *first, (_, last) = chosen
            found = [_Case(tests[t], outcomes[o]) for t, o in first]
            if target.is_few or not any(_patches_one_value(case, outcomes[last]) for case in found):
                yield _written(target, found, outcomes[last])
            return


def _patches_one_value(case: _Case, otherwise: Term) -> bool:
    """As `when name = 'new' then 'old' else name` does for the children of a renamed parent."""
    fixed = not case.outcome.reads and case.outcome.sql not in ("null", "''", "0")
    return fixed and bool(case.test.value) and case.test.terms[0].reads == otherwise.reads


def testable(target: Target, conditions: Conditions) -> Conditions:
    return conditions.without(lambda term: not _may_test(target, term))


def _may_test(target: Target, term: Term) -> bool:
    """Another table's column has to have something of the name, or be a label or a count."""
    if not target.may_read(term) or _is_its_stamp(term):
        return False
    label = term.words & _LABELS or term.kind == "boolean" or term.aggregate == "count(*)"
    return bool(not term.paths or target.likeness(term) or (label and term.cost <= _NEAR))


def _is_its_stamp(term: Term) -> bool:
    """A row is stamped when its state is set, and again when anything else is."""
    return bool(term.column and not term.paths and is_a_stamp(term.column.name))


class _Choosing(NamedTuple):
    passes: Values  # by test and row
    right: Mask  # by outcome and row
    prices: Values  # by test and outcome
    worth: Values  # of each row

    def cases(self, tolerance: float) -> list[tuple[int, int]]:
        """Each as a test and an outcome. The last is for all rows that are left."""
        left, chosen = np.ones(len(self.worth), bool), list[tuple[int, int]]()
        while len(chosen) <= _MOST_CASES:
            right = self.right & left
            last = int(np.argmax(right.sum(axis=1)))
            if (left & ~right[last]).sum() <= tolerance * left.sum():
                return [*chosen, (-1, last)] if chosen else []
            columns = np.vstack([left, right, right * self.worth]).T.astype(np.float32)
            rows, hits, worth = np.split(self.passes @ columns, [1, 1 + len(right)], axis=1)
            gains = worth - 3 * (rows - hits) - self.prices / 4
            gains[(rows - hits > tolerance * hits) | (hits == 0)] = -np.inf
            test, outcome = divmod(int(np.argmax(gains)), len(right))
            # With many rows left, a case of a few is one of the many that fit by chance.
            if gains[test, outcome] == -np.inf or hits[test, outcome] < left.sum() / 10:
                break
            chosen.append((test, outcome))
            left &= self.passes[test] == 0
        return []


def _written(target: Target, cases: Sequence[_Case], otherwise: Term) -> Term:
    values = otherwise.values
    for test, outcome in reversed(cases):
        values = np.where(test.passes, outcome.values, values)
    outcomes = [*(case.outcome for case in cases), otherwise]
    tests = [case.test.term for case in cases]
    # A term is paid for once, however many cases test it.
    terms = {*outcomes, *(term for case in cases for term in case.test.terms)}
    cost = sum(term.cost for term in terms) + sum(2 + case.test.cost for case in cases)
    cost += _EXCEPTION * sum(_is_an_exception(target, each, outcomes) for each in outcomes)
    names = [outcome.sql for outcome in outcomes if not outcome.reads]
    loose = False
    sqls = [each.text if each.reads and each.kind == "text" else each.sql for each in outcomes]
    if all(case.test.terms == (case.outcome,) and not case.test.cost for case in cases):
        sql = f"coalesce({', '.join(sqls)})"
    elif target.is_flag and len(names) == len(outcomes) and "null" not in names:
        sql, loose = _logic(tests, [name in ("true", "1") for name in names]), True
        if target.kind == "number":
            sql, loose = f"({sql})::integer", False
    else:
        whens = (f"when {test.sql} then {sql}" for test, sql in zip(tests, sqls, strict=False))
        ending = "" if sqls[-1] == "null" else f" else {sqls[-1]}"
        sql = f"case {' '.join(whens)}{ending} end"
    return replace(combined(sql, target.kind, values, [*tests, *outcomes], loose=loose), cost=cost)


def _is_an_exception(target: Target, outcome: Term, outcomes: Sequence[Term]) -> bool:
    """Whether it only patches a row or two in which a term has drifted."""
    others = [target.matches(other.values) for other in outcomes if other is not outcome]
    alone = target.matches(outcome.values) & ~np.logical_or.reduce([*others, target.term.nulls])
    return 0 < alone.sum() < 3 and any(other.reads for other in outcomes if other is not outcome)


def _logic(tests: Sequence[Term], outcomes: Sequence[bool]) -> str:
    """A flag's cases, with `and` and `or`."""
    test = tests[0]
    if test.nulls.any():
        sql = f"{test.operand} is {'' if outcomes[0] else 'not '}true"
    else:
        sql = test.sql if outcomes[0] else _negated(test)
    if not tests[1:]:
        return sql
    rest = _logic(tests[1:], outcomes[1:])
    mixed = tests[2:] and outcomes[1] != outcomes[0]
    return f"{sql} {'or' if outcomes[0] else 'and'} {f'({rest})' if mixed else rest}"


def _negated(test: Term) -> str:
    if test.sql.startswith("not "):
        return test.sql.removeprefix("not ")
    for one, other in ((" is null", " is not null"), (" is not null", " is null")):
        if test.sql.endswith(one):
            return test.sql.removesuffix(one) + other
    return f"not {test.operand}"
