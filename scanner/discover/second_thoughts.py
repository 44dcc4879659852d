"""After the first look: claims from a name or from another claim, and rare exceptions."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from scanner.discover import families
from scanner.discover.filters import filters
from scanner.discover.formulas import Guess
from scanner.discover.links import Links
from scanner.discover.names import COUNTING, words
from scanner.discover.paths import Path
from scanner.discover.patterns import against_chance
from scanner.discover.ranking import NEAR, Claim, Evidence, Verdict, best, likeliest
from scanner.discover.reading import Reader, Unreadable
from scanner.discover.sample import is_whole
from scanner.discover.stems import stems
from scanner.discover.trial import Trial
from scanner.plan.tables import Column

_MOST_PATHS, _MOST_EXCEPTIONS, _MOST_MENDING = 6, 12, 12
_MOST_WRONG, _FEWEST_MENDED = 60, 4  # rows
_BITS_OF_A_RULE = 14  # half of them are for the choice among the filters
_RARE = 0.1  # of the informative rows
_FEWEST_AGREEING, _FEWEST_ROWS = 3, 20
_FAR = 0.9  # as `Evidence.distance` has it, so that nearly nothing has been counted


def named_counts(column: Column, paths: Sequence[Path], links: Links) -> list[Guess]:
    """Plain counts of what the column's name says that it counts, the likeliest first."""
    own = {*words(column.name)}
    if not (is_whole(column) and own & COUNTING) or "id" in own:
        return []
    if re.search("[^s_]_?number$", column.name.lower()):
        return []  # an `invoice_number` is that of one invoice
    guesses = []
    for path in paths:
        counted = stems(words(path.last.sample.bare)[-1:]) & stems(own - COUNTING)
        plain = all(links.is_plain(hop.link) for hop in path.hops)
        if counted and plain and path.down and not (path.single or path.period or path.across):
            count = next(families.counts(families.Setting(path, [column], links)))
            guesses.append(Guess(column, path, count))
    return sorted((g for g in guesses if not g.circular), key=lambda g: g.rank)[:_MOST_PATHS]


async def by_their_names(
    guesses: Sequence[Guess], trial_of: Callable[[Path], Trial]
) -> dict[Column, Evidence]:
    """For each column: the guess that comes nearest, or the likeliest if it was never filled."""
    tried: dict[Column, list[Evidence]] = defaultdict(list)
    for path in dict.fromkeys(guess.path for guess in guesses):
        with suppress(Unreadable):  # the path has been listed as not examined
            measured = await trial_of(path).measure([g for g in guesses if g.path is path])
            for guess, seen in measured.items():
                if (evidence := Evidence.of(replace(guess, empty=0), seen)).wrong:
                    tried[guess.column].append(evidence)
    chosen = {}
    for column, its in tried.items():
        nearest = min(its, key=lambda each: each.distance)
        unfilled = nearest.guess.path.start.commonest(column) in (None, 0)
        if nearest.distance <= NEAR:
            chosen[column] = nearest
        elif unfilled and nearest.distance >= _FAR:
            first = min(its, key=lambda each: each.guess.rank)
            if not first.guess.is_qualified:  # or it counts only some, and may rightly be 0
                chosen[column] = first
    return chosen


async def with_its_exception(claim: Claim, trial: Trial) -> Claim:
    """A rule such as "unless it is hidden, in a topic that is not" may touch only a few rows."""
    evidence = claim.evidence
    try:
        tried = await _with_one_more_filter(evidence, trial)
    except Unreadable:
        return claim
    # The few rows that chose among the filters may have let the true one down.
    if better := best([each for each in tried if each.beats(evidence)]):
        return better
    rule = next((each for each in tried if _mends_more_than_luck(each, evidence)), None)
    return replace(claim, mended_by=rule.guess.filters[-1]) if rule else claim


async def _with_one_more_filter(evidence: Evidence, trial: Trial) -> list[Evidence]:
    """For the filters that mend most of the rows that differ."""
    guess, wrong = evidence.guess, sorted(evidence.wrong, key=str)[:_MOST_WRONG]
    if not (guess.path.down and (refined := guess.refined(filters(guess.path)))):
        return []
    missed = await trial.misses(refined, wrong)
    mending = [each for each in refined if len(missed[each]) <= max(len(wrong) - _FEWEST_MENDED, 0)]
    mending = sorted(mending, key=lambda each: len(missed[each]))[:_MOST_MENDING]
    measured = await trial.measure(mending) if mending else {}
    return [Evidence.of(*pair) for pair in measured.items()]


def _mends_more_than_luck(refined: Evidence, plain: Evidence) -> bool:
    """A filter that changes many rows mends a few by luck: as many as have drifted."""
    mended = len((plain.wrong & refined.rows) - refined.wrong)
    broken = len(refined.wrong - plain.wrong)
    if plain.wrong.isdisjoint(refined.wrong) and len(plain.wrong) <= _MOST_EXCEPTIONS:
        return broken <= _RARE * plain.informative
    # A filter only lowers a number, and drift is as likely to raise it.
    lucky = plain.informative_wrong / plain.informative / (1 if plain.guess.measure.is_flag else 2)
    bits = against_chance(mended, mended + broken, lucky)
    return mended >= _FEWEST_MENDED and bits >= _BITS_OF_A_RULE


def spelt_out(evidence: Sequence[Evidence]) -> Evidence | None:
    """Where nearly all rows are 0, too few may be left to convince, and the name has to help."""
    named = [
        each
        for each in evidence
        if each.verdict is Verdict.THIN and each.guess.is_spelt_out
        if each.informative - each.informative_wrong >= _FEWEST_AGREEING
        if len(each.rows) >= _FEWEST_ROWS
    ]
    return likeliest(named) if named else None


def from_the_rows(outer: Guess, inner: Guess, paths: Sequence[Path]) -> Iterator[Guess]:
    """A sum of the children's counts or sums, as one count or sum over the grandchildren."""
    if outer.filters or not (inner.adds_up and outer.measure.call.startswith("sum(")):
        return
    if outer.measure.reads != ((inner.path.start, inner.column),) or inner.path.period:
        return
    links = [hop.link for hop in (*outer.path.hops, *inner.path.hops)]
    for path in paths:
        if [hop.link for hop in path.hops] == links and path.last.alias == inner.path.last.alias:
            yield replace(inner, column=outer.column, path=path)


async def composed(reader: Reader, guesses: Iterator[Guess]) -> Evidence | None:
    if not (guess := next(guesses, None)):
        return None
    (measured,) = (await Trial(reader, guess.path).measure([guess])).items()
    return Evidence.of(*measured)
