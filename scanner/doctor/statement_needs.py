"""The privileges that a statement needs, read from PostgreSQL's own parse tree.

Parsing takes no privilege on a table, and the tree lists all that running it would check.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import asyncpg

from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction

SQL = queries("grants")
EVERY_COLUMN = 0

_RELATION = re.compile(
    r":relid (?P<oid>\d+) (?:(?!:relid ).)*?:requiredPerms (?P<bits>\d+) :checkAsUser (?P<user>\d+)"
    r" :selectedCols \(b(?P<SELECT>[ \d]*)\) :insertedCols \(b(?P<INSERT>[ \d]*)\)"
    r" :updatedCols \(b(?P<UPDATE>[ \d]*)\)"
)
_FUNCTION = re.compile(r":(?:funcid|aggfnoid|winfnoid|opfuncid) ([1-9]\d*)")
# A call of nextval, whose OID is 1574, with the bytes of its sequence's OID.
_NEXTVAL = re.compile(
    r":funcid 1574 [^{]*\{CONST :consttype 2205 [^}]*:constvalue 4 \[((?: -?\d+){4})"
)
_BITS = {"INSERT": 1, "SELECT": 2, "UPDATE": 4, "DELETE": 8}
_COLUMN_OFFSET = 7  # added to a column's number in the tree, since system columns are negative


class Need(NamedTuple):
    object: int  # the OID of a table, a sequence (USAGE) or a function (EXECUTE)
    privilege: str
    column: int | None = None  # by its number; None if any will do


async def needs_of(tx: Transaction, statement: Sql) -> set[Need]:
    """The rewritten tree also has views and defaults, but row security can stop the rewriting."""
    with suppress(asyncpg.InsufficientPrivilegeError):
        return set(_needs_in(await _tree(tx, statement, "rewritten")))
    return set(_needs_in(await _tree(tx, statement, "parse")))


async def _tree(tx: Transaction, statement: Sql, stage: str) -> str:
    # Rewriting must not add policies, whose needs would go away with BYPASSRLS.
    policies = SQL["row_security"].format(state="off" if stage == "rewritten" else "on")
    setup = Sql.join(";", [policies, SQL["show_tree"].format(stage=stage)])
    async with tx.savepoint(setup=setup) as savepoint:
        savepoint.keep = False
        details = await tx.details_of_parsing(statement)
    # Any later tree is of a query that the driver made to learn about a type.
    tree = next((detail for detail in details if "{QUERY" in detail), "")
    return " ".join(tree.split())


def _needs_in(tree: str) -> Iterator[Need]:
    for relation in _RELATION.finditer(tree):
        if relation["user"] != "0":  # a view's tables are read with its owner's rights
            continue
        for privilege, bit in _BITS.items():
            if int(relation["bits"]) & bit:
                numbers = relation.groupdict().get(privilege, "").split()
                columns: list[int | None] = [int(number) - _COLUMN_OFFSET for number in numbers]
                for column in columns or [None]:
                    yield Need(int(relation["oid"]), privilege, column)
    for oid in _FUNCTION.findall(tree):
        yield Need(int(oid), "EXECUTE")
    for listed in _NEXTVAL.findall(tree):
        octets = bytes(int(octet) % 256 for octet in listed.split())
        yield Need(int.from_bytes(octets, "little"), "USAGE")
