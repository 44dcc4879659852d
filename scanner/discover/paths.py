"""The ways from a table's row to the rows that its values could be derived from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise, takewhile

from scanner.db.sql import literal
from scanner.discover.links import SPELLINGS, Link, Links
from scanner.discover.names import looks_derived, words
from scanner.discover.periods import Calendar, Period, calendar_of, periods
from scanner.discover.sample import Sample
from scanner.plan import advice
from scanner.plan.tables import Column

_MOST_OF_A_JOIN_TABLE = 3  # columns that are no reference
_FEWEST_SHARED = 10  # values that two samples should have in common, before it tells that none is


@dataclass(frozen=True)
class Hop:
    """One step along a link: down to the children, or up to the parent."""

    link: Link
    down: bool
    alias: str = ""
    moment: Column | None = None  # by which a rollup finds its rows, if it shares no column

    @property
    def sample(self) -> Sample:
        return self.link.child if self.down else self.link.parent

    @property
    def columns(self) -> tuple[Column, ...]:
        """Those of the table that it arrives at."""
        return self.link.columns if self.down else self.link.referenced

    @property
    def sought(self) -> tuple[Column, ...]:
        """What an index would have to begin with."""
        return self.columns or tuple(filter(None, [self.moment]))

    @property
    def starts(self) -> tuple[Column, ...]:
        return self.link.referenced if self.down else self.link.columns

    @property
    def indexed(self) -> bool:
        return (self.down and self.link.indexed) or self.sample.has_index(*self.sought)

    @property
    def pairs_once(self) -> bool:
        """Whether it arrives at a table that is unique on its columns and one or two more."""
        names = {column.name for column in self.columns}
        keys = ({*index.columns} for index in self.sample.table.whole_keys)
        return any(names < key and len(key - names) <= 2 for key in keys)

    @property
    def index_statement(self) -> str:
        table = self.sample.table
        return advice.create_index(table.name, table.kind, (c.quoted for c in self.sought))

    @property
    def source(self) -> str:
        table = self.sample.table
        return table.name if self.alias == table.alias else f"{table.name} {self.alias}"

    def of(self, column: Column) -> str:
        return f"{self.alias}.{column.quoted}"

    def tagged(self, before: str) -> list[str]:
        if not (tag := self.link.tag):
            return []
        return [f"{self.alias if self.down else before}.{tag[0].quoted} = {literal(tag[1])}"]

    def on(self, before: str, starts: Sequence[Column]) -> list[str]:
        pairs = zip(self.columns, starts, strict=True)
        same = [f"{self.of(theirs)} = {self._as(theirs, ours, before)}" for theirs, ours in pairs]
        return same + self.tagged(before)

    def _as(self, theirs: Column, ours: Column, alias: str) -> str:
        """Where a text holds an id, it is our side that is cast, so that their index serves."""
        name = f"{alias}.{ours.quoted}"
        if not differ_in_kind(ours, theirs):
            return name
        if theirs.category == "S":
            return f"replace({name}::text, '-', '')" if self.link.drops_hyphens else f"{name}::text"
        kind, cast = ("uuid", "uuid") if theirs.type == "uuid" else ("number", "bigint")
        return f"case when {name} ~ '{SPELLINGS[kind]}' then {name}::{cast} end"


def differ_in_kind(one: Column, other: Column) -> bool:
    return (one.category == "S") != (other.category == "S")


@dataclass(frozen=True, eq=False)
class Path:
    start: Sample
    columns: tuple[Column, ...]  # the start's, which the first hop matches
    hops: tuple[Hop, ...]
    period: Period | None = None

    @property
    def last(self) -> Hop:
        return self.hops[-1]

    @property
    def down(self) -> bool:
        """Whether it leads to children, or through them to the other side of a join table."""
        return self.hops[0].down

    @property
    def across(self) -> bool:
        return self.down and not self.last.down

    @cached_property
    def indexed(self) -> bool:
        return all(hop.indexed for hop in self.hops)

    @cached_property
    def single(self) -> bool:
        """Whether it leads to one row at most."""
        return all(hop.link.one_to_one or not hop.down for hop in self.hops)

    @cached_property
    def described(self) -> set[str]:
        """The words of its tables' names, less those of the table that it starts from."""
        named = {word for hop in self.hops for word in words(hop.sample.bare)}
        return named - {*words(self.start.bare)}

    @cached_property
    def reach(self) -> float:
        """About how many rows are read to follow it from one row."""
        first = self.hops[0]
        if not self.down:
            return 1
        starts = first.link.parent.size
        if self.period and self.by_shared_columns:
            starts = self._groups(self.period)
        elif self.period and first.sample.has_index(self.period.moment, after=first.columns[0]):
            starts = self.start.size
        return max(hop.sample.size for hop in self.hops) / starts

    def _groups(self, period: Period) -> int:
        """Into how many parts the best index divides the rows that a rollup sums up."""
        first = self.hops[0]
        ours = {period.moment.name: period.columns}
        ours |= {c.name: (its,) for c, its in zip(first.columns, self.columns, strict=True)}
        groups = []
        for index in first.sample.table.indexes:
            served = [ours[str(name)] for name in takewhile(ours.__contains__, index.columns)]
            if period.columns in served:
                served = served[: served.index(period.columns) + 1]
            if served and not index.partial:
                values = (self.start.values[column] for column in chain(*served))
                groups.append(len({*zip(*values, strict=True)}))
        return max(groups) if groups and first.indexed else self.start.size

    @cached_property
    def tables(self) -> str:
        """What follows FROM."""
        return self.joining(self.last.source)

    def joining(self, last: str) -> str:
        first, *others = [*(hop.source for hop in self.hops[:-1]), last]
        for (before, hop), source in zip(pairwise(self.hops), others, strict=True):
            first += f" join {source} on {' and '.join(hop.on(before.alias, hop.starts))}"
        return first

    @cached_property
    def joined(self) -> str:
        """What ties those tables to the start's row."""
        return self._joined(by_range=True)

    @cached_property
    def joined_for_a_scan(self) -> str:
        """The same with no range, which a hash join could not use."""
        return self._joined(by_range=False)

    def _joined(self, by_range: bool) -> str:
        alias = self.start.table.alias
        ties = self.hops[0].on(alias, self.columns)
        if period := self.period:
            moment, start = self.last.of(period.moment), period.stored(alias)
            same = f"{period.start_of(moment)} = {start}"
            ties.append(period.holds(moment, start) if by_range or period.widened else same)
        return " and ".join(ties)

    @property
    def still_summed(self) -> str:
        """Of a rollup's rows: those after the period of the oldest row that they could sum up."""
        assert self.period
        oldest = self.period.start_of(f"min({self.last.of(self.period.moment)})")
        start = self.period.stored(self.start.table.alias)
        return f"{start} > (select {oldest} from {self.last.source})"

    @property
    def beside_a_parent(self) -> bool:
        """Whether it starts at a side table or a rollup, which holds values for another's row."""
        return self.down and self.hops[0].link.parent is not self.start

    @property
    def by_shared_columns(self) -> bool:
        """Whether it leads from a rollup to the rows that it sums up, with no parent between."""
        return self.period is not None and not self.beside_a_parent

    @property
    def of_a_summary(self) -> bool:
        """Whether it starts at a table whose rows are there only for those that it leads to."""
        return self.beside_a_parent or self.period is not None

    @property
    def by_a_pointer(self) -> bool:
        """As by a `latest_id`, which follows from the row's key, and not the key from it."""
        return any(looks_derived(column.name) for column in self.columns)

    @property
    def casts(self) -> bool:
        """Whether its first step is between a text and another kind of id."""
        link = self.hops[0].link
        others = (*link.referenced[:1], *self.columns[:1])
        return any(differ_in_kind(link.columns[0], column) for column in others)

    @cached_property
    def sideways(self) -> bool:
        """Whether it leads to other rows with the same parent, which may be of its own table."""
        first = self.hops[0]
        return self.down and (self.beside_a_parent or self.columns != first.link.referenced)

    @property
    def to_a_cousin(self) -> bool:
        """Whether it leads sideways from a row that is one of several with its parent."""
        own = self.start.is_unique(self.columns)
        return self.sideways and not (own or self.hops[0].link.one_to_one)

    @cached_property
    def leads_nowhere(self) -> bool:
        """As between two tables whose rows each have a row of their own in one log."""
        first = self.hops[0]
        if not self.sideways or self.columns[1:] or self.casts:
            return False
        ends = [(self.start, self.columns[0]), (first.sample, first.columns[0])]
        ours, theirs = (sample.counts.get(column, {}).keys() - {None} for sample, column in ends)
        shares = [len(sample.rows) / sample.size for sample, _ in ends]
        due = min(len(ours) * shares[1], len(theirs) * shares[0])
        return ours.isdisjoint(theirs) and (due >= _FEWEST_SHARED or shares == [1, 1])

    @cached_property
    def reads(self) -> frozenset[tuple[Sample, Column]]:
        """The columns that it goes by."""
        read = {(self.start, column) for column in self.columns}
        read |= {(self.start, column) for column in self.period.columns} if self.period else set()
        for hop in self.hops:
            read |= {
                (hop.link.child, column)
                for column in (*hop.link.columns, *(hop.link.tag or ())[:1])
            }
            read |= {(hop.link.parent, column) for column in hop.link.referenced}
        return frozenset(read)


