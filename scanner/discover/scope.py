"""Which tables to examine, and which others their values could come from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from scanner.db.transaction import Transaction
from scanner.discover import given
from scanner.discover.links import ForeignKey
from scanner.discover.sample import SQL
from scanner.errors import ScannerError
from scanner.plan.tables import read_table
from scanner.profile.model import suggestion
from scanner.profile.values import TableName


@dataclass(frozen=True)
class Scope:
    database: str
    zones: list[str]  # in which a rollup's day may begin
    chosen: list[str]
    needed: dict[str, str]  # the tables to sample, each with its bare name
    foreign_keys: list[ForeignKey]


async def read_scope(
    tx: Transaction, schemas: Sequence[str], tables: Sequence[str], relations: Sequence[str] = ()
) -> Scope:
    rows = await tx.fetch(SQL["tables"])
    schema_of = {row["name"]: row["schema"] for row in rows}
    wanted = {_schema(typed.strip(), sorted({*schema_of.values()})) for typed in schemas}
    within = {row["name"]: row["bare"] for row in rows if not wanted or row["schema"] in wanted}
    named = [name for typed in tables for name in await _tables(tx, typed, within)]
    chosen = list(dict.fromkeys(named or within))

    # Relations are sought within a schema, and foreign keys for two hops wherever they lead.
    keys = [ForeignKey(*key) for key in await tx.fetch(SQL["foreign_keys"])]
    everywhere = {row["name"]: row["bare"] for row in rows}
    keys += [await _given(tx, typed, everywhere) for typed in relations]
    near, below, above = {schema_of[name] for name in chosen}, {*chosen}, {*chosen}
    for _ in range(2):
        below |= {key.child for key in keys if key.parent in below}
        above |= {key.parent for key in keys if key.child in above}
    linked = below | above
    needed = {r["name"]: r["bare"] for r in rows if r["schema"] in near or r["name"] in linked}
    database, zone = await tx.row(SQL["session"])
    return Scope(database, list(dict.fromkeys(["UTC", zone])), chosen, needed, keys)


async def _given(tx: Transaction, typed: str, known: Mapping[str, str]) -> ForeignKey:
    try:
        ends, tables = given.parse(typed), []
        for end in ends:
            name, *others = await _tables(tx, end.table, known)
            if others:
                raise ScannerError(f"{end.table} may be {name} or {others[0]}: say which")
            tables.append(await read_table(tx, name))
        ours, theirs = given.columns(tables[0], ends[0], tables[1], ends[1])
    except ScannerError as error:
        raise ScannerError(f"--relation {typed!r}: {error}") from None
    return ForeignKey(tables[0].name, ours, tables[1].name, theirs, validated=False)


def _schema(typed: str, known: list[str]) -> str:
    alike = [name for name in known if name.lower() == typed.strip('"').lower()]
    for name in (typed, typed.strip('"'), typed.lower(), *alike):
        if name in known:
            return name
    raise ScannerError(f"no schema {typed!r} holds a table{suggestion(typed, known)}")


async def _tables(tx: Transaction, typed: str, known: Mapping[str, str]) -> list[str]:
    """The one that it means in SQL; or else all of that name, in any schema and letter case."""
    try:
        name = await tx.value(SQL["resolve"], name=TypeAdapter(TableName).validate_python(typed))
    except ValidationError:
        name = None
    alike = [table for table, bare in known.items() if bare.lower() == typed.strip().lower()]
    if name not in known and not alike:
        raise ScannerError(
            f"the table {typed!r} does not exist{suggestion(typed, [*known.values()])}"
        )
    return [name] if name in known else alike
