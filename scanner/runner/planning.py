"""Making a plan: an audit of the declared entries, less what they would not write."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import aclosing, closing
from pathlib import Path

from scanner.check.findings import Finding
from scanner.errors import ProfileError, ScannerError
from scanner.plan.binding import Binding
from scanner.plan.declared import Declared
from scanner.plan_file.entries import as_writing, planned_definition
from scanner.plan_file.lines import LONGEST_LINE, DatabaseName, Row
from scanner.plan_file.summary import EntrySummary, Summing
from scanner.plan_file.writing import PlanWriter, writing_plan
from scanner.profile.rules import Rule, writes_nothing
from scanner.profile.schemas import name_fields
from scanner.profile.sources import Derived
from scanner.runner.audit import Audit, audits_of
from scanner.runner.runner import Runner, ShowProgress
from scanner.runner.source_option import choose_sources

_BY_A_REPAIR = "it is not a declared entry that writes or reports"


class PlanFailed(ScannerError):
    exit_code = 1


async def make_plan(
    runner: Runner,
    bindings: Sequence[Binding],
    sources: Sequence[str],
    path: Path,
    show: ShowProgress,
) -> list[EntrySummary]:
    """If an entry cannot be checked there is no file, since it would pass for the whole plan."""
    summaries: dict[tuple[str, str], EntrySummary] = {}
    audits = defaultdict(list)
    definitions: dict[str, dict[str, str]] = defaultdict(dict)
    for binding, name in choose_sources(bindings, sources):
        profile = binding.profile
        summary = summaries.setdefault((profile.name, name), EntrySummary(profile.name, name))
        if entry := as_writing(profile.source(name)):
            definitions[profile.name][name] = planned_definition(entry)
            (audit,) = await audits_of(runner, [binding], [name], None, show)
            _require_sound(audit)
            audits[profile.name, name].append((audit, entry))
        elif isinstance(profile.source(name), Rule):
            summary.left_out = f"{writes_nothing('it')}; `scanner audit` lists what breaks it"
        else:
            summary.left_out = _BY_A_REPAIR
    async with runner.db.transaction(read_only=True) as tx:
        database = await DatabaseName.read(tx)
    with writing_plan(path, database, definitions) as writer:
        for names, its_audits in audits.items():
            with closing(Summing(summaries[names])) as summing:
                for audit, entry in its_audits:
                    await _plan_entry(audit, entry, writer, summing)
                summing.finish()
    return list(summaries.values())


async def _plan_entry(audit: Audit, entry: Derived, writer: PlanWriter, summing: Summing) -> None:
    summary = summing.summary
    try:
        declared = await _as_if_writing(audit, entry)
    except ProfileError as error:
        summary.left_out = f"it could not be written ({error})"
        return
    columns = [value.column for value in declared.values]
    async with aclosing(audit.findings()) as pages:
        async for findings in pages:
            writable = [each for each in findings if entry.treatment(each.kind) == "write"]
            lines = [_line(audit, each) for each in writable if not each.guarded]
            fitting = [line for line in lines if len(line) <= LONGEST_LINE]
            summary.reported += len(findings) - len(writable)
            summary.guarded += len(writable) - len(lines)
            summary.too_long += len(lines) - len(fitting)
            writer.add(fitting)
            summing.add([Row.model_validate_json(line) for line in fitting], columns)
    _require_sound(audit)
    summary.examined += audit.tally.examined
    summary.changing += audit.tally.settling
    summary.skipped += audit.tally.skipped
    summary.not_compared += sum(audit.tally.not_compared.values())


async def _as_if_writing(audit: Audit, entry: Derived) -> Declared:
    """An entry that only reports may name what cannot be written, such as a materialized view."""
    binding = Binding(audit.binding.profile, audit.binding.tenant)
    async with audit.runner.db.transaction(read_only=True, schema=binding.schema) as tx:
        return await binding.lookups.declared(tx, entry)


def _require_sound(audit: Audit) -> None:
    others = "No plan was written: mend it, or pick the others with --source"
    others += " or --schema" if audit.binding.tenant else ""
    if audit.refusal:
        failure = ScannerError(f"{audit.refusal}\n{others}")
        failure.exit_code = audit.refusal.exit_code
        raise failure
    if audit.tally.problems:
        problems = "; ".join(audit.tally.problems)
        raise PlanFailed(f"{audit.binding.name}/{audit.source} {problems}\n{others}")


def _line(audit: Audit, finding: Finding) -> str:
    fields = {**name_fields(audit.binding.name), "source": audit.source, "owner": finding.owner}
    return json.dumps({**fields, "kind": finding.kind, **json.loads(finding.detail or "{}")})
