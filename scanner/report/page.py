"""A survey as one HTML page, which needs no network and no script."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import NamedTuple

from scanner.discover.templates import plain_name
from scanner.log import without_passwords
from scanner.masking import masked
from scanner.observe.rendering import TEMPLATES
from scanner.observe.status import Standing
from scanner.profile.references import Reference
from scanner.profile.sources import Derived
from scanner.report import words
from scanner.report.checked import Checked
from scanner.report.survey import MOST_IN_DETAIL, Survey

_LARGEST = 1_900_000  # bytes
_MOST_LISTED = 200


class Step(NamedTuple):
    purpose: str
    command: str


class Guess(NamedTuple):
    """A claim of discovery's that was not audited."""

    subject: str
    formula: str
    agreed: int
    differed: int
    doubts: list[str]


@dataclass
class Page:
    survey: Survey
    profile: str | None  # as it was named
    values: bool

    def html(self) -> bytes:
        """It shows less of everything until it is small enough to send."""
        in_detail, listed = MOST_IN_DETAIL, _MOST_LISTED
        while True:
            text = TEMPLATES.get_template("report.html").render(
                page=self,
                survey=self.survey,
                words=words,
                wrong=self.survey.having(Standing.WRONG),
                unknown=self.survey.having(Standing.UNKNOWN),
                right=self.survey.having(Standing.RIGHT),
                detailed=self.survey.worst[:in_detail],
                listed=listed,
                made=datetime.now(UTC),
                version=version("pg-maintenance-scanner"),
            )
            html = text.encode(errors="backslashreplace")
            if len(html) <= _LARGEST or not listed:
                return html
            in_detail, listed = in_detail // 2, listed // 2

    @property
    def has_several_profiles(self) -> bool:
        return len({each.audit.binding.profile.name for each in self.survey.checked}) > 1

    def right_by_source(self) -> list[list[Checked]]:
        """A source's tenants share a line."""
        groups = defaultdict(list)
        for each in self.survey.having(Standing.RIGHT):
            groups[each.audit.binding.profile.name, each.source.name].append(each)
        return list(groups.values())

    def sql(self, text: str) -> str:
        """Discovery takes a formula's constants from the rows, so they are stored values."""
        return text.strip() if self.values or self.profile else masked(text)

    def guesses(self) -> Iterator[Guess]:
        if not (found := self.survey.discovery):
            return
        for claim in found.claims:
            if claim.doubts:
                subject = f"{claim.sample.table.name}.{claim.column.name}"
                yield Guess(subject, claim.formula, claim.agreed, claim.differed, [*claim.doubts])
        for each in found.references:
            if not each.is_an_entry:
                its = each.as_json
                subject = f"{its['table']}.{its['column']} → {its['to']}"
                doubts = each.doubts or ["its table has no primary key or unique index"]
                yield Guess(subject, "", each.agreed, each.orphans, doubts)

    def passed_over(self) -> Iterator[tuple[str, str]]:
        """What discovery did not examine or could not explain, and why."""
        if not (found := self.survey.discovery):
            return
        for what, why in found.not_examined.items():
            may_quote = not self.values and re.search(r"SQLSTATE (?!42)", why)
            yield what, "reading it failed" if may_quote else why
        for column, why in found.unexplained.items():
            because = f" ({why})" if self.values else ""
            yield column, f"it looks computed, but has no formula{because}"
        for column in found.thin:
            yield column, "too few rows to tell"

    def steps(self, checked: Checked) -> Iterator[Step]:
        source = checked.source
        if not self.profile:
            yield self.saving()
        yield Step("List every one", self.command("audit", checked))
        has_values = isinstance(source, Derived) and not isinstance(source, Reference)
        if has_values and checked.drift and checked.drift.kinds["wrong"]:
            command = f"{self.command('plan', checked)} -o plan.jsonl"
            yield Step("If the formula is right, put the corrections in a file to review", command)

    def saving(self) -> Step:
        schemas = "".join(f" --schema {shlex.quote(name)}" for name in self.survey.schemas)
        command = f"scanner discover{schemas} -o {shlex.quote(self._location)}"
        return Step("Save the formulas in a file, once", command)

    def command(self, name: str, checked: Checked) -> str:
        parts = ["scanner", name, "--profile", self._location, "--source", checked.source.name]
        if schema := checked.audit.binding.schema:
            parts += ["--schema", schema]
        return shlex.join(parts)

    @property
    def _location(self) -> str:
        return without_passwords(self.profile or f"{plain_name(self.survey.database)}.toml")
