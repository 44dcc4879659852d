"""A commented profile to start from, made from a table's real keys."""

import json
import re
from contextlib import suppress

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
    key = [column.quoted for column in _best_key(table).columns]
    links = await tx.fetch(SQL["links"], table=table.name)

    # A row belongs to its parent if its key says so, or if it has no one column to go by.
    parents = [link for link in links if link["column"] in key] or links * (len(key) > 1)
    column, owners, owner_key = parents[0] if parents else (key[0], table.name, key[0])
    return (
        _templates()
        .get_template("starter.toml.j2")
        .render(
            name=re.sub(r"\W+", "_", table.name.partition(".")[2]).strip("_").lower() or "starter",
            table=table.name,
            key=key,
            columns=[column.quoted for column in table.columns.values()],
            owners=owners,
            owner_key=owner_key,
            owner_column=column,
            owners_known=bool(parents) or len(key) == 1,
            links=[link for link in links if link["column"] != column],
        )
    )


def _best_key(table: Table) -> Key:
    for index in table.indexes:
        if index.unique and all(index.columns):
            with suppress(ProfileError):
                return Key.choose(table, [name for name in index.columns if name])
    raise ProfileError(f"{table.name} has no unique, not null key to walk: add a primary key")


def _templates() -> Environment:
    def string_value(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)

    templates = Environment(
        loader=PackageLoader("scanner.plan", ""), undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters |= {
        "string_value": string_value,
        "in_string": lambda text: re.sub(r'(?<!")\\"(?!\\")', '"', string_value(text)[1:-1]),
        "comment": lambda text: re.sub(r"[\x00-\x1f\x7f]", "?", text),
    }
    return templates
