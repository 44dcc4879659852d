"""Values that follow from other columns of their own row."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from scanner.db.sql import literal
from scanner.discover.found import Found
from scanner.discover.sample import Sample, fetched, kind_of, stored
from scanner.discover.shapes.expression import Expression, Family
from scanner.discover.shapes.fit import Fit, sameness
from scanner.discover.shapes.lists import Rows
from scanner.discover.shapes.own_doubts import doubts_of_differences, doubts_of_direction
from scanner.discover.shapes.own_formula import OwnFormula
from scanner.discover.shapes.probes import screen
from scanner.discover.shapes.subject import Subject, computed
from scanner.plan.tables import Column

_MOST_IN_A_STATEMENT = 300  # formulas
_MOST_ALTERNATIVES = 3
_NEARLY_ALL, _FEWEST_EVEN = 0.97, 30


async def own_columns(subject: Subject) -> list[Found]:
    sample, alias = subject.sample, subject.sample.table.alias
    guesses = [(column, each) for column in subject.targets for each in screen(subject, column)]
    candidates: list[OwnFormula] = []
    rows_of: dict[OwnFormula, Rows] = {}
    for first in range(0, len(guesses), _MOST_IN_A_STATEMENT):
        some = guesses[first : first + _MOST_IN_A_STATEMENT]
        values = [stored(alias, column) for column in subject.varied]
        values += [fetched(each.sql, kind_of(column), False) for column, each in some]
        assert sample.key  # or no column would be a target
        keys = [column.text() for column in sample.key.columns]
        if not (records := await computed(subject.reader, sample, [*keys, *values])):
            return []
        answers = list(zip(*records, strict=True))[len(keys) :]
        read = [tuple(record[: len(keys)]) for record in records]
        rows: Rows = dict(zip(subject.varied, answers, strict=False))
        for (column, each), expected in zip(some, answers[len(rows) :], strict=True):
            candidate = replace(_with_default(column, each, rows[column], expected), rows=read)
            if _convinces(candidate, rows):
                candidates.append(candidate)
                rows_of[candidate] = rows
    chosen, found = _choose(sample, candidates), []
    claimed = {candidate.column for candidate in chosen}
    for candidate in chosen:
        # A column that is itself derived explains nothing that its own inputs do not.
        derived = claimed - {candidate.column, *candidate.expression.reads}
        rows = {c: held for c, held in rows_of[candidate].items() if c not in derived}
        rivals = [
            each
            for each in candidates
            if derived.isdisjoint(each.expression.reads) or each.expression.family is Family.JOINED
        ]
        found.append(_found(sample, candidate, rivals, rows))
    return found


def _with_default(
    column: Column, expression: Expression, held: Sequence[Any], expected: Sequence[Any]
) -> OwnFormula:
    """The data says what the column holds where the formula gives NULL, as for a divisor of 0."""
    there = Counter(value for value, given in zip(held, expected, strict=True) if given is None)
    default, times = there.most_common(1)[0] if there else (None, 0)
    formula = expression.sql
    if default in (0, 1, 100, "") and 2 * times >= there.total():
        constant = str(default).lower().removesuffix(".0") if default != "" else literal("")
        formula = f"coalesce({formula}, {constant})"
        expected = [default if given is None else given for given in expected]
    return OwnFormula(column, expression, formula, Fit(column, held, expected))


def _convinces(candidate: OwnFormula, rows: Rows) -> bool:
    """Each column that it reads must be seen to matter, or two columns are merely equal."""
    fit, expression = candidate.fit, candidate.expression
    if not fit.convincing:
        return False
    # Columns that only go together often fit a flag, or the greater of two, in most rows.
    loose = expression.family in (Family.FLAG, Family.PICK, Family.CALENDAR) and not candidate.named
    if loose and fit.drifted > 1 - _NEARLY_ALL:
        return False
    if expression.family.reversible and candidate.named < 2 and _is_nearly_a_copy(fit, rows):
        return False
    if expression.family is Family.RATIO and _always_comes_out_even(candidate, rows):
        return False
    same = sameness(candidate.column)
    for column in (column for column in expression.reads if column in rows):
        values, usual = rows[column], Counter(rows[column]).most_common(1)[0][0]
        if not fit.holds_in([n for n, value in enumerate(values) if value != usual]):
            return False
        if kind_of(column) == kind_of(candidate.column):
            pairs = enumerate(zip(values, fit.expected, strict=True))
            if not fit.holds_in([n for n, (v, e) in pairs if e is not None and not same(v, e)]):
                return False
    return True


def _always_comes_out_even(ratio: OwnFormula, rows: Rows) -> bool:
    """Then what it divides was multiplied, as a line's price is."""
    parts = zip(ratio.fit.stored, *(rows[column] for column in ratio.expression.reads), strict=True)
    telling = [(held, a, b) for held, a, b in parts if held and a and b and b != 1]
    factor = 100 if "100 * " in ratio.expression.template else 1
    even = sum(math.isclose(held * b, factor * a) for held, a, b in telling)
    return even > _NEARLY_ALL * len(telling) and len(telling) >= _FEWEST_EVEN


