"""A commented profile to start from, for a table in which nothing was discovered."""

from difflib import get_close_matches

from pydantic import TypeAdapter, ValidationError

from scanner.db.sql import queries
from scanner.db.transaction import Transaction
from scanner.discover.sample import best_key
from scanner.discover.templates import plain_name, render
from scanner.errors import ProfileError
from scanner.plan.tables import Table, read_table
from scanner.profile.values import TableName

SQL = queries("starter")


async def named_table(tx: Transaction, name: str) -> Table:
    try:
        return await read_table(tx, TypeAdapter(TableName).validate_python(name))
    except ValidationError:
        raise ProfileError(
            f"{name!r} is not a table name; write it as in SQL, such as 'app.\"Order Items\"'"
        ) from None


async def starter_profile(tx: Transaction, table: Table) -> str:
    if not (walkable := best_key(table)):
        raise ProfileError(f"{table.name} has no unique, not null key to walk: add a primary key")
    key = walkable.columns
    quoted = [column.quoted for column in key]
    free = {c.name: c for c in table.columns.values() if c not in key and not c.generated}
    numbers = [c.name for c in free.values() if c.category == "N" and not c.is_array]
    children = await tx.fetch(SQL["children"], table=table.name)
    counts = [(_counter(child["name"], numbers), child["formula"]) for child in children]
    likely = [name for name, _ in counts if name in free] + [*free]
    return render(
        "starter.toml.j2",
        name=plain_name(table.alias),
        table=table.name,
        key=[] if any(index.primary for index in table.indexes) else quoted,
        column=free[likely[0]] if likely else None,
        counts=counts,
        query=f"select {', '.join(quoted)} from {table.name}",
    )


def _counter(child: str, columns: list[str]) -> str:
    """The column that seems to count this child, or else a word for the reader to replace."""
    return (get_close_matches(f"{child}_count", columns, n=1, cutoff=0.8) or ["COLUMN"])[0]
