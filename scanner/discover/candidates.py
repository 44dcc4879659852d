"""Columns that may refer to something, and the unique keys that they may refer to."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

from scanner.discover import naming
from scanner.discover.links import Link, Tag
from scanner.discover.names import words
from scanner.discover.naming import Naming
from scanner.discover.sample import Sample, is_whole, kind_of
from scanner.plan.tables import Column

Value = tuple[Any, ...]  # of one column or several
SENTINELS = (0, -1, "", "00000000-0000-0000-0000-000000000000")  # what may stand for "none"
FEWEST_VALUES = 5  # different ones, before the data can say anything
_TRIED = 40  # different values of a column, that are looked for in a key
_MOST_TYPES, _MOST_PARTS = 40, 4


def id_kind(column: Column) -> str | None:
    kind = kind_of(column)
    return kind if is_whole(column) or kind in ("text", "uuid") else None


@dataclass(frozen=True, eq=False)
class Side:
    """Some columns of a table: either end of a relation."""

    sample: Sample
    columns: tuple[Column, ...]
    tag: Tag = None

    @cached_property
    def rows(self) -> dict[int, Value]:
        """By their place in the sample: those that have the type, and no NULL."""
        values = self.sample.values
        rows = enumerate(zip(*(values.get(column, []) for column in self.columns), strict=False))
        if tag := self.tag:
            return {n: v for n, v in rows if None not in v and str(values[tag[0]][n]) == tag[1]}
        return {n: value for n, value in rows if None not in value}

    @cached_property
    def counts(self) -> Counter[Value]:
        return Counter(self.rows.values())

    @cached_property
    def ordered(self) -> list[Value]:
        return sorted(self._meant or self.counts)

    @cached_property
    def tried(self) -> list[Value]:
        return self._meant[:_TRIED]

    @cached_property
    def _meant(self) -> list[Value]:
        return [value for value in self.counts if len(value) > 1 or value[0] not in SENTINELS]

    @cached_property
    def indexed(self) -> bool:
        behind_tag = self.tag and self.sample.has_index(*self.columns, after=self.tag[0])
        return bool(behind_tag or self.sample.has_index(*self.columns))

    @cached_property
    def says_id(self) -> bool:
        return any(naming.says_id(column.name) for column in self.columns)

    @cached_property
    def unique(self) -> bool:
        return self.sample.is_unique(self.columns)

    @cached_property
    def is_main(self) -> bool:
        """Whether it is the table's primary key, or what stands for one."""
        return self.sample.key is not None and {*self.sample.key.columns} == {*self.columns}

    @cached_property
    def serial(self) -> bool:
        """Whether it holds numbers so close together that any other number may be among them."""
        if not (self.ordered and all(map(is_whole, self.columns))):
            return False
        room = 1
        for part in zip(*self.ordered, strict=True):
            middle = sorted(part)[len(part) // 10 : len(part) - len(part) // 10]
            room *= middle[-1] - middle[0] + 1
        return bool(room < 20 * self.sample.size)

    @cached_property
    def _firsts(self) -> list[Any]:
        return sorted(value[0] for value in self.tried)

    def may_hold(self, child: "Side") -> bool:
        """Of a key: whether the child's values are of about the right size."""
        values = child._firsts
        if is_whole(self.columns[0]):
            low, high = self.ordered[0][0], self.ordered[-1][0]
            slack = (high - low) // 10
            inside = bisect_right(values, high + slack) - bisect_left(values, low - slack)
        else:
            inside = sum(len(value) in self._lengths for value in values)
        return 2 * inside >= len(values)

    @cached_property
    def _lengths(self) -> range:
        lengths = [len(value[0]) for value in self.counts]
        return range(min(lengths), max(lengths) + 1)


@dataclass(eq=False)
class Candidate:
    child: Side
    key: Side
    naming: Naming
    contained: float = 0  # the share of the child's values that the key holds
    associated: bool = False  # something in the parent goes with its children

    def link(self, named: bool = True) -> Link:
        child, key = self.child, self.key
        return Link(child.sample, child.columns, key.sample, key.columns, False, child.tag, named)

    @cached_property
    def covered(self) -> float:
        """The share of the parent's keys that lie between the child's least and greatest value."""
        keys, values = self.key.ordered, self.child.ordered
        if not (keys and values):
            return 0
        return (bisect_right(keys, values[-1]) - bisect_left(keys, values[0])) / len(keys)


def keys_of(sample: Sample) -> list[Side]:
    keys = dict.fromkeys(
        tuple(sample.table.column(name) for name in index.columns if name)
        for index in sample.table.whole_keys
    )
    return [Side(sample, key) for key in keys if len(key) <= _MOST_PARTS and all(map(id_kind, key))]


def referring(sample: Sample, declared: set[str]) -> Iterator[Side]:
    """Each column that could hold ids, and again for each type if it may be polymorphic."""
    plain = [column.name for column in sample.values if id_kind(column) or column.category == "E"]
    for column in sample.values:
        if column.name in declared or not id_kind(column) or _is_own_id(sample, column):
            continue
        yield Side(sample, (column,))
        for other in map(sample.table.column, naming.types_of(column.name, plain)):
            types = sorted(str(value) for value in sample.counts[other] if value is not None)
            if len(types) <= _MOST_TYPES:
                yield from (Side(sample, (column,), (other, each)) for each in types)


def _is_own_id(sample: Sample, column: Column) -> bool:
    if not sample.is_unique((column,)):
        return False
    plain = words(column.name) == ("id",) and is_whole(column)
    own = naming.of_type("_".join(naming.stem(column.name)), sample.bare) >= Naming.LIKELY
    return plain or own or column.name in sample.stamped


def named(child: Side, key: Side) -> Naming:
    if child.tag:
        found = [naming.of_type(child.tag[1], key.sample.bare)]
    else:
        pairs = [*zip(child.columns, key.columns, strict=True)]
        if len(pairs) > 1:  # a part that both share, such as a tenant, says nothing
            pairs = [(a, b) for a, b in pairs if a.name != b.name] or pairs[-1:]
        found = [naming.of_column(a.name, child.sample, key.sample, b.name) for a, b in pairs]
    # `user_id` means a user's id, and not some other number that is unique among users.
    alike = "".join(words(child.columns[-1].name)).endswith("".join(words(key.columns[-1].name)))
    if key.is_main or alike or not is_whole(key.columns[-1]):
        return max(found)
    return min(max(found), Naming.HINT)


def matching(sample: Sample, key: Side) -> Iterator[tuple[Column, ...]]:
    """The columns that could refer to a key of several. Names must give all of them but one."""
    alike, others = [], []
    for part in key.columns:
        ending = words(part.name)
        kin = [column for column in sample.values if id_kind(column) == id_kind(part)]
        if ending == ("id",):
            ending = (*words(key.sample.bare)[-1:], "id")
        elif len(ending) > 1 and len({words(c.name)[:1] for c in key.columns}) == 1:
            ending = ending[1:]  # each has the table's prefix
        alike.append([c for c in kin if words(c.name)[-len(ending) :] == ending])
        others.append([c for c in kin if not naming.says_amount(c.name)])
    choices = [alike, *([*alike[:n], others[n], *alike[n + 1 :]] for n in range(len(alike)))]
    for columns in dict.fromkeys(each for choice in choices for each in product(*choice)):
        itself = sample is key.sample and {*columns} == {*key.columns}
        fresh = not any(_is_own_id(sample, column) for column in columns)
        if len({*columns}) == len(columns) and fresh and not itself:
            yield columns
