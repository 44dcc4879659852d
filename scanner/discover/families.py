"""The families of formula. To add one, write a function like these and put it in FAMILIES."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product

from scanner.discover.formulas import Around, Measure
from scanner.discover.links import Links
from scanner.discover.names import is_a_setting, is_a_stamp, words
from scanner.discover.overlap import Overlap, is_a_tree
from scanner.discover.paths import Hop, Path
from scanner.discover.periods import TIMES
from scanner.discover.sample import Sample, is_real, is_whole, kind_of, unit
from scanner.plan.tables import Column

_MOST_FACTORS = 12
_DEPTHS = ("depth", "level", "generation")
_FIRST_ELEMENT = Around("(", ")[1]")
_BIGINT = 20
_FEW_ROWS = 2000  # so that looking for a row's siblings needs no index


@dataclass
class Setting:
    """A path, and the columns at its start that are still to be explained."""

    path: Path
    wanted: Sequence[Column]
    links: Links

    @cached_property
    def sources(self) -> list[Column]:
        """The columns at the path's end that hold something."""
        return _filled(self.path.last)

    @cached_property
    def _plain(self) -> dict[str | None, list[Column]]:
        """The wanted columns that hold no ids, by their kind."""
        plain = defaultdict(list)
        for column in self.wanted:
            if not self.links.identifies(self.path.start, column):
                plain[kind_of(column)].append(column)
        return plain

    def named_parents(self, sample: Sample, column: Column) -> set[Sample]:
        """Less those that are only guessed."""
        return {k.parent for k in self.links.up[sample] if k.named and column in k.columns}

    def targets(self, kind: str | None) -> list[Column]:
        return self._plain.get(kind, [])

    def may_be_a_total(self, column: Column) -> bool:
        return column not in self.path.start.epochs and not is_a_setting(column.name)

    def amounts(self, hop: Hop) -> list[Column]:
        numbers = [c for c in _filled(hop) if kind_of(c) in ("number", "interval")]
        # Further away, what a flag adds up to is as well found as a count under a filter.
        flags = hop.sample.flags if self.path.hops[1:] else ()
        return [c for c in numbers if not (self.links.identifies(hop.sample, c) or c in flags)]

    def over(self, hop: Hop, column: Column, cost: float, *names: str) -> Measure:
        """A start for a measure that gives one of this column's values. It lacks its `call`."""
        kind, value = kind_of(column), hop.of(column)
        return Measure(
            "",
            kind,
            self.targets(kind),
            names,
            cost,
            reads=((hop.sample, column),),
            is_flag=kind == "boolean",
            whole=is_whole(column),
            real=is_real(column),
            telling=("{} < {}", f"min({value})", f"max({value})"),
            empties=(None, 0) if kind == "number" else (None,),
            among=value,
        )


def _filled(hop: Hop) -> list[Column]:
    counts = hop.sample.counts
    return [c for c in counts if counts[c].keys() != {None} and c not in hop.columns]


def counts(at: Setting) -> Iterator[Measure]:
    hop = at.path.last
    count = Measure(
        "count(*)",
        "number",
        list(filter(at.may_be_a_total, at.targets("number"))),
        ("count", "num", "number", "total", "cnt"),
        0,
        whole=True,
        empties=(0, None),
        counts=True,
        between=("0", "count(*)"),
    )
    yield count
    if at.path.single:
        return
    ids = [column for column in at.sources if at.links.parents(hop.sample, column)]
    if not at.path.across:
        # As the replies of a thread are, whose first post is none.
        less_one = Around("greatest(", " - 1, 0)")
        yield replace(count, around=less_one, cost=2, telling=("{} > 1", "count(*)"))
    elif not (at.path.hops[0].pairs_once or hop.columns[1:]):
        ids += hop.columns  # an order may have two lines of one product
    for column in ids:
        call, reads = f"count(distinct {hop.of(column)})", ((hop.sample, column),)
        yield replace(count, call=call, cost=2, reads=reads, telling=("{} > 1", call))


def existence(at: Setting) -> Iterator[Measure]:
    exists = Measure(
        "count(*)",
        "boolean",
        at.targets("boolean"),
        ("has", "any"),
        0,
        around=Around("", " > 0"),
        empties=(False, None),
        counts=True,
        is_flag=True,
        direct=Around("exists (select", ")"),
    )
    yield exists
    if at.path.single:
        return  # the count is 0 or 1 already
    yield replace(
        exists,
        kind="number",
        targets=[c for c in at.targets("number") if c in at.path.start.flags],
        cost=0.1,
        whole=True,
        around=Around("(", " > 0)::integer"),
        empties=(0, None),
        direct=Around("(exists (select", "))::integer"),
    )


def sums(at: Setting) -> Iterator[Measure]:
    """Through a join table also of its own amounts, as of the lines whose order is paid."""
    for hop in at.path.hops if at.path.across else at.path.hops[-1:]:
        yield from _sums_in(at, hop)


