"""The statements that an error or the doctor tells a person to run."""

from collections.abc import Iterable

_BLOCKS = (
    "The table is partitioned, so writes wait for the build, unless each partition already has "
    "such an index, which can be built concurrently."
)


def create_index(
    table: str, kind: str, columns: Iterable[str], *, unique: bool = False, where: str = ""
) -> str:
    """`kind` is the table's. PostgreSQL cannot index a partitioned table concurrently."""
    statement = "CREATE UNIQUE INDEX" if unique else "CREATE INDEX"
    if kind != "p":
        statement += " CONCURRENTLY"
    statement += f" ON {table} ({', '.join(columns)})"
    if where:
        statement += f" WHERE {where}"
    return f"{statement};"


def index_caveats(kind: str) -> list[str]:
    """What to know before running `create_index` on a table of this kind."""
    return [_BLOCKS] if kind == "p" else []


def index_lines(table: str, kind: str, columns: Iterable[str]) -> list[str]:
    return [f"Run: {create_index(table, kind, columns)}", *index_caveats(kind)]
