"""One table of many named counters. The rows of one name are a side table of their parent."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from scanner.db.sql import literal
from scanner.discover import families, ranking
from scanner.discover.filters import filters
from scanner.discover.found import Found
from scanner.discover.links import Link
from scanner.discover.names import words
from scanner.discover.paths import Hop, Path
from scanner.discover.ranking import Claim, Evidence
from scanner.discover.reading import Unreadable
from scanner.discover.sample import Sample
from scanner.discover.shapes.fit import FEWEST_TELLING
from scanner.discover.shapes.subject import Subject
from scanner.discover.trial import Trial
from scanner.discover.walk import MOST_CHILDREN
from scanner.plan.tables import Column

_MOST_NAMES, _MOST_VALUE_COLUMNS, _MOST_PATHS = 40, 3, 12
_MOST_SCANNED = 20_000  # rows of a child with no index, which is scanned for each name

Fixed = dict[Column, str]  # the columns that are the same in all rows of one counter


async def named_counters(subject: Subject) -> list[Found]:
    sample, found = subject.sample, []
    if not 0 < len(subject.numbers) <= _MOST_VALUE_COLUMNS:
        return []
    for link, key, name in _layouts(subject):
        names = sorted(str(value) for value in sample.counts[name] if value is not None)
        for value in names if len(names) <= _MOST_NAMES else ():
            fixed = dict([*([link.tag] if link.tag else []), (name, value)])
            narrowed = _narrowed(sample, fixed)
            if len(narrowed.rows) < FEWEST_TELLING:
                continue
            for claim in await _claims(subject, narrowed, link, value):
                found.append(_found(sample, claim, link, key, fixed, value))
    return found


def _layouts(subject: Subject) -> Iterator[tuple[Link, list[Column], Column]]:
    """Each unique key that is a parent and a name, with that link and the name's column."""
    table = subject.sample.table
    for link in subject.links.up[subject.sample]:
        parent = {*link.columns, *(link.tag or ())[:1]}
        for index in table.whole_keys:
            key = [table.column(name) for name in index.columns if name]
            rest = [column for column in key if column not in parent]
            names = [c for c in rest if c.category in "SE" and not c.is_array]
            if parent < {*key} and len(rest) == len(names) == 1:
                yield link, key, names[0]
                break


def _narrowed(sample: Sample, fixed: Fixed) -> Sample:
    """It passes for a whole table, so that no trial goes looking for more of its rows."""
    kept = [
        n
        for n in range(len(sample.rows))
        if all(sample.values[column][n] == value for column, value in fixed.items())
    ]
    values = {column: [held[n] for n in kept] for column, held in sample.values.items()}
    return replace(sample, size=len(kept), rows=[sample.rows[n] for n in kept], values=values)


def _paths(subject: Subject, start: Sample, link: Link, name: str) -> list[Path]:
    """To the parent's children, and then to theirs. Those that the name mentions come first."""

    def hop(to: Link, spare: str, *before: Hop) -> Hop:
        taken = [start.table.alias, *(each.alias for each in before)]
        return Hop(to, True, spare if to.child.table.alias in taken else to.child.table.alias)

    def below(parent: Sample) -> list[Link]:
        return [each for each in subject.links.down[parent] if each.child is not subject.sample]

    firsts = [hop(k, "child") for k in below(link.parent) if k.referenced == link.referenced]
    ways: list[tuple[Hop, ...]] = [(first,) for first in firsts]
    ways += [
        (first, hop(k, "grandchild", first))
        for first in firsts
        for k in below(first.sample)
        if k.child is not link.parent
    ]
    ways.sort(key=lambda hops: not {*words(hops[-1].sample.bare)[-1:]} & {*words(name)})
    paths = (Path(start, link.columns, hops) for hops in ways[:_MOST_PATHS])
    return [path for path in paths if not path.casts]


