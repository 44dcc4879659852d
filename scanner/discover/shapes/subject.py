"""The table whose columns are to be explained, and what every shape may ask of it."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from asyncpg import Record

from scanner.db.sql import Sql, queries
from scanner.discover.links import Links
from scanner.discover.names import is_a_birth
from scanner.discover.reading import Reader, Unreadable
from scanner.discover.sample import ROWS, Sample, drawn, kind_of
from scanner.plan.tables import Column

SQL = queries("discover_shapes")


@dataclass
class Subject:
    reader: Reader
    sample: Sample
    links: Links
    samples: Mapping[str, Sample]
    not_examined: Callable[[str, str], object]
    settled: Collection[Column] = ()  # they have a sure formula already

    @cached_property
    def varied(self) -> list[Column]:
        return [column for column, counts in self.sample.counts.items() if len(counts) > 1]

    @cached_property
    def targets(self) -> list[Column]:
        """The columns that an entry could write, and that hold no ids."""
        sample = self.sample
        return [
            column
            for column in self.varied
            if sample.can_write(column)
            and not (column.generated or column in self.settled)
            and not (column.name in sample.stamped or is_a_birth(sample, column))
            and not self.links.identifies(sample, column)
        ]

    @cached_property
    def numbers(self) -> list[Column]:
        return [column for column in self.targets if kind_of(column) == "number"]

    @cached_property
    def amounts(self) -> list[Column]:
        """The numbers that a formula could read."""
        numbers = (column for column in self.varied if kind_of(column) == "number")
        return [column for column in numbers if not self.links.identifies(self.sample, column)]

    def skip(self, what: str, error: Unreadable) -> None:
        self.not_examined(f"{self.sample.table.name} ({what})", str(error))


async def computed(
    reader: Reader,
    sample: Sample,
    values: Iterable[str],
    beside: Sql | str = "",
    most: int = ROWS,
    by_index: bool = False,
) -> list[Record]:
    """These expressions for the first rows of a sample."""
    statement = SQL["rows"].format(
        values=", ".join(values),
        table=sample.table.name,
        alias=sample.table.alias,
        drawn=drawn(sample.percent),
        beside=beside,
    )
    planner = SQL["by_index"] if by_index else None
    return await reader.once(lambda tx: tx.fetch(statement, most=most), planner)