def _sums_in(at: Setting, hop: Hop) -> Iterator[Measure]:
    def total(column: Column, value: str) -> Measure:
        measure = at.over(hop, column, 1, "sum", "total", "subtotal", "balance")
        measure = replace(measure, targets=[c for c in measure.targets if at.may_be_a_total(c)])
        measure = replace(measure, call=f"sum({value})", telling=("{} > 1", "count(*)"), among=None)
        if measure.kind != "number":
            return measure
        least = f"coalesce(nullif(sum(least({value}, 0)), 0), min(nullif({value}, 0)))"
        between = least, f"sum(greatest({value}, 0))"
        return replace(measure, empties=(0, None), between=between)

    amounts = [column for column in at.amounts(hop) if column not in hop.sample.epochs]
    yield from (total(column, hop.of(column)) for column in amounts)
    numbers = [c for c in amounts if kind_of(c) == "number" and c not in hop.sample.flags]
    for a, b in combinations(numbers[:_MOST_FACTORS], 2):
        whole, types = is_whole(a) and is_whole(b), (a.type_oid, b.type_oid)
        wider = ""
        if whole:  # a product of two integers can overflow their type
            wider = "::numeric" if _BIGINT in types else "::bigint"
        measure = total(a, f"{hop.of(a)}{wider} * {hop.of(b)}")
        reads = (hop.sample, a), (hop.sample, b)
        yield replace(measure, cost=2, reads=reads, whole=whole, real=is_real(a) or is_real(b))


def averages(at: Setting) -> Iterator[Measure]:
    varied = [c for c in at.targets("number") if len(at.path.start.counts[c]) > 2]
    # A column with a scale of its own rounds what it is given.
    unrounded = [c for c in varied if not is_whole(c) and "," not in c.type]
    hop = at.path.last
    numbers = (column for column in at.amounts(hop) if kind_of(column) == "number")
    for column in (column for column in numbers if column not in hop.sample.epochs):
        value, measure = hop.of(column), at.over(hop, column, 1.2, "avg", "average", "mean")
        measure = replace(measure, targets=varied)
        between = f"min({value})", f"max({value})"
        yield (mean := replace(measure, call=f"avg({value})", whole=False, between=between))
        for places in (1, 2):
            around = Around("round(", f"::numeric, {places})")
            yield replace(mean, cost=2, around=around, targets=unrounded)
        if unit(column) == 1:  # as a division of two integers leaves it
            cut, whole = Around("trunc(", ")"), [each for each in varied if unit(each) == 1]
            yield replace(mean, cost=2, around=cut, targets=whole)


def extremes(at: Setting) -> Iterator[Measure]:
    ends = {
        "max": ("max", "last", "latest", "newest", "highest", "longest", "largest", "updated"),
        "min": ("min", "first", "earliest", "oldest", "lowest", "shortest", "smallest"),
    }
    hop = at.path.last
    for column in [*at.amounts(hop), *(c for c in at.sources if c.type in TIMES)]:
        value = hop.of(column)
        for function, names in ends.items():
            yield (end := replace(at.over(hop, column, 1.1, *names), call=f"{function}({value})"))
            if column.type in TIMES[:2]:
                dates, day = at.targets("date"), f"{value}::date"
                yield replace(end, cost=1.5, targets=dates, around=Around("", "::date"), among=day)


def latest(at: Setting) -> Iterator[Measure]:
    """The id of the latest or the first child, or what the latest holds: an id, or its namesake."""
    hop, start = at.path.last, at.path.start
    if not (key := hop.sample.key) or len(key.columns) > 1:
        return
    (child_id,) = key.columns
    moments = [c for c in at.sources if c.type in TIMES or c in hop.sample.epochs]
    ends = {" desc": ("last", "latest", "newest"), "": ("first", "oldest")}
    for column in at.sources:
        value, means = hop.of(column), at.links.parents(hop.sample, column)
        targets = [
            target
            for target in at.wanted
            if kind_of(target) == kind_of(column)
            and (
                column == child_id
                or at.links.parents(start, target) & means
                or (_ends_with(target, column, hop.sample) and target.name not in start.stamped)
            )
        ]
        if not targets:
            continue
        is_id = column == child_id
        ways = list(ends) if is_id else [" desc"]
        counted = value if is_id else f"distinct {value}"
        for way, moment in product(ways, [*moments, None]):
            order = hop.of(child_id) + way
            cost = 1.2 if is_id else 2.2
            if moment:
                nulls = " nulls last" if way == " desc" and not moment.not_null else ""
                order = f"{hop.of(moment)}{way}{nulls}, {order}"
                cost += 0.25
            yield replace(
                at.over(hop, column, cost, *ends[way]),
                call=f"array_agg({value} order by {order})",
                around=_FIRST_ELEMENT,
                targets=targets,
                reads=tuple((hop.sample, c) for c in (column, moment) if c),
                telling=("{} > 1", f"count({counted})"),
                direct=Around(f"select {value}", f" order by {order} limit 1"),
            )


