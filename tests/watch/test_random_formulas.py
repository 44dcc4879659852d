"""`watch = true` on random formulas: a write is healed with no sweep, or doctor foretold one."""

import random

import pytest

from scanner.check.plain import plain_select
from scanner.doctor.report import Report
from scanner.doctor.watch_maps import explain_map
from tests.watch.trigger_bench import Bench

TABLES = ["a", "b", "c", "parted"]
SCHEMA = """
create table owners (id integer primary key, x integer, y integer, list integer[], total bigint);
create table a (id integer primary key, x integer, y bigint, list integer[]);
create table b (like a including all);
create table c (like a including all);
create table parted (like a including all) partition by hash (id);
create table parted0 partition of parted for values with (modulus 2, remainder 0);
create table parted1 partition of parted for values with (modulus 2, remainder 1);
create view seen as select id, y as x, x as y, list from b where id <> 3;
create view both_of as select id, x, y, list from a union all select id, y, x, list from c;
create view counted as select x as id, x, count(*) as y, array_agg(id) as list from c group by x;
create view latest as select distinct on (x) id, x, y, list from a order by x, id desc;
create view top as select id, x, y, list from c order by y, id limit 3;
create view ranked as select id, x, rank() over (order by y) as y, list from b;
create function under(int) returns setof a language sql stable as 'select * from a where x = $1';
"""
RELATIONS = [*TABLES * 3, "owners", "seen", "both_of", "counted", "latest", "top", "ranked"]


class Formulas(random.Random):
    def value(self):
        return self.choice([1, 2, 3, 4, 5, 6, "null"])

    def row(self):
        listed = ", ".join(str(self.value()) for _ in range(self.randint(0, 3)))
        return f"{self.value()}, {self.value()}, array[{listed}]::integer[]"

    def link(self, near, far):
        left, right = (f"{alias}.{self.choice(['id', 'x', 'y'])}" for alias in (near, far))
        return self.choice(
            [
                *[f"{left} = {right}"] * 10,
                f"{left} = any ({far}.list)",
                f"{near}.list @> array[{far}.id]",
                f"{near}.list && {far}.list",
                f"{near}.list @> {far}.list",
                f"{left}::text = {right}::text",
                f"{left} = {right} and {far}.id <> 2",
                f"({left} = {right} or {far}.x = 1)",
                f"{left} is not distinct from {right}",
                f"{left} = {right} + 1",
            ]
        )

    def joined(self):
        """What follows FROM, and its aliases."""
        text, aliases = f"{self.choice(RELATIONS)} t0", ["t0"]
        for n in range(1, self.randint(1, 3)):
            near, far, relation = self.choice(aliases), f"t{n}", self.choice(RELATIONS)
            text += self.choice(
                [
                    *[f" join {relation} {far} on {self.link(near, far)}"] * 4,
                    *[f" left join {relation} {far} on {self.link(near, far)}"] * 2,
                    f" right join {relation} {far} on {self.link(near, far)}",
                    f" full join {relation} {far} on {near}.x = {far}.y",
                    f" cross join under({near}.id) {far}",
                    f" cross join unnest({near}.list) e{n} join {relation} {far} on {far}.x = e{n}",
                    f" cross join lateral (select * from {relation} i where {self.link(near, 'i')}"
                    f" order by id, x, y limit 1) {far}",
                ]
            )
            aliases.append(far)
        return text, aliases

    def entry(self):
        source, aliases = self.joined()
        total = "count(*) + " + " + ".join(f"coalesce(sum({a}.y + 7 * {a}.id), 0)" for a in aliases)
        within = f"select from {self.choice(RELATIONS)} s where {self.link(aliases[-1], 's')}"
        where = self.choice(["true", "true", f"exists ({within})", f"not exists ({within})"])
        entry = {"table": "owners", "watch": True, "every": "1h", "max_findings": "off"}
        if self.random() < 0.6:
            tie = self.link(self.choice(aliases), "owners")
            formula = f"select {total} from {source} where {tie} and {where}"
            return entry | {"columns": {"total": formula}}
        key = f"{self.choice(aliases)}.{self.choice(['id', 'x'])}"
        query = f"select {key} as id, {total} as total from {source} where {where} group by 1"
        return entry | {"query": query, "otherwise": {"total": "0"}, "missing": "ignore"}

    def write(self, table):
        row, columns = self.randint(1, 6), "x, y, list"
        return self.choice(
            [
                f"delete from {table} where id = {row}",
                *[
                    f"insert into {table} (id, {columns}) values ({row}, {self.row()})"
                    f" on conflict (id) do update set ({columns})"
                    " = (excluded.x, excluded.y, excluded.list)"
                ]
                * 3,
                f"update {table} set x = {self.value()} where y = {row}",
            ]
        )


@pytest.mark.parametrize("seed", range(6))
async def test_every_write_is_healed_or_was_said_to_bring_a_sweep(shop, db, engines, seed):
    formulas, bench, healed = Formulas(seed), Bench(shop, engines), 0
    await db.execute(SCHEMA)
    for _ in range(4):
        for table in ["owners", *TABLES]:
            rows = ", ".join(f"({n}, {formulas.row()})" for n in range(1, 7))
            await db.execute(f"delete from {table}; insert into {table} values {rows}")
        entry = formulas.entry()
        await bench.install(entry)
        await bench.drain()
        await bench.sweep()
        binding = bench.engine.binding
        async with bench.engine.database.transaction() as tx:
            report = Report(tx, shop.path, "postgres")
            assert await explain_map(report, binding, binding.watched[0]), report.remarks
            drift = await plain_select(tx, [(binding, "owners")])
        told = dict(line.removeprefix("public.").split(": ") for line in report.remarks[0].more)

        for _ in range(10):
            # Several at once change rows that a join goes through, before it is followed.
            tables = formulas.choices([*told, *told, *TABLES], k=formulas.choice([1, 1, 3]))
            writes = [formulas.write(table) for table in tables]
            for write in writes:
                await db.execute(write)
            was_wrong = bool(await db.fetch(drift))
            await bench.drain()
            if any("brings a sweep forward" in told.get(table, "") for table in tables):
                await bench.sweep()
            else:
                assert not await bench.sweep(), (entry, told, writes)
                healed += was_wrong
            assert await db.fetch(drift) == [], (entry, told, writes)
        await engines.aclose()
    assert healed