async def _claims(subject: Subject, start: Sample, link: Link, name: str) -> list[Claim]:
    evidence: list[Evidence] = []
    columns = [column for column in subject.numbers if len(start.counts[column]) > 1]
    for path in _paths(subject, start, link, name):
        settled = [c.guess.column for c in _best(evidence, columns) if not c.evidence.wrong]
        if not (wanted := [column for column in columns if column not in settled]):
            break
        try:
            evidence += await _follow(subject, path, wanted)
        except Unreadable as error:
            subject.skip(f"named counters of {path.last.sample.table.name}", error)
    return _best(evidence, columns)


def _best(evidence: Sequence[Evidence], columns: Sequence[Column]) -> list[Claim]:
    claims = (ranking.best([e for e in evidence if e.guess.column == c]) for c in columns)
    return [claim for claim in claims if claim]


async def _follow(subject: Subject, path: Path, wanted: list[Column]) -> list[Evidence]:
    if path.reach > MOST_CHILDREN:
        raise Unreadable("a row has too many children to test on a sample")
    for hop in path.hops:
        if not hop.indexed and hop.sample.size > _MOST_SCANNED:
            raise Unreadable(f"it is large, and has no index for this: {hop.index_statement}")
    trial = Trial(subject.reader, path)
    setting = families.Setting(path, await trial.possible(wanted), subject.links)
    measures = [each for each in families.measures(setting) if not each.direct]
    guesses = await trial.screen(measures, filters(path), {}) if measures else []
    return [Evidence.of(*pair) for pair in (await trial.test(guesses, {})).items()]


def _found(
    sample: Sample, claim: Claim, link: Link, key: list[Column], fixed: Fixed, name: str
) -> Found:
    guess, evidence = claim.guess, claim.evidence
    where = " and ".join(f"{column.quoted} = {literal(value)}" for column, value in fixed.items())
    said = {*guess.measure.words, *words(guess.path.last.sample.bare)}
    said.update(*(words(column.name) for _, column in guess.measure.reads))
    doubts = []
    if evidence.wrong and guess.measure.counts and said.isdisjoint(words(name)):
        doubts.append("its name does not say so, and it may count events that mostly leave a row")
    if any(other.unlikeliness <= guess.unlikeliness + 0.2 for other in claim.alternatives):
        doubts.append("another formula fits the sample as well")
    return Found(
        sample,
        guess.column,
        guess.formula,
        evidence.agreed,
        len(evidence.wrong),
        len(evidence.rows),
        evidence.drifted,
        frozenset((sample if s is guess.path.start else s, column) for s, column in guess.reads),
        [other.formula for other in claim.alternatives],
        doubts,
        where,
        {
            "key": [column.quoted for column in key],
            "query": _query(claim, link, fixed),
            "where": where,
            f"otherwise.{guess.column.name}": guess.otherwise,
            "missing": "report",
        },
        counter=where,
    )


def _query(claim: Claim, link: Link, fixed: Fixed) -> str:
    """It has no row for children whose parent is gone, since no counter is missing there."""
    guess, first = claim.guess, claim.guess.path.hops[0]
    parents = [first.of(column) for column in first.columns]
    listed = [f"{literal(value)}::{c.type} as {c.quoted}" for c, value in fixed.items()]
    listed += [f"{sql} as {c.quoted}" for sql, c in zip(parents, link.columns, strict=True)]
    listed.append(f"{guess.aggregate()} as {guess.column.quoted}")
    conditions = [*first.tagged(""), *(each.sql for each in guess.filters)]
    if not first.link.declared:
        pairs = zip(link.referenced, parents, strict=True)
        same = " and ".join(f"its_parent.{column.quoted} = {sql}" for column, sql in pairs)
        conditions.append(f"exists (select from {link.parent.table.name} its_parent where {same})")
    lines = ["select " + ",\n    ".join(listed), f"from {guess.path.tables}"]
    if conditions:
        lines.append(f"where {' and '.join(conditions)}")
    return "\n".join([*lines, f"group by {', '.join(parents)}"])
