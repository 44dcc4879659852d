"""Two tests that the data alone would not ask for: from a column's name, and from another claim."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from scanner.discover import families
from scanner.discover.formulas import Guess
from scanner.discover.links import Links
from scanner.discover.names import words
from scanner.discover.paths import Path
from scanner.discover.ranking import Evidence
from scanner.discover.reading import Reader
from scanner.discover.sample import is_whole
from scanner.discover.stems import stems
from scanner.discover.trial import Trial
from scanner.plan.tables import Column

_COUNTING = {"count", "cnt", "counter", "num", "number", "nb", "total"}
_MOST_PATHS = 6
_NEAR = 0.25  # as `Evidence.distance` has it. Unrelated counts of one size are about 0.4 apart


def named_counts(column: Column, paths: Sequence[Path], links: Links) -> list[Guess]:
    """Plain counts of what the column's name says that it counts, the likeliest first."""
    own = {*words(column.name)}
    if not (is_whole(column) and own & _COUNTING) or "id" in own:
        return []
    guesses = []
    for path in paths:
        counted = stems(words(path.last.sample.bare)[-1:]) & stems(own - _COUNTING)
        if counted and path.down and not (path.single or path.day or path.across):
            count = next(families.counts(families.Setting(path, [column], links)))
            guesses.append(Guess(column, path, count))
    return sorted((g for g in guesses if not g.circular), key=lambda g: g.rank)[:_MOST_PATHS]


async def by_its_name(reader: Reader, guesses: Sequence[Guess]) -> Evidence | None:
    """The one that comes nearest, or the likeliest if the column was never filled."""
    tried = [await _evidence(reader, guess) for guess in guesses]
    tried = [each for each in tried if each.wrong and each.informative > each.agreed // 2]
    if not tried:
        return None
    guess = guesses[0]
    if guess.path.start.commonest(guess.column) in (None, 0) and all(
        e.distance > 0.8 for e in tried
    ):
        return tried[0]
    nearest = min(tried, key=lambda each: each.distance)
    return nearest if nearest.distance <= _NEAR else None


def from_the_rows(outer: Guess, inner: Guess, paths: Sequence[Path]) -> Iterator[Guess]:
    """A sum of the children's counts or sums, as one count or sum over the grandchildren."""
    adds_up = inner.measure.counts or inner.measure.call.startswith("sum(")
    if outer.filters or not (adds_up and outer.measure.call.startswith("sum(")):
        return
    if outer.measure.reads != ((inner.path.start, inner.column),) or inner.path.day:
        return
    links = [hop.link for hop in (*outer.path.hops, *inner.path.hops)]
    for path in paths:
        if [hop.link for hop in path.hops] == links and path.last.alias == inner.path.last.alias:
            yield replace(inner, column=outer.column, path=path)


async def composed(reader: Reader, guesses: Iterator[Guess]) -> Evidence | None:
    return await _evidence(reader, guess) if (guess := next(guesses, None)) else None


async def _evidence(reader: Reader, guess: Guess) -> Evidence:
    (measured,) = (await Trial(reader, guess.path).measure([guess])).items()
    return Evidence.of(*measured)
