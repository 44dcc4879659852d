"""`watch = true` on random formulas: a write is healed with no sweep, or doctor foretold one."""

import random

import pytest

from scanner.check.plain import plain_select
from scanner.db.database import Database
from scanner.db.sql import Sql
from scanner.db.transaction import Limits
from scanner.db.url import parse_target
from scanner.doctor.report import Report
from scanner.doctor.watch_maps import explain_map
from scanner.findings.following import take_hop
from scanner.install.mapping import map_of
from scanner.plan.binding import Binding
from scanner.profile.loading import load_profiles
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
# Each of these would lose an owner if its equalities were followed as those of an inner join are.
TRAPS = [
    "select sum(id) from top where x = owners.id",
    "select sum(t.id) from a join top t on t.x = a.y where a.x = owners.id",
    "select sum(t.y) from a join ranked t on t.x = a.y where a.x = owners.id",
    "select sum(t.id) from b join latest t on t.y = b.y where b.x = owners.id",
    "select sum(a.id) from a left join b on b.id = a.x and b.y = owners.id",
    "select sum(a.id + coalesce(b.id, 9)) from a left join b on b.id = a.x and a.y = owners.id",
    "select sum(id) from a where not exists (select from b where b.id = a.x and b.y = owners.id)",
    "select sum(b.id) from a join b on b.x = any (a.list) where owners.id = any (a.list)",
    "select sum(b.id) from a join b on a.list = b.list where a.x = owners.id",
    "select sum(b.id) from (select y from a where x = owners.id union all select y from c) u"
    " join b on b.x = u.y",
    "select sum(n) from (select x, count(*) as n from a group by rollup (x)) g"
    " where coalesce(x, 1) = owners.id",
]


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


@pytest.mark.parametrize("seed", range(3))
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


async def owners_reached(tx, binding, routes, rows):
    owners = set()
    for route in routes:
        values = [row[route.column] for row in rows]
        values = {str(v) for its in values for v in (its if isinstance(its, list) else [its]) if v}
        for hop in route.hops:
            values = set().union(*(await take_hop(tx, binding, hop, values)).values())
        owners |= values
    return owners


@pytest.mark.parametrize("seed", ["traps", *range(4)])
async def test_the_routes_reach_every_owner_that_a_write_changes(shop, db, seed):
    """With no triggers and no pages, so that there is time for many more formulas."""
    formulas, reached = Formulas(seed), 0
    entries = [formulas.entry() for _ in range(20)]
    if seed == "traps":
        entries = [{"table": "owners", "columns": {"total": trap}, "watch": True} for trap in TRAPS]
    await db.execute(SCHEMA)
    async with Database(parse_target(db.url), Limits(30, 1)) as database:
        for entry in entries:
            binding = Binding(*load_profiles(str(shop.declare(entry))))
            async with database.transaction() as tx:
                for table in ["owners", *TABLES]:
                    rows = ", ".join(f"({n}, {formulas.row()})" for n in range(1, 7))
                    await tx.script(f"delete from {table}; insert into {table} values {rows}")
                await tx.script("update owners set total = -1")  # so each finding shows its value
                found = await map_of(tx, binding, binding.watched[0])
                drift = Sql.concat(await plain_select(tx, [(binding, "owners")]))
                for table in [table for table in found.routes if table not in found.swept] * 8:
                    every_row = Sql.concat(f"select * from {table}")
                    rows, before = await tx.fetch(every_row), await tx.fetch(drift)
                    await tx.script(write := formulas.write(table))
                    now, after = await tx.fetch(every_row), await tx.fetch(drift)
                    changed = [row for row in rows + now if (row in rows) != (row in now)]
                    affected = {f["owner"] for f in before + after if (f in before) != (f in after)}
                    owners = await owners_reached(tx, binding, found.routes[table], changed)
                    assert affected <= owners, (entry, found.routes, write)
                    reached += len(affected)
    assert reached
