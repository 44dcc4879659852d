"""A formula over a row's own columns with what it gave, and what the names say for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from scanner.discover.names import REMAINDERS, words
from scanner.discover.sample import Row
from scanner.discover.shapes.expression import Expression, Family
from scanner.discover.shapes.fit import Fit
from scanner.plan.tables import Column

_FILLER = {"is", "has", "at", "on", "id", "count", "date", "time", "by", "of"}
# Inputs are called so too.
_WEAK_WORDS = dict.fromkeys(("rate", "amount", "score", "due", "tax", "vat", "discount"), 1)
_WEAK_WORDS["net"] = 2

_ENDS = ({"start", "end"}, {"begin", "end"}, {"out", "in"}, {"from", "to"})


@dataclass(frozen=True, eq=False)
class OwnFormula:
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
