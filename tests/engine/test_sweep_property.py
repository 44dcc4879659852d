"""A row that is there for a whole sweep is examined exactly once in it, whatever else changes."""

import random
from collections import Counter

import pytest

from tests.engine.steps import GATE, stopped_at_gate, visit
from tests.support.keys import COMPOSITE, SHAPES, logging_engine

pytestmark = pytest.mark.installed

KINDS = ["bigint", "uuid", "icu index", "citext", "timestamptz", "double", "enum", *COMPOSITE]
# The gate is reached after the page's snapshot is taken, and before its rows are read.
CHECK = f"""
with logged as (insert into seen select n from page where ({GATE}) is not null)
select 0 as owner where ({GATE}) is null
"""


class Writer:
    """Inserts and deletes rows anywhere in the key order, on a connection of its own."""

    def __init__(self, db, shape, chance):
        self.db, self.shape, self.chance = db, shape, chance
        self.unused = chance.sample(range(1, 400), 399)
        self.present = set()

    async def write(self, inserts, deletes):
        added = [self.unused.pop() for _ in range(inserts)]
        gone = self.chance.sample(sorted(self.present), min(deletes, len(self.present)))
        await self.db.execute(self.shape.insert("unnest($1::integer[])"), added)
        await self.db.execute("delete from things where n = any ($1)", gone)
        self.present = self.present.union(added).difference(gone)

    async def churn(self):
        await self.write(self.chance.randint(0, 2), self.chance.randint(0, 2))


@pytest.mark.parametrize("kind", KINDS)
async def test_a_row_present_for_a_whole_sweep_is_examined_exactly_once(forum, kind):
    shape, db, chance = SHAPES[kind], forum.db, random.Random(kind)
    await shape.create(db)
    engine = await logging_engine(forum, key=shape.names, check=CHECK)
    writer = Writer(db, shape, chance)
    for largest_page in (2, 6, 30):
        await writer.write(max(0, 16 - len(writer.present)), 0)
        at_start, counted = writer.present, 0
        for number in range(60):
            page = visit(engine, chance.randint(1, largest_page))
            if number % 4 == 1:
                async with stopped_at_gate(forum, page) as page:
                    await writer.churn()
            result = await page
            assert result.error is None
            counted += result.examined
            if result.finished_sweep:
                break
            await writer.churn()
        seen = Counter(await db.column("delete from seen returning n"))
        assert result.finished_sweep
        assert at_start & writer.present <= seen.keys()
        assert set(seen.values()) == {1}
        assert seen.total() == counted
