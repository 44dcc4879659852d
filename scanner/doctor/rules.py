"""Checking a rule: its SQL, the indexes that it is walked by, and sums that cannot be exact."""

import re
from collections.abc import Iterator
from contextlib import suppress

from scanner.check.rules import RuleCheck
from scanner.db.failures import RECOVERABLE
from scanner.db.sql import Sql
from scanner.doctor.plans import indexable, plan
from scanner.doctor.report import Report, Severity
from scanner.doctor.scans import LARGE, PAGE_SIZE, index_cure, scanned
from scanner.doctor.time_zones import check_zone_of
from scanner.plan import advice
from scanner.plan.binding import Binding
from scanner.plan.rules import SQL, RulePlan, is_column
from scanner.plan.walking import estimate_rows
from scanner.profile.hook import Hook, one_statement
from scanner.profile.rules import Rule

_FLOATS = (700, 701)


async def check_rule(report: Report, binding: Binding, rule: Rule) -> None:
    async with report.trying(rule.label) as trial:
        check = RuleCheck(await binding.lookups.rule(report.tx, rule))
        await plan(report, trial, check.plain(rule.name))
        trial.statement = None
        # One small page shows a function that writes. Without an index, no page is small.
        if check.plan.indexed and (watermark := await check.watermark(report.tx)):
            await check.examine(report.tx, None, watermark, PAGE_SIZE, 0)
    if not trial.passed:
        return
    async with report.trying(rule.label):
        await _index(report, check.plan)
        _owner_index(report, check.plan)
        await _exact_sums(report, check)
    await _other_tables(report, check)
    parts = check.plan.parts if rule.together else []
    judged = Sql.join(", ", [rule.require.condition(), *(part.quoted for part in parts)])
    await check_zone_of(report, rule, _selecting(check, judged), moments=False)


async def _index(report: Report, plan: RulePlan) -> None:
    table, rule = plan.table, plan.rule
    if plan.indexed == len(plan.parts):
        return
    large = await estimate_rows(report.tx, table) >= LARGE
    severity = Severity.WARNING if large and not plan.indexed else Severity.NOTE
    if plan.keyless:
        message = f"{table.name} has no key, so every page reads the whole table"
        cure = "Give it a primary key, or a unique index on columns that are NOT NULL."
        report.add(severity, rule.label, message, cure)
        return
    cure_lines = advice.index_lines(table.name, table.kind, [c.quoted for c in plan.key.columns])
    for part in plan.parts:
        if not await indexable(report, table.name, f"{part.quoted} is null"):
            cure_lines = [
                f"No index can hold {part.name}, which has a subquery or depends on a setting.",
                "For the day of a timestamptz, write (created_at at time zone 'UTC')::date.",
            ]
    message = "it has no index, so every page reads the whole table"
    if plan.indexed:
        first = ", ".join(column.name for column in plan.key.columns[: plan.indexed])
        message = f"only {first} has an index, so a page sorts all the rows that share it"
    report.add(severity, f"{rule.label}.together", message, *cure_lines)


def _owner_index(report: Report, plan: RulePlan) -> None:
    table, owner, rule = plan.table, plan.owner, plan.rule
    looked_up = (rule.watch or rule.action == "request") and owner != plan.key.columns[0]
    indexed = any(index.columns[0] == owner.name for index in table.indexes)
    if looked_up and is_column(table, owner) and not indexed:
        report.add(
            Severity.NOTE,
            f"{rule.label}.owner",
            "it has no index, so a look at one owner reads the whole table",
            *advice.index_lines(table.name, table.kind, [owner.quoted]),
        )


async def _other_tables(report: Report, check: RuleCheck) -> None:
    """Those that a subquery reads whole."""
    label = check.plan.rule.label
    async with report.trying(label) as trial:
        await report.tx.script(SQL["by_index"])
        nodes = await plan(report, trial, check.plain(""))
        for table in (await scanned(report, nodes)).values():
            if table.rows >= LARGE and table.name != check.plan.table.name:
                cure = await index_cure(report, table, by_range=False)
                other = "Have the subquery compare an indexed column with one of the rule's, by =."
                report.add(Severity.WARNING, label, table.message, *cure or [other])


async def _exact_sums(report: Report, check: RuleCheck) -> None:
    for side in _equated_sums(check.plan.rule.require):
        with suppress(*RECOVERABLE):  # the text before an = is not always a whole expression
            async with report.tx.savepoint():
                types = await report.tx.result_types(_selecting(check, side))
            if any(oid in _FLOATS for oid in types.values()):
                report.add(
                    Severity.WARNING,
                    f"{check.plan.rule.label}.require",
                    f"{side} adds floating-point numbers, so right rows can miss by a rounding",
                    "Allow for that, as in abs(sum(amount)) < 0.005.",
                )
                return


def _equated_sums(require: Hook) -> Iterator[str]:
    """Each side of an = that has a sum or an average, and does not round it."""
    text, start, equated = require.text, require.main.start, False
    sides = []
    for token in one_statement(text):
        equals = token.word == "=" and text[token.start - 1] not in "<>!"
        if equals or token.word in ("and", "or"):
            sides += [text[start : token.start]] if equals or equated else []
            start, equated = token.end, equals
    sides += [text[start : require.main.stop]] if equated else []
    for side in sides:
        if re.search(r"(?i)\b(sum|avg)\s*\(", side) and not re.search(r"(?i)\bround\b", side):
            yield side.strip()


def _selecting(check: RuleCheck, expressions: Sql | str) -> Sql:
    return check.judging.fill(SQL["select"].format(expressions=expressions), check.plan.rows())