def copies(at: Setting) -> Iterator[Measure]:
    start, hop, link = at.path.start, at.path.last, at.path.hops[0].link
    overlap, tests = Overlap(at.path), " and ".join(_shows_a_copy(at.path))
    telling = ("{}", f"bool_or({tests})") if tests else ("true",)
    wanted = defaultdict(list)
    for target in at.wanted:
        if not (target.name in start.stamped or is_a_stamp(target.name)):
            wanted[target.category, kind_of(target)].append(target)
    for column in at.sources:
        values = hop.sample.counts[column].keys() - {None}
        targets = [
            target
            for target in wanted[column.category, kind_of(column)]
            # In a tree, a child shares many values with its parent without keeping them in step.
            if (hop.sample is not start or target != column or _is_handed_down(at, target))
            and not (hop.sample.whole and values.isdisjoint(start.counts[target]))
            and _refer_alike(at.named_parents(start, target), at.named_parents(hop.sample, column))
            and not (_is_exact(target, column) and overlap.rules_out(target, column))
        ]
        if not targets:
            continue
        yield replace(
            at.over(hop, column, 1.3),
            call=f"array_agg({hop.of(column)})",
            around=_FIRST_ELEMENT,
            targets=targets,
            telling=telling,
            pointed=at.links.points_at_a_child(link),
            direct=Around(f"select {hop.of(column)}", ""),
        )


def _shows_a_copy(path: Path) -> Iterator[str]:
    """An only child may share a value with its parent by chance, and its own root shares all."""
    start, link, alias = path.start, path.hops[0].link, path.start.table.alias
    if not link.one_to_one and (link.indexed or start.size <= _FEW_ROWS):
        columns = (*link.columns, link.tag[0]) if link.tag else link.columns
        same = " and ".join(f"scanner_sibling.{c.quoted} = {alias}.{c.quoted}" for c in columns)
        yield f"exists (select from {start.table.name} scanner_sibling where {same} offset 1)"
    if path.last.sample is start:
        same = " and ".join(f"{path.last.of(c)} = {alias}.{c.quoted}" for c in path.last.columns)
        yield f"({same}) is not true"


def depths(at: Setting) -> Iterator[Measure]:
    """One more than the parent's, in a tree."""
    for column in at.targets("number"):
        if is_whole(column) and {*words(column.name)} & {*_DEPTHS}:
            call = f"array_agg({at.path.last.of(column)} + 1)"
            direct = Around(f"select {at.path.last.of(column)} + 1", "")
            measure = at.over(at.path.last, column, 1.3, *_DEPTHS)
            yield replace(
                measure,
                call=call,
                around=_FIRST_ELEMENT,
                targets=[column],
                reads=(),  # its own column, which is no circle in a tree
                telling=("true",),
                empties=(0, 1, None),
                direct=direct,
                among=None,
            )


def _is_handed_down(at: Setting, column: Column) -> bool:
    in_pairs = any(h.link.child is h.link.parent and not is_a_tree(h.link) for h in at.path.hops)
    return at.links.identifies(at.path.start, column) and not in_pairs


def _is_exact(target: Column, source: Column) -> bool:
    """Whether a copy would be equal to its source, and not rounded."""
    return kind_of(target) != "number" or is_whole(source) or target.type == source.type


def _ends_with(target: Column, source: Column, its_table: Sample) -> bool:
    """As `last_status` does with `status`, `new_status`, or `log_status` if all begin so."""
    theirs = words(source.name)
    prefixed = len({words(name)[:1] for name in its_table.table.columns}) == 1
    if prefixed or theirs[:1] in (("new",), ("to",)):
        theirs = theirs[1:]
    return bool(theirs) and words(target.name)[-len(theirs) :] == theirs


def _refer_alike(ours: set[Sample], theirs: set[Sample]) -> bool:
    """The ids of two tables can be equal only by chance."""
    return not (ours and theirs) or not ours.isdisjoint(theirs)


Family = Callable[[Setting], Iterator[Measure]]
# Each family, with a test of the paths that it suits: to children, to several, or to a parent.
FAMILIES: list[tuple[Family, Callable[[Path], bool]]] = [
    (counts, lambda path: path.down),
    (existence, lambda path: path.down),
    (sums, lambda path: not path.single),
    (averages, lambda path: not (path.single or path.across)),
    (extremes, lambda path: not path.single),
    (latest, lambda path: not (path.single or path.across)),
    (copies, lambda path: not path.down),
    (depths, lambda path: not (path.down or path.hops[1:]) and path.last.sample is path.start),
]


def measures(at: Setting) -> Iterator[Measure]:
    found = (measure for family, fits in FAMILIES if fits(at.path) for measure in family(at))
    return (measure for measure in found if measure.targets)
