"""Values that follow from other columns of their own row."""

import math
import operator
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any

from scanner.db.sql import literal
from scanner.discover.found import Found
from scanner.discover.names import REMAINDERS, looks_derived, says_result, words
from scanner.discover.patterns import goes_with, telling_column
from scanner.discover.sample import (
    LONGEST_TEXT,
    Row,
    Sample,
    fetched,
    is_whole,
    kind_of,
    stored,
    unit,
)
from scanner.discover.shapes.expression import UNKNOWN, Expression, Family
from scanner.discover.shapes.expressions import expressions
from scanner.discover.shapes.fit import FEWEST_TELLING, Fit, sameness
from scanner.discover.shapes.lists import Rows
from scanner.discover.shapes.subject import Subject, computed
from scanner.plan.tables import Column

_FIRST_PROBES, _PROBES, _PROBES_OF_A_FLAG = 9, 24, 150  # rows, for the look in memory
_MOST_TESTED, _MOST_IN_A_STATEMENT = 10, 300  # formulas: of one column, and of all
_MOST_ALTERNATIVES = 3
_NEARLY_ALL, _FEWEST_EVEN = 0.97, 30
_FILLER = {"is", "has", "at", "on", "id", "count", "date", "time", "by", "of"}
# Inputs are called so too.
_WEAK_WORDS = dict.fromkeys(("rate", "amount", "score", "due", "tax", "vat", "discount"), 1)
_WEAK_WORDS["net"] = 2

_ENDS = ({"start", "end"}, {"begin", "end"}, {"out", "in"}, {"from", "to"})


@dataclass(frozen=True, eq=False)
class _Candidate:
    column: Column
    expression: Expression
    formula: str
    fit: Fit
    rows: Sequence[Row] = ()  # those of the fit

    @cached_property
    def named(self) -> int:
        """How clearly the column's name says that it holds this: 0 if not at all."""
        ours, expression = set(words(self.column.name)), self.expression
        if expression.family in (Family.FLAG, Family.DATE):
            theirs = [*expression.words, *(w for c in expression.reads for w in words(c.name))]
            if any(a[:5] == b[:5] for a in ours - _FILLER - self._prefix for b in theirs):
                return 3
        if expression.family is Family.CALENDAR:
            return 3 * self.column.name.lower().endswith(expression.words)
        clear = 4 if expression.family in (Family.DIFFERENCE, Family.RATIO) else 3
        said = ours.intersection(expression.family.value.split())
        if expression.family is Family.DIFFERENCE and not said:
            theirs = [word for column in expression.reads for word in words(column.name)]
            return int(bool(ours & REMAINDERS) or any(pair <= {*theirs} for pair in _ENDS))
        clarity = max((_WEAK_WORDS.get(word, clear) for word in said), default=0)
        clarity += bool(said.intersection(expression.words))
        return min(clarity, 2) if self.adds_a_remainder else clarity

    @property
    def adds_a_remainder(self) -> bool:
        """A `total` is `paid + due` if `due` is what is left of it, too."""
        names = (word for column in self.expression.reads for word in words(column.name))
        return self.expression.family is Family.SUM and not REMAINDERS.isdisjoint(names)

    @property
    def _prefix(self) -> set[str]:
        """A short first word that it shares with what it reads, as all of a table's may."""
        firsts = {word for c in (self.column, *self.expression.reads) for word in words(c.name)[:1]}
        return firsts if len(firsts) == 1 and len(min(firsts)) <= 3 else set()


async def own_columns(subject: Subject) -> list[Found]:
    sample, alias = subject.sample, subject.sample.table.alias
    guesses = [(column, each) for column in subject.targets for each in _screen(subject, column)]
    candidates: list[_Candidate] = []
    rows_of: dict[_Candidate, Rows] = {}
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
        rivals = [c for c in candidates if derived.isdisjoint(c.expression.reads)]
        found.append(_found(sample, candidate, rivals, rows))
    return found


def _screen(subject: Subject, column: Column) -> list[Expression]:
    """The formulas that give the column's value in enough of a few rows."""
    sample = subject.sample
    held, usual = sample.values[column], sample.commonest(column)
    rarer = [n for n, value in enumerate(held) if value is not None and value != usual]
    commoner = [n for n, value in enumerate(held) if value == usual]
    if len(rarer) < FEWEST_TELLING:
        return []
    first, telling, plain, *wider = (
        _Probes(sample, column, rows)
        for rows in (
            rarer[:_FIRST_PROBES],
            rarer[:_PROBES],
            commoner[:_PROBES],
            rarer[:_PROBES_OF_A_FLAG],
            commoner[:_PROBES_OF_A_FLAG],
        )
    )
    scored = []
    for each in expressions(subject, column, telling.rows):
        if each.family is not Family.FLAG and not first.share(each):
            continue
        if (share := telling.share(each)) < 1 / 3:
            continue
        share += plain.share(each)
        # Any flag fits half of the rows by chance, so it takes more of them to rule one out.
        if each.family is Family.FLAG and (
            share < 1.04 or (share := sum(probes.share(each) for probes in wider)) < 1.14
        ):
            continue
        if each.family is not Family.FLAG and wider[0].share(each) < 0.45:
            continue
        scored.append((share, each))
    scored.sort(key=lambda pair: (-pair[0], pair[1].cost))
    return [each for _, each in scored[:_MOST_TESTED]]