def _is_nearly_a_copy(fit: Fit, rows: Rows) -> bool:
    """With a = b + c, whatever is mostly equal to b fits a - c."""
    telling = [n for n, agrees in enumerate(fit.agrees) if agrees and fit.stored[n]]
    others = (held for column, held in rows.items() if column != fit.column)
    return any(
        sum(held[n] == fit.stored[n] for n in telling) > _NEARLY_ALL * len(telling)
        for held in others
    )


def _choose(sample: Sample, candidates: Sequence[OwnFormula]) -> list[OwnFormula]:
    """One for a column, and none that leads back to itself: names decide, then column order."""
    order = list(sample.table.columns)
    kept: dict[Column, OwnFormula] = {}

    def beaten(one: OwnFormula) -> bool:
        return any(
            other.column == one.column
            and _may_replace(other, one)
            and len(other.fit.wrong) < len(one.fit.wrong) - _margin(one, other)
            for other in candidates
        )

    def leads_to(column: Column, start: OwnFormula) -> bool:
        reads = start.expression.reads
        return column in reads or any(leads_to(column, kept[c]) for c in reads if c in kept)

    def weakness(each: OwnFormula) -> tuple[float, ...]:
        return -each.named, each.expression.cost, -order.index(each.column.name)

    for each in sorted((c for c in candidates if not beaten(c)), key=weakness):
        if each.column not in kept and not leads_to(each.column, each):
            kept[each.column] = each
    return list(kept.values())


def _may_replace(other: OwnFormula, one: OwnFormula) -> bool:
    """A difference or a ratio may only be another column's formula, turned round."""
    if {*other.expression.reads} >= {*one.expression.reads}:
        return True
    family = other.expression.family
    turned = family in (Family.DIFFERENCE, Family.RATIO) and family is not one.expression.family
    return other.named >= one.named and not turned


def _margin(simpler: OwnFormula, other: OwnFormula) -> float:
    """The rows that a rival may gain by luck. A drifted flag fits one of many rivals."""
    return 2 * len(other.fit.wrong) ** 0.5 if simpler.expression.family is Family.FLAG else 0


def _found(sample: Sample, chosen: OwnFormula, every: Sequence[OwnFormula], rows: Rows) -> Found:
    fit, expression = chosen.fit, chosen.expression
    equal = [
        other
        for other in every
        if other.column == chosen.column
        and other is not chosen
        and other.fit.wrong == fit.wrong
        and other.named >= chosen.named
        and other.expression.cost <= expression.cost + 0.3
    ]
    doubts = [*doubts_of_direction(chosen, every), *doubts_of_differences(chosen, rows)]
    if any(not sample.whole or other.expression.reads != expression.reads for other in equal):
        doubts.append("another formula fits the sample as well")
    return Found(
        sample,
        chosen.column,
        chosen.formula,
        fit.agreed,
        len(fit.wrong),
        len(fit.stored),
        fit.drifted,
        frozenset((sample, column) for column in expression.reads),
        [other.formula for other in equal[:_MOST_ALTERNATIVES]],
        doubts,
        _seen_cases(sample, chosen),
        price=_price(chosen) if doubts else None,
        wrong=frozenset(chosen.rows[n] for n in fit.wrong),
    )


def _price(chosen: OwnFormula) -> float | None:
    """On the scale of compound formulas, one of which may be this one turned round."""
    family = chosen.expression.family
    cut_down = family is Family.PART or (family is Family.SLUG and not chosen.named)
    if not (family.reversible or cut_down):
        return None
    cost = 8 + chosen.expression.cost + 20 * cut_down
    return cost - 3 * chosen.named + 12 * bool(chosen.fit.wrong)


def _seen_cases(sample: Sample, chosen: OwnFormula) -> str | None:
    """It says nothing of a NULL, a divisor of 0 or a prefix that the sample lacks."""
    expression = chosen.expression
    if expression.family is Family.LABEL and not sample.whole:
        return f"({expression.sql}) is not null"
    if sample.whole or chosen.formula != expression.sql or not expression.strict:
        return None
    return None if None in chosen.fit.expected else _not_null(expression)


def _not_null(expression: Expression) -> str | None:
    tests = [f"{column.quoted} is not null" for column in expression.reads if not column.not_null]
    if expression.family is Family.RATIO:
        tests.append(f"{expression.reads[1].quoted} <> 0")
    return " and ".join(tests) or None
