"""Seeded random schemas with planted formulas, drift and decoys.

The seed picks the naming style and the type of the keys, so any three seeds in a row have every
one of each. Every schema has each relation and each family of formula.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import Any

import asyncpg

from tests.discover.random_tables import KEYS, STYLES, Table, Tables, plural, quote

AGGREGATES = ("count", "sum", "product", "min", "max", "average", "exists", "latest")
FILTERS = ("flag", "null", "value")
_DRIFTS = (0, 0, 0.01, 0.03, 0.1, 0.2, 0.33)
_NEUTRAL = ["alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa"]
_NEUTRAL += ["mu", "nu", "xi", "rho", "sigma", "tau"]


@dataclass(frozen=True)
class Planted:
    table: str  # as SQL
    column: str
    type: str
    formula: str
    relation: str
    family: str
    filter: str | None
    drift: float
    drifted: str  # "any", "old" or "new" rows

    def __str__(self) -> str:
        traits = f"{self.relation}, {self.family}, {self.drift:.0%} drift in {self.drifted} rows"
        return f"{self.table}.{self.column} ({traits}): {self.formula}"


@dataclass(frozen=True)
class _Relation:
    """How a row of `holder` reaches rows of `other`, which `rows` names `r`."""

    name: str
    holder: Table
    other: Table
    rows: str


@dataclass(frozen=True)
class _Formula:
    name: str
    type: str
    sql: str


async def plant(db: "asyncpg.Connection[Any]", seed: int, schema: str = "public") -> list[Planted]:
    """Create and fill a schema of seven tables, and say which of its columns are derived."""
    random = Random(seed)
    tables = Tables(random, schema, STYLES[seed % 3], KEYS[(seed + seed // 3) % 3])
    await tables.create(db)
    planted: list[Planted] = []
    for relation, family in _choices(random, tables):
        condition = random.choice(FILTERS) if random.random() < _filtered(family) else None
        formula = _formula(random, relation, family, condition)
        holder = relation.holder
        taken = {*holder.roles.values(), *(p.column for p in planted if p.table == holder.sql)}
        names = [formula.name] if random.random() < 0.6 else []
        names += random.sample(_NEUTRAL, len(_NEUTRAL))
        column = next(name for name in map(tables.spell, names) if name not in taken)
        value = Planted(
            *(holder.sql, column, formula.type, formula.sql, relation.name, family, condition),
            *(random.choice(_DRIFTS), random.choice(("any", "any", "old", "new"))),
        )
        await db.execute(f"""
            alter table {value.table} add {quote(column)} {value.type};
            update {value.table} set {quote(column)} = ({value.formula})
        """)
        if value.drift:
            await db.execute(_damage(value, relation))
        planted.append(value)
    planted += [_positions(table) for table in tables.all if "place" in table.roles]
    await db.execute(f"vacuum analyze {', '.join(table.sql for table in tables.all)}")
    return planted


def _positions(table: Table) -> Planted:
    """They have no drift, since the other formulas may read them."""
    place = table.roles["place"]
    return Planted(
        table.sql,
        place,
        "integer",
        f"{table.sql}.{quote(place)}",
        "list",
        "position",
        None,
        0,
        "any",
    )


def _filtered(family: str) -> float:
    return {"count": 0.55, "copy": 0.1}.get(family, 0.35)


def _choices(random: Random, t: Tables) -> Iterator[tuple[_Relation, str]]:
    parent, child, grandchild, tree = t.parent, t.child, t.grandchild, t.tree

    def relation(name: str, holder: Table, other: Table, where: str, join: str = "") -> _Relation:
        where = where.replace("ROW", quote(holder.name))
        return _Relation(name, holder, other, f"from {other.sql} r{join} where {where}")

    def below(
        name: str, holder: Table, other: Table, role: str = "id", also: str = ""
    ) -> _Relation:
        return relation(name, holder, other, f"r.{other['up']} = ROW.{holder[role]}{also}")

    def above(name: str, holder: Table, other: Table) -> _Relation:
        return relation(name, holder, other, f"r.id = ROW.{holder['up']}")

    def some(among: _Relation, *families: str) -> list[tuple[_Relation, str]]:
        return [(among, family) for family in families]

    def count_and(others: int, among: tuple[str, ...] = AGGREGATES[1:]) -> list[str]:
        return ["count", *random.sample(among, others)]

    yield from some(below("direct", parent, child), *AGGREGATES)
    yield from some(below("direct", child, grandchild), *count_and(1))
    yield from some(below("self", tree, tree), *count_and(1))
    target = random.choice((parent, tree))
    typed = f" and r.{t.polymorphic['type']} = '{t.class_name(target)}'"
    yield from some(below("polymorphic", target, t.polymorphic, also=typed), *count_and(1))
    yield from some(below("side table", t.side, child, "up"), *count_and(1))
    join = f" join {child.sql} m on m.id = r.{grandchild['up']}"
    hops = relation("two hops", parent, grandchild, f"m.{child['up']} = ROW.id", join)
    yield from some(hops, *count_and(1))
    day = f" and r.{child['time']}::date = ROW.{t.rollup['time']}"
    yield from some(below("rollup", t.rollup, child, "up", day), *count_and(1, AGGREGATES[1:6]))

    yield above("direct", child, parent), "copy"
    join = f" join {child.sql} m on m.{child['up']} = r.id"
    hops = relation("two hops", grandchild, parent, f"m.id = ROW.{grandchild['up']}", join)
    others = (hops, above("direct", grandchild, child), above("self", tree, tree))
    yield random.choice(others), "copy"


def _condition(random: Random, table: Table, kind: str | None) -> tuple[str, str]:
    """A prefix for the column's name, and the SQL."""
    yes = random.random() < 0.7
    match kind:
        case "flag":
            return "shown_" if yes else "hidden_", f" and {'' if yes else 'not '}r.{table['flag']}"
        case "null":
            test = "is null" if yes else "is not null"
            return "live_" if yes else "removed_", f" and r.{table['gone']} {test}"
        case "value":
            state = random.choice(table.states)
            return f"{state}_", f" and r.{table['state']} = '{state}'"
    return "", ""


