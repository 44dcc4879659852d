"""Which paths are worth reading into memory, for the columns that are still to be explained."""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache

from scanner.discover.compounds.documents import holds_documents
from scanner.discover.compounds.terms import term_kind
from scanner.discover.links import Link, Links
from scanner.discover.names import is_reference, looks_derived, own_words
from scanner.discover.paths import Hop, Path, aliased
from scanner.discover.ranking import guessable
from scanner.discover.sample import Sample, is_whole, kind_of
from scanner.discover.stems import stems
from scanner.discover.walk import why_unaffordable
from scanner.plan.tables import Column

_MOST_SINGLE, _MOST_SEVERAL = 12, 10
_MOST_SCANNED, _MOST_REACHED = 20_000, 400
_SIBLINGS = stems(("previous", "prev", "next", "first", "origin", "running", "latest", "current"))
_GENERAL = {"created", "updated", "modified", "deleted", "time", "date", "uuid"}


def ways(
    sample: Sample,
    links: Links,
    known: Sequence[Path],
    sought: Sequence[Column],
    needed: Collection[Path],
) -> list[Path]:
    """`known` are the paths that have been tried. Those that are `needed` come first."""
    every = {_ends(path): path for path in (*_further(sample, links), *known) if not path.day}
    plain = [
        p for p in every.values() if p in needed or all(links.is_plain(h.link) for h in p.hops)
    ]
    promise = {path: _promise(path, sought) for path in plain if _is_affordable(path)}
    ranked = sorted(promise, key=lambda path: (path not in needed, -promise[path]))
    ranked = [path for path in ranked if path in needed or promise[path] > 0]
    single = [path for path in ranked if path.single][:_MOST_SINGLE]
    several = [path for path in ranked if not path.single][:_MOST_SEVERAL]
    return sorted([*single, *several], key=lambda path: len(path.hops))


def _ends(path: Path) -> object:
    return path.columns, tuple((hop.link, hop.down) for hop in path.hops)


def _is_affordable(path: Path) -> bool:
    if path.across and path.last.sample is path.start:
        return False  # it may come back to the row that it began at
    scanned = any(not hop.indexed and hop.sample.size > _MOST_SCANNED for hop in path.hops)
    return not (scanned or why_unaffordable(path) or path.reach > _MOST_REACHED)


def _further(start: Sample, links: Links) -> Iterator[Path]:
    """To a parent's other children, to a child's other parents, and three steps up."""

    def above(hop: Hop) -> list[Hop]:
        others = (k for k in links.up[hop.sample] if not (hop.down and k.columns == hop.columns))
        return [
            Hop(link, False) for link in others if links.is_plain(link) and link.parent is not start
        ]

    def onwards(*hops: Hop) -> Iterator[tuple[Hop, ...]]:
        yield hops
        for hop in above(hops[-1]) if len(hops) < 3 else ():
            yield from onwards(*hops, hop)

    def named(some: Sequence[Link]) -> list[Link]:
        return [link for link in some if links.is_plain(link)]

    for link in named(links.down[start]):
        yield from (aliased(Path(start, link.referenced, h)) for h in onwards(Hop(link, True)))
    for link in named(links.up[start]):
        yield from (aliased(Path(start, link.columns, h)) for h in onwards(Hop(link, False)))
        for other in named(links.down[link.parent]) if not link.tag else ():
            if other.referenced == link.referenced and not (other == link and link.one_to_one):
                hops = onwards(Hop(other, True))
                yield from (aliased(Path(start, link.columns, h)) for h in hops if len(h) < 3)


def _promise(path: Path, sought: Sequence[Column]) -> float:
    """Above 0 if names or values give a reason to look. A longer way needs a better one."""
    start = path.start
    columns = [column for column in sought if (start, column) not in path.reads]
    signs = sorted((_sign(start, c, path.last.sample, path.single) for c in columns), reverse=True)
    described = stems(path.described)
    named = 1.5 * any(_stems(start, column) & described for column in columns)
    if path.sideways and path.last.sample is start:
        signs = [float(any(_SIBLINGS & _stems(start, column) for column in columns))]
    steps = len(path.hops) + (path.sideways and not path.hops[0].link.one_to_one)
    best = max([named, *signs]) + min(named, *signs[:1], 0.5) if signs else 0
    margin = best - (0.7 if path.single else 0.9) * (steps - 1)
    return margin + sum(signs[1:4]) / 10 + 2 * (steps == 1) if margin > 0 else 0


@lru_cache(maxsize=4096)
def _sign(start: Sample, column: Column, far: Sample, single: bool) -> float:
    """How much speaks for the column's following from that table, up to about 3."""
    ours, sign = _stems(start, column), 0.1
    for other in far.table.columns.values():
        theirs = _stems(far, other)
        namesake = len(ours & theirs) / len(ours | theirs) if ours & theirs else 0
        if holds_documents(far, other) or (single and _holds_long_texts(far, other)):
            sign = max(sign, 2 if single else 1)
        if term_kind(other) == term_kind(column):
            amount = kind_of(column) == "number" and not is_reference(column.name)
            shares = _shares_values(start, column, far, other)
            sign = max(
                sign, namesake * (2 if shares is not False or amount else 0.5) + bool(shares)
            )
    return sign + 0.75 * (looks_derived(column.name) and not single)


@lru_cache(maxsize=4096)
def _holds_long_texts(sample: Sample, column: Column) -> bool:
    texts = [value for value in sample.counts.get(column, ()) if isinstance(value, str)]
    return 2 * sum(len(text) > 80 for text in texts) > len(texts)


def _shares_values(start: Sample, column: Column, far: Sample, other: Column) -> bool | None:
    """None if the samples cannot say. Flags and small numbers are shared by chance."""
    if column not in start.counts or other not in far.counts or far is start:
        return None
    ours = _rare_values(start, column)
    shared = len(ours & _rare_values(far, other))
    if shared > 1 and shared >= 0.5 * len(ours) * len(far.rows) / far.size:
        return True
    return False if far.whole and len(ours) > 1 else None


@lru_cache(maxsize=4096)
def _rare_values(sample: Sample, column: Column) -> set[object]:
    ids = is_reference(column.name) and is_whole(column)
    values = () if ids else sample.counts[column]
    return {value for value in values if value and guessable(value) <= 0.02}


@lru_cache(maxsize=4096)
def _stems(sample: Sample, column: Column) -> set[str]:
    return stems(own_words(sample, column) - _GENERAL)
