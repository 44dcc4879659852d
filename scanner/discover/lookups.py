"""What the samples cannot say of a relation: whether a key holds a value, and how many rows do."""

from collections.abc import Mapping, Sequence

from scanner.db.sql import Sql, queries
from scanner.db.transaction import Transaction
from scanner.discover.candidates import Side, Value
from scanner.discover.reading import Reader
from scanner.discover.sample import is_whole

SQL = queries("discover_relations")
_MOST_COUNTED = 100  # children of one row


async def present(reader: Reader, key: Side, values: Sequence[Value]) -> set[Value]:
    found = {value for value in values if value in key.counts}

    async def read(tx: Transaction, some: Sequence[Value]) -> None:
        found.update(some[n - 1] for n in await tx.value(_asking("present", key, some)))

    await reader.paged([v for v in dict.fromkeys(values) if v not in found], lambda _: 1, read)
    return found


async def children(
    reader: Reader, wanted: Mapping[Side, Sequence[Value]]
) -> dict[Side, dict[Value, int]]:
    """Several columns go in one statement, as far as the size of a page allows."""
    found: dict[Side, dict[Value, int]] = {}

    def weight(side: Side) -> float:
        probed = len(wanted[side]) * min(_MOST_COUNTED, 1 + side.sample.size / len(side.counts))
        return min(probed, side.sample.size) if side.indexed else side.sample.size

    async def read(tx: Transaction, some: Sequence[Side]) -> None:
        counting = [
            _asking(
                "children_by_probes" if side.indexed else "children_by_scan", side, wanted[side]
            )
            for side in some
        ]
        row = await tx.row(Sql.concat("select ", Sql.join(", ", counting)), most=_MOST_COUNTED)
        for side, counts in zip(some, row, strict=True):
            found[side] = dict(zip(wanted[side], counts, strict=True))

    await reader.paged(list(wanted), weight, read, SQL["by_index"])
    return found


def _asking(name: str, side: Side, values: Sequence[Value]) -> Sql:
    arrays, same = [], []
    for n, column in enumerate(side.columns):
        arrays.append(Sql.of(":texts::text[]").bind(texts=[str(value[n]) for value in values]))
        # A value that is too large for the column is simply not in it.
        kind = "bigint" if is_whole(column) else column.type.partition("(")[0]
        same.append(f"{column.quoted} = cast(scanner_v{n} as {kind})")
    tagged = Sql.concat("true")
    if side.tag:
        column, value = side.tag
        typed = Sql.of("{column} = cast(:tag::text as {type})").bind(tag=value)
        tagged = typed.format(column=column.quoted, type=column.type)
    return SQL[name].format(
        table=side.sample.table.name,
        values=Sql.join(", ", arrays),
        names=", ".join(f"scanner_v{n}" for n in range(len(arrays))),
        columns=", ".join(column.quoted for column in side.columns),
        same=Sql.join(" and ", [*same, tagged]),
        matching=" and ".join(same),
        tagged=tagged,
    )
