"""`make bench-discover` damages what an application's database lets it, and leaves the rest."""

import pytest

from benchmarks.applications.drift import damage
from benchmarks.applications.truth import Truth

STOCK = """
    create table stock (id integer primary key, quantity integer);
    insert into stock select n, n * 2 from generate_series(1, 200) n;
"""
GUARDS = {
    "a constraint": "alter table stock add check (id > 100 or quantity = id * 2)",
    "a trigger": """
        create function refuse() returns trigger language plpgsql
        as $$ begin raise 'record a movement instead'; end $$;
        create trigger refuse before update on stock
        for each row when (old.id <= 100) execute function refuse();
    """,
}
QUANTITY = Truth("stock", "quantity", "id * 2")


async def damaged(db):
    await damage(db, QUANTITY)
    return [row["id"] for row in await db.fetch("select id from stock where quantity <> id * 2")]


async def test_a_tenth_of_the_rows_are_damaged(db):
    await db.execute(STOCK)
    assert len(await damaged(db)) == 20


@pytest.mark.parametrize("guard", GUARDS)
async def test_rows_that_the_database_guards_stay_right(db, guard):
    await db.execute(STOCK + GUARDS[guard])
    assert min(await damaged(db)) > 100