def paths_from(start: Sample, links: Links, zones: Sequence[str]) -> list[Path]:
    """The shortest come first. `zones` are those in which a rollup's period may begin."""

    def onwards(hop: Hop) -> Iterator[tuple[Hop, ...]]:
        yield (hop,)
        if not (hop.link.named and hop.link.varies):
            return
        origin = hop.link.parent if hop.down else hop.link.child
        onward_links = links.down if hop.down else links.up
        for link in onward_links[hop.sample]:
            second = Hop(link, hop.down)
            # A way back, as through a `last_post_id`, leads to the row itself or to its like.
            back = second.sample in (origin, start) and second.sample is not hop.sample
            if link != hop.link and link.named and link.varies and not back:
                yield hop, second
        if hop.down and _is_join_table(hop, links):
            others = (k for k in links.up[hop.sample] if k.columns != hop.columns and k.named)
            yield from ((hop, Hop(link, False)) for link in others if link.varies)

    paths = []
    for link in (link for link in links.down[start] if link.declared or link.varies):
        paths += [Path(start, link.referenced, hops) for hops in onwards(Hop(link, True))]
    for link in links.up[start]:
        if link.varies:
            paths += [Path(start, link.columns, hops) for hops in onwards(Hop(link, False))]
        calendars = _calendars(start, link, zones)
        if link.tag or not (link.one_to_one or calendars):
            continue
        # A side table and a rollup hold values for their parent, which its other children give.
        others = [k for k in links.down[link.parent] if k.referenced == link.referenced]
        for hops in (h for k in others if k.child is not start for h in onwards(Hop(k, True))):
            if link.one_to_one:
                paths.append(Path(start, link.columns, hops))
            paths += [
                Path(start, link.columns, hops, period)
                for calendar in calendars
                for period in periods(calendar, hops[-1].sample)
            ]
    paths = [path for path in map(aliased, paths) if not path.leads_nowhere]
    return sorted(paths, key=lambda path: (len(path.hops), not path.down))


