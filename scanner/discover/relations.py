"""Relations that no foreign key declares, found by what the columns hold.

A wrong one costs only time, since no formula will fit through it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from scanner.discover import lookups, naming, polymorphic
from scanner.discover.association import Parents
from scanner.discover.candidates import (
    FEWEST_VALUES,
    Candidate,
    Side,
    Value,
    by_any_type,
    is_a_code,
    keys_of,
    matching,
    named,
    referring,
)
from scanner.discover.links import ForeignKey, Link, Links
from scanner.discover.names import words
from scanner.discover.naming import Naming
from scanner.discover.reading import Reader, Unreadable
from scanner.discover.sample import Sample
from scanner.plan.tables import Column

_LEAST_CONTAINED, _LEAST_COVERED = 0.5, 0.1
# The rows of a table in which a column with no index is counted, by whether its name says "id".
_MOST_SCANNED = {True: 200_000, False: 20_000}

Place = tuple[Sample, tuple[Column, ...]]


@dataclass
class Relations:
    declared: dict[Link, ForeignKey] = field(default_factory=dict)
    candidates: list[Candidate] = field(default_factory=list)
    not_examined: dict[str, str] = field(default_factory=dict)

    def links(self, likeliest: Collection[Link] = ()) -> Links:
        """Those that are worth a trial of formulas, as the `likeliest` always are."""
        explained = {c.child for c in self.candidates if c.is_named_plainly}
        holding = [c for c in self.candidates if c.contained > 0.8]
        plain = {c.child for c in holding if c.is_named_plainly}
        typed = {_place(side) for side in explained if side.tag}
        whole = {_place(c.child) for c in holding if c.naming is Naming.EXACT and not c.child.tag}
        links, doubtful = list(self.declared), set()
        for each in (each for each in self.candidates if not each.leads_to_itself):
            child, parent = each.child, each.key.sample
            # A column is read as a whole or by its type, whichever the names speak for.
            if _place(child) in (whole if child.tag else typed) and each.naming < Naming.ENDING:
                continue
            if each.naming >= Naming.LIKELY or each.associated:
                # A second hop is costly, and not taken where the name plainly means another table.
                links.append(each.link(named=each.naming >= Naming.LIKELY or child not in plain))
                if each.naming < Naming.LIKELY and (child in explained or not child.says_id):
                    doubtful.add(links[-1])
            elif child.says_id and not (child.tag or child.columns[1:] or child in explained):
                people = naming.is_people(parent)
                if people or each.naming or parent is child.sample:
                    links.append(each.link(named=people))
        followed = {link.ends for link in links}
        links += [link for link in likeliest if link.ends not in followed]
        links = [link for link in links if link.child.rows and link.parent.rows]
        return Links(links, doubtful, likeliest)


async def find_relations(
    reader: Reader, samples: Mapping[str, Sample], foreign_keys: Sequence[ForeignKey]
) -> Relations:
    found = Relations()
    for key in foreign_keys:
        if (child := samples.get(key.child)) and (parent := samples.get(key.parent)):
            columns = tuple(map(child.table.column, key.columns))
            referenced = tuple(map(parent.table.column, key.referenced))
            found.declared.setdefault(Link(child, columns, parent, referenced), key)
    keys: dict[str, list[Side]] = defaultdict(list)  # by schema
    for sample in samples.values():
        keys[sample.schema] += keys_of(sample)
    candidates = list(_proposed(list(samples.values()), keys, foreign_keys))
    await _measure_containment(reader, candidates, found.not_examined)
    candidates += await _by_type(reader, candidates, keys, found.not_examined)
    polymorphic.find_shares(candidates)
    candidates = [c for c in candidates if c.contained >= _LEAST_CONTAINED or not c.child.tried]
    _follow_conventions(candidates, list(found.declared))
    await _test_association(reader, candidates, found.not_examined)
    found.candidates = _past_side_tables(candidates, list(found.declared))
    return found


def _place(side: Side) -> Place:
    return side.sample, side.columns


def _proposed(
    samples: Sequence[Sample], keys: Mapping[str, list[Side]], foreign_keys: Sequence[ForeignKey]
) -> Iterator[Candidate]:
    names: dict[str, set[str]] = defaultdict(set)
    tables: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        names[sample.schema].add(sample.bare)
        tables[sample.schema].append(sample)
    declared: dict[str, list[set[str]]] = defaultdict(list)
    for foreign_key in foreign_keys:
        declared[foreign_key.child].append({*foreign_key.columns})

    for sample in samples:
        schema, taken = sample.schema, declared[sample.table.name]
        # A schema for each tenant has the same names many times over.
        far = [k for each in keys.values() for k in each if k.sample.bare not in names[schema]]
        for child in referring(sample, set().union(*taken), tables[schema]):
            near = list(_paired(child, keys[schema]))
            yield from near
            if (child.says_id or child.tag) and all(c.naming < Naming.LIKELY for c in near):
                yield from (c for c in _paired(child, far) if c.naming >= Naming.ENDING)
        sides: dict[tuple[Column, ...], Side] = {}
        for key in keys[schema]:
            for columns in matching(sample, key) if key.columns[1:] else ():
                child = sides.setdefault(columns, Side(sample, columns))
                if {column.name for column in columns} not in taken and child.tried:
                    yield from _if_plausible(child, key)


def _paired(child: Side, keys: Sequence[Side]) -> Iterator[Candidate]:
    if not (child.tried or child.says_id):
        return
    for key in keys:
        alike = len(key.columns) == 1 and key.kind == child.kind
        if alike and _place(key) != _place(child):
            yield from _if_plausible(child, key)


def _if_plausible(child: Side, key: Side) -> Iterator[Candidate]:
    name = named(child, key)
    if not child.tried:
        plausible = name >= Naming.ENDING and child.says_id
    elif not key.counts:
        plausible = False
    elif child.unique and child.columns[0].name in child.sample.stamped and not child.columns[1:]:
        plausible = key.is_main and key.columns[0].name == child.columns[0].name  # as a subtype's
    elif is_a_code(key.columns[0]) and not key.unique:
        ending = words(child.columns[0].name)[-1:]
        plausible = name is Naming.EXACT and ending == words(key.columns[0].name)
        plausible |= name >= Naming.ENDING and key.kind == "text" and not child.says_id
    elif Candidate(child, key, name).leads_to_itself:
        odd = any(key.rows.get(n) != value for n, value in child.rows.items())
        plausible = odd and child.says_id and not (child.unique or child.tag or child.columns[1:])
    elif child.tag and not child.says_id and key.serial:
        plausible = name >= Naming.ENDING  # a column of values holds ids only where its type says
    elif name:
        plausible = True
    elif child.unique and not child.tag and named(key, child) >= Naming.LIKELY:
        plausible = False  # it is the other way round
    else:
        enough = child.is_telling or child.says_id
        ids = child.says_id or child.is_drawn
        some = ids and not key.counts.keys().isdisjoint(child.counts)
        plausible = enough and (some or key.may_hold(child))
    if plausible:
        yield Candidate(child, key, name)


async def _measure_containment(
    reader: Reader, candidates: Sequence[Candidate], not_examined: dict[str, str]
) -> None:
    """A key that was only sampled is asked once, for the values of all columns together."""
    by_key: dict[Side, list[Candidate]] = defaultdict(list)
    for each in candidates:
        if each.child.tried:
            by_key[each.key].append(each)
    for key, some in by_key.items():
        held = {*key.counts}
        if not key.sample.whole:
            try:
                held = await lookups.present(reader, key, [v for c in some for v in c.child.tried])
            except Unreadable as error:
                not_examined[f"relations to {key.sample.table.name}"] = str(error)
                continue
        for each in some:
            each.held = held.intersection(each.child.counts)
            each.contained = len(held.intersection(each.child.tried)) / len(each.child.tried)


async def _by_type(
    reader: Reader,
    candidates: Sequence[Candidate],
    keys: Mapping[str, list[Side]],
    not_examined: dict[str, str],
) -> list[Candidate]:
    """For a column that no key explains, and whose name does not say which column has its type."""

    @cache
    def named_by(label: str, schema: str) -> set[Side]:
        return {k for k in keys[schema] if naming.of_label(label, k.sample.bare) >= Naming.ENDING}

    def paired(side: Side, partly: Collection[Side]) -> Iterator[Candidate]:
        assert side.tag
        wanted = named_by(side.tag[1], side.sample.schema).union(partly)
        return _paired(side, [key for key in keys[side.sample.schema] if key in wanted])

    by_place: dict[Place, list[Candidate]] = defaultdict(list)
    for each in candidates:
        if not each.child.columns[1:]:
            by_place[_place(each.child)].append(each)
    with_a_pair = {c.child.sample for c in candidates if c.child.tag and c.naming >= Naming.ENDING}
    ways: dict[Place, list[list[Candidate]]] = defaultdict(list)
    for place, some in by_place.items():
        whole = Side(*place)
        partly = {c.key for c in some if c.contained and not c.key.serial}
        if any(c.child.tag or (c.contained > 0.9 and _says_so(c)) for c in some):
            continue
        # Small numbers fit under any type, and the row's type is more likely that of its pair.
        free = whole.says_id and whole.sample not in with_a_pair
        if partly or (free and len(whole.tried) >= FEWEST_VALUES):
            for sides in by_any_type(whole):
                ways[place].append([each for side in sides for each in paired(side, partly)])
    await _measure_containment(
        reader, [c for its in ways.values() for way in its for c in way], not_examined
    )
    found = []
    for place, its in ways.items():
        best = max(([c for c in way if c.contained > 0.8] for way in its), key=_rows_explained)
        if 2 * _rows_explained(best) > len(Side(*place).rows) and len({c.key for c in best}) > 1:
            found += best
    return found


def _says_so(candidate: Candidate) -> bool:
    return candidate.naming >= Naming.LIKELY or not candidate.key.serial


def _rows_explained(candidates: Sequence[Candidate]) -> int:
    return sum(len(side.rows) for side in {each.child for each in candidates})


def _follow_conventions(candidates: Sequence[Candidate], declared: Sequence[Link]) -> None:
    """A name is likely to mean what it means in a foreign key elsewhere."""
    meant = {(link.columns[0].name, link.parent, link.referenced) for link in declared}
    for each in candidates:
        name = each.child.columns[0].name
        general = each.child.tag or not naming.stem(name) or naming.says_own_kind(name)
        if (name, *_place(each.key)) in meant and not general:
            each.naming = max(each.naming, Naming.LIKELY)


async def _test_association(
    reader: Reader, candidates: Sequence[Candidate], not_examined: dict[str, str]
) -> None:
    parents = cache(Parents)
    by_table: dict[Sample, list[Candidate]] = defaultdict(list)
    for each in candidates:
        child = each.child
        # Quantities and levels are among the first few ids of every table.
        spread = child.says_id or child.indexed or each.naming or each.covered > _LEAST_COVERED
        if each.naming < Naming.LIKELY and len(child.tried) >= FEWEST_VALUES and spread:
            by_table[each.child.sample].append(each)
    for sample, some in by_table.items():
        wanted: dict[Side, dict[Value, None]] = defaultdict(dict)
        for each in some:
            if _is_counted(each.child):
                wanted[each.child] |= dict.fromkeys(parents(each.key).keys)
        try:
            counted = await lookups.children(reader, {s: [*keys] for s, keys in wanted.items()})
        except Unreadable as error:
            not_examined[f"relations from {sample.table.name}"] = str(error)
            counted = {}
        for each in some:
            children = counted.get(each.child, each.child.counts)
            each.associated = parents(each.key).go_with(each, children)


def _is_counted(child: Side) -> bool:
    """Whether its rows are counted in the database. If not, those in its sample stand for them."""
    if child.sample.whole:
        return False
    amount = all(naming.says_amount(column.name) for column in child.columns)
    return child.indexed or (not amount and child.sample.size <= _MOST_SCANNED[child.says_id])


def _past_side_tables(candidates: list[Candidate], declared: Sequence[Link]) -> list[Candidate]:
    """A column that fits both `users` and `user_stats`, whose key refers to it, means `users`."""
    roots: dict[Place, list[Place]] = defaultdict(list)
    for link in declared:
        roots[link.child, link.columns].append((link.parent, link.referenced))
        for key in keys_of(link.child) if link.one_to_one else ():
            if all(
                link.parent.table.columns.get(c.name) in link.parent.values for c in key.columns
            ):
                shared = tuple(link.parent.table.column(c.name) for c in key.columns)
                if words(key.columns[-1].name) != ("id",):
                    roots[_place(key)].append((link.parent, shared))
    for each in candidates:
        child, key = each.child, each.key
        said = each.naming >= Naming.LIKELY and child.unique and not child.tag
        said &= key.is_main or not child.is_main  # a primary key is no copy of a lesser one
        if said and (child.columns[-1].name != key.columns[-1].name or each.naming > Naming.LIKELY):
            roots[_place(child)].append(_place(key))
    by_ends = {(each.child, _place(each.key)): each for each in candidates}
    kept = []
    for each in candidates:
        above = [by_ends.get((each.child, root)) for root in roots.get(_place(each.key), [])]
        # Two keys that each seem to refer to the other are both kept.
        above = [c for c in above if c and _place(each.key) not in roots.get(_place(c.key), [])]
        own_name = naming.of_type(
            "_".join(naming.stem(each.child.columns[-1].name)), each.key.sample.bare
        )
        if not above or own_name >= Naming.ENDING:
            kept.append(each)
            continue
        for root in filter(None, above):
            root.associated |= each.associated or each.naming >= Naming.LIKELY
    return kept
