"""A report's sentences, for a reader who knows the database and not the scanner."""

from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from scanner.observe.status import Standing
from scanner.profile.references import Reference
from scanner.profile.rules import Rule
from scanner.profile.sources import Derived, HandWritten, Source
from scanner.report.checked import Checked
from scanner.report.survey import Survey
from scanner.wording import counted


class Formula(NamedTuple):
    about: str
    sql: str


def verdict(survey: Survey) -> str:
    if survey.found:
        failed, every = len(survey.having(Standing.WRONG)), len(survey.checked)
        some = f"{failed:,} of " if failed < every else ""
        where = f" in {some}{every:,} checks" if every > 1 else ""
        return f"Found {counted(survey.found, 'problem')}{where}"
    if unknown := survey.having(Standing.UNKNOWN):
        return f"Nothing wrong was found, but {counted(len(unknown), 'check')} could not finish"
    return "Everything that was checked is right" if survey.examined else "Nothing was checked"


def title(checked: Checked) -> str:
    source = checked.source
    table = source.table.removeprefix("public.")
    if isinstance(source, Reference):
        return f"{table}.{', '.join(source.column)} → {source.to.removeprefix('public.')}"
    if isinstance(source, Derived) and len(source.columns) == 1:
        return f"{table}.{next(iter(source.columns))}"
    drift = checked.drift
    if drift and len(drift.columns) == 1 and len(drift.kinds) == 1:
        return f"{table}.{next(iter(drift.columns))}"
    return source.name


def extent(checked: Checked) -> str:
    """How much is wrong, as in "12 rows hold a wrong value, and 1 row is missing"."""
    assert checked.drift
    source, parts = checked.source, []
    for kind, count in checked.drift.kinds.most_common():
        thing, one, many = "row", "holds a wrong value", "hold a wrong value"
        if isinstance(source, HandWritten):
            thing, one, many = "problem", "was found", "were found"
        elif isinstance(source, Rule):
            thing = "group" if source.together else "row"
            one, many = "breaks the rule", "break the rule"
        elif kind == "orphan":
            one, many = "points to a row that is not there", "point to a row that is not there"
        elif kind == "missing":
            one, many = "is missing", "are missing"
        elif kind == "extra":
            one = many = "should not be there"
        parts.append(f"{counted(count, thing)} {one if count == 1 else many}")
    return ", ".join(parts)


def share(checked: Checked) -> str | None:
    """Of the rows that were checked. None, unless each finding is one of those rows."""
    source = checked.source
    if isinstance(source, HandWritten) or (isinstance(source, Rule) and source.together):
        return None
    if not checked.drift or checked.drift.kinds["missing"] or checked.found > checked.examined:
        return None
    ratio = checked.found / checked.examined
    if 0.999 < ratio < 1:
        return "over 99.9%"
    return "under 0.1%" if ratio < 0.001 else f"{ratio:.1%}"


def amount(number: Decimal) -> str:
    number = abs(number)
    if number and not Decimal("1e-6") <= number < Decimal("1e18"):
        return f"{number:.2e}"
    return f"{number:,f}" if int(number.as_tuple().exponent) >= -6 else f"{number:,.6f}"


def formulas(source: Source) -> Iterator[Formula]:
    if isinstance(source, Reference):
        parent = f"{source.to} ({', '.join(source.to_column)})" if source.to_column else source.to
        tie = f"{source.table} ({', '.join(source.column)}) references {parent}"
        yield Formula("Each row must point to a row that exists", tie)
        if source.to_where:
            yield Formula("The row pointed to must meet", source.to_where.text)
    elif isinstance(source, Derived):
        for name, formula in source.columns.items():
            yield Formula(f"{name} should equal", formula.text)
        if source.query:
            yield Formula(f"{source.table} should agree with", source.query.text)
        if source.otherwise:
            values = (f"{name} = {formula.text}" for name, formula in source.otherwise.items())
            yield Formula("Where that gives no row", ", ".join(values))
    elif isinstance(source, Rule):
        shared = ", ".join(each.text for each in source.together)
        rows = f"group of {source.table} with the same {shared}"
        rows = rows if shared else f"row of {source.table}"
        yield Formula(f"Each {rows} must meet", source.require.text)
    elif isinstance(source, HandWritten):
        yield Formula(f"This check of {source.table} should find nothing", source.check.text)
    if source.where:
        yield Formula("Only for the rows where", source.where.text)