class _Probes:
    """A few rows of the sample, on which formulas are tried in memory."""

    def __init__(self, sample: Sample, column: Column, rows: Sequence[int]) -> None:
        self.rows, self._sample, self._same = rows, sample, sameness(column)
        self._taken: dict[str, list[Any]] = {}
        self._held = self._values(column)

    def _values(self, column: Column) -> list[Any]:
        if column.name not in self._taken:
            values = self._sample.values.get(column)  # a sample holds no arrays
            self._taken[column.name] = [values[n] if values else UNKNOWN for n in self.rows]
        return self._taken[column.name]

    def share(self, expression: Expression) -> float:
        """Of the rows in which it gives what the column holds, or may."""
        sources, hits = [self._values(column) for column in expression.reads], 0
        nulls = expression.strict and any(None in values for values in sources)
        if expression.family is Family.FLAG and not nulls:
            hits = sum(map(operator.eq, self._held, map(expression.compute, *sources)))
            return hits / len(self.rows)
        for held, values in zip(self._held, zip(*sources, strict=True), strict=True):
            if nulls and None in values:
                hits += expression.family is Family.FLAG and not held
                continue
            try:
                given = expression.compute(*values)
            except (ArithmeticError, ValueError):  # a divisor of 0, or NaN
                continue
            if expression.family is Family.CASE and held and not held.isascii():
                hits += held.casefold() == given.casefold()  # the rest is up to the collation
            elif given is not UNKNOWN:
                hits += self._same(held, given)
            else:
                hits += expression.family is not Family.LENGTH or (held or 0) >= LONGEST_TEXT
        return hits / len(self.rows)


def _with_default(
    column: Column, expression: Expression, held: Sequence[Any], expected: Sequence[Any]
) -> _Candidate:
    """The data says what the column holds where the formula gives NULL, as for a divisor of 0."""
    there = Counter(value for value, given in zip(held, expected, strict=True) if given is None)
    default, times = there.most_common(1)[0] if there else (None, 0)
    formula = expression.sql
    if default in (0, 1, 100, "") and 2 * times >= there.total():
        constant = str(default).lower().removesuffix(".0") if default != "" else literal("")
        formula = f"coalesce({formula}, {constant})"
        expected = [default if given is None else given for given in expected]
    return _Candidate(column, expression, formula, Fit(column, held, expected))


def _convinces(candidate: _Candidate, rows: Rows) -> bool:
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


def _always_comes_out_even(ratio: _Candidate, rows: Rows) -> bool:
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


def _choose(sample: Sample, candidates: Sequence[_Candidate]) -> list[_Candidate]:
    """One for a column, and none that leads back to itself: names decide, then column order."""
    order = list(sample.table.columns)
    kept: dict[Column, _Candidate] = {}

    def beaten(one: _Candidate) -> bool:
        return any(
            other.column == one.column
            and _may_replace(other, one)
            and len(other.fit.wrong) < len(one.fit.wrong) - _margin(one, other)
            for other in candidates
        )

    def leads_to(column: Column, start: _Candidate) -> bool:
        reads = start.expression.reads
        return column in reads or any(leads_to(column, kept[c]) for c in reads if c in kept)

    def weakness(each: _Candidate) -> tuple[float, ...]:
        return -each.named, each.expression.cost, -order.index(each.column.name)

    for each in sorted((c for c in candidates if not beaten(c)), key=weakness):
        if each.column not in kept and not leads_to(each.column, each):
            kept[each.column] = each
    return list(kept.values())


def _may_replace(other: _Candidate, one: _Candidate) -> bool:
    """A difference or a ratio may only be another column's formula, turned round."""
    if {*other.expression.reads} >= {*one.expression.reads}:
        return True
    family = other.expression.family
    turned = family in (Family.DIFFERENCE, Family.RATIO) and family is not one.expression.family
    return other.named >= one.named and not turned


def _margin(simpler: _Candidate, other: _Candidate) -> float:
    """The rows that a rival may gain by luck. A drifted flag fits one of many rivals."""
    return 2 * len(other.fit.wrong) ** 0.5 if simpler.expression.family is Family.FLAG else 0


def _found(sample: Sample, chosen: _Candidate, every: Sequence[_Candidate], rows: Rows) -> Found:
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
    doubts = [*_doubts_of_direction(chosen, every), *_doubts_of_differences(chosen, rows)]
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


def _price(chosen: _Candidate) -> float | None:
    """On the scale of compound formulas, one of which may be this one turned round."""
    family = chosen.expression.family
    cut_down = family is Family.PART or (family is Family.SLUG and not chosen.named)
    if not (family.reversible or cut_down):
        return None
    cost = 8 + chosen.expression.cost + 20 * cut_down
    return cost - 3 * chosen.named + 12 * bool(chosen.fit.wrong)


