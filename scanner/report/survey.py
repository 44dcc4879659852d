"""All that a report tells: every source audited, from a profile that is named or discovered."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from scanner.discover.account import Discovery
from scanner.discover.entries import profile_text
from scanner.discover.search import discover
from scanner.observe.status import Standing
from scanner.profile.loading import load_profile
from scanner.profile.model import Profile
from scanner.report.chart import SQL
from scanner.report.checked import Checked
from scanner.runner.audit import audits_of
from scanner.runner.runner import Runner, ShowProgress
from scanner.tenants.finding import bind

MOST_IN_DETAIL = 25


@dataclass
class Survey:
    database: str
    schemas: Sequence[str]  # that it was narrowed to
    sources: Sequence[str]  # likewise
    discovery: Discovery | None = None
    checked: list[Checked] = field(default_factory=list)
    worst: list[Checked] = field(default_factory=list)  # only these keep their examples and chart

    def having(self, standing: Standing) -> list[Checked]:
        return sorted((each for each in self.checked if each.standing is standing), key=_rank)

    @property
    def examined(self) -> int:
        return sum(each.examined for each in self.checked)

    @property
    def found(self) -> int:
        return sum(each.found for each in self.checked)

    @property
    def standing(self) -> Standing:
        if self.found:
            return Standing.WRONG
        sure = self.examined and not self.having(Standing.UNKNOWN)
        return Standing.RIGHT if sure else Standing.UNKNOWN

    def add(self, checked: Checked) -> None:
        self.checked.append(checked)
        if checked.found:
            self.worst = sorted([*self.worst, checked], key=_rank)
        if len(self.worst) > MOST_IN_DETAIL:
            mildest = self.worst.pop()
            mildest.drift = mildest.chart = None


async def take_survey(
    runner: Runner,
    profiles: Sequence[Profile] | None,
    schemas: Sequence[str],
    sources: Sequence[str],
    show: ShowProgress,
) -> Survey:
    """With no profiles it discovers one, and `schemas` say where to look instead of for whom."""
    async with runner.db.transaction(read_only=True) as tx:
        survey = Survey(await tx.value(SQL["database"]), schemas, sources)
    if profiles is None:
        survey.discovery = await discover(runner, schemas, [], show)
        profiles, schemas = _profiles_of(survey.discovery), []
    bindings = await bind(runner.db, profiles, schemas) if profiles else []
    for audit in await audits_of(runner, bindings, sources, None, show):
        await (checked := Checked(audit)).run()
        survey.add(checked)
    return survey


def _profiles_of(found: Discovery) -> list[Profile]:
    """It is read from the text that `discover` prints, so its sources have the same names."""
    if not found.has_references and all(claim.doubts for claim in found.claims):
        return []
    with TemporaryDirectory() as folder:
        path = Path(folder, "discovered.toml")
        path.write_text(profile_text(found, found.database), encoding="utf-8")
        return [load_profile(path)]


def _rank(checked: Checked) -> tuple[int, int]:
    """The most findings first; of as many, those among the fewest rows."""
    return -checked.found, checked.examined if checked.found else 0
