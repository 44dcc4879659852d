"""The time zone in which a rollup's periods begin, where that is neither UTC nor the session's.

Taken in the wrong zone, a right rollup fits most rows, and looks as if the others had drifted.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from scanner.discover import families, ranking
from scanner.discover.first_look import FirstLook
from scanner.discover.formulas import Filter, Guess
from scanner.discover.links import Links
from scanner.discover.paths import Path
from scanner.discover.ranking import NEAR, Evidence
from scanner.discover.reading import Unreadable
from scanner.discover.sample import Row
from scanner.discover.shapes.subject import Subject
from scanner.discover.trial import Trial
from scanner.discover.walk import why_unaffordable
from scanner.plan.tables import Column

# One for each set of rules that many people live by, from the nearest to UTC to the furthest.
_ZONES = (
    *("Europe/London", "Africa/Lagos", "Europe/Berlin", "Africa/Johannesburg", "Europe/Athens"),
    *("Europe/Istanbul", "America/Sao_Paulo", "Asia/Tehran", "Asia/Dubai", "America/Caracas"),
    *("America/New_York", "America/Bogota", "Asia/Karachi", "Asia/Kolkata", "America/Chicago"),
    *("America/Mexico_City", "Asia/Dhaka", "America/Denver", "Asia/Jakarta", "America/Phoenix"),
    *("America/Los_Angeles", "Asia/Shanghai", "Asia/Tokyo", "Australia/Brisbane"),
    *("Australia/Sydney", "Pacific/Auckland"),
)
_FEWEST_ROWS, _MOST_ROWS, _MOST_CHILDREN = 3, 16, 1500  # of each sort, and of those together
_MOST_NAMED, _MOST_TESTED = 4, 3
_MOST_REACHED = 5000  # rows in a period

ByColumn = dict[Column, list[Evidence]]
TrialOf = Callable[[Path], Trial]


async def in_their_zones(
    look: FirstLook, subject: Subject, paths: Sequence[Path], evidence: ByColumn, trial_of: TrialOf
) -> ByColumn:
    """The evidence, with that along a rollup's path taken again where another zone fits it."""
    for path in filter(_may_be_shifted, paths):
        more: ByColumn = {}
        try:
            if not (shifted := await _in_its_zone(path, evidence, subject.links, trial_of)):
                continue
            more = await look.evidence(subject.sample, list(evidence), [shifted], trial_of)
        except Unreadable as error:
            subject.skip("periods in other time zones", error)
        evidence = {
            column: [*(each for each in its if each.guess.path is not path), *more.get(column, ())]
            for column, its in evidence.items()
        }
    return evidence


def _may_be_shifted(path: Path) -> bool:
    """With very many rows in each period, a formula in the wrong zone fits none."""
    if not (path.period and path.period.may_be_shifted):
        return False
    return path.reach <= _MOST_REACHED and not why_unaffordable(path)


async def _in_its_zone(
    path: Path, evidence: ByColumn, links: Links, trial_of: TrialOf
) -> Path | None:
    """The path in a zone that fits far better, if there is one."""
    claims = {column: ranking.best(its) for column, its in evidence.items()}
    along = [claim.evidence for claim in claims.values() if claim and claim.guess.path is path]
    nearest = max(along, key=lambda each: len(each.wrong), default=None)
    if not along:
        others = [c for c in claims if not claims[c] and (path.start, c) not in path.reads]
        nearest = await _nearly_fitting(path, others, links, trial_of)
    return await _shifted(nearest, trial_of) if nearest and nearest.wrong else None


async def _nearly_fitting(
    path: Path, columns: Sequence[Column], links: Links, trial_of: TrialOf
) -> Evidence | None:
    """Of the counts and sums that the columns' names suggest, the nearest to what they hold."""
    named = sorted((g for g in _totals(path, columns, links) if g.likeness), key=lambda g: g.rank)
    measured = await trial_of(path).measure(named[:_MOST_NAMED]) if named else {}
    near = [each for pair in measured.items() if (each := Evidence.of(*pair)).distance <= NEAR]
    return min((each for each in near if each.wrong), key=lambda e: e.distance, default=None)


def _totals(path: Path, columns: Sequence[Column], links: Links) -> Iterator[Guess]:
    at = families.Setting(path, columns, links)
    for measure in (next(families.counts(at)), *families.sums(at)):
        if measure.kind == "number":
            yield from (Guess(column, path, measure) for column in measure.targets)


async def _shifted(evidence: Evidence, trial_of: TrialOf) -> Path | None:
    """One statement tries every zone on a few rows. The best are then tried on the sample."""
    guess, path = evidence.guess, evidence.guess.path
    assert path.period
    shifted = {zone: replace(path.period, zone=zone, is_shifted=True) for zone in _ZONES}
    wide = replace(path, period=replace(path.period, widened=True))
    moment, start = path.last.of(path.period.moment), path.period.stored(path.start.table.alias)
    guesses = {}
    for zone, period in shifted.items():
        inside = Filter(period.holds(moment, start), (path.last.sample, period.moment), ())
        guesses[zone] = replace(guess, path=wide, filters=(*guess.filters, inside))
    right, wrong = _some(evidence, False), _some(evidence, True)
    missed = await trial_of(wide).misses(list(guesses.values()), [*right, *wrong])
    mending = [zone for zone in _ZONES if 2 * len(missed[guesses[zone]]) <= len(wrong)]

    tested = []
    for zone in sorted(mending, key=lambda zone: len(missed[guesses[zone]]))[:_MOST_TESTED]:
        there = replace(guess, path=replace(path, period=shifted[zone]))
        (measured,) = (await trial_of(there.path).measure([there])).items()
        tested.append(Evidence.of(*measured))
    best = max(tested, key=lambda each: each.lead(evidence), default=None)
    return best.guess.path if best and 2 * best.lead(evidence) >= len(evidence.wrong) else None


def _some(evidence: Evidence, wrong: bool) -> list[Row]:
    path = evidence.guess.path
    rows = [r for r in path.start.rows if r in evidence.rows and (r in evidence.wrong) == wrong]
    return rows[: max(_FEWEST_ROWS, min(_MOST_ROWS, int(_MOST_CHILDREN / max(path.reach, 1))))]
