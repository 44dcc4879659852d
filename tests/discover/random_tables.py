"""The tables of a random schema and their skewed rows, before any value is derived from them."""

import uuid
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from random import Random
from typing import Any

import asyncpg

STYLES = ("foreign keys", "post_id", "postId")
KEYS = ("integer", "bigint", "uuid")

# Each theme is a parent, its children and theirs. The names are singular.
_THEMES = (
    ("shop", "order", "line_item"),
    ("person", "post", "comment"),
    ("category", "product", "review"),
    ("company", "invoice", "payment"),
    ("account", "status", "reaction"),
    ("address", "delivery", "parcel"),
    ("family", "child", "visit"),
)
_IRREGULAR = {"person": "people", "child": "children"}
_POLYMORPHIC = (("attachment", "attachable"), ("vote", "votable"), ("bookmark", "subject"))
_STATES = (("draft", "open", "closed"), ("new", "paid", "sent", "void"), ("low", "high"))
_START = datetime(2030, 3, 1, tzinfo=UTC)


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def plural(word: str) -> str:
    if word.endswith("y"):
        return f"{word[:-1]}ies"
    return _IRREGULAR.get(word, word + ("es" if word.endswith("s") else "s"))


def _pascal(words: str) -> str:
    return words.title().replace("_", "")


@dataclass
class Table:
    noun: str
    name: str
    sql: str
    keys: list[Any] = field(default_factory=list)  # oldest first
    roles: dict[str, str] = field(default_factory=dict)  # such as "price": the column that is it
    types: dict[str, str] = field(default_factory=dict)
    states: tuple[str, ...] = ()
    _columns: dict[str, list[Any]] = field(default_factory=dict)
    _constraints: list[str] = field(default_factory=list)
    _indexes: list[str] = field(default_factory=list)

    def __getitem__(self, role: str) -> str:
        return quote(self.roles[role])