def _seen_cases(sample: Sample, chosen: _Candidate) -> str | None:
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


def _doubts_of_direction(chosen: _Candidate, every: Sequence[_Candidate]) -> Iterator[str]:
    family, reads = chosen.expression.family, chosen.expression.reads
    if family.reversible:
        columns = {chosen.column, *reads}
        rivals = [c for c in every if c.column in reads and {*c.expression.reads} < columns]
        turned = chosen.adds_a_remainder or any(says_result(column.name) for column in reads[-1:])
        if chosen.named < 2 or turned or any(rival.named >= 2 for rival in rivals):
            names = ", ".join(column.quoted for column in reads)
            yield f"the data cannot say whether it follows from {names}, or one of them from it"
    elif family is Family.SLUG:
        yield "a slug is often kept when its text changes, so that links go on working"
    elif family is Family.MARKUP:
        yield "the application may clean up more than tags, such as entities or spaces"
    elif family is Family.LABEL:
        yield "its cases are those in the sample, and there may be more"
    elif not chosen.named:
        yield "its name does not say so, and the columns may merely go together"
    elif family is Family.FLAG and not _says_more(chosen):
        yield f"{reads[0].quoted} may as well be set when it is"
    elif family is Family.FLAG and reads[1:]:
        yield "one of many comparisons of two columns may fit by chance"


def _says_more(flag: _Candidate) -> bool:
    """An amount could not follow from the flag. A state or a reference might, and so might a time.

    `published_at` is often set because someone has set `published`. `is_paid` reads as an answer.
    """
    source = flag.expression.reads[0]
    if source.category == "D":
        return words(flag.column.name)[:1] in (("is",), ("has",))
    return kind_of(source) == "number" and flag.expression.strict


def _doubts_of_differences(chosen: _Candidate, rows: Rows) -> Iterator[str]:
    """Drift has no pattern. Differences that have one come from a rule that was not found."""
    fit, family = chosen.fit, chosen.expression.family
    pairs = [(fit.stored[n], fit.expected[n]) for n in fit.wrong]
    if not pairs:
        return
    others = {column: held for column, held in rows.items() if column != chosen.column}
    if column := telling_column(fit.agrees, others):
        yield goes_with(column.quoted)
    elif family is Family.FLAG and any(looks_derived(c.name) for c in chosen.expression.reads):
        yield "what it reads looks derived too, and may be what has drifted"
    elif family is Family.FLAG and len({expected for _, expected in pairs}) == 1:
        yield "it differs in one direction only, as a flag does that is also set by hand"
    elif family is Family.DATE and 2 * sum(_a_day_apart(*pair) for pair in pairs) > len(pairs):
        yield "most rows that differ are a day off, so its day may begin in another time zone"
    elif family is Family.CALENDAR and _may_be_shifted(chosen, rows):
        yield "most rows that differ would be right in another time zone"
    elif family is Family.JOINED:
        yield "some rows disagree, and someone may have entered a text of their own there"
    elif kind_of(chosen.column) == "text" and 2 * sum(map(_is_cut_down, pairs)) > len(pairs):
        yield "most rows that differ only lack some characters, which a rule may take out"
    elif family.reversible and len(pairs) > 2 and len({held for held, _ in pairs}) == 1:
        yield "the rows that differ hold one value, which may be a limit"
    elif _rounds(chosen):
        step = 1.5 * (unit(chosen.column) or 0.01)
        if 2 * sum(None not in p and abs(p[0] - p[1]) <= step for p in pairs) > len(pairs):
            yield "most rows that differ are off by a rounding"


def _rounds(chosen: _Candidate) -> bool:
    family, reads = chosen.expression.family, chosen.expression.reads
    return family is Family.RATIO or (family.reversible and not all(map(is_whole, reads)))


def _may_be_shifted(chosen: _Candidate, rows: Rows) -> bool:
    """Of a part of a time: whether the rows that differ hold that of some hours before or after."""
    (column,), fit, mended = chosen.expression.reads, chosen.fit, 0
    for n in fit.wrong if column.type != "date" else ():
        with suppress(ValueError, OverflowError):  # NULL or infinity
            moment = datetime.fromisoformat(str(rows[column][n]))
            near = (str(moment + timedelta(hours=hours)) for hours in range(-24, 25))
            mended += fit.stored[n] in map(chosen.expression.compute, near)
    return 2 * mended > len(fit.wrong)


def _is_cut_down(pair: tuple[str | None, str | None]) -> bool:
    held, characters = pair[0], iter(pair[1] or "")
    return bool(held) and all(character in characters for character in held or "")


def _a_day_apart(held: str | None, expected: str | None) -> bool:
    try:
        return abs((date.fromisoformat(str(held)) - date.fromisoformat(str(expected))).days) == 1
    except ValueError:  # NULL or infinity
        return False
