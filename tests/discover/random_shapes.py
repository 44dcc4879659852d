"""Seeded random tables with planted shapes, drift, misleading names and unrelated columns."""

from random import Random
from typing import Any

import asyncpg

from tests.discover.random_schemas import Planted

_DRIFTS = (0, 0, 0.01, 0.03, 0.1, 0.2, 0.33)
_INPUTS = {
    "quantity integer not null": "1 + floor(random() * 9)",
    "price numeric(8,2) not null": "random() * 90",
    "fee integer not null": "floor(random() * 500)",
    "tip integer not null": "floor(random() ^ 4 * 40)",
    "goal integer not null": "floor(random() * 30)",
    "given text not null": "initcap(left(md5(random()::text), 3 + (random() * 6)::integer))",
    "family text not null": "'Mc' || left(md5(random()::text), 5)",
    "state text not null": "(array['open', 'closed', 'held'])[1 + floor(random() * 3)]",
    "sent_at timestamptz": "case when random() < 0.6 then now() - random() * interval '900d' end",
    "notes text[] not null": "array_fill('n'::text, array[floor(random() * 6)::integer])",
}
# Each has a telling name, a type, a formula, and what a drifted row holds.
_OWN = (
    ("total", "numeric(10,2)", "quantity * price", "{} + 1 + random() * 50"),
    ("sum_charged", "integer", "fee + tip", "{} + 1 + floor(random() * 9)"),
    ("remaining", "integer", "fee - goal", "{} - 1 - floor(random() * 9)"),
    ("goal_percent", "integer", "coalesce(100 * quantity / nullif(goal, 0), 0)", "{} + 7"),
    ("lower_given", "text", "lower(given)", "md5(random()::text)"),
    ("full_name", "text", "given || ' ' || family", "md5(random()::text)"),
    ("given_length", "integer", "length(given)", "{} + 1 + floor(random() * 3)"),
    ("family_hash", "text", "md5(family)", "md5(random()::text)"),
    ("is_sent", "boolean", "sent_at is not null", "not {}"),
    ("is_closed", "boolean", "state = 'closed'", "not {}"),
    ("sent_on", "date", "(sent_at at time zone 'UTC')::date", "coalesce({}, current_date) - 30"),
    ("note_count", "integer", "cardinality(notes)", "{} + 1"),
    ("max_reach", "integer", "greatest(quantity, goal)", "{} + 40"),
)
_DECOYS = {
    "grand_total integer": "floor(random() * 900)",
    "view_count integer": "floor(random() ^ 3 * 20)",
    "sort_order integer": "floor(random() * 4)",
    "lower_bound integer": "floor(random() * 10)",
    "is_open boolean": "random() < 0.3",
    "can_edit boolean": "state = 'open'",
    "first_fee integer": "fee",
    "seen integer": "fee + floor(random() * 3)",
    "nick text": "case when random() < 0.5 then given else left(md5(random()::text), 6) end",
    "read_at timestamptz": "sent_at",
    "has_tip boolean": "random() < 0.95",
    "net_rate integer": "7",
}


async def plant_shapes(db: "asyncpg.Connection[Any]", seed: int) -> list[Planted]:
    """Create and fill three tables, and say which of their columns are derived."""
    random = Random(seed)
    planted: list[Planted] = []
    rows = random.choice((150, 600, 2500))
    await db.execute(f"""
        select setseed({seed % 1000 / 1000});
        create table shelves (id integer primary key, code text not null unique, shown boolean);
        insert into shelves select n, 's' || n, random() < 0.4 from generate_series(1,
            {rows // 5}) n;
        create table items (id serial primary key, shelf_id integer not null, {", ".join(_INPUTS)});
        insert into items select n, 1 + floor(random() * {rows // 5}), {", ".join(_INPUTS.values())}
        from generate_series(1, {rows}) n;
        create index on items (shelf_id);
        create table maps (id integer primary key, codes text[] not null);
        insert into maps select n, array(
            select distinct 's' || 1 + floor(random() * {rows // 5}) from generate_series(0, n % 6)
        ) from generate_series(1, {rows // 2}) n;
        create index on maps using gin (codes);
    """)

    async def add(table: str, name: str, kind: str, formula: str, damage: str, shape: str) -> None:
        drift = random.choice(_DRIFTS[:5] if shape == "position" else _DRIFTS)
        name = name if random.random() < 0.7 else f"field_{len(planted)}"
        await db.execute(f"""
            alter table {table} add {name} {kind};
            update {table} set {name} = ({formula});
            update {table} set {name} = {damage.format(name)} where random() < {drift}
        """)
        if shape == "position":
            formula = formula.replace(
                "o.id <= items.id", f"(o.{name}, o.id) <= (items.{name}, items.id)"
            )
        planted.append(Planted(table, name, kind, formula, "shape", shape, None, drift, "any"))

    for decoy in random.sample(list(_DECOYS), 7):
        await db.execute(f"alter table items add {decoy}")
        await db.execute(f"update items set {decoy.split()[0]} = {_DECOYS[decoy]}")
    for own in random.sample(_OWN, 6):
        await add("items", *own, "own")
    before = "select count(*) from items o where o.shelf_id = items.shelf_id and o.id <= items.id"
    await add("items", "position", "integer", before, "{} + 1", "position")
    listing = "select count(*) from maps where codes @> array[shelves.code]"
    await add("shelves", "map_count", "integer", listing, "{} + 2", "array")
    listed = "select count(*) from shelves where code = any(maps.codes) and shown"
    await add("maps", "shown_count", "integer", listed, "{} + 1", "array")
    await db.execute("vacuum full analyze items")
    await db.execute("analyze")
    return planted
