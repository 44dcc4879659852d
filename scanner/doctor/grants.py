"""The GRANT statements that the role still needs for a profile."""

from collections.abc import Collection

from scanner.doctor.profile_needs import ProfileNeeds
from scanner.doctor.report import Report, Severity
from scanner.doctor.statement_needs import SQL, Need
from scanner.plan.binding import Binding
from scanner.profile.names import mentioned, qualified


async def grants_for(report: Report, needs: Collection[Need]) -> list[str]:
    """One statement for each object, with only what the role lacks."""
    rows = await report.tx.fetch(
        SQL["lacking"],
        objects=[need.object for need in needs],
        privileges=[need.privilege for need in needs],
        columns=[need.column for need in needs],
    )
    return [f"GRANT {row['privileges']} ON {row['object']} TO {report.role};" for row in rows]


async def list_grants(report: Report, binding: Binding) -> None:
    """Parse trees go to the server's log too, so they are asked for only if something is wrong."""
    if not (report.refused or any(r.severity is Severity.ERROR for r in report.remarks)):
        return
    async with report.trying("privileges"):
        grants = await _schema_grants(report, binding)
        if not (grants or report.refused):
            return
        found = ProfileNeeds(report.tx, binding)
        await found.gather()
        grants += await grants_for(report, found.needs)
        if grants:
            if not found.whole:
                grants.append("Some SQL cannot be read yet, so run `scanner doctor` again after.")
            message = "this role lacks some. As the owner of these objects, run:"
            report.add(Severity.NOTE, "privileges", message, *grants)


async def _schema_grants(report: Report, binding: Binding) -> list[str]:
    pairs = list(qualified(binding.profile))
    rows = await report.tx.fetch(
        SQL["closed_schemas"],
        schemas=[schema for schema, _ in pairs],
        names=[name for _, name in pairs],
        bare_names=mentioned(binding.profile),
    )
    return [f"GRANT USAGE ON SCHEMA {schema} TO {report.role};" for (schema,) in rows]
