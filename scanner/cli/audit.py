"""`scanner audit`."""

import json
import sys
from collections.abc import Callable
from contextlib import aclosing, nullcontext
from pathlib import Path
from typing import Annotated

import typer

from scanner.check.findings import Finding
from scanner.cli.command import (
    Owners,
    Sources,
    connected,
    paced,
    print_failures,
)
from scanner.cli.progress import progress_bars
from scanner.plan.binding import Binding
from scanner.plan_file.baseline import read_baseline
from scanner.profile.references import Reference
from scanner.profile.schemas import name_fields
from scanner.runner.audit import audits_of
from scanner.runner.runner import Runner
from scanner.runner.sifting import Sieve
from scanner.settings import Settings
from scanner.wording import (
    ascii_json,
    difference_words,
    not_compared_words,
    orphan_words,
    printable,
    some_of,
)


@paced("jobs")
async def audit(
    settings: Settings,
    source: Sources = None,
    owner: Owners = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line a finding.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Stop at this many findings.")] = None,
    fail_on_empty: Annotated[
        bool, typer.Option("--fail-on-empty", help="Exit 1 if no row was examined.")
    ] = False,
    baseline: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="List only findings that are not in this file."),
    ] = None,
) -> int:
    """List drift, read-only. It needs no install, works on a standby and repairs nothing."""
    line = _json_line if as_json else _plain_line
    left, examined, ok = limit or sys.maxsize, 0, True
    with read_baseline(baseline) if baseline else nullcontext() as known:
        async with connected(settings) as (db, bindings):
            with progress_bars() as show:
                runner = Runner.to_the_end(settings, db)
                audits = await audits_of(runner, bindings, source or [], owner or None, show)
                for each in (each for each in audits if not each.refusal):
                    listed = await _list(Sieve(each, known), line, left)
                    ok = ok and each.tally.ok and not listed
                    examined += each.tally.examined
                    if not (left := left - listed):
                        break
    if refusals := [each.refusal for each in audits if each.refusal]:
        return print_failures(*refusals)
    if fail_on_empty and not examined:
        print("scanner: no row was examined", file=sys.stderr)
        return 1
    return 0 if ok else 1


async def _list(sieve: Sieve, line: Callable[[Binding, str, Finding], str], most: int) -> int:
    """Print one source's new findings and its summary, and say how many there were."""
    binding, name, tally, listed = sieve.audit.binding, sieve.audit.source, sieve.audit.tally, 0
    async with aclosing(sieve.audit.findings()) as pages:
        async for findings in pages:
            lines = [line(binding, name, found) for found in sieve.new(findings)[: most - listed]]
            print(*lines, sep="\n", end="\n" if lines else "", flush=True)
            if (listed := listed + len(lines)) == most:
                break
    counts = f"{tally.examined:,} rows examined, {listed:,} findings"
    if sieve.baseline:
        counts = f"{tally.examined:,} rows examined, {listed:,} new findings, {sieve.known:,} known"
        if listed < most and (gone := sieve.gone()) is not None:
            counts += f", {gone:,} gone"
    ending = [*tally.problems, *(["stopped at the limit"] if listed == most else [])]
    ending += [f"{tally.skipped:,} rows skipped"] if tally.skipped else []
    ending += map(not_compared_words, tally.not_compared.values())
    if tally.settling:
        named = some_of(tally.changing, tally.settling)
        ending.append(f"{tally.settling:,} more kept changing: {named}")
    print(printable("; ".join([f"{binding.name}/{name}: {counts}", *ending])), file=sys.stderr)
    return listed


def _json_line(binding: Binding, source: str, finding: Finding) -> str:
    fields = {**name_fields(binding.name), "source": source, "owner": finding.owner}
    if finding.has_values:
        values = json.loads(finding.detail or "{}") | ({"guarded": True} if finding.guarded else {})
        return json.dumps({**fields, "kind": finding.kind, **values})
    line = json.dumps(fields)
    # The detail is JSON already, and parsing it would round its numbers.
    return f'{line[:-1]}, "detail": {ascii_json(finding.detail)}}}' if finding.detail else line


def _plain_line(binding: Binding, source: str, finding: Finding) -> str:
    detail, entry = finding.detail, binding.profile.source(source)
    if detail and isinstance(entry, Reference):
        its = json.loads(detail)
        detail = orphan_words(its["key"], its["stored"], entry.to)
    elif detail and finding.has_values:
        its = json.loads(detail)
        detail = difference_words(finding.kind, its["key"], its["stored"], its["expected"])
        if finding.guarded:
            detail += f" (guarded: {its['why_guarded']})" if "why_guarded" in its else " (guarded)"
    elif detail and detail[0] == '"':
        detail = json.loads(detail)
    parts = (binding.name, source, finding.owner or "", *([detail] if detail else []))
    return "\t".join(map(printable, parts))
