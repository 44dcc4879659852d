"""Columns that may refer to something, and the unique keys that they may refer to."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any
from uuid import UUID

from scanner.discover import naming
from scanner.discover.links import SPELLINGS, Link, Tag
from scanner.discover.names import words
from scanner.discover.naming import Naming
from scanner.discover.passwords import holds_secrets
from scanner.discover.sample import Sample, is_whole, kind_of
from scanner.plan.tables import Column

Value = tuple[Any, ...]  # of one column or several
SENTINELS = (0, -1, "", "00000000-0000-0000-0000-000000000000")  # what may stand for "none"
FEWEST_VALUES = 5  # different ones, before the data can say anything
_TRIED = 40  # different values of a column, that are looked for in a key
_RANDOM = re.compile(r"(?=.*[0-9])[\w-]{12,}")
_FAR = 3000  # above any year
_BITS_OF_AN_ORPHAN = 4
_MOST_TYPES, _MOST_PARTS = 100, 4


def id_kind(column: Column) -> str | None:
    kind = kind_of(column)
    return kind if is_whole(column) or kind in ("text", "uuid") else None


@dataclass(frozen=True, eq=False)
class Side:
    """Some columns of a table: either end of a relation."""

    sample: Sample
    columns: tuple[Column, ...]
    tag: Tag = None
    spelt: str | None = None  # the kind of id that its one column holds as text
    labels: Sequence[str] = ()  # of a type that is the id of a row: the texts in that row

    @classmethod
    def child_of(cls, link: Link) -> "Side":
        ours, theirs = id_kind(link.columns[0]), id_kind(link.referenced[0])
        spelt = theirs if ours == "text" and theirs in SPELLINGS else None
        return cls(link.child, link.columns, link.tag, spelt)

    @cached_property
    def kind(self) -> str | None:
        return self.spelt or id_kind(self.columns[0])

    @cached_property
    def rows(self) -> dict[int, Value]:
        """By their place in the sample: those that have the type, and no NULL."""
        if not self.spelt:
            return self.held
        fits = re.compile(SPELLINGS[self.spelt]).fullmatch
        return {
            n: (int(text) if self.spelt == "number" else str(UUID(text)),)
            for n, (text,) in self.held.items()
            if fits(text)
        }

    @cached_property
    def held(self) -> dict[int, Value]:
        values = self.sample.values
        rows = enumerate(zip(*(values.get(column, []) for column in self.columns), strict=False))
        if self.tag:
            types, ours = values[self.tag[0]], self.tag[1]
            return {n: value for n, value in rows if str(types[n]) == ours and None not in value}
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
        """A column of nothing but 0 may mean a row 0, as the first user may be."""
        meant = [value for value in self.counts if len(value) > 1 or value[0] not in SENTINELS]
        only_zero = self.says_id and self.counts.keys() == {(0,)} and not self.tag
        return [(0,)] if only_zero else meant

    @cached_property
    def meaning(self) -> list[int]:
        """The places of the rows that hold no sentinel."""
        meant = {*self._meant}
        return [n for n, value in self.rows.items() if value in meant]

    @cached_property
    def is_telling(self) -> bool:
        """Whether it has values enough to tell a key by. One that was drawn at random will do."""
        return len(self.tried) >= FEWEST_VALUES or self.is_drawn

    @cached_property
    def is_drawn(self) -> bool:
        """Whether its values look like ids that were drawn at random."""
        return bool(self.tried) and all(
            _RANDOM.fullmatch(it)
            if isinstance(it, str)
            else (self.says_id or self.spelt) and it > _FAR
            for *_, it in self.tried
        )

    @cached_property
    def size(self) -> float:
        """About how many of the table's rows have a value."""
        return self.sample.size * len(self.rows) / max(len(self.sample.rows), 1)

    @cached_property
    def indexed(self) -> bool:
        behind_tag = self.tag and self.sample.has_index(*self.columns, after=self.tag[0])
        return bool(behind_tag or self.sample.has_index(*self.columns))

    @cached_property
    def says_id(self) -> bool:
        return any(naming.says_id(column.name) for column in self.columns)

    @cached_property
    def is_a_flag(self) -> bool:
        return self.counts.keys() == {(0,), (1,)} and not (self.says_id or self.indexed)

    @cached_property
    def unique(self) -> bool:
        return self.sample.is_unique(self.columns)

    @cached_property
    def is_main(self) -> bool:
        """Whether it is the table's primary key, or what stands for one."""
        if self.columns in [(column,) for column in self.sample.own_ids]:
            return True
        key = self.sample.key
        return {*key.columns} == {*self.columns} if key else self.unique

    @cached_property
    def serial(self) -> bool:
        """Whether it holds numbers so close together that any other number may be among them."""
        if not (self.ordered and all(map(is_whole, self.columns))):
            return False
        if not self.columns[1:] and self.ordered[0][0] > max(_FAR, 0.8 * self.ordered[-1][0]):
            return False  # they are close together, but far from where other numbers are
        room = 1
        for part in zip(*self.ordered, strict=True):
            middle = sorted(part)[len(part) // 10 : len(part) - len(part) // 10]
            room *= middle[-1] - middle[0] + 1
        return bool(room < 20 * self.sample.size)

    def density(self, near: Value) -> float:
        """Of a serial key: the share of the numbers near this one that it holds, or a bit more."""
        keys, sample = self.ordered, self.sample
        reach, place = 8 if sample.whole else 100, bisect_left(keys, near)
        some = keys[max(place - reach, 0) : place + reach]
        if not keys[0] <= near <= keys[-1] or not some[1:]:
            return 1
        share = (len(some) - 1) / (some[-1][0] - some[0][0]) * sample.size / len(sample.rows)
        return float(min(1, share * (1 if sample.whole else 1.25)))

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
    held: set[Value] = field(default_factory=set)  # those of the child's values
    beside: Sequence[Side] = ()  # other keys that hold the rest, where nothing says which is meant

    @cached_property
    def leads_to_itself(self) -> bool:
        """Whether most rows would be their own parent, through which any formula fits."""
        child, key = self.child, self.key
        if child.sample is not key.sample or "root" in naming.stem(child.columns[-1].name):
            return False
        return 2 * sum(key.rows.get(n) == it for n, it in child.rows.items()) > len(child.rows)

    @property
    def has_the_keys_name(self) -> bool:
        return self.child.columns[-1].name == self.key.columns[-1].name

    @property
    def is_named_plainly(self) -> bool:
        """After the table, or as its key is, though other tables may have a `pid` too."""
        likely = self.naming is Naming.LIKELY and self.has_the_keys_name and self.key.is_main
        return likely or self.naming >= Naming.ENDING

    def link(self, named: bool = True) -> Link:
        child, key = self.child, self.key
        return Link(child.sample, child.columns, key.sample, key.columns, False, child.tag, named)

    @cached_property
    def gap_bits(self) -> float:
        """How unlikely it is that unrelated numbers would so avoid the gaps among the keys."""
        key, values = self.key, self.child.tried
        if not (key.serial and values[1:]) or key.columns[1:] or self.contained < 0.8:
            return 0
        if key.sample.whole:
            values = self.child.ordered[:: 1 + len(self.child.ordered) // 200]
        inside = (
            len(key.counts.keys() & values) if key.sample.whole else self.contained * len(values)
        )
        luck = sum(-math.log2(key.density(value)) for value in values) / len(values)
        return float(inside * luck - _BITS_OF_AN_ORPHAN * (len(values) - inside))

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
    # An index may be unique only since it has the primary key in it too.
    keys = {key: None for key in keys if not any({*other} < {*key} for other in keys)}
    keys |= dict.fromkeys((column,) for column in (*sample.own_ids, *_natural_keys(sample)))
    return [Side(sample, key) for key in keys if len(key) <= _MOST_PARTS and all(map(id_kind, key))]


def _natural_keys(sample: Sample) -> Iterator[Column]:
    """As the `client_id` of `clients` is, or a `number`, which no index declares unique."""
    in_a_key = {name for index in sample.table.whole_keys for name in index.columns}
    for column, counts in sample.counts.items():
        unique = len(counts) == len(sample.rows) > 1 and None not in counts
        if not unique or column.name in in_a_key:
            continue
        if sample.whole and is_a_code(column):
            yield column
        if column.category != "S":
            continue
        name = naming.of_type("_".join(naming.stem(column.name)), sample.bare)
        labels = [(*words(sample.bare)[-1:], word) for word in ("name", "type")]
        plainly = name is Naming.EXACT or words(column.name) in labels
        if (plainly and sample.whole) or (name >= Naming.ENDING and sample.has_index(column)):
            yield column


def is_a_code(column: Column) -> bool:
    return words(column.name) in (("number",), ("no",), ("code",))


def referring(sample: Sample, declared: set[str], tables: Collection[Sample]) -> Iterator[Side]:
    """Each column that could hold ids, and again for each type if it may be polymorphic."""
    plain = [column.name for column in sample.values if id_kind(column) or column.category == "E"]
    for column in sample.values:
        if column.name in declared or not id_kind(column):
            continue
        if _is_own_id(sample, column) and not _names_another(sample, column, tables):
            continue
        yield from _spelt(Side(sample, (column,)))
        for other in map(sample.table.column, naming.types_of(column.name, plain)):
            types = sorted(str(value) for value in sample.counts[other] if value is not None)
            if len(types) <= _MOST_TYPES:
                labels = _labels_of_types(other, tables)
                for each in types:
                    yield from _spelt(Side(sample, (column,), (other, each), None, labels[each]))


def _labels_of_types(column: Column, tables: Collection[Sample]) -> dict[str, list[str]]:
    """What each id stands for in a table such as `content_types`, for a `content_type_id`."""
    labels: dict[str, list[str]] = defaultdict(list)
    for table in tables if is_whole(column) else ():
        if table.own_ids and naming.of_label(column.name, table.bare) >= Naming.ENDING:
            for texts in (held for c, held in table.values.items() if c.category == "S"):
                for key, text in zip(table.values.get(table.own_ids[0], ()), texts, strict=False):
                    labels[str(key)] += [str(text)] if text else []
    return labels


def by_any_type(side: Side) -> Iterator[list[Side]]:
    """For each column of a few labels: the side again, for each of those."""
    sample = side.sample
    for other, counts in sample.counts.items():
        types = sorted(str(value) for value in counts if value is not None)
        few = 1 < len(types) <= min(_MOST_TYPES, len(sample.rows) / 3)
        labels = other.category in "SE" and other not in side.columns
        if few and labels and not holds_secrets(sample, other):
            yield [typed for each in types for typed in _spelt(replace(side, tag=(other, each)))]


def _spelt(side: Side) -> Iterator[Side]:
    """It, and it again as numbers or uuids if it is a text that holds those."""
    yield side
    texts = [value for value in side.counts if value[0]] if side.kind == "text" else []
    for kind, pattern in SPELLINGS.items():
        fitting = sum(bool(re.match(pattern, text)) for (text,) in texts[:_TRIED])
        # With no hyphens, a uuid looks like any hash.
        plainly = any("-" in t for (t,) in texts[:1]) if kind == "uuid" else _are_long(texts)
        if (side.tag or side.says_id or plainly) and 2 * fitting > len(texts[:_TRIED]):
            yield replace(side, spelt=kind)


def _are_long(texts: Sequence[Value]) -> bool:
    """As most are where a number is no amount, and no other table has it by chance."""
    return 2 * sum(bool(_RANDOM.fullmatch(text)) for (text,) in texts[:_TRIED]) > len(
        texts[:_TRIED]
    )


def _is_own_id(sample: Sample, column: Column) -> bool:
    if not sample.is_unique((column,)):
        return False
    plain = words(column.name) == ("id",) and is_whole(column)
    name = naming.of_type("_".join(naming.stem(column.name)), sample.bare)
    # The `event_id` of `state_events` may be that of `events`.
    own = name >= Naming.LIKELY and (name is not Naming.ENDING or is_whole(column))
    # The `user_id` of `userprofiles` is not, if that has an `id` as well.
    own &= name >= Naming.ENDING or not sample.own_ids or column in sample.own_ids
    # A subtype may be given its parent's uuid, whatever its default.
    return plain or own or (column.name in sample.stamped and column.type != "uuid")


def _names_another(sample: Sample, column: Column, tables: Collection[Sample]) -> bool:
    """The `pathid` of `pathinfo` reads as its own, unless there is a table `path`."""
    about = naming.stem(column.name)
    others = (words(table.bare) for table in tables if table is not sample)
    return column.name not in sample.stamped and about != words(sample.bare) and about in others


def named(child: Side, key: Side) -> Naming:
    if child.is_a_flag:
        return Naming.NONE
    if child.tag:
        found = [naming.of_label(label, key.sample.bare) for label in child.labels or child.tag[1:]]
    else:
        pairs = [*zip(child.columns, key.columns, strict=True)]
        if len(pairs) > 1:  # a part that both share, such as a tenant, says nothing
            pairs = [(a, b) for a, b in pairs if a.name != b.name] or pairs[-1:]
        found = [naming.of_column(a.name, child.sample, key.sample, b.name) for a, b in pairs]
    both_keys = child.is_main and key.is_main and child.says_id
    if both_keys and words(child.sample.bare)[:-1] == words(key.sample.bare):
        found.append(Naming.LIKELY)  # `user_fields.ufid`
    # `user_id` means a user's id, and not some other number that is unique among users.
    alike = "".join(words(child.columns[-1].name)).endswith("".join(words(key.columns[-1].name)))
    if key.is_main or alike or not is_whole(key.columns[-1]):
        return max(found)
    return min(max(found), Naming.HINT)


def matching(sample: Sample, key: Side) -> Iterator[tuple[Column, ...]]:
    """The columns that could refer to a key of several. Names must give all of them but one."""
    alike, others, endings = [], [], []
    varied = [part for part in key.columns if len(key.sample.counts[part]) > 1]
    for part in key.columns:
        ending = words(part.name)
        kin = [column for column in sample.values if id_kind(column) == id_kind(part)]
        if ending == ("id",):
            ending = (*words(key.sample.bare)[-1:], "id")
        elif len(ending) > 1 and len({words(c.name)[:1] for c in key.columns}) == 1:
            ending = ending[1:]  # each has the table's prefix
        alike.append([c for c in kin if words(c.name)[-len(ending) :] == ending])
        endings.append(ending)
        others.append([column for column in kin if _may_be_unnamed(column, part, varied)])
    choices = [alike, *([*alike[:n], others[n], *alike[n + 1 :]] for n in range(len(alike)))]
    for columns in dict.fromkeys(each for choice in choices for each in product(*choice)):
        itself = sample is key.sample and {*columns} == {*key.columns}
        fresh = not any(_is_own_id(sample, column) for column in columns)
        whole = len({*columns}) == len(columns) and not _is_mixed(sample, columns, endings)
        if whole and fresh and not itself:
            yield columns


def _may_be_unnamed(column: Column, part: Column, varied: Sequence[Column]) -> bool:
    """With one tenant, any flag fits that part of a key, and any small number the rest."""
    if part not in varied or naming.says_amount(column.name):
        return False
    return bool(varied[1:]) or naming.says_id(column.name) or not is_whole(column)


def _is_mixed(sample: Sample, columns: Sequence[Column], endings: Sequence[naming.Words]) -> bool:
    """As `child_scope` with `name` is, where there is a `child_name` too."""
    names, chosen = {words(c.name) for c in sample.values}, [words(c.name) for c in columns]
    pairs = list(zip(chosen, endings, strict=True))
    roles = {name[: -len(ending)] for name, ending in pairs if name[-len(ending) :] == ending}
    return any(name == e and role and (*role, *e) in names for role in roles for name, e in pairs)
