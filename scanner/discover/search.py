"""Going through a database, table by table, and keeping account of what could not be told."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial

from scanner.discover import doubts, families, ranking, second_thoughts
from scanner.discover.compounds.promise import promise
from scanner.discover.compounds.search import Inquiry, compounds
from scanner.discover.compounds.terms import term_kind
from scanner.discover.filters import filters
from scanner.discover.formulas import Guess
from scanner.discover.found import Found, in_order
from scanner.discover.links import Links
from scanner.discover.names import is_a_birth, looks_derived
from scanner.discover.paths import Path, paths_from
from scanner.discover.ranking import Claim, Evidence, Verdict
from scanner.discover.reading import Reader, Unreadable
from scanner.discover.references import Reference, find_references, likeliest_links
from scanner.discover.relations import find_relations
from scanner.discover.sample import Sample, draw, kind_of
from scanner.discover.scope import read_scope
from scanner.discover.shapes import shapes_of
from scanner.discover.shapes.subject import Subject
from scanner.discover.trial import Trial
from scanner.discover.walk import why_unaffordable
from scanner.errors import ScannerError
from scanner.plan.tables import Column
from scanner.runner.runner import Runner, ShowProgress
from scanner.wording import counted

_AT_ONCE = 2  # tables at full duty: one's results are compared while the next one's statement runs
_PRICE_OF_A_HABIT = 20  # what a row shares with the one that it points at gives way to other claims
_MOST_LONGER = 40  # paths of two steps from one table
_LOOKED_FOR = (
    "It looked for counts, sums, averages, extremes, the latest child and copies of a parent, also "
    "through two relations; for formulas over a row's own columns; for sums and differences of "
    "those; and for positions in a list, "
    "named counters and counts over an array.",
    "To declare a value that it missed, put this in a profile, and run `scanner audit`:",
    "    [[derived]]",
    '    table = "albums"',
    '    columns.photo_count = "select count(*) from photos where album_id = albums.id"',
    '    action = "report"',
)


@dataclass
class Discovery:
    database: str = ""
    claims: list[Found] = field(default_factory=list)
    references: list[Reference] = field(default_factory=list)
    not_examined: dict[str, str] = field(default_factory=dict)  # with the reasons
    thin: list[str] = field(default_factory=list)
    unexplained: dict[str, str] = field(default_factory=dict)  # they look derived
    looked_at: Counter[str] = field(default_factory=Counter)

    @property
    def has_sure_values(self) -> bool:
        return any(not claim.doubts for claim in self.claims)

    @property
    def has_references(self) -> bool:
        return any(reference.is_an_entry for reference in self.references)

    @property
    def summary(self) -> str:
        tables, columns, relations, formulas = (
            counted(self.looked_at[thing], thing)
            for thing in ("table", "column", "relation", "formula")
        )
        empty = self.looked_at["empty table"]
        summary = (
            f"Found {counted(len(self.claims), 'derived value')}. Looked at {columns} in {tables}, "
            f"and tried {formulas} over {relations}."
        )
        if self.references:
            summary += f" Found {counted(len(self.references), 'reference')} to check for orphans."
        if empty:
            summary += f" Left out {counted(empty, 'empty table')}."
        return summary

    @property
    def advice(self) -> list[str]:
        """For someone who has been given nothing, or less than half of what looks derived."""
        if self.claims and len(self.claims) >= len(self.unexplained):
            return []
        looking = [f"looks derived: {column}: {why}" for column, why in self.unexplained.items()]
        return [*looking, *_LOOKED_FOR]

    @property
    def caveats(self) -> list[str]:
        lines = [f"not examined: {what}: {why}" for what, why in self.not_examined.items()]
        return lines + [f"too few rows to tell: {column}" for column in self.thin]


async def discover(
    runner: Runner,
    schemas: Sequence[str],
    tables: Sequence[str],
    show: ShowProgress,
    given: Sequence[str] = (),
) -> Discovery:
    """`schemas` and `tables` narrow where values are sought. Their children may be anywhere."""
    reader = Reader(runner)
    try:
        scope = await reader.once(
            partial(read_scope, schemas=schemas, tables=tables, relations=given)
        )
    except Unreadable as error:
        raise ScannerError(f"cannot list the tables: {error}") from None
    found, chosen = Discovery(scope.database), scope.chosen
    at_once = _AT_ONCE if runner.duty.share == 1 else 1
    drawn: dict[str, Sample] = {}

    async def sample(name: str) -> None:
        try:
            drawn[name] = await reader.once(partial(draw, name=name, bare=scope.needed[name]))
        except Unreadable as error:
            found.not_examined[name] = str(error)

    await _for_each(list(scope.needed), sample, at_once, partial(show, "sampling tables"))
    samples = {name: drawn[name] for name in scope.needed if name in drawn}
    relations = await find_relations(reader, samples, scope.foreign_keys)
    links = relations.links(likeliest_links(relations))
    search = _Search(reader, links, scope.zones, found, samples)

    async def examine(name: str) -> None:
        if name in samples:
            found.looked_at["table" if samples[name].rows else "empty table"] += 1
            await search.examine(samples[name])

    await _for_each(chosen, examine, at_once, partial(show, "testing formulas"))
    found.claims.sort(key=lambda claim: chosen.index(claim.sample.table.name))
    found.claims, found.thin = await search.on_sound_ground(found.claims), sorted(found.thin)
    proofs = [claim.guess for claim in found.claims if claim.guess and _is_a_proof(claim)]
    found.references = await find_references(reader, relations, proofs, chosen)
    found.not_examined = dict(sorted((found.not_examined | relations.not_examined).items()))
    found.unexplained = dict(sorted(found.unexplained.items()))
    return found


async def _for_each(
    tables: Sequence[str],
    do: Callable[[str], Awaitable[None]],
    at_once: int,
    show: Callable[[int, int], object],
) -> None:
    waiting, done = iter(tables), 0

    async def work() -> None:
        nonlocal done
        for name in waiting:
            await do(name)
            show(done := done + 1, len(tables))

    await asyncio.gather(*(work() for _ in range(at_once)))


@dataclass
class _Search:
    reader: Reader
    links: Links
    zones: list[str]
    found: Discovery
    samples: Mapping[str, Sample]

    async def examine(self, sample: Sample) -> None:
        if not sample.rows:
            return
        found = self.found
        subject = Subject(
            self.reader, sample, self.links, self.samples, found.not_examined.__setitem__
        )
        every = [c for c in sample.table.columns.values() if _may_be_derived(sample, c)]
        columns = [column for column in every if column in sample.values]
        found.looked_at["column"] += len(columns)
        columns = [column for column in columns if not is_a_birth(sample, column)]
        paths = self._worth_following(paths_from(sample, self.links, self.zones), columns)
        trial_of = cache(partial(Trial, self.reader))
        evidence = await self._evidence(sample, columns, paths, trial_of)
        claims = await self._claims(columns, evidence, paths, trial_of)
        along = {column: self._found(claim) for column, claim in claims.items()}
        along = {
            column: doubts.among_snapshots(each, along.values()) for column, each in along.items()
        }
        subject.settled = [column for column, value in along.items() if not value.doubts]
        shaped = await shapes_of(subject)
        best: dict[Column, list[Found]] = {}
        inquiry = Inquiry(subject, paths, lambda path: trial_of(path).walk)
        for column in every:
            best[column] = _better(
                along.get(column), [each for each in shaped if each.column == column]
            )
            inquiry.add(column, best[column], evidence[column])
        try:
            more = await compounds(inquiry)
        except Unreadable as error:
            subject.skip("compound formulas", error)
            more = []
        for column, values in best.items():
            values = _with_compounds(values, [each for each in more if each.column == column])
            if not sample.can_write(column):
                values = [_as_a_rule(value) for value in values if value.drifted < 0.15]
            found.claims += values
            if not values and column in columns and sample.can_write(column):
                self._account_for(sample, column, evidence[column])

    def _worth_following(self, paths: list[Path], columns: Sequence[Column]) -> list[Path]:
        """Every path of one step, and of the longer ones those that promise most."""
        longer = [path for path in paths if path.hops[1:]]
        if len(longer) <= _MOST_LONGER:
            return paths
        varied = [column for column in columns if len(longer[0].start.counts[column]) > 1]

        def worth(path: Path) -> float:
            return promise(path, varied) + sum(self.links.is_plain(h.link) for h in path.hops)

        left_out = {*sorted(longer, key=worth, reverse=True)[_MOST_LONGER:]}
        return [path for path in paths if path not in left_out]

    async def _evidence(
        self,
        sample: Sample,
        columns: Sequence[Column],
        paths: Sequence[Path],
        trial_of: Callable[[Path], Trial],
    ) -> dict[Column, list[Evidence]]:
        evidence: dict[Column, list[Evidence]] = defaultdict(list)
        for path in paths:
            # A longer way cannot fit better than a shorter one that fits every row.
            wanted = [
                column
                for column in columns
                if len(sample.counts[column]) > 1
                and (sample, column) not in path.reads
                and not (path.day and column == path.day.column)
                and not (path.down and sample.key and column in sample.key.columns)
                and not any(_settles(each, path) for each in evidence[column])
            ]
            try:
                for each in await self._follow(path, trial_of(path), wanted, evidence):
                    evidence[each.guess.column].append(each)
            except Unreadable as error:
                self.found.not_examined[_label(path)] = str(error)
        return evidence

    async def on_sound_ground(self, values: Sequence[Found]) -> list[Found]:
        """In order. One that rests on a drifted value goes to the rows instead, or is doubted."""
        done: list[Found] = []
        for value in in_order(values):
            drifted = [each for each in done if each.differed and each.target in value.reads]
            if value.guess and drifted and (inner := drifted[0].guess):
                paths = paths_from(value.sample, self.links, self.zones)
                with suppress(Unreadable):
                    longer = second_thoughts.from_the_rows(value.guess, inner, paths)
                    if evidence := await second_thoughts.composed(self.reader, longer):
                        value, drifted = self._found(Claim(evidence, [], True)), drifted[1:]
            names = (f"{each.sample.table.name}.{each.column.quoted}" for each in drifted)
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
            formulas = [each for each in evidence[column] if not doubts.is_data(each, self.links)]
            if claim := ranking.best(formulas):
                claims[column] = claim
            else:
                guesses += second_thoughts.named_counts(column, affordable, self.links)
        named = await second_thoughts.by_their_names(guesses, trial_of)
        return claims | {column: Claim(each, []) for column, each in named.items()}

    def _found(self, claim: Claim) -> Found:
        evidence, guess = claim.evidence, claim.guess
        in_a_tree = guess.path.last.sample is guess.path.start
        doubted = list(doubts.doubts_about(claim, self.links))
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
            price=_PRICE_OF_A_HABIT if guess.own_if_alone and in_a_tree else None,
        )

    def _account_for(self, sample: Sample, column: Column, evidence: Sequence[Evidence]) -> None:
        """Say why a column that might be derived has no claim."""
        found, label = self.found, f"{sample.table.name}.{column.quoted}"
        thin = [each for each in evidence if each.verdict is Verdict.THIN]
        fitting = [e for e in evidence if e.verdict in (Verdict.BACKWARDS, Verdict.CONVINCING)]
        if fitting:
            kind = doubts.is_data(fitting[0], self.links)
            why = (
                f"it is {kind}, and may only go with"
                if kind
                else "it fits, and may not follow from"
            )
            found.unexplained[label] = f"{why}: {fitting[0].guess.formula}"
        elif any(looks_derived(column.name) or _suggestive(each) for each in thin):
            found.thin.append(label)
        elif looks_derived(column.name) and column.category != "S":
            varied = len(sample.counts[column]) > 1
            constant = "it is the same in every sampled row"
            found.unexplained[label] = "no formula fits" if varied else constant

    async def _follow(
        self, path: Path, trial: Trial, wanted: list[Column], known: Mapping[Column, list[Evidence]]
    ) -> list[Evidence]:
        measures = list(families.measures(families.Setting(path, wanted, self.links)))
        if not measures:
            return []
        if reason := why_unaffordable(path):
            raise Unreadable(reason)
        conditions = filters(path)
        left = {*(wanted := await trial.possible(wanted))}
        narrowed = (replace(m, targets=[c for c in m.targets if c in left]) for m in measures)
        measures = [measure for measure in narrowed if measure.targets]
        self.found.looked_at["relation"] += 1
        tried = sum(len(measure.targets) for measure in measures) * (1 + len(conditions))
        self.found.looked_at["formula"] += tried
        rivals = {column: ranking.best(known[column]) for column in wanted}
        bars = {c: _bar(rival.evidence) for c, rival in rivals.items() if rival}
        guesses = await trial.screen(measures, conditions, bars) if measures else []
        evidence = await _tested(trial, guesses, bars)
        # A formula that lacks one of two conditions looks like a true one that has drifted.
        for column in wanted:
            claim = ranking.best([each for each in evidence if each.guess.column == column])
            if claim and len(claim.evidence.wrong) > 2 and (first := claim.guess.filters):
                refined = [replace(claim.guess, filters=(*first, each)) for each in conditions]
                refined = [guess for guess in refined if not guess.circular]
                mending = await trial.mending(refined, sorted(claim.evidence.wrong, key=str))
                evidence += await _tested(trial, mending, bars)
        return evidence


def _is_a_proof(value: Found) -> bool:
    """Of the relations that it goes through. A flag goes with too many things."""
    return not value.doubts or not (value.differed or kind_of(value.column) == "boolean")


def _better(along: Found | None, shaped: list[Found]) -> list[Found]:
    """A value is best taken from the rows that it sums up, unless another shape fits far better."""
    if along and not (shaped and along.doubts and shaped[0].drifted < along.drifted / 2):
        return [along]
    return shaped


def _with_compounds(first: list[Found], compound: list[Found]) -> list[Found]:
    """The likeliest first. Drift can be fitted by one more term, so a compound needs far less."""
    better = [c for c in compound if all(c.drifted < each.drifted / 20 for each in first)]
    ranked = [*better, *first, *(each for each in compound if each not in better)]
    return [each for each in ranked if each.counter or each.drifted <= ranked[0].drifted + 0.02]


def _may_be_derived(sample: Sample, column: Column) -> bool:
    """One part of a key may follow from another."""
    own_id = column in sample.own_ids
    return not (column.generated or own_id) and (
        term_kind(column) is not None or column.type == "tsvector"
    )


def _as_a_rule(value: Found) -> Found:
    why = "it is part of the key" if value.sample.key else "its table has no unique key"
    return replace(value, doubts=[*value.doubts, f"{why}, so it can be checked and not mended"])


async def _tested(
    trial: Trial, guesses: Sequence[Guess], bars: Mapping[Column, float]
) -> list[Evidence]:
    return [Evidence.of(*pair) for pair in (await trial.test(guesses, bars)).items()]


def _bar(rival: Evidence) -> float:
    """With some room, since two paths need not be tried on the very same rows."""
    return 1.2 * len(rival.wrong) / len(rival.rows) + 0.01


def _settles(evidence: Evidence, path: Path) -> bool:
    shorter = len(evidence.guess.path.hops) < len(path.hops)
    return shorter and evidence.verdict is Verdict.CONVINCING and not evidence.wrong


def _suggestive(evidence: Evidence) -> bool:
    return not (evidence.wrong or evidence.guess.filters) and evidence.guess.likeness > 0


def _label(path: Path) -> str:
    steps = (f"{hop.sample.table.name} ({hop.columns[0].quoted})" for hop in path.hops)
    return " to ".join([path.start.table.name, *steps])
