"""Trying each family of formula along the paths from one table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from scanner.discover import families, ranking
from scanner.discover.account import Discovery
from scanner.discover.compounds.promise import promise
from scanner.discover.filters import filters
from scanner.discover.formulas import Guess
from scanner.discover.links import Links
from scanner.discover.paths import Hop, Path
from scanner.discover.ranking import Evidence, Verdict
from scanner.discover.reading import Unreadable
from scanner.discover.sample import Sample
from scanner.discover.trial import Trial
from scanner.discover.walk import too_large_to_scan, why_unaffordable
from scanner.plan.tables import Column

_MOST_LONGER = 40  # paths of two steps from one table


@dataclass
class FirstLook:
    links: Links
    found: Discovery

    def worth_following(self, paths: list[Path], columns: Sequence[Column]) -> list[Path]:
        """Every path of one step, and of the longer ones those that promise most."""
        longer = [path for path in paths if path.hops[1:]]
        if len(longer) <= _MOST_LONGER:
            return paths
        varied = [column for column in columns if len(longer[0].start.counts[column]) > 1]

        def worth(path: Path) -> float:
            return promise(path, varied) + sum(self.links.is_plain(h.link) for h in path.hops)

        left_out = {*sorted(longer, key=worth, reverse=True)[_MOST_LONGER:]}
        return [path for path in paths if path not in left_out]

    async def evidence(
        self,
        sample: Sample,
        columns: Sequence[Column],
        paths: Sequence[Path],
        trial_of: Callable[[Path], Trial],
    ) -> dict[Column, list[Evidence]]:
        evidence = {column: list[Evidence]() for column in columns}
        key = sample.key.columns if sample.key else []
        for path in paths:
            # A flag goes with too many things to show that a column is not what its name says.
            too_few = 2 if any(self.links.is_far_fetched(hop.link) for hop in path.hops) else 1
            # A longer way cannot fit better than a shorter one that fits every row.
            wanted = [
                column
                for column in columns
                if len(sample.counts[column]) > too_few
                and (sample, column) not in path.reads
                and not (column in key and (path.down or path.by_a_pointer))
                and not any(_settles(each, path) for each in evidence[column])
            ]
            try:
                for each in await self._follow(path, trial_of(path), wanted, evidence):
                    evidence[each.guess.column].append(each)
            except Unreadable as error:
                self.found.not_examined[_label(path)] = str(error)
        return evidence

    async def _follow(
        self, path: Path, trial: Trial, wanted: list[Column], known: Mapping[Column, list[Evidence]]
    ) -> list[Evidence]:
        if not any(families.measures(families.Setting(path, wanted, self.links))):
            return []
        if reason := why_unaffordable(path):
            raise Unreadable(reason)
        wanted, conditions = await trial.possible(wanted), filters(path)
        measures = list(families.measures(families.Setting(path, wanted, self.links)))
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
            if claim and len(claim.evidence.wrong) > 2 and claim.guess.filters:
                refined = claim.guess.refined(conditions)
                mending = await trial.mending(refined, sorted(claim.evidence.wrong, key=str))
                evidence += await _tested(trial, mending, bars)
        return evidence


async def _tested(
    trial: Trial, guesses: Sequence[Guess], bars: Mapping[Column, float]
) -> list[Evidence]:
    return [Evidence.of(*pair) for pair in (await trial.test(guesses, bars)).items()]


def _bar(rival: Evidence) -> float:
    """With some room, since two paths need not be tried on the very same rows."""
    return 1.2 * len(rival.wrong) / len(rival.rows) + 0.01


def _settles(evidence: Evidence, path: Path) -> bool:
    shorter = len(evidence.guess.path.hops) < len(path.hops) and not evidence.guess.own_if_alone
    return shorter and evidence.verdict is Verdict.CONVINCING and not evidence.wrong


def _label(path: Path) -> str:
    """Hundreds of longer ways may lack the same index, and are named as one."""
    if path.hops[1:] and (hop := too_large_to_scan(path)):
        return f"two steps by way of {_step(hop)}"
    return " to ".join([path.start.table.name, *map(_step, path.hops)])


def _step(hop: Hop) -> str:
    return f"{hop.sample.table.name} ({hop.sought[0].quoted})"
