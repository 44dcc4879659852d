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
from scanner.discover.compounds.terms import TIMES, Term, as_values, combined, constant

_MOST_CASES, _MOST_CONSTANTS = 7, 12
_MOST_WRONG = (0, 0.12)  # as a share of a case's rows: first with no drift, and then with some


class _Case(NamedTuple):
    test: Condition
    outcome: Term


def constants(target: Target) -> list[Term]:
    """NULL, and the values that many rows have."""
    counts: Counter[object] = Counter()
    if target.kind not in TIMES[:3]:
        counts = target.term.counts
    most = _MOST_CONSTANTS if target.is_few and not target.term.is_id else 1
    values = [value for value, times in counts.most_common(most) if times > 1 or target.is_few]
    if target.term.is_id or target.kind == "interval":
        values = [value for value in values if value in (0, -1, "")]
    terms = []
    for value in [*values, *([None] if target.term.nulls.any() else [])]:
        held = as_values([value] * len(target.values), target.kind)
        sql = "'0'" if target.kind == "interval" and value == 0 else constant(value, target.kind)
        terms.append(Term(sql, target.kind, held, cost=1))
    return terms


def with_cases(target: Target, terms: Sequence[Term], conditions: Conditions) -> Iterator[Term]:
    """`terms` are right in some rows, and the best come first."""
    outcomes = [*constants(target), *terms]
    usable = [n for n, test in enumerate(conditions.each) if all(map(target.may_read, test.terms))]
    tests = [Condition("{0} is not null", (term,), ~term.nulls, 0, strict=False) for term in terms]
    passes = np.vstack([*(test.passes for test in tests), conditions.passes[usable]]) * 1.0
    tests += [conditions.each[n] for n in usable]
    if not (outcomes and tests):
        return
    right = np.array([target.matches(outcome.values) for outcome in outcomes])
    costs = np.array([test.cost + sum(term.cost for term in test.terms) for test in tests])
    prices = costs[:, None] + np.array([outcome.cost for outcome in outcomes])
    for n in range(len(terms)):
        prices[n, len(outcomes) - len(terms) + n] = terms[n].cost - 1  # which `coalesce` says
    for tolerance in _MOST_WRONG if target.looks_derived else _MOST_WRONG[:1]:
        left, cases = np.ones(len(target.values), bool), list[_Case]()
        while len(cases) <= _MOST_CASES:
            last = int(np.argmin((left & ~right).sum(axis=1)))
            if (left & ~right[last]).sum() <= tolerance * left.sum():
                if cases:
                    yield _written(target, cases, outcomes[last])
                    return
                break
            hits = passes @ (right & left).T
            misses = (passes @ left)[:, None] - hits
            worth = passes @ ((right & left) * (target.surprise + 0.3)).T
            gains = np.where(misses <= tolerance * hits, worth - 3 * misses - prices / 4, -np.inf)
            gains[hits == 0] = -np.inf
            test, outcome = np.unravel_index(np.argmax(gains), gains.shape)
            if gains[test, outcome] == -np.inf:
                break
            cases.append(_Case(tests[test], outcomes[outcome]))
            left &= ~tests[test].passes


def _written(target: Target, cases: Sequence[_Case], otherwise: Term) -> Term:
    values = otherwise.values
    for test, outcome in reversed(cases):
        values = np.where(test.passes, outcome.values, values)
    outcomes = [*(case.outcome for case in cases), otherwise]
    tests = [case.test.term for case in cases]
    # A term is paid for once, however many cases test it.
    terms = {*outcomes, *(term for case in cases for term in case.test.terms)}
    cost = sum(term.cost for term in terms) + sum(2 + case.test.cost for case in cases)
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


def either_end(target: Target, terms: Sequence[Term]) -> Iterator[Term]:
    """The greater or the lesser of two."""
    ordered = [term for term in terms if term.is_amount or term.kind in TIMES]
    for n, one in enumerate(ordered):
        for other in ordered[:n]:
            for name, choose in (("greatest", np.fmax), ("least", np.fmin)):
                sql, values = f"{name}({other.sql}, {one.sql})", choose(one.values, other.values)
                yield combined(sql, target.kind, values, [other, one], 2, loose=False)
