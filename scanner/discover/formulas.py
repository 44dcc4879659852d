"""A guess at a column's formula, and its SQL in both forms of a `[[derived]]` entry."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from scanner.discover.names import OF_ANY_TIME, is_a_cause, is_a_setting, is_a_total, words
from scanner.discover.paths import Path
from scanner.discover.sample import Sample, fetched
from scanner.discover.stems import stems, words_in_common
from scanner.plan.tables import Column

Read = tuple[Sample, Column]


class Around(NamedTuple):
    """SQL to put on both sides of other SQL."""

    before: str = ""
    after: str = ""

    def enclosing(self, sql: str) -> str:
        return f"{self.before}{sql}{self.after}"


_BARE = Around()
_ONE_OF_SEVERAL = {"last", "latest", "first", "current", "newest", "best", "top", "head"}
_OF_ANY_VALUE = {*OF_ANY_TIME, "value"}


class Tested(NamedTuple):
    """The aggregates that test a guess on one sampled row."""

    value: str
    passed: str  # how many of its children pass the filters
    telling: str  # whether those could tell the guess from a plain copy


@dataclass(frozen=True, eq=False)
class Filter:
    sql: str
    reads: Read
    words: tuple[str, ...]
    cost: float = 1
    is_one_sort: bool = False  # no row passes two such filters on one column


@dataclass(frozen=True, eq=False)
class Measure:
    """What is computed over the rows at the end of a path."""

    call: str  # an aggregate
    kind: str | None
    targets: Sequence[Column]  # the columns that could hold it
    words: tuple[str, ...]  # what such a column might be called
    cost: float  # the lower, the simpler
    reads: tuple[Read, ...] = ()
    around: Around = _BARE  # what encloses the call
    whole: bool = False
    # Whether these rows could have told it from a plain copy: a test, and the aggregates in it.
    telling: tuple[str, ...] = ("true",)
    # What it may be where there are no rows. The likeliest comes first.
    empties: tuple[object, ...] = (None,)
    counts: bool = False  # over no rows it gives 0 or false, and not NULL
    is_flag: bool = False  # it gives true or false, or 1 or 0 for those
    # If a subquery can stop at its first row: SQL before its FROM, and after its WHERE.
    direct: Around | None = None
    pointed: bool = False  # it is read from a child that the row points at, as by `last_post_id`
    real: bool = False  # it has only the precision of PostgreSQL's `real`
    # What it could be under any filter, which spares trying each: a number between two aggregates,
    # or one of the values of an expression.
    between: tuple[str, str] | None = None
    among: str | None = None

    def aggregate(self, condition: str = "") -> str:
        return self.around.enclosing(_only(self.call, condition))

    @cached_property
    def fetched(self) -> str:
        return fetched(self.aggregate(), self.kind, self.whole)

    @cached_property
    def bounds(self) -> str:
        if self.between:
            return f"array[{', '.join(self.between)}]::float8[]"
        return f"array_agg({fetched(self.among, self.kind, self.whole)})" if self.among else "null"

    def may_give(self, value: Any, bounds: list[Any], same: Callable[[Any, Any], bool]) -> bool:
        if not (self.between or self.among) or value in bounds:
            return True
        # Halves allow for a formula that rounds.
        if self.between and (bounds[0] or 0) - 0.5 <= value <= (bounds[1] or 0) + 0.5:
            return True
        return same is not operator.eq and any(same(value, b) for b in bounds if b is not None)


@dataclass(frozen=True)
class Guess:
    column: Column
    path: Path
    measure: Measure
    filters: tuple[Filter, ...] = ()
    empty: object = None  # what the column holds where there are no rows
    own_if_alone: bool = False  # it is a copy, but a row with no parent has a value of its own
    of_only_children: bool = False  # no sampled row has two that count
    pruned: bool = False  # it is a rollup's, and the rows of its oldest periods are gone

    @property
    def condition(self) -> str:
        return " and ".join(each.sql for each in self.filters)

    @cached_property
    def tested(self) -> Tested:
        measure, condition = self.measure, self.condition
        test, *calls = measure.telling
        return Tested(
            fetched(measure.aggregate(condition), measure.kind, measure.whole),
            _only("count(*)", condition),
            test.format(*(_only(call, condition) for call in calls)),
        )

    @property
    def where(self) -> str | None:
        """Not the periods whose rows are gone, nor a copy's orphans if there can be any.

        Nor the rows that name no parent, unless the sample has shown what those hold.
        """
        path = self.path
        if self.pruned:
            return path.still_summed
        nullable = [column for column in path.columns if not column.not_null]
        shown = [column for column in nullable if None in path.start.counts.get(column, ())]
        declared = all(hop.link.declared for hop in path.hops)
        if path.down or (declared and shown == nullable and not self.own_if_alone):
            return None
        alias = path.start.table.alias
        unset = [] if self.own_if_alone else [f"{alias}.{c.quoted} is null" for c in shown]
        return " or ".join([*unset, f"exists (select from {path.tables} where {path.joined})"])

    @property
    def otherwise(self) -> str:
        return "null" if self.empty is None else str(self.empty).lower()

    @cached_property
    def formula(self) -> str:
        """In the column form."""
        conditions = " and ".join(filter(None, (self.path.joined, self.condition)))
        rows = f"from {self.path.tables} where {conditions}"
        if not (direct := self.measure.direct):
            return f"select {self.aggregate()} {rows}"
        select = direct.enclosing(f" {rows}")
        return select if self._natural else self._or_empty(f"({select})")

    def aggregate(self, condition: str = "") -> str:
        """For the query form, which may compute several values under different conditions."""
        value = self.measure.aggregate(condition)
        return value if self._natural else self._or_empty(value)

    @property
    def _natural(self) -> bool:
        return (self.empty is not None) == self.measure.counts

    def _or_empty(self, value: str) -> str:
        if self.empty is None:
            return f"nullif({value}, {str(self.measure.empties[0]).lower()})"
        return f"coalesce({value}, {self.otherwise})"

    @cached_property
    def reads(self) -> frozenset[Read]:
        return self.path.reads.union(self.measure.reads, (each.reads for each in self.filters))

    @property
    def circular(self) -> bool:
        own = self.path.start, self.column
        # A copy of the parent's own column, in a tree, is no circle.
        handed_down = not self.path.down and self.measure.reads == (own,)
        if handed_down and not self.filters:
            return own in self.path.reads
        return own in self.reads

    def refined(self, conditions: Sequence[Filter]) -> list["Guess"]:
        """It with one more filter, for each of these that does not lead back to its column."""
        guesses = (replace(self, filters=(*self.filters, each)) for each in conditions)
        return [guess for guess in guesses if not guess.circular]

    @property
    def adds_up(self) -> bool:
        """Whether it is a count or a sum."""
        return not self.measure.is_flag and self.measure.call.startswith(("count(", "sum("))

    @property
    def may_outlive_children(self) -> bool:
        """Whether a row that has lost them all would show it. A flag only has two values."""
        return self.path.down and not self.measure.is_flag

    @property
    def picks_a_child(self) -> bool:
        """The least, the greatest, the first or the latest."""
        return self.path.down and self.measure.among is not None

    @property
    def is_of_a_time(self) -> bool:
        return self.column.category == "D" or self.column in self.path.start.epochs

    @property
    def is_a_copy(self) -> bool:
        return not self.path.down

    @property
    def is_a_plain_copy(self) -> bool:
        """Of a parent that several rows share."""
        first, *others = self.path.hops
        return not (first.down or first.link.one_to_one or others or self.measure.pointed)

    def may_be_one_family(self, with_one_value: int, rows: int) -> bool:
        """A change of a parent that was not handed down leaves all of its children wrong."""
        return self.is_a_plain_copy and 4 * with_one_value < rows

    @property
    def says_which_child(self) -> bool:
        """As `last_post_on` does, by way of `last_post_id`. An `email` may have changed since."""
        pointers = {word for column in self.path.columns for word in words(column.name)}
        return bool(_ONE_OF_SEVERAL & pointers & {*words(self.column.name)})

    @property
    def gives_an_id(self) -> bool:
        """Whether it is the id of the row that its path leads to."""
        last, measure = self.path.last.sample, self.measure
        return measure.among is not None and measure.reads[0] in ((last, c) for c in last.own_ids)

    @property
    def looks_up_an_id(self) -> bool:
        """As a `user_id` may be by a `username`, which more often follows from the id."""
        return self.gives_an_id and not self.path.down

    @property
    def repeats_itself(self) -> bool:
        """Whether a filter leaves out only the NULLs that its aggregate ignores anyway."""
        nulls = [each.reads for each in self.filters if each.sql.endswith(" is not null")]
        return not self.measure.direct and any(read in self.measure.reads for read in nulls)

    @property
    def backwards(self) -> bool:
        """Whether the names say that the two merely go together, which the data cannot tell.

        A pinned topic has a log entry that says so, and an order's largest payment is its total.
        """
        if self.measure.is_flag and self.path.down and self.filters:
            return is_a_cause(self.column.name, (w for each in self.filters for w in each.words))
        if self.measure.is_flag and not self.path.down:
            return not self.likeness and is_a_setting(self.measure.reads[0][1].name)
        extreme = self.measure.call.startswith(("min(", "max("))
        return extreme and is_a_total(self.column.name) and not self._accounted & self._own_words

    @property
    def _own_words(self) -> set[str]:
        return {*words(self.column.name)} - {"id", "at", "on"}

    @property
    def _accounted(self) -> set[str]:
        return {*self.measure.words}.union(*(words(c.name) for _, c in self.measure.reads))

    @cached_property
    def _words(self) -> frozenset[str]:
        ours = self._accounted.union(*(each.words for each in self.filters))
        for hop in self.path.hops:
            ours.update(words(hop.sample.bare)[-1:], *(words(c.name) for c in hop.link.columns))
        return frozenset(ours | self.path.described)

    @cached_property
    def _explained(self) -> set[str]:
        return stems(self._words)

    @cached_property
    def likeness(self) -> int:
        """How many words of the column's name the formula accounts for."""
        return words_in_common(frozenset(self._own_words), self._words)

    def is_said(self, condition: Filter) -> bool:
        """Whether it is one that goes without saying, as a NULL test does, or the name has it."""
        return not condition.is_one_sort or bool(stems(condition.words) & stems(self._own_words))

    @property
    def is_spelt_out(self) -> bool:
        """Whether it accounts for two words of the column's name, as for `fork` and `count`."""
        return self.likeness > 1

    @property
    def names_its_rows(self) -> bool:
        """Whether its name says what is counted or summed, beyond its own table and `count`."""
        own = self._own_words - {*self.measure.words, *words(self.path.start.bare)}
        return words_in_common(frozenset(own), self._words) > 0

    @property
    def is_qualified(self) -> bool:
        """Whether its name has the children's and says more, as `num_basket_additions` does."""
        own = stems(self._own_words) - stems(words(self.path.start.bare))
        return bool(own & stems(words(self.path.last.sample.bare)) and own - self._explained)

    @property
    def is_about_something_else(self) -> bool:
        """Whether its name says only the `last` of it, as `last_password_change` does of logins."""
        own = self._own_words - {*self.measure.words, *words(self.path.start.bare)} - _OF_ANY_VALUE
        return bool(own) and not stems(own) & self._explained

    @property
    def names_its_function(self) -> bool:
        """Whether the column's name says `count`, `last` or whatever else the formula does."""
        return not self._own_words.isdisjoint(self.measure.words)

    @property
    def rank(self) -> tuple[float, str]:
        """An order that leaves no tie, so that a database always gives the same output."""
        return self.unlikeliness, self.formula

    @cached_property
    def unlikeliness(self) -> float:
        """Among formulas that fit the same rows: the simpler, unless the name says otherwise."""
        guessed = sum((not hop.link.declared) + 6 * (not hop.link.named) for hop in self.path.hops)
        # A parent that only some rows have explains less than one that all have.
        narrow = 2.5 * self.measure.pointed + 3 * self.own_if_alone
        parts = self.measure.cost + narrow + sum(each.cost for each in self.filters)
        # A table that can hold a pair only once keeps a state. One that repeats it may log events.
        state = 0.2 if self.measure.counts and self.path.hops[0].pairs_once else 0
        # A row that is empty for want of a child follows from it, and not it from the row.
        parts -= 3 * self.of_only_children
        return parts + 2.5 * len(self.path.hops) + guessed / 4 - 1.1 * self.likeness - state


def _only(call: str, condition: str) -> str:
    return f"{call} filter (where {condition})" if condition else call