class Tables:
    """A parent, child and grandchild, a tree, a polymorphic child, a side table and a rollup."""

    def __init__(self, random: Random, schema: str, style: str, key: str) -> None:
        self.random, self.schema, self.style, self.key = random, schema, style, key
        self._singular = style == "postId" and random.random() < 0.5
        self._time = random.choice(("timestamptz", "timestamp"))
        self._enums: list[str] = []

        top, middle, bottom = random.choice(_THEMES)
        self.parent = self._entity(top, random.randint(250, 400), began=-400, days=390)
        self.child = self._entity(middle, random.randint(1800, 2600), began=0, days=12)
        self.grandchild = self._entity(bottom, random.randint(2500, 3500), began=12, days=30)
        self.tree = self._entity(random.choice(("folder", "task", "page")), 900, -100, 90)
        noun, role = random.choice(_POLYMORPHIC)
        self.polymorphic = self._entity(noun, random.randint(1800, 2400), began=0, days=60)

        owners = self._belong(self.child, self.parent)
        self._belong(self.grandchild, self.child)
        self._branch(self.tree)
        self._attach(self.polymorphic, role, self.parent, self.tree)
        self.side = self._side(self.parent)
        self.rollup = self._rollup(self.parent, self.child, owners)
        self._decoys(self.parent, Counter(owners))
        self._decoys(self.tree, Counter(self.tree._columns["up"]))
        self.all = [self.parent, self.child, self.grandchild, self.tree, self.polymorphic]
        self.all += [self.side, self.rollup]

    def spell(self, words: str) -> str:
        """A column's name in this schema's style."""
        return words[0] + _pascal(words)[1:] if self.style == "postId" else words

    def class_name(self, table: Table) -> str:
        return _pascal(table.noun)

    async def create(self, db: "asyncpg.Connection[Any]") -> None:
        await db.execute(f"create schema if not exists {quote(self.schema)}")
        for statement in self._enums:
            await db.execute(statement)
        for table in self.all:
            columns = ", ".join(f"{table[role]} {kind}" for role, kind in table.types.items())
            await db.execute(f"create table {table.sql} ({columns})")
            rows = zip(*table._columns.values(), strict=True)
            await db.copy_records_to_table(table.name, schema_name=self.schema, records=rows)
            statements = [f"alter table {table.sql} add {rule}" for rule in table._constraints]
            statements += [f"create index on {table.sql} ({on})" for on in table._indexes]
            await db.execute(";".join([*statements, f"analyze {table.sql}"]))

    def _table(self, noun: str, words: str) -> Table:
        name = _pascal(words) if self.style == "postId" else words
        return Table(noun, name, f"{quote(self.schema)}.{quote(name)}")

    def _add(self, table: Table, role: str, words: str, kind: str, values: list[Any]) -> None:
        table.roles[role], table.types[role], table._columns[role] = self.spell(words), kind, values

    def _refer(self, table: Table, target: Table) -> None:
        if self.style == "foreign keys":
            table._constraints.append(f"foreign key ({table['up']}) references {target.sql}")

    def _keys(self, rows: int) -> list[Any]:
        """Integers have the gaps that deletes leave, and overlap from table to table."""
        if self.key == "uuid":
            return [uuid.UUID(int=self.random.getrandbits(128), version=4) for _ in range(rows)]
        first = 1 if self.key == "integer" else 5_000_000_000
        return sorted(self.random.sample(range(first, first + rows * 11 // 10), rows))

    def _times(self, rows: int, began: int, days: int) -> list[datetime]:
        start = _START if self._time == "timestamptz" else _START.replace(tzinfo=None)
        seconds = sorted(self.random.sample(range(days * 86400), rows))
        return [start + timedelta(days=began, seconds=second) for second in seconds]

    def _entity(self, noun: str, rows: int, began: int, days: int) -> Table:
        random, each = self.random, range(rows)
        table = self._table(noun, noun if self._singular else plural(noun))
        table.keys, table.states = self._keys(rows), random.choice(_STATES)
        times = self._times(rows, began, days)
        if random.random() < 0.3:  # imported rows, so that the highest id is not the latest
            for _ in range(rows // 10):
                a, b = random.randrange(rows), random.randrange(rows)
                times[a], times[b] = times[b], times[a]
        cents = [int(random.lognormvariate(7, 1)) + 1 for _ in each]
        state = "text"
        if random.random() < 0.5:
            state = f"{quote(self.schema)}.{noun}_state"
            self._enums.append(f"create type {state} as enum {table.states}")
        flagged, gone = random.uniform(0.3, 0.8), random.uniform(0.15, 0.4)

        def add(role: str, names: str, kind: str, values: list[Any]) -> None:
            self._add(table, role, random.choice(names.split()), kind, values)

        add("id", "id", self.key, table.keys)
        add("time", "created_at inserted_at", self._time, times)
        add("title", "title name label", "text", [f"{random.getrandbits(40):x}" for _ in each])
        quantities = [1 + int(random.expovariate(0.4)) for _ in each]
        add("quantity", "quantity units weight", "integer", quantities)
        if random.random() < 0.5:
            add("price", "cents price_cents", "integer", cents)
        else:
            add("price", "price amount", "numeric(10,2)", [Decimal(n) / 100 for n in cents])
        add("rating", "rating stars", "smallint", random.choices(range(1, 6), range(1, 6), k=rows))
        flags = [random.random() < flagged for _ in each]
        add("flag", "approved is_public visible", "boolean", flags)
        ends = [
            time + timedelta(seconds=random.randrange(10**6)) if random.random() < gone else None
            for time in times
        ]
        add("gone", "deleted_at archived_at", self._time, ends)
        weights = [random.uniform(1, 3) for _ in table.states]
        add("state", "state kind", state, random.choices(table.states, weights, k=rows))
        table._constraints.append("primary key (id)")
        return table

    def _skewed(self, keys: list[Any], rows: int) -> list[Any]:
        """A few of the keys get many rows, and at least a fifth get none."""
        some = self.random.sample(keys, len(keys) * 4 // 5)
        weights = [min(self.random.paretovariate(1.2), 40) for _ in some]
        return self.random.choices(some, weights, k=rows)

    def _point(self, table: Table, words: str, target: Table, owners: list[Any]) -> None:
        self._add(table, "up", words, self.key, owners)
        self._refer(table, target)
        table._indexes.append(table["up"])
        seen: Counter[Any] = Counter()
        places = []
        for owner in owners:
            seen[owner] += 1
            places.append(seen[owner])
        self._add(table, "place", "position", "integer", places)

    def _belong(self, table: Table, parent: Table) -> list[Any]:
        owners = self._skewed(parent.keys, len(table.keys))
        if self.random.random() < 0.3:
            owners = [None if self.random.random() < 0.05 else owner for owner in owners]
        renamed = self.style == "foreign keys" and self.random.random() < 0.4
        self._point(table, "owner_id" if renamed else f"{parent.noun}_id", parent, owners)
        return owners

    def _branch(self, table: Table) -> None:
        owners = [
            table.keys[int(n * self.random.random() ** 2 / 2)] if n > 30 else None
            for n in range(len(table.keys))
        ]
        self._point(table, "parent_id", table, owners)

    def _attach(self, table: Table, role: str, *targets: Table) -> None:
        rows = len(table.keys)
        pools = [(self.class_name(target), self._skewed(target.keys, rows)) for target in targets]
        chosen = self.random.choices(pools, k=rows)
        self._add(table, "type", f"{role}_type", "text", [name for name, _ in chosen])
        self._add(table, "up", f"{role}_id", self.key, [p[n] for n, (_, p) in enumerate(chosen)])
        table._indexes.append(f"{table['type']}, {table['up']}")

    def _identify(self, table: Table, natural: str) -> None:
        """The natural key is the primary key, or is unique beside an id of the table's own."""
        if self.random.random() < 0.5:
            table._constraints.append(f"primary key ({natural})")
        else:
            self._add(table, "id", "id", self.key, self._keys(len(table._columns["up"])))
            table._constraints += ["primary key (id)", f"unique ({natural})"]

    def _side(self, parent: Table) -> Table:
        table = self._table("stat", f"{parent.noun}_stats")
        owners = [key for key in parent.keys if self.random.random() < 0.95]
        self._add(table, "up", f"{parent.noun}_id", f"{self.key} not null", owners)
        self._add(table, "time", "created_at", self._time, self._times(len(owners), -9, 5))
        self._identify(table, table["up"])
        self._refer(table, parent)
        return table

    def _rollup(self, parent: Table, child: Table, owners: list[Any]) -> Table:
        table = self._table("day", f"daily_{plural(child.noun)}")
        pairs = zip(child._columns["time"], owners, strict=True)
        groups = sorted({(time.date(), owner) for time, owner in pairs if owner is not None})
        self._add(table, "up", f"{parent.noun}_id", f"{self.key} not null", [o for _, o in groups])
        day = self.random.choice(("day", "date"))
        self._add(table, "time", day, "date not null", [day for day, _ in groups])
        self._identify(table, f"{table['up']}, {table['time']}")
        self._refer(table, parent)
        return table

    def _decoys(self, table: Table, children: Counter[Any]) -> None:
        """Columns that look derived and are not."""
        random, rows = self.random, len(table.keys)
        counts = [children[key] for key in table.keys]
        lucky = random.sample([n for n, count in enumerate(counts) if count], 3)
        decoys: dict[str, list[Any]] = {
            "views_count": [int((n + 0.3) * random.lognormvariate(2, 1)) for n in counts],
            "reports_count": [0] * rows,
            "max_items": [100] * rows,
            "quota": [n if random.random() < 0.05 else random.randrange(30) for n in counts],
            "legacy_total": [count if n in lucky else None for n, count in enumerate(counts)],
            "rank": random.sample(counts, rows),
            "has_avatar": [random.random() < 0.6 for _ in counts],
            "active": [random.random() < 0.98 for _ in counts],
        }
        if "place" not in table.roles:
            decoys["position"] = [n % 12 for n in range(rows)]
        for name, values in decoys.items():
            kind = "boolean" if isinstance(values[0], bool) else "integer"
            self._add(table, f"decoy {name}", name, kind, values)
