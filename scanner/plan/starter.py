"""A commented profile to start from, made from a table's real columns and children."""

import json
import re
from contextlib import suppress
from difflib import get_close_matches

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import TypeAdapter, ValidationError

from scanner.db.sql import queries
from scanner.db.transaction import Transaction
from scanner.errors import ProfileError
from scanner.plan.keys import Key
from scanner.plan.tables import Table, read_table
from scanner.profile.values import TableName

SQL = queries("starter")


async def starter_profile(tx: Transaction, name: str) -> str:
    try:
        table = await read_table(tx, TypeAdapter(TableName).validate_python(name))
    except ValidationError:
        raise ProfileError(
            f"{name!r} is not a table name; write it as in SQL, such as 'app.\"Order Items\"'"
        ) from None
    key = _best_key(table).columns
    quoted = [column.quoted for column in key]
    free = {c.name: c for c in table.columns.values() if c not in key and not c.generated}
    numbers = [c.name for c in free.values() if c.category == "N" and not c.is_array]
    children = await tx.fetch(SQL["children"], table=table.name)
    counts = [(_counter(child["name"], numbers), child["formula"]) for child in children]
    likely = [name for name, _ in counts if name in free] + [*free]
    return (
        _templates()
        .get_template("starter.toml.j2")
        .render(
            name=re.sub(r"\W+", "_", table.name.partition(".")[2]).strip("_").lower() or "starter",
            table=table.name,
            key=[] if any(index.primary for index in table.indexes) else quoted,
            column=free[likely[0]] if likely else None,
            counts=counts,
            query=f"select {', '.join(quoted)} from {table.name}",
        )
    )


def _best_key(table: Table) -> Key:
    for index in table.indexes:
        if index.unique and all(index.columns):
            with suppress(ProfileError):
                return Key.choose(table, [name for name in index.columns if name])
    raise ProfileError(f"{table.name} has no unique, not null key to walk: add a primary key")


def _counter(child: str, columns: list[str]) -> str:
    """The column that seems to count this child, or else a word for the reader to replace."""
    return (get_close_matches(f"{child}_count", columns, n=1, cutoff=0.8) or ["COLUMN"])[0]


def _templates() -> Environment:
    def string_value(text: str) -> str:
        literal = '"' in text and "'" not in text and text.isprintable()
        return f"'{text}'" if literal else json.dumps(text, ensure_ascii=False)

    templates = Environment(
        loader=PackageLoader("scanner.plan", ""), undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters |= {
        "string_value": string_value,
        "key_name": lambda name: name if re.fullmatch(r"(?a)\w+", name) else string_value(name),
        "comment": lambda text: re.sub(r"[\x00-\x1f\x7f]", "?", text),
    }
    return templates
