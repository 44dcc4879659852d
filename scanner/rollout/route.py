"""Proof that a startup parameter gets through. A pooler can drop one without an error."""

from collections.abc import Mapping

from scanner.db.sql import queries
from scanner.errors import ScannerError
from scanner.rollout.connections import FAILURES, connect, explain, startup_options
from scanner.rollout.values import Target

_SQL = queries("rollout")
_SECONDS = 30


async def lost_parameters(target: Target, parameters: Mapping[str, str]) -> list[str]:
    """Connect as the CLI will, reset as it does before a file, and see what the server has."""
    text, arguments = _SQL["settings"].render({"names": list(parameters)})
    async with connect(target, "rollout", startup_options(parameters)) as connection:
        try:
            await connection.execute(str(_SQL["reset"]), timeout=_SECONDS)
            rows = await connection.fetch(text, *arguments, timeout=_SECONDS)
        except FAILURES as error:
            raise ScannerError(f"cannot read a parameter back: {explain(target, error)}") from None
    return [row["name"] for row in rows if row["value"] != parameters[row["name"]]]


def advice(target: Target) -> str:
    if target.kind == "linked":
        return "for the direct connection, run supabase link --skip-pooler"
    return "use the port of PostgreSQL itself"
