"""For random references and page sizes, the pages add up to plain unpaged SQL.

`PROPERTY_SEEDS=1000 pytest tests/declared/test_property_of_references.py` tries more seeds.
"""

import random
from collections import Counter

import pytest

from tests.declared.random_tables import Keys
from tests.declared.shop import write_profile
from tests.declared.test_property import BYTES, SEEDS, VERSIONS, Commands

pytestmark = pytest.mark.installed

# A parent's column: its type, the child's, and a value of both from a number.
TYPES = [
    ("integer", "bigint", "{}"),
    ("text", "varchar(9)", "'Ab' || {}"),
    ("uuid", "uuid", "md5(({})::text)::uuid"),
    ("bigint", "text", "{}"),
    ("date", "date", "date '2030-01-01' + {}"),
]


class Case:
    """`things` has a random key, and refers to `parents` or to itself."""

    def __init__(self, dice, nulls_may_be_equal):
        self.dice, keys = dice, Keys(dice, nulls_may_be_equal)
        types = [dice.choice(TYPES) for _ in range(dice.choice([1, 1, 2]))]
        self.ours, theirs = ([f"{side}{n}" for n in range(len(types))] for side in "cp")
        parent = dice.choice(["parents", "things"])
        columns = ["n integer", "kind integer", "gone boolean"]
        columns += [f"c{n} {child}, p{n} {own}" for n, (own, child, _) in enumerate(types)]
        values = ", ".join(
            f"case when random() < 0.9 then {value.format('(random() * 7)::integer')} end, "
            f"case when random() < 0.9 then {value.format('(random() * 5)::integer')} end"
            for _, _, value in types
        )
        self.script = [
            *keys.script(columns),
            f"select setseed({dice.random()})",
            f"insert into things select {keys.listed}, n, n % 3, nullif(n % 4, 3) = 0, {values} "
            f"from keys where n = {keys.some(0.8)}",
            "create table parents as select * from things where n % 2 = 0",
        ]
        if dice.random() < 0.7:
            self.script.append(f"create index on {parent} ({', '.join(theirs)})")
        where, to_where = dice.choice([None, "kind > 0"]), dice.choice([None, "not gone"])
        self.entry = {
            "name": "things",
            "table": "things",
            "key": keys.names,
            "column": self.ours,
            "to": parent,
            "to_column": theirs,
            "where": where,
            "to_where": to_where,
            "orphans": dice.choice(["delete", "nullify"]),
            "careful": False,
            "max_findings": "off",
        }
        same = " and ".join(f"p.p{n}::text = t.c{n}::text" for n in range(len(types)))
        self.orphans = (
            f"select t.n from things t left join {parent} p on {same} "
            f"and {'not p.gone' if to_where else 'true'} where p.n is null "
            f"and ({', '.join(f't.{name}' for name in self.ours)}) is not null "
            f"and t.n in (select n from things where {keys.comparable} and {where or 'true'})"
        )
        self.key_names, self._unkeyed = keys.names, f"not {keys.comparable} and {where or 'true'}"

    async def not_compared(self, db):
        count = await db.fetchval(f"select count(*) from things where {self._unkeyed}")
        return {"things": count} if count else {}

    async def read(self, db, kind, detail):
        """The number of the row that a finding names, if it gives that row's own values."""
        assert kind == {"delete": "extra", "nullify": "wrong"}[self.entry["orphans"]]
        given = detail["key"] | detail["stored"]
        assert {*given} == {*self.key_names, *self.ours}
        same = (f"{name}::text is not distinct from ${n}" for n, name in enumerate(given, 1))
        return await db.fetchval(
            f"select n from things where {' and '.join(same)}", *given.values()
        )


@pytest.mark.parametrize("seed", range(SEEDS // 2))
async def test_audit_sweep_and_undo_agree_with_unpaged_sql(db, engines, tmp_path, seed):
    case = Case(random.Random(f"reference {seed}"), db.get_server_version().major >= 15)
    print(*case.script, case.entry, sep=";\n")
    await db.execute(";".join(["set timezone = 'UTC'", *case.script]))
    engine = await engines.open(db, write_profile(tmp_path / "shop.toml", references=[case.entry]))
    commands, original = Commands(db, engine, case), await db.column(BYTES)
    orphans = Counter(await db.column(case.orphans))
    assert await commands.audit() == orphans
    assert await commands.sql() == orphans

    mend = "delete from things"
    if case.entry["orphans"] == "nullify":
        mend = f"update things set {', '.join(f'{name} = null' for name in case.ours)}"
    await db.execute("begin")
    writes = 0
    while removed := await db.column(f"{mend} where n in ({case.orphans}) returning n"):
        writes += len(removed)
    mended = await db.column(BYTES)
    await db.execute("rollback")

    written = 0
    while more := await commands.sweep():
        written += more
    assert (written, await db.column(BYTES)) == (writes, mended)
    versions = await db.column(VERSIONS)
    assert (await commands.sweep(), await db.column(VERSIONS)) == (0, versions)

    assert await commands.undo() == [None] * writes
    assert await db.column(BYTES) == original
