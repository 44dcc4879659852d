"""For random groups, damage and page sizes, the pages add up to plain unpaged SQL."""

import json
import random

import pytest

from scanner.runner.audit import Audit
from tests.declared.shop import write_profile
from tests.declared.test_property import SEEDS, Commands

pytestmark = pytest.mark.installed

# Each type's values, from a small number n. Equal numerics are spelt in several ways.
TYPES = {
    "integer": "n",
    "text": "chr(96 + n) || ' \"x'",
    "date": "date '2030-01-01' + n",
    "numeric": "round(n, (id % 2)::integer)",
    "timestamptz": "timestamptz '2030-01-01 12:00+00' + n * interval '1 day'",
}
ROWS = "select things::text from things order by id"


class Case:
    """What `Commands` asks of a case."""

    def __init__(self, dice):
        self.dice = dice

    async def not_compared(self, _):
        return {}


def script(dice, names):
    columns, values = [], []
    for name in names:
        kind, nullable = dice.choice(list(TYPES)), dice.random() < 0.4
        columns.append(f"{name} {kind} {'' if nullable else 'not null'}")
        number = f"1 + abs(hashint4(id + {dice.randrange(999)})) % {dice.choice([2, 4, 9])}"
        number = f"nullif({number}, 1)" if nullable else number
        values.append(f"(select {TYPES[kind]} from (select {number} as n) s)")
    listed = ", ".join(names)
    yield f"select setseed({dice.random()})"
    yield f"create table facts (id integer primary key, {', '.join(columns)}, amount integer)"
    yield f"""insert into facts select id, {", ".join(values)}, random() * 9
        from generate_series(1, {dice.choice([0, 8, 70])}) id"""
    yield f"create table things (id integer primary key, {', '.join(columns)}, total bigint)"
    if dice.random() < 0.7:
        yield f"create index on things ({', '.join(dice.sample(names, len(names)))})"
    yield f"""create view expected as
        select id, {listed}, sum(amount) over (partition by {listed} order by id) as total
        from facts"""
    yield "insert into things table expected"
    yield "update facts set amount = amount + 1 where random() < 0.1"
    yield "delete from facts where random() < 0.1"
    yield f"delete from things where random() < {dice.choice([0.1, 0.1, 1])}"


@pytest.mark.parametrize("seed", range(SEEDS // 2))
async def test_audit_sweep_and_undo_of_groups_agree_with_unpaged_sql(db, engines, tmp_path, seed):
    dice = random.Random(seed)
    names = ["a", "b"][: dice.randint(1, 2)]
    await db.execute(";".join(script(dice, names)))
    entry = {"table": "things", "together": names, "query": "select * from expected"}
    entry |= {"missing": "insert", "extra": "delete", "max_findings": "off"}
    engine = await engines.open(db, write_profile(tmp_path / "shop.toml", entry))
    commands, original = Commands(db, engine, Case(dice)), await db.column(ROWS)
    drift = await db.column("""
        select id from things t full join expected e using (id)
        where (t.id, t.total) is distinct from (e.id, e.total) order by id
    """)

    audit = Audit(commands.runner(), engine.binding, "things", None, lambda *_: None)
    found = [json.loads(f.detail)["key"]["id"] async for page in audit.findings() for f in page]
    assert sorted(map(int, found)) == drift
    assert await commands.sweep() == len(drift)
    assert await db.column("select id from (table things except table expected) d") == []
    assert await db.column("select id from (table expected except table things) d") == []
    assert await commands.undo() == [None] * len(drift)
    assert await db.column(ROWS) == original
