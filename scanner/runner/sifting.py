"""Holding an audit's findings against a baseline."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from scanner.check.findings import Finding
from scanner.plan_file.baseline import Baseline, Origin
from scanner.runner.audit import Audit


@dataclass
class Sieve:
    """For one audit. With no baseline, every finding is new."""

    audit: Audit
    baseline: Baseline | None
    known: int = 0

    @property
    def origins(self) -> list[Origin]:
        binding = self.audit.binding
        names = binding.profile.source(self.audit.source).names
        return [Origin(p, binding.schema, name) for p in binding.profile.names for name in names]

    def new(self, findings: Sequence[Finding]) -> Sequence[Finding]:
        if not self.baseline:
            return findings
        origins = self.origins
        # A hand-written check may name an owner on any number of pages, and a rule only once a row.
        new = [
            finding
            for finding in findings
            if not self.baseline.has(origins, _fields(finding), counted=finding.of_rule)
        ]
        self.known += len(findings) - len(new)
        return new

    def gone(self) -> int | None:
        """Once the audit has ended. None if it has not seen every row."""
        tally = self.audit.tally
        whole = self.audit.owners is None and tally.ok and not tally.settling
        return self.baseline.unseen(self.origins) if self.baseline and whole else None


def _fields(finding: Finding) -> dict[str, object]:
    values = json.loads(finding.detail or "{}") if finding.has_values else {}
    return {"profile": "", "source": "", "owner": finding.owner, "kind": finding.kind, **values}
