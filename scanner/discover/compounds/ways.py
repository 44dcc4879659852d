"""Which paths are worth reading into memory, for the columns that are still to be explained."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest

from scanner.discover.compounds.promise import promise
from scanner.discover.links import Link, Links
from scanner.discover.names import looks_derived
from scanner.discover.naming import is_people
from scanner.discover.overlap import leads_to_an_original
from scanner.discover.paths import Hop, Path, aliased
from scanner.discover.sample import Sample
from scanner.discover.walk import why_unaffordable
from scanner.plan.tables import Column

_MOST_SINGLE, _MOST_SEVERAL, _MOST_FURTHER = 12, 10, 10
_MOST_SCANNED, _MOST_REACHED = 20_000, 400


def ways(
    sample: Sample,
    links: Links,
    known: Sequence[Path],
    sought: Sequence[Column],
    needed: Collection[Path],
    contested: Collection[Path],
) -> list[Path]:
    """`known` are the paths that have been tried. Those that are `needed` come first.

    A formula along a `contested` one differs in some rows, and a step further may show why.
    """
    plain = [p for p in known if p in needed or all(links.is_plain(h.link) for h in p.hops)]
    every = {_ends(path): path for path in (*_further(sample, links), *plain) if not path.period}
    worth = {path: promise(path, sought) for path in every.values() if _can_be_taken(path)}
    # With only the longer way, a count would have a join that leaves some children out.
    for path in [path for path in worth if path.across]:
        if (first := every.get((path.columns, _ends(path)[1][:1]))) in worth:
            worth[first] = max(worth[first], worth[path])
    ranked = sorted(worth, key=lambda path: (path not in needed, -worth[path]))
    ranked = [path for path in ranked if path in needed or worth[path] > 0]
    single = [path for path in ranked if path.single]
    single[_MOST_SINGLE:] = filter(_is_to_a_declared_parent, single[_MOST_SINGLE:])
    several = [path for path in ranked if not path.single][:_MOST_SEVERAL]
    onward = sorted(worth, key=lambda path: -len(path.hops) * _loses_no_rows(path))
    in_turn = zip_longest(
        *([p for p in onward if _goes_on_from(p, each)] for each in known if each in contested)
    )
    further = list(dict.fromkeys(filter(None, chain(*in_turn))))
    chosen = dict.fromkeys([*single, *several, *further[:_MOST_FURTHER]])
    return sorted(chosen, key=lambda path: len(path.hops))


def _goes_on_from(path: Path, shorter: Path) -> bool:
    """Or goes the same way from the row's own children in a tree."""
    (start, steps), theirs = _ends(path), _ends(shorter)
    in_a_tree = path.hops[0].sample is path.start and path.down and not path.sideways
    two_up = (start, steps[:-2]) == theirs and _loses_no_rows(path)
    return (start, steps[:-1]) == theirs or two_up or (in_a_tree and steps[1:] == theirs[1])


def _loses_no_rows(path: Path) -> bool:
    """Whether it goes on only to what each row is part of, as from a post to its topic's forum."""
    return all(
        not (hop.down or is_people(hop.sample))
        and {None, 0, ""}.isdisjoint(hop.link.child.counts.get(hop.link.columns[0], ()))
        for hop in path.hops[1:]
    )


def _is_to_a_declared_parent(path: Path) -> bool:
    return not (path.down or path.hops[1:]) and path.last.link.declared


def _ends(path: Path) -> tuple[tuple[Column, ...], tuple[tuple[Link, bool], ...]]:
    return path.columns, tuple((hop.link, hop.down) for hop in path.hops)


def _can_be_taken(path: Path) -> bool:
    first, last = path.hops[0].sample, path.last.sample
    if path.leads_nowhere:
        return False
    if leads_to_an_original(path):
        return not why_unaffordable(path)
    if path.across and (last is path.start or (first is path.start and path.sideways)):
        return False  # it may go by way of the row that it began at
    pointers = (hop for hop in path.hops if hop.down and looks_derived(hop.columns[0].name))
    if any(pointers) and (path.hops[1:] or path.sideways):
        return False  # as from a post to the forums whose last post it is
    scanned = any(not hop.indexed and hop.sample.size > _MOST_SCANNED for hop in path.hops)
    return not (scanned or why_unaffordable(path) or path.reach > _MOST_REACHED)


def _further(start: Sample, links: Links) -> Iterator[Path]:
    """To a parent's other children, to a child's other parents, and three steps up."""

    def above(*hops: Hop) -> list[Hop]:
        """A way back to a table that it has left is likely to end at the same row."""
        hop, left = hops[-1], {start, *(each.sample for each in hops[:-1] if not each.down)}
        others = (k for k in links.up[hop.sample] if not (hop.down and k.columns == hop.columns))
        return [Hop(link, False) for link in named(others) if link.parent not in left]

    def onwards(*hops: Hop) -> Iterator[tuple[Hop, ...]]:
        yield hops
        for hop in above(*hops) if len(hops) < 3 else ():
            yield from onwards(*hops, hop)

    def originals(hop: Hop) -> Iterator[Path]:
        for link in named(links.up[hop.sample]):
            if (link.parent, link.referenced) == (hop.sample, hop.columns):
                # The two tables share their key, so a parent in one is a parent in the other.
                link = replace(link, parent=start, referenced=hop.starts)
            if leads_to_an_original(path := Path(start, hop.starts, (hop, Hop(link, False)))):
                yield aliased(path)

    def named(some: Iterable[Link]) -> list[Link]:
        return [link for link in some if links.is_plain(link) and link.varies]

    for link in named(links.down[start]):
        yield from (aliased(Path(start, link.referenced, h)) for h in onwards(Hop(link, True)))
        yield from originals(Hop(link, True))
    for link in named(links.up[start]):
        yield from (aliased(Path(start, link.columns, h)) for h in onwards(Hop(link, False)))
        for other in named(links.down[link.parent]) if not link.tag else ():
            if other.referenced == link.referenced and not (other == link and link.one_to_one):
                hops = onwards(Hop(other, True))
                yield from (aliased(Path(start, link.columns, h)) for h in hops if len(h) < 3)
