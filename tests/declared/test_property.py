"""For random tables, formulas, damage and page sizes, the pages add up to plain unpaged SQL.

`PROPERTY_SEEDS=1000 pytest tests/declared/test_property.py` tries more seeds.
"""

import json
import os
import random
from collections import Counter

import pytest

from scanner.check.plain import plain_select
from scanner.runner.audit import Audit
from scanner.runner.runner import Runner
from scanner.runner.sweep import Sweep
from scanner.runner.tally import Tally
from scanner.runner.undo import Undo, undo_writes
from scanner.settings import Settings
from tests.declared.random_tables import Case, Keys
from tests.declared.shop import write_profile
from tests.engine.steps import visit
from tests.support.keys import logging_engine

pytestmark = pytest.mark.installed

SEEDS = int(os.environ.get("PROPERTY_SEEDS", "32"))
SIZES = [1, 2, 3, 5, 8, 13, 100]
WRITING = {"insert", "delete"}
ACTIONS = {"wrong": "update", "missing": "insert", "extra": "delete"}
VERSIONS = "select (tableoid, ctid, xmin)::text from things order by 1"
BYTES = "select record_send(things) from things order by 1"


class Commands:
    """What the commands call, each time with another page size."""

    def __init__(self, db, engine, case):
        self.db, self.database, self.binding, self.case = db, engine.database, engine.binding, case

    def runner(self):
        settings = Settings.model_construct(page_size=self.case.dice.choice(SIZES), duty_cycle=1)
        return Runner(settings, self.database, auto=False)

    async def audit(self, owners=None):
        tally, found = Tally(), Counter()
        audit = Audit(self.runner(), self.binding, "things", owners, lambda *_: None, tally)
        async for findings in audit.findings():
            for finding in findings:
                found[await self.case.read(self.db, finding.kind, json.loads(finding.detail))] += 1
        assert tally.ok, tally
        assert owners or tally.not_compared == await self.case.not_compared(self.db)
        return found

    async def sql(self):
        async with self.database.transaction(read_only=True) as tx:
            statement = await plain_select(tx, [(self.binding, "things")])
        rows = await self.db.fetch(str(statement))
        return Counter(
            [await self.case.read(self.db, row["kind"], json.loads(row["detail"])) for row in rows]
        )

    async def sweep(self):
        sweep = Sweep(self.runner(), [self.binding], ["things"], lambda *_: None)
        await sweep.prepare(verify=False)
        await sweep.run()
        tally = sweep.tallies[self.binding]
        assert (tally.problems, tally.undelivered, tally.skipped) == ([], 0, 0)
        assert tally.not_compared == await self.case.not_compared(self.db)
        return tally.written

    async def undo(self):
        entry = self.binding.profile.source("things")
        undoing = undo_writes(self.runner(), Undo(self.binding, entry), dry_run=False)
        return [reason async for _, reason in undoing]


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_audit_sweep_and_undo_agree_with_unpaged_sql(db, engines, tmp_path, seed):
    case = Case(random.Random(seed), nulls_may_be_equal=db.get_server_version().major >= 15)
    print(*case.script, case.entry, sep=";\n")
    await db.execute(";".join(["set timezone = 'UTC'", *case.script]))
    engine = await engines.open(db, write_profile(tmp_path / "shop.toml", case.entry))
    commands, original = Commands(db, engine, case), await db.column(BYTES)
    damaged, mended = await case.rows(db), await case.mended(db, WRITING)
    drift = Counter(case.differences(damaged, await case.mended(db, WRITING | {"report"})))
    writes = case.differences(damaged, mended)

    assert await commands.audit() == drift
    assert await commands.sql() == drift
    owners = await db.column("select distinct k0::text from keys where k0 is not null order by 1")
    owners = case.dice.sample(owners, 2)
    assert await commands.audit(owners) == Counter(d for d in drift if d.key[0] in owners)

    null_keys = f"select (ctid, xmin, things)::text from things where not {case.keys.comparable}"
    left_alone = sorted(await db.column(null_keys))
    assert await commands.sweep() == len(writes)
    assert sorted(await db.column(null_keys)) == left_alone
    for write in writes:
        if "also" in case.entry and write.kind != "extra":
            mended[write.key]["stamp"] = "mended"
    assert await case.rows(db) == mended
    journal = Counter(await db.column("select action from scanner.journal"))
    assert journal == Counter(ACTIONS[write.kind] for write in writes)
    assert await commands.audit() == drift - Counter(writes)  # those that are only reported

    versions = await db.column(VERSIONS)
    assert await commands.sweep() == 0
    assert await db.column(VERSIONS) == versions

    assert await commands.undo() == [None] * len(writes)
    assert await db.column(BYTES) == original


@pytest.mark.parametrize("seed", range(SEEDS // 4))
async def test_a_hand_written_source_examines_each_row_once_whatever_its_key(forum, db, seed):
    dice = random.Random(f"by hand {seed}")
    keys = Keys(dice, nulls_may_be_equal=db.get_server_version().major >= 15)
    await db.execute(";".join(keys.script(["n integer"])))
    await db.execute(
        f"insert into things select {keys.listed}, n from keys where n = {keys.some(0.8)}"
    )
    engine = await logging_engine(forum, key=keys.names)
    rows = await db.column(f"select n from things where {keys.comparable} order by n")
    not_compared = await db.fetchval(f"select count(*) from things where not {keys.comparable}")
    for largest in (1, 4, 30):
        for _ in range(len(rows) + 1):
            page = await visit(engine, dice.randint(1, largest))
            assert page.error is None
            if page.finished_sweep:
                break
        assert page.finished_sweep
        assert page.cursor.sweep_not_compared == not_compared
        assert sorted(await db.column("delete from seen returning n")) == rows
