"""The relations that are reported as references, each with its orphans in the sample."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from scanner.db.sql import literal
from scanner.discover import lookups, naming
from scanner.discover.candidates import SENTINELS, Candidate, Side, Value
from scanner.discover.formulas import Guess
from scanner.discover.links import SPELLINGS, Link, Links
from scanner.discover.names import words
from scanner.discover.naming import Naming
from scanner.discover.parents import chosen_parents
from scanner.discover.paths import Hop
from scanner.discover.reading import Reader, Unreadable
from scanner.discover.relations import Relations
from scanner.discover.sample import Sample
from scanner.discover.templates import plain_name
from scanner.plan.tables import Column

_MOST_ORPHANS = 0.3  # as a share of the rows, in a reference that is sure


@dataclass
class Reference:
    link: Link
    doubts: list[str] = field(default_factory=list)  # each in words that can follow "but"
    rivals: list[Link] = field(default_factory=list)
    beside: Sequence[Side] = ()  # the keys that hold the values which its parent does not
    name: str = ""
    sentinels: list[str] = field(default_factory=list)  # conditions that leave them out
    agreed: int = 0
    orphans: int = 0

    @property
    def confidence(self) -> str:
        return "possible" if self.doubts else "sure"

    @property
    def is_an_entry(self) -> bool:
        return not self.doubts and bool(self.link.child.table.whole_keys)

    @property
    def where(self) -> str | None:
        tag = self.link.tag
        typed = [f"{tag[0].quoted} = {literal(tag[1])}"] if tag else []
        others = (replace(self.link, parent=k.sample, referenced=k.columns) for k in self.beside)
        hops = (Hop(other, down=False, alias="its") for other in others)
        alias, columns = self.link.child.table.alias, self.link.columns
        elsewhere = [
            f"not exists (select from {hop.source} where {' and '.join(hop.on(alias, columns))})"
            for hop in hops
        ]
        return " and ".join([*typed, *self.sentinels, *elsewhere]) or None

    @property
    def alternatives(self) -> list[str]:
        return [_select(rival) for rival in self.rivals]

    @property
    def as_json(self) -> dict[str, object]:
        link = self.link
        return {
            "kind": "reference",
            "table": link.child.table.name,
            "column": ", ".join(column.name for column in link.columns),
            "to": link.parent.table.name,
            "to_column": [column.name for column in link.referenced],
            "where": self.where,
            "formula": _select(link),
            "agreed": self.agreed,
            "differed": self.orphans,
            "sampled": len(link.child.rows),
            "alternatives": self.alternatives,
            "confidence": self.confidence,
        }


def _select(link: Link) -> str:
    child, alias = link.child.table.alias, link.parent.table.alias
    if alias == child:
        alias = "other" if child == "parent" else "parent"
    hop = Hop(link, down=False, alias=alias)
    on = " and ".join(hop.on(child, link.columns))
    return f"select {', '.join(map(hop.of, link.referenced))} from {hop.source} where {on}"


async def find_references(
    reader: Reader, relations: Relations, fitting: Sequence[Guess], tables: Sequence[str]
) -> list[Reference]:
    """Those of `tables`. A formula that fits proves each relation that it goes through."""
    found = [Reference(link) for link, key in relations.declared.items() if not key.validated]
    # A copy shows only that two tables share a key, and not which of them is the parent.
    proofs = [
        guess for guess in fitting if guess.path.down or not guess.path.hops[0].link.one_to_one
    ]
    proved = {hop.link.ends for guess in proofs for hop in guess.path.hops}
    proved |= {_what_it_holds(guess).ends for guess in proofs if guess.gives_an_id}
    # A copy fits through any table that has the same value, so only children make a relation sure.
    counted = {hop.link.ends for guess in proofs if guess.path.down for hop in guess.path.hops}
    counts = {(guess.path.start, guess.column) for guess in fitting if guess.measure.counts}
    ids = [c for c in relations.candidates if (c.child.sample, c.child.columns[-1]) not in counts]
    links = relations.links()
    ids = [c for c in ids if not (_pairs_the_same(c, links) or _is_summed_up_in(c))]
    found += (Reference(*choice) for choice in chosen_parents(ids, proved, counted))
    for each in found:
        if each.link.ends not in counted and _is_partly_declared(each.link, relations):
            each.doubts.append("a part of it has a foreign key, so the rest may only be a copy")
        elif not each.link.declared and _runs_beside_a_foreign_key(each.link, relations):
            each.doubts.append("it may be the row's own id, in step with the one that it refers to")
    single = {(each.link.child, each.link.parent) for each in found if _is_sure_and_single(each)}
    for each in (each for each in found if each.link.columns[1:] and not each.link.declared):
        if (each.link.child, each.link.parent) in single and each.link.ends not in counted:
            each.doubts.append("another column refers to that table, so these may only be copies")
    longer = [each.link for each in found if each.link.columns[1:] and not each.doubts]
    types = {(each.link.child, each.link.tag[:1]) for each in found if each.link.tag}
    for each in (each for each in found if not each.doubts):
        if _is_part_of_one(each.link, longer):
            each.doubts.append("it is only one column of a longer reference")
        elif (each.link.child, each.link.columns) in types and each.link.columns[0].category == "S":
            each.doubts.append("it names the table of another reference, and may be only a label")
        elif each.link.tag and each.link != _first_of_its_type(each.link, found):
            each.doubts.append("another column refers to that table for this type of row")
    places = {name: n for n, name in enumerate(tables)}
    found = [each for each in found if each.link.child.table.name in places]
    found.sort(key=lambda each: places[each.link.child.table.name])

    by_key: dict[object, list[tuple[Reference, Side]]] = defaultdict(list)
    for each in found:
        link = each.link
        by_key[link.parent, link.referenced].append((each, Side.child_of(link)))
    for some in by_key.values():
        key = Side(some[0][0].link.parent, some[0][0].link.referenced)
        try:
            held = await lookups.present(reader, key, [v for _, side in some for v in side.counts])
            for each, side in some:
                _count_orphans(each, side, held, await _held_elsewhere(reader, each, side))
        except Unreadable as error:
            relations.not_examined[f"references to {key.sample.table.name}"] = str(error)
            found = [each for each in found if all(each is not lost for lost, _ in some)]

    taken = Counter[str]()
    for each in found:
        link = each.link
        parts = [link.child.bare, *(c.name for c in link.columns), "to", link.parent.bare]
        taken[name := plain_name("_".join(parts))[:58]] += 1
        each.name = f"{name}-{taken[name]}" if taken[name] > 1 else name
    return found


def _what_it_holds(guess: Guess) -> Link:
    """A column that is the id of its latest child refers to that child."""
    parent, key = guess.measure.reads[0]
    return Link(guess.path.start, (guess.column,), parent, (key,))


def _first_of_its_type(link: Link, found: Sequence[Reference]) -> Link:
    """Of those that one type column speaks for, unless it is named for this one too."""
    assert link.tag
    if naming.types_of(link.columns[0].name, [link.tag[0].name]):
        return link
    alike = (each.link for each in found if each.link.child is link.child)
    return next(k for k in alike if (k.tag, k.parent) == (link.tag, link.parent))


def _is_sure_and_single(reference: Reference) -> bool:
    return not (reference.doubts or reference.link.columns[1:])


def _is_part_of_one(link: Link, longer: Sequence[Link]) -> bool:
    wholes = (other for other in longer if other.child is link.child)
    return not link.declared and any({*link.columns} < {*other.columns} for other in wholes)


def _is_partly_declared(link: Link, relations: Relations) -> bool:
    keys = (key for key in relations.declared if key.child is link.child)
    return not link.declared and any({*key.columns} & {*link.columns} for key in keys)


def _runs_beside_a_foreign_key(link: Link, relations: Relations) -> bool:
    own = link.columns[0] in link.child.own_ids and not link.columns[1:]
    return own and any((k.child, k.parent) == (link.child, link.parent) for k in relations.declared)


def _pairs_the_same(candidate: Candidate, links: Links) -> bool:
    """Two tables that each refer to a product and a shop need not refer to each other."""
    child, key = candidate.child, candidate.key
    pairs = list(zip(child.columns, key.columns, strict=True))

    def parents(side: Side, column: Column) -> set[Sample]:
        return {k.parent for k in links.up[side.sample] if k.named and k.columns == (column,)}

    return bool(pairs[1:]) and all(parents(child, a) & parents(key, b) for a, b in pairs)


def _is_summed_up_in(candidate: Candidate) -> bool:
    """`latest_readings` has a key of the columns of `readings`, and is no parent of those."""
    child, key = candidate.child, candidate.key
    same = [c.name for c in child.columns] == [c.name for c in key.columns]
    its_own = naming.of_type("_".join(naming.stem(key.columns[0].name)), key.sample.bare)
    beside = {*words(child.sample.bare)} < {*words(key.sample.bare)}
    numbered = key.columns[0].name in key.sample.stamped  # as the revisions of a page are
    return same and beside and not numbered and (bool(key.columns[1:]) or its_own < Naming.ENDING)


async def _held_elsewhere(reader: Reader, reference: Reference, child: Side) -> set[Value]:
    held = [await lookups.present(reader, key, list(child.counts)) for key in reference.beside]
    return set[Value]().union(*held)


def _count_orphans(reference: Reference, child: Side, held: set[Value], others: set[Value]) -> None:
    counts = {value: count for value, count in child.counts.items() if value not in others}
    if child.spelt and len(child.rows) < len(child.held):
        reference.sentinels.append(f"{child.columns[0].quoted} ~ '{SPELLINGS[child.spelt]}'")
    for n, column in enumerate(child.columns):
        for none in SENTINELS:
            having = [value for value in counts if value[n] == none]
            if having and held.isdisjoint(having) and column.category != "B":
                written = literal(str(none)) if child.spelt or isinstance(none, str) else none
                reference.sentinels.append(f"{column.quoted} <> {written}")
                counts = {value: count for value, count in counts.items() if value[n] != none}
    reference.agreed = sum(count for value, count in counts.items() if value in held)
    reference.orphans = sum(counts.values()) - reference.agreed
    if not reference.link.declared and reference.orphans > _MOST_ORPHANS * sum(counts.values()):
        reference.doubts.append("so many of its values have no parent that it may mean another")
