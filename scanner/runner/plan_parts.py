"""Which of the loaded entries each part of a plan is for."""

from collections.abc import Sequence
from typing import NamedTuple

from scanner.db.database import Database
from scanner.plan.binding import Binding
from scanner.plan_file.lines import DatabaseName
from scanner.plan_file.reading import BadPlan, Part, Plan
from scanner.profile.sources import Source


class Placed(NamedTuple):
    binding: Binding
    source: Source
    part: Part


async def place_parts(
    db: Database, plan: Plan, bindings: Sequence[Binding], *, narrowed: bool
) -> list[Placed]:
    """In the order of the profiles. `narrowed` says that other tenants' rows are to be left."""
    async with db.transaction(read_only=True) as tx:
        here = await DatabaseName.read(tx)
    if here != plan.header.database:
        raise BadPlan(
            plan.path, f"it is for another database: {plan.header.database}, and this is {here}"
        )
    parts = {(part.profile, part.schema, part.source): part for part in plan.parts}
    placed = [
        Placed(binding, source, part)
        for binding in bindings
        for source in binding.sources
        for profile_name in binding.profile.names
        for source_name in source.names
        if (part := parts.pop((profile_name, binding.schema, source_name), None))
    ]
    schemas = {binding.schema for binding in bindings if binding.tenant}
    for part in parts.values():
        if not narrowed or part.schema in schemas:
            problem = f"{part.label} is not among the loaded profiles' entries: check --profile"
            raise BadPlan(plan.path, problem, min(part.kinds.values()))
    return placed