def _formula(random: Random, relation: _Relation, family: str, condition: str | None) -> _Formula:
    other = relation.other
    prefix, test = _condition(random, other, condition)
    rows, one, many = relation.rows + test, prefix + other.noun, prefix + plural(other.noun)
    zero = random.random() < 0.6  # what stands for no children: 0 or NULL

    def number(name: str, kind: str, expression: str) -> _Formula:
        value = f"coalesce({expression}, 0)" if zero else expression
        return _Formula(name, kind, f"select {value} {rows}")

    def total(role: str) -> str:
        return "bigint" if other.types[role] == "integer" else "numeric(14,2)"

    match family:
        case "count":
            count = "count(*)" if random.random() < 0.85 else "nullif(count(*), 0)"
            return _Formula(f"{many}_count", "integer", f"select {count} {rows}")
        case "sum":
            role = random.choice(("price", "quantity"))
            return number(f"{many}_{role}_sum", total(role), f"sum(r.{other[role]})")
        case "product":
            product = f"sum(r.{other['quantity']} * r.{other['price']})"
            return number(f"{many}_total", total("price"), product)
        case "min" | "max" if random.random() < 0.5:
            name = f"{'first' if family == 'min' else 'last'}_{one}_at"
            return _Formula(name, other.types["time"], f"select {family}(r.{other['time']}) {rows}")
        case "min" | "max":
            zero = random.random() < 0.2
            extreme = f"{family}(r.{other['price']})"
            return number(f"{family}_{one}_price", other.types["price"], extreme)
        case "average":
            role = random.choice(("rating", "price"))
            kind = random.choice(("numeric(10,2)", "float8"))
            return number(f"average_{one}_{role}", kind, f"avg(r.{other[role]})")
        case "exists":
            return _Formula(f"has_{many}", "boolean", f"exists (select {rows})")
        case "latest":
            latest = f"select r.id {rows} order by r.{other['time']} desc limit 1"
            return _Formula(f"last_{one}_id", other.types["id"], latest)
    role = random.choice(("title", "title", "price"))
    noun = "parent" if relation.name == "self" else other.noun
    return _Formula(f"{prefix}{noun}_{role}", other.types[role], f"select r.{other[role]} {rows}")


def _damage(value: Planted, relation: _Relation) -> str:
    """Rows with children and rows without drift alike, so that neither passes the share."""
    column, holder = quote(value.column), relation.holder
    identity = holder["id"] if "id" in holder.roles else holder["up"]
    shuffled = f"md5(concat({identity}, {holder['time']}, '{value.column}'))"
    order = {"old": holder["time"], "new": f"{holder['time']} desc", "any": shuffled}[value.drifted]
    if value.family == "latest":
        others = f"select id from {relation.other.sql} r where id is distinct from t.{column}"
        wrong = f"({others} order by id offset n % 100 limit 1)"
    elif value.type == "boolean":
        wrong = f"not {column}"
    elif value.type == "text":
        wrong = f"left(md5(concat({column}, n)), 10)"
    elif value.type.startswith("timestamp"):
        wrong = f"coalesce({column}, '2030-03-01') - n * interval '61 minutes'"
    else:
        step = f"case when n % 3 = 0 and {column} > 1 then -1 else 1 + n % 2 end"
        wrong = f"coalesce({column}, 0) + {step}"
    blank = f"coalesce({column}::text, '0') ~ '^(0|0\\.0+|false)$'"
    return f"""
        update {value.table} t set {column} = {wrong}
        from (
            select ctid as place, count(*) over (partition by {blank}) as among,
                row_number() over (partition by {blank} order by {order}, {shuffled}) as n
            from {value.table}
        ) ranked
        where t.ctid = place and n <= among * {value.drift}
    """
