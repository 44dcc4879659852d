"""For random tables, rules, indexes and page sizes, a rule's pages add up to plain unpaged SQL.

`PROPERTY_SEEDS=1000 pytest tests/declared/test_rules_property.py` tries more seeds.
"""

import json
import os
import random

import pytest

from scanner.check.plain import plain_select
from scanner.check.step import take_step
from scanner.runner.audit import audits_of
from scanner.runner.runner import Runner
from scanner.runner.sweep import Sweep
from scanner.settings import Settings
from scanner.store.cursors import Cursor
from tests.declared.shop import write_profile

pytestmark = pytest.mark.installed

SEEDS = int(os.environ.get("PROPERTY_SEEDS", "24"))
COLUMNS = {
    "a": ("integer", ["-1", "0", "1", "2", "10"]),
    "word": ("text", ["''", "'Ann'", "'ann'", "'é\"\\'", "'o''k'", "' b'"]),
    '"Odd One"': ("numeric", ["1", "1.0", "1.00", "2.5", "'NaN'"]),
    "at": ("timestamptz", ["'2030-01-01 23:30+00'", "'2030-01-02 00:30+00'", "'infinity'"]),
    "tags": ("integer[]", ["'{}'", "'{1}'", "'{1,2}'", "'{1,null}'"]),
    "mood": ("mood", ["'sad'", "'glad'"]),
}
EXPRESSIONS = [*COLUMNS, "lower(word)", "a % 2", "(at at time zone 'UTC')::date", "a > 0"]
OF_GROUPS = ["sum(amount) >= 0", "count(*) = 1", "bool_and(amount <> 0)", "max(amount) < 3"]
OF_ROWS = ["amount > 0", "amount <> a", "exists (select from things t where t.n = things.amount)"]


class Case:
    def __init__(self, dice):
        self.together = dice.sample(EXPRESSIONS, dice.choice([0, 0, 1, 1, 1, 2, 2, 3]))
        self.require = dice.choice(OF_GROUPS if self.together else OF_ROWS)
        self.where = dice.choice([None, None, "n % 3 <> 0"])
        self.script = [*self._table(dice), *self._indexes(dice)]
        self.rule = {
            "table": "things",
            "together": self.together or None,
            "require": self.require,
            "where": self.where,
            "show": {"rows": "array_agg(n order by n)" if self.together else "array[n]"},
            "owner": dice.choice([None, "a"]) if "a" in (self.together or ["a"]) else None,
            "settle": dice.choice([None, None, "1ms"]),
            "time_zone": dice.choice([None, "Asia/Tokyo"]),
        }

    def _table(self, dice):
        columns = ", ".join(f"{name} {type}" for name, (type, _) in COLUMNS.items())
        table = f"create table things (n int not null, half int not null, amount int, {columns})"
        yield "create type feeling as enum ('sad', 'glad'); create domain mood as feeling"
        if dice.random() < 0.25:
            yield f"{table} partition by hash (n)"
            for n in (0, 1):
                yield f"create table p{n} partition of things for values with (modulus 2, remainder {n})"  # noqa: E501
        else:
            yield table
        for n in dice.sample(range(100), dice.choice([0, 1, 20, 40, 40])):
            values = [dice.choice([*some, *some, "null"]) for _, some in COLUMNS.values()]
            amount = dice.choice([*range(-3, 4), "null"])
            yield f"insert into things values ({n}, {n // 50}, {amount}, {', '.join(values)})"

    def _indexes(self, dice):
        if key := dice.choice([None, "n", "half, n", "half desc, n"]):
            yield f"create unique index on things ({key})"
        if some := dice.sample(self.together, dice.randint(0, len(self.together))):
            partial = f"where {self.where}" if self.where and dice.random() < 0.5 else ""
            yield f"create index on things ({', '.join(f'({each})' for each in some)}) {partial}"

    async def broken(self, db):
        """The rows of each finding."""
        present = [f"({each}) is not null" for each in self.together]
        rows = " and ".join([*present, self.where or "true"])
        if not self.together:
            query = f"select array[n] from things where {rows} and not ({self.require})"
        else:
            query = (
                f"select array_agg(n order by n) from things where {rows} "
                f"group by {', '.join(self.together)} having not ({self.require})"
            )
        return sorted(await db.column(query))


def rows_of(details):
    return sorted(json.loads(detail)["rows"] for detail in details)


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_audit_and_sweep_of_a_rule_agree_with_unpaged_sql(db, engines, tmp_path, seed):
    dice = random.Random(f"rules {seed}")
    case = Case(dice)
    print(*case.script, case.rule, sep=";\n")
    await db.execute(";".join(case.script))
    engine = await engines.open(db, write_profile(tmp_path / "shop.toml", rules=[case.rule]))
    database, binding, broken = engine.database, engine.binding, await case.broken(db)

    def runner():
        settings = Settings.model_construct(page_size=dice.choice([1, 3, 8, 100]), duty_cycle=1)
        return Runner(settings, database, auto=False)

    async def audit(owners=None):
        (each,) = await audits_of(runner(), [binding], [], owners, lambda *_: None)
        findings = [finding async for page in each.findings() for finding in page]
        assert each.tally.ok, each.tally
        return findings

    async def sweep():
        whole = Sweep(runner(), [binding], ["things"], lambda *_: None)
        await whole.prepare(verify=False)
        await whole.run()
        tally = whole.tallies[binding]
        assert (tally.problems, tally.skipped, tally.settling) == ([], 0, 0)
        return tally.reported.get("things", 0)

    findings = await audit()
    assert rows_of(finding.detail for finding in findings) == broken
    async with database.transaction(read_only=True) as tx:
        statement = await plain_select(tx, [(binding, "things")])
    assert rows_of(row["detail"] for row in await db.fetch(statement)) == broken
    if owners := sorted({finding.owner for finding in findings} - {None})[:2]:
        theirs = [finding.detail for finding in findings if finding.owner in owners]
        assert rows_of(finding.detail for finding in await audit(owners)) == rows_of(theirs)

    # A page with room for few findings ends at the last of them.
    cursor, details = Cursor("things"), []
    while not cursor.sweep:
        async with database.transaction(read_only=True) as tx:
            step = await take_step(tx, binding, cursor, dice.randint(1, 30), most=2)
        cursor, details = step.end, details + [finding.detail for finding in step.seen.findings]
    assert rows_of(details) == broken

    assert await sweep() == len({finding.owner or "" for finding in findings})
    await db.execute("delete from things where n = any ($1)", [n for rows in broken for n in rows])
    while left := await case.broken(db):
        await db.execute("delete from things where n = any ($1)", left[0])
    assert await sweep() == 0
