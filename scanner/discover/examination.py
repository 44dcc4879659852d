"""One table's columns: along its paths, by their shapes, and then as compounds."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from scanner.discover import doubts, ranking, second_thoughts
from scanner.discover.account import Discovery
from scanner.discover.compounds.search import Inquiry, SecondLook, compounds
from scanner.discover.compounds.terms import term_kind
from scanner.discover.data import is_data
from scanner.discover.first_look import FirstLook
from scanner.discover.formulas import Read
from scanner.discover.found import Found, in_order
from scanner.discover.links import Links
from scanner.discover.names import are_archive_and_source, is_a_birth
from scanner.discover.passwords import is_a_password
from scanner.discover.paths import Path, paths_from
from scanner.discover.patterns import goes_with
from scanner.discover.preference import MOST_DRIFT, better, past_stale_inputs, with_compounds
from scanner.discover.ranking import Claim, Evidence
from scanner.discover.reading import Reader, Unreadable
from scanner.discover.rollups import rollup_paths
from scanner.discover.sample import Sample
from scanner.discover.shapes import shapes_of
from scanner.discover.shapes.subject import Subject
from scanner.discover.trial import Trial
from scanner.discover.walk import why_unaffordable
from scanner.discover.zones import in_their_zones
from scanner.plan.tables import Column

_PRICE_OF_A_HABIT = 20  # what a row shares with the one that it points at gives way to other claims


class Ground(NamedTuple):
    """What is known of the database before any formula is tried."""

    samples: Mapping[str, Sample]
    links: Links
    zones: list[str]


class Examination:
    def __init__(self, reader: Reader, ground: Ground) -> None:
        self.reader = reader
        self.samples, self.links, self.zones = ground

    async def examine(self, table: str) -> Discovery:
        """A column's formulas are noted with the likeliest first. `in_order` keeps one."""
        sample, found = self.samples[table], Discovery()
        look = FirstLook(self.links, found)
        skip = found.not_examined.__setitem__
        subject = Subject(self.reader, sample, self.links, self.samples, skip)
        every = [c for c in sample.table.columns.values() if _may_be_derived(sample, c)]
        found.looked_at["column"] += len(every)
        columns = [c for c in every if c in sample.values and not is_a_birth(sample, c)]
        paths = look.worth_following(paths_from(sample, self.links, self.zones), columns)
        paths += rollup_paths(sample, self.samples.values(), self.links, self.zones, paths)
        trial_of = cache(partial(Trial, self.reader))
        evidence = await look.evidence(sample, columns, paths, trial_of)
        evidence = await in_their_zones(look, subject, paths, evidence, trial_of)
        claims = await self._claims(columns, evidence, paths, trial_of)
        along = doubts.among_snapshots([self._found(claim) for claim in claims.values()])
        subject.settled = [value.column for value in along if not value.doubts]
        shaped = await shapes_of(subject)

        best = {
            column: better(self._of(column, along), self._of(column, shaped), along)
            for column in every
        }
        inquiry = Inquiry(subject, paths, lambda path: trial_of(path).walk)
        for column, values in best.items():
            inquiry.add(column, values, evidence.get(column, []))
        try:
            built = await compounds(inquiry)
        except Unreadable as error:
            subject.skip("compound formulas", error)
            built = SecondLook()

        for column, values in best.items():
            if mark := built.marks.get(column):
                values = [replace(each, doubts=[goes_with(mark)]) for each in values]
            values = with_compounds(values, self._of(column, built.values), along)
            if not values:
                named = second_thoughts.spelt_out(self._formulas(evidence.get(column, [])))
                values = [self._found(Claim(named, []))] if named else []
            if not sample.can_write(column):
                values = [_as_a_rule(each) for each in values if each.drifted < MOST_DRIFT]
            found.claims += values
            if (
                not values
                and column in columns
                and not (sample.key and column in sample.key.columns)
            ):
                found.account_for(sample, column, evidence[column], self.links)
        return found

    async def on_sound_ground(self, values: Sequence[Found]) -> list[Found]:
        """In order. One that rests on a drifted value goes to the rows instead, or is doubted."""
        done: list[Found] = []
        for value in in_order(values):
            value = past_stale_inputs(value, done)
            drifted = [each for each in done if each.differed and each.target in value.reads]
            if value.guess and drifted and (inner := drifted[0].guess):
                paths = paths_from(value.sample, self.links, self.zones)
                with suppress(Unreadable):
                    longer = second_thoughts.from_the_rows(value.guess, inner, paths)
                    if evidence := await second_thoughts.composed(self.reader, longer):
                        value, drifted = self._found(Claim(evidence, [], True)), drifted[1:]
            names = (each.sample.label(each.column) for each in drifted)
            more = [f"it rests on {name}, which has drifted" for name in dict.fromkeys(names)]
            done.append(replace(value, doubts=[*value.doubts, *more]))
        return done

    async def _claims(
        self,
        columns: Sequence[Column],
        evidence: Mapping[Column, list[Evidence]],
        paths: Sequence[Path],
        trial_of: Callable[[Path], Trial],
    ) -> dict[Column, Claim]:
        claims, guesses = {}, []
        affordable = [path for path in paths if not why_unaffordable(path)]
        for column in columns:
            if claim := ranking.best(self._formulas(evidence[column])):
                far = claim.evidence.drifted > MOST_DRIFT and not claim.guess.filters
                if far or (claim.evidence.wrong and not doubts.doubts_about(claim, self.links)):
                    trial = trial_of(claim.guess.path)
                    claim = await second_thoughts.with_its_exception(claim, trial)
                claims[column] = claim
            else:
                guesses += second_thoughts.named_counts(column, affordable, self.links)
        named = await second_thoughts.by_their_names(guesses, trial_of)
        return claims | {column: Claim(each, []) for column, each in named.items()}

    def _formulas(self, evidence: Sequence[Evidence]) -> list[Evidence]:
        """Those that could be claimed."""
        return [
            each
            for each in evidence
            if self._may_follow((each.guess.path.start, each.guess.column), each.guess.reads)
            and not is_data(each, self.links)
        ]

    def _of(self, column: Column, values: Sequence[Found]) -> list[Found]:
        return [v for v in values if v.column == column and self._may_follow(v.target, v.reads)]

    def _may_follow(self, target: Read, reads: frozenset[Read]) -> bool:
        """Not from its namesake in an archive, and a key not from the rows that refer to it."""
        sample, column = target
        namesakes = (other for other, theirs in reads if theirs.name == column.name)
        if any(are_archive_and_source(sample, other) for other in namesakes):
            return False
        links = (k for k in self.links.down[sample] if k.referenced == (column,))
        return not any((k.child, k.columns[0]) in reads for k in links if self.links.is_plain(k))

    def _found(self, claim: Claim) -> Found:
        evidence, guess = claim.evidence, claim.guess
        in_a_tree = guess.path.last.sample is guess.path.start
        doubted = doubts.doubts_about(claim, self.links)
        if not (doubted or claim.convincing):
            doubted = ["too few rows agree for the data to show it"]
        return Found(
            guess.path.start,
            guess.column,
            guess.formula,
            evidence.agreed,
            len(evidence.wrong),
            len(evidence.rows),
            evidence.drifted,
            guess.reads,
            [other.formula for other in claim.alternatives],
            doubted,
            where=guess.where,
            guess=guess,
            wrong=evidence.wrong,
            price=_PRICE_OF_A_HABIT if guess.own_if_alone and in_a_tree else None,
        )


def _may_be_derived(sample: Sample, column: Column) -> bool:
    """One part of a key may follow from another."""
    comparable = term_kind(column) is not None or column.type == "tsvector"
    chosen = column in sample.own_ids or is_a_password(column)
    return comparable and not (column.generated or chosen)


def _as_a_rule(value: Found) -> Found:
    why = "it is part of the key" if value.sample.key else "its table has no unique key"
    return replace(value, doubts=[*value.doubts, f"{why}, so it can be checked and not mended"])
