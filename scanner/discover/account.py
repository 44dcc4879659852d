"""What discovery found, and its account of what it could not tell."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from scanner.discover.data import is_data
from scanner.discover.found import Found
from scanner.discover.links import Links
from scanner.discover.names import looks_derived
from scanner.discover.passwords import has_a_password
from scanner.discover.ranking import Evidence, Verdict
from scanner.discover.references import Reference
from scanner.discover.sample import Sample
from scanner.plan.tables import Column
from scanner.wording import counted

_MAY_NOT_FOLLOW = "it fits, and may not follow from"
_WITHHELD = "a formula for it has a password in it"
_LOOKED_FOR = (
    "It looked for counts, sums, averages, extremes, the latest child and copies of a parent, also "
    "through two relations, by periods and under several conditions; for formulas over a row's own "
    "columns; for sums, texts and cases made of those; for fields of documents; and for "
    "positions in a list, ranks, named counters and counts over an array.",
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

    def add(self, part: "Discovery") -> None:
        """What the examination of one table found."""
        self.claims += part.claims
        self.not_examined |= part.not_examined
        self.thin += part.thin
        self.unexplained |= part.unexplained
        self.looked_at += part.looked_at

    def keep(self, values: list[Found]) -> None:
        """Of the claims. A column that is left with none gave way to one that it explains."""
        kept = {value.target for value in values}
        for value in (value for value in self.claims if value.target not in kept):
            why = f"{_MAY_NOT_FOLLOW}: {value.formula}"
            self.unexplained.setdefault(value.sample.label(value.column), why)
        self.claims = values

    def withhold_passwords(self) -> None:
        """Leaves out whatever would print one, and says of which column."""
        claims, references = [], []
        for claim in self.claims:
            if has_a_password(claim.formula, claim.where, *claim.doubts):
                self.not_examined[claim.sample.label(claim.column)] = _WITHHELD
            else:
                others = [other for other in claim.alternatives if not has_a_password(other)]
                claims.append(replace(claim, alternatives=others))
        for reference in self.references:
            if has_a_password(reference.where, *reference.alternatives, *reference.doubts):
                link = reference.link
                self.not_examined[link.child.label(link.columns[0])] = _WITHHELD
            else:
                references.append(reference)
        self.claims, self.references = claims, references
        for column, why in self.unexplained.items():
            self.unexplained[column] = _WITHHELD if has_a_password(why) else why

    def account_for(
        self, sample: Sample, column: Column, evidence: Sequence[Evidence], links: Links
    ) -> None:
        """Say why a column that might be derived has no claim."""
        label = sample.label(column)
        thin = [each for each in evidence if each.verdict is Verdict.THIN]
        fitting = [e for e in evidence if e.verdict in (Verdict.BACKWARDS, Verdict.CONVINCING)]
        if fitting:
            kind = is_data(fitting[0], links)
            why = f"it is {kind}, and may only go with" if kind else _MAY_NOT_FOLLOW
            self.unexplained[label] = f"{why}: {fitting[0].guess.formula}"
        elif any(looks_derived(column.name) or _suggestive(each) for each in thin):
            self.thin.append(label)
        elif looks_derived(column.name) and column.category != "S":
            varied = len(sample.counts[column]) > 1
            constant = "it is the same in every sampled row"
            self.unexplained[label] = "no formula fits" if varied else constant


def _suggestive(evidence: Evidence) -> bool:
    return not (evidence.wrong or evidence.guess.filters) and evidence.guess.likeness > 0