def _is_join_table(hop: Hop, links: Links) -> bool:
    """One that holds little but references."""
    sample = hop.sample
    plain = [
        c for c in sample.values if not (links.parents(sample, c) or links.identifies(sample, c))
    ]
    return not hop.link.one_to_one and (hop.pairs_once or len(plain) <= _MOST_OF_A_JOIN_TABLE)


def _calendars(rollup: Sample, link: Link, zones: Sequence[str]) -> list[Calendar]:
    """Of the periods that are, with this link, a key of the table."""
    keyed = {name for index in rollup.table.whole_keys for name in index.columns}
    if link.one_to_one or keyed.isdisjoint(column.name for column in link.columns):
        return []
    return [
        calendar
        for calendar in filter(None, (calendar_of(rollup, c, zones) for c in rollup.values))
        if rollup.is_unique((*link.columns, *calendar.columns))
        and not rollup.is_unique(calendar.columns)
    ]


def aliased(path: Path) -> Path:
    """A table with the name of one before it would hide that one."""
    taken, hops = {path.start.table.alias}, []
    for hop in path.hops:
        spare = ("child", "grandchild") if hop.down else ("parent", "grandparent")
        alias = next(
            a for a in (hop.sample.table.alias, *spare, "other", "another") if a not in taken
        )
        taken.add(alias)
        hops.append(replace(hop, alias=alias))
    return replace(path, hops=tuple(hops))
