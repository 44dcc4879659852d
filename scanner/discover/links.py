"""Which rows refer to which, by foreign keys and by the relations that were found."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from scanner.discover.names import is_reference
from scanner.discover.sample import Sample
from scanner.plan.tables import Column

Tag = tuple[Column, str] | None  # a polymorphic child's type column, and its value
# How a text holds an id of another kind. Python and PostgreSQL read these alike.
SPELLINGS = {"number": "^[0-9]{1,18}$", "uuid": "^[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}$"}


class ForeignKey(NamedTuple):
    child: str
    columns: list[str]
    parent: str
    referenced: list[str]
    validated: bool  # False if it is NOT VALID, or was given by hand


@dataclass(frozen=True)
class Link:
    child: Sample
    columns: tuple[Column, ...]
    parent: Sample
    referenced: tuple[Column, ...]
    declared: bool = True
    tag: Tag = None
    named: bool = True  # False if neither its name nor the data points at this parent

    @property
    def ends(self) -> object:
        return self.child, self.columns, self.parent, self.referenced, self.tag

    @cached_property
    def one_to_one(self) -> bool:
        return self.child.is_unique(self.columns + (self.tag or ())[:1])

    @cached_property
    def varies(self) -> bool:
        """If all rows have the same parent, nothing can be told from it."""
        counts = (self.child.counts.get(column, Counter()) for column in self.columns)
        return any(len(each) - (None in each) > 1 for each in counts)

    @cached_property
    def drops_hyphens(self) -> bool:
        """Whether the child writes its parent's uuid as 32 digits."""
        texts = (it for it in self.child.counts.get(self.columns[0], ()) if isinstance(it, str))
        bare = ["-" not in text for text in texts if re.match(SPELLINGS["uuid"], text)]
        return self.referenced[0].type == "uuid" and 2 * sum(bare) > len(bare)

    @property
    def indexed(self) -> bool:
        behind_tag = self.tag and self.child.has_index(*self.columns, after=self.tag[0])
        return bool(behind_tag or self.child.has_index(*self.columns))


class Links:
    def __init__(
        self,
        links: Sequence[Link],
        doubtful: Collection[Link] = (),
        likeliest: Collection[Link] = (),
    ) -> None:
        """The `doubtful` ones are followed, but do not say what their column holds."""
        self._doubtful = doubtful
        self._likeliest = {link.ends for link in likeliest}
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
        backs = (back for back in self.up[link.parent] if back.parent is link.child)
        mutual = any(back.named and self._is_likely(back) for back in backs)
        if not (mutual and link.parent.size > link.child.size):
            return False
        counts = link.child.counts.get(link.columns[0], Counter())
        return counts.total() - counts[None] - len(counts.keys() - {None}) <= len(counts) / 3

    def _is_likely(self, link: Link) -> bool:
        """Whether its column has no likelier reading."""
        plain = [k for k in self.up[link.child] if k.columns == link.columns and self.is_plain(k)]
        return link not in self._doubtful and (link in plain or not plain)

    def parents(self, sample: Sample, column: Column) -> set[Sample]:
        links = (link for link in self.up[sample] if column in link.columns)
        return {link.parent for link in links if link not in self._doubtful}

    def is_plain(self, link: Link) -> bool:
        """Whether it is a foreign key, or the likeliest reading of its column."""
        return link.declared or link.ends in self._likeliest

    def is_far_fetched(self, link: Link) -> bool:
        """Whether its column's name plainly means another table."""
        return not link.named and link in self._doubtful

    def meant_by(self, sample: Sample, column: Column) -> frozenset[Sample]:
        """The tables whose ids it holds, its own among them."""
        links = (k for k in self.up[sample] if k.columns[-1] == column and self.is_plain(k))
        parents = {k.parent for k in links if k.columns == (column,)}
        return frozenset({*parents, sample} if column in sample.own_ids else parents)

    def identifies(self, sample: Sample, column: Column) -> bool:
        """Whether it holds ids, which nobody adds up."""
        declared = any(link.declared and column in link.columns for link in self.up[sample])
        return column in sample.own_ids or declared or is_reference(column.name)
