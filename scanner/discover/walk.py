"""Following a path from sampled rows, in statements that are sized by what they will meet."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from asyncpg import Record

from scanner.db.sql import Sql
from scanner.db.transaction import Transaction
from scanner.discover.paths import Hop, Path
from scanner.discover.reading import Reader
from scanner.discover.sample import SQL, Row, Sample

MOST_CHILDREN = 50_000  # of one row, beyond which it is left out
# With no index, a child is scanned a few times for each path through it, if it has fewer rows.
_MOST_SCANNED, _MOST_SCANNED_IN_A_JOIN = 1_000_000, 20_000


class Walk:
    def __init__(self, reader: Reader, path: Path) -> None:
        self.reader, self.path = reader, path
        self.children: dict[Row, int] = {}  # of the rows that have been counted

    async def count(self, rows: Sequence[Row]) -> None:
        """Children are counted first, so that no statement meets more than it was sized for."""
        path = self.path
        new = [row for row in dict.fromkeys(rows) if row not in self.children]
        if not path.down:
            self.children |= dict.fromkeys(new, 1)
            return
        statement = SQL["census_by_probes" if path.indexed else "census_by_scan"]
        counted = await self.fetch(statement, new, lambda _: 3 + path.reach)
        self.children |= {row: records[0][1] for row, records in counted.items()}

    def within(self, rows: Sequence[Row], most: int = MOST_CHILDREN) -> list[Row]:
        """Those that were still there to be counted, and have at most this many children."""
        return [row for row in rows if 0 <= self.children.get(row, -1) <= most]

    async def fetch(
        self, statement: Sql, rows: Sequence[Row], weight: Callable[[Row], float]
    ) -> dict[Row, list[Record]]:
        """With no index, all rows go in one page, so that the children are scanned only once."""
        path = self.path
        statement = statement.format(
            tables=path.tables,
            nested=f"({path.tables})" if len(path.hops) > 1 else path.tables,
            joined=path.joined if path.indexed else path.joined_for_a_scan,
            present=path.last.of(path.last.sought[0]),
        )
        if path.indexed:
            return await for_rows(self.reader, path.start, statement, rows, weight, SQL["probing"])
        return await for_rows(
            self.reader, path.start, statement, rows, lambda _: 0, SQL["scanning"]
        )


async def for_rows(
    reader: Reader,
    sample: Sample,
    statement: Sql,
    rows: Sequence[Row],
    weight: Callable[[Row], float],
    planner: Sql | None = None,
) -> dict[Row, list[Record]]:
    """The records of a statement over `{chosen}`, in the order of the rows, whatever the pages."""
    found: dict[Row, list[Record]] = {}

    async def read(tx: Transaction, some: Sequence[Row]) -> None:
        whole, page = statement.format(chosen=_chosen(sample, some)), defaultdict(list)
        for record in await tx.fetch(whole, most=MOST_CHILDREN + 1):
            page[some[record[0] - 1]].append(record)
        found.update(page)

    await reader.paged(rows, weight, read, planner)
    return {row: found[row] for row in rows if row in found}


def _chosen(sample: Sample, rows: Sequence[Row]) -> Sql:
    parts, texts = list(enumerate(sample.identity)), Sql.of(":texts::text[]")
    return SQL["chosen"].format(
        keys=Sql.join(", ", (texts.bind(texts=[row[n] for row in rows]) for n, _ in parts)),
        names=", ".join(f"scanner_k{n}" for n, _ in parts),
        same_key=" and ".join(f"{sql} = cast(scanner_k{n} as {kind})" for n, (sql, kind) in parts),
        table=sample.table.name,
        alias=sample.table.alias,
    )


def why_unaffordable(path: Path) -> str | None:
    if hop := too_large_to_scan(path):
        return f"it is large, and has no index for this: {hop.index_statement}"
    if path.reach > MOST_CHILDREN:
        return "a row has too many children to test on a sample"
    return None


def too_large_to_scan(path: Path) -> Hop | None:
    most = _MOST_SCANNED_IN_A_JOIN if path.hops[1:] else _MOST_SCANNED
    return next((hop for hop in path.hops if not hop.indexed and hop.sample.size > most), None)
