"""Which rows refer to which: by foreign keys, and by the conventions of schemas that have none.

A wrong guess costs only time, since no formula will fit through it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from scanner.discover.names import TableNames, is_reference, looks_derived, words
from scanner.discover.sample import Sample, is_whole, kind_of
from scanner.plan.tables import Column

_PEOPLE = {"user", "account", "member", "person", "customer"}  # whom an `author_id` may mean
_MOST_GUESSES = 4  # for one column

Tag = tuple[Column, str] | None  # a polymorphic child's type column, and its value


class ForeignKey(NamedTuple):
    child: str
    columns: list[str]
    parent: str
    referenced: list[str]


@dataclass(frozen=True)
class Link:
    child: Sample
    columns: tuple[Column, ...]
    parent: Sample
    referenced: tuple[Column, ...]
    declared: bool = True
    tag: Tag = None
    named: bool = True  # False if the column names no table, and its parent is only a guess

    @property
    def one_to_one(self) -> bool:
        return self.child.is_unique(self.columns + (self.tag or ())[:1])

    @property
    def indexed(self) -> bool:
        behind_tag = self.tag and self.child.has_index(*self.columns, after=self.tag[0])
        return bool(behind_tag or self.child.has_index(*self.columns))


class Links:
    def __init__(self, samples: Mapping[str, Sample], foreign_keys: Sequence[ForeignKey]) -> None:
        links = []
        for key in foreign_keys:
            if (child := samples.get(key.child)) and (parent := samples.get(key.parent)):
                columns = tuple(map(child.table.column, key.columns))
                referenced = tuple(map(parent.table.column, key.referenced))
                links.append(Link(child, columns, parent, referenced))
        declared = {(key.child, column) for key in foreign_keys for column in key.columns}
        conventions = _Conventions(samples)
        for name, child in samples.items():
            for column in child.values:
                if (name, column.name) not in declared:
                    links += conventions.links(child, column)
        self.up: dict[Sample, list[Link]] = defaultdict(list)  # by the child
        self.down: dict[Sample, list[Link]] = defaultdict(list)  # by the parent
        for link in dict.fromkeys(links):
            if not link.child.whole or link.child.counts.get(link.columns[0], {}).keys() != {None}:
                self.up[link.child].append(link)
        for link in (link for links in list(self.up.values()) for link in links):
            if not self.points_at_a_child(link):
                self.down[link.parent].append(link)

    def points_at_a_child(self, link: Link) -> bool:
        """As a `last_post_id` does. Nothing is counted or summed through such a link."""
        mutual = any(back.parent is link.child for back in self.up[link.parent])
        counts = link.child.counts.get(link.columns[0], Counter())
        repeats = sum(count - 1 for value, count in counts.items() if value is not None)
        return mutual and link.parent.size > link.child.size and repeats <= len(counts) / 3

    def parents(self, sample: Sample, column: Column) -> set[Sample]:
        return {link.parent for link in self.up[sample] if column in link.columns}

    def identifies(self, sample: Sample, column: Column) -> bool:
        """Whether it holds ids, which nobody adds up."""
        own = sample.key and sample.key.columns == [column]
        declared = any(link.declared and column in link.columns for link in self.up[sample])
        return bool(own or declared or is_reference(column.name))


class _Conventions:
    def __init__(self, samples: Mapping[str, Sample]) -> None:
        self._parents = {n: s for n, s in samples.items() if s.key and len(s.key.columns) == 1}
        self._names = TableNames({name: sample.bare for name, sample in self._parents.items()})
        self._people = sorted((n for n, s in self._parents.items() if _is_people(s)), key=len)
        self._counting: dict[str, list[str]] = defaultdict(list)  # by what they seem to count
        for name, sample in self._parents.items():
            for column in sample.values:
                if not looks_derived(column.name):
                    continue
                for word in words(column.name):
                    self._counting[word].append(name)

    def links(self, child: Sample, column: Column) -> list[Link]:
        name, own = words(column.name), [child.table.name]
        if not is_reference(column.name):
            # As in `owner`, `parent` or `rev_page`. A plural, such as `posts`, is a count.
            if not is_whole(column) or not column.name.lower().endswith(name[-1:]):
                return []
            tables = own if name[-1] == "parent" else self._names.exactly(name[-1:])
            return self._to(tables, child, column)
        if not (stem := name[:-1]):
            return []
        for other in child.values:
            if words(other.name) == (*stem, "type") and kind_of(other) != "number":
                tags = [value for value in child.counts[other] if isinstance(value, str)]
                meant = {tag: self._names.meant_by(words(tag)) for tag in tags}
                return [
                    k for tag in tags for k in self._to(meant[tag], child, column, (other, tag))
                ]
        if tables := own if stem == ("parent",) else self._names.meant_by(stem):
            return self._to(tables, child, column)
        # It names no table, as with `author_id` or `reply_to_id`.
        counting = self._counting["".join(words(child.bare)[-1:])]
        likely = self._to([*dict.fromkeys([*self._people, *counting, *own])], child, column)
        return [replace(link, named=_is_people(link.parent)) for link in likely]

    def _to(
        self, tables: Sequence[str], child: Sample, column: Column, tag: Tag = None
    ) -> list[Link]:
        # A schema for each tenant has the same names many times over.
        schema = child.table.name.removesuffix(child.table.alias)
        near = [name for name in tables if name.startswith(schema)] or tables
        keys = [(s, s.key.columns[0]) for name in near if (s := self._parents.get(name)) and s.key]
        return [
            Link(child, (column,), parent, (key,), False, tag)
            for parent, key in keys
            if kind_of(key) == kind_of(column)
            and (parent, key) != (child, column)
            and (tag or _may_refer(child.counts[column], parent, key))
        ][:_MOST_GUESSES]


def _may_refer(values: Iterable[object], parent: Sample, key: Column) -> bool:
    known = [value in parent.counts[key] for value in values if value is not None]
    return not parent.whole or 2 * sum(known) >= len(known)


def _is_people(sample: Sample) -> bool:
    return len(name := words(sample.bare)) <= 2 and not _PEOPLE.isdisjoint(name[-1:])
