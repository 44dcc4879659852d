"""All of some sources' checks as one plain SELECT, with no pages and no scanner schema."""

from collections.abc import Sequence

from scanner.check.step import check_of
from scanner.db.sql import Sql, literal
from scanner.db.transaction import Transaction
from scanner.errors import ScannerError
from scanner.plan.binding import Binding
from scanner.plan.declared import SQL
from scanner.profile.sources import HandWritten


async def plain_select(tx: Transaction, sources: Sequence[tuple[Binding, str]]) -> str:
    if len({binding.schema for binding, _ in sources}) > 1:
        raise ScannerError("one SELECT has one search path: pick a tenant with --schema")
    selects = []
    for binding, name in sources:
        source = binding.profile.source(name)
        if isinstance(source, HandWritten) and source.check.writes():
            raise ScannerError(f"the check of {name} writes, so it cannot be part of a SELECT")
        select = (await check_of(tx, binding, source, detailed=True)).plain(name)
        selects.append(_in_zone(select, source.time_zone) if source.time_zone else select)
    if not selects:
        raise ScannerError("the profile has no sources")
    return str(Sql.join("\nunion all\n", selects))


def _in_zone(select: Sql, zone: str) -> Sql:
    text = str(SQL["as_hex"].format(statement=select))
    return SQL["plain_in_zone"].format(statement=literal(text), zone=literal(zone))
