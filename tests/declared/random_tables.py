"""Random keys, formulas and damage, and what plain unpaged SQL makes of them."""

from dataclasses import dataclass

from tests.support.keys import MOMENT, WORD

# Each type's value number `n`.
KEYS = {
    "integer": "n * 7 - 20",
    "bigint": "(n - 5) * 9007199254740993",
    "numeric(9, 2)": "n / 4.0",
    "text": WORD,
    'varchar(9) collate "C"': WORD,
    "uuid": "md5(n::text)::uuid",
    "date": "case n when 1 then 'infinity' else date '2030-02-25' + n end",
    "timestamptz": f"case n when 2 then '-infinity' else ({MOMENT}) at time zone 'UTC' end",
}
DIRECTIONS = ["", "", "desc", "nulls first", "desc nulls last"]
# A column's type, its aggregate over `facts`, and two values that serve as damage or `otherwise`.
FORMULAS = [
    ("integer", "count(*)", "0", "-1"),
    ("bigint", "count(distinct label) filter (where amount > 3)", "0", "77"),
    ("bigint", "sum(amount)", "0", "-5"),
    ("smallint", "avg(amount)", "0", "99"),
    ("numeric(6, 2)", "avg(amount)", "0", "3.34"),
    ("float8", "sum(amount / 4.0::float8)", "0", "'NaN'::float8"),
    ("real", "avg(amount)", "0", "0.1"),
    ("text", "string_agg(label, ',' order by id)", "''", "'NULL'"),
    ("varchar(12)", "min(label)", "'none'", "e'\\\\ \\n'"),
    ("char(6)", "max(label)", "''", "'x y'"),
    ("boolean", "count(*) > 0", "false", "true"),
    ("boolean", "bool_or(amount > 5)", "false", "true"),
    ("timestamptz", "max(at)", "timestamptz '-infinity'", "timestamptz '2001-02-03 04:05:06.7Z'"),
    ("timestamp(0)", "min(at)", "timestamp 'epoch'", "timestamp '0044-03-15 BC'"),
    ("date", "min(at)", "date 'epoch'", "date 'infinity'"),
    ("interval", "max(at) - min(at)", "interval '0'", "interval '-1 year 2 seconds'"),
    ("json", "json_agg(label order by id)", "json '[]'", """json '{"b":  1, "a": 1.50}'"""),
    ("jsonb", "jsonb_object_agg(id, amount)", "jsonb '{}'", "jsonb 'null'"),
    ("integer[]", "array_agg(amount order by id)", "'{}'::integer[]", "'[2:2]={1}'::integer[]"),
    ("text[]", "array_agg(label order by id)", "'{}'::text[]", "array['NULL', null]"),
    ("bytea", "sha256(min(label)::bytea)", "bytea ''", "bytea '\\x00ff'"),
]
LABEL = "(array['a', 'A', 'é\"', 'b c', '', null])[id % 6 + 1]"


class Keys:
    """The table `things`, and `keys`, which numbers in index order every key that it could have.

    Where NULLs are distinct, a key with a NULL in it matches nothing, and may be there twice.
    """

    def __init__(self, dice, nulls_may_be_equal):
        self.dice, count = dice, dice.choice([1, 1, 2, 2, 3])
        self.names = [f"k{n}" for n in range(count)]
        self.types = [dice.choice(list(KEYS)) for _ in self.names]
        self.nullable = [dice.random() < 0.45 for _ in self.names]
        self.nulls_equal = dice.random() < 0.45 and nulls_may_be_equal and any(self.nullable)
        self.order = ", ".join(f"{name} {dice.choice(DIRECTIONS)}" for name in self.names)
        self.listed, self.partitioned = ", ".join(self.names), dice.random() < 0.3
        self.width = {1: 24, 2: 5, 3: 3}[count]
        whole = " and ".join(f"{name} is not null" for name in self.names)
        self.comparable = "true" if self.nulls_equal else f"({whole})"

    def same(self, one, other):
        equal = {True: "is not distinct from" if self.nulls_equal else "=", False: "="}
        pairs = zip(self.names, self.nullable, strict=True)
        return " and ".join(f"{one}.{name} {equal[null]} {other}.{name}" for name, null in pairs)

    def some(self, share):
        return f"any ('{{{','.join(str(n) for n in range(70) if self.dice.random() < share)}}}')"

    def script(self, more_columns):
        columns, values = [], []
        for name, kind, null in zip(self.names, self.types, self.nullable, strict=True):
            columns.append(f"{name} {kind}" + " not null" * (not null))
            base, _, collation = kind.partition(" collate")
            value = f"cast({KEYS[kind]} as {base})" + f" collate{collation}" * bool(collation)
            values.append(
                f"(select {value} as {name} from generate_series(1, {self.width}) n"
                f"{' union all select null' * null}) {name}s"
            )
        parts = [
            f"create table part_{n} partition of things for values with (modulus 3, remainder {n})"
            for n in range(3 * self.partitioned)
        ]
        return [
            f"create table keys as select row_number() over (order by {self.order}) as n, *"
            f" from {', '.join(values)}",
            f"create table things ({', '.join([*columns, *more_columns])})"
            + " partition by hash (k0)" * self.partitioned,
            *parts,
            f"create unique index on things ({self.order})"
            + " nulls not distinct" * self.nulls_equal,
        ]


@dataclass(frozen=True)
class Difference:
    kind: str
    key: tuple
    stored: tuple  # pairs of a column and its text
    expected: tuple


class Case:
    """`script` makes the tables and damages them, and `entry` declares what they should hold."""

    def __init__(self, dice, nulls_may_be_equal):
        self.dice, self.keys = dice, Keys(dice, nulls_may_be_equal)
        self.formulas = {f"v{n}": dice.choice(FORMULAS) for n in range(dice.randint(1, 3))}
        self.types = dict(zip(self.keys.names, self.keys.types, strict=True))
        self.types |= {name: formula[0] for name, formula in self.formulas.items()}
        self.entry = {"table": "things", "max_findings": "off"}
        self.entry |= self._by_query() if dice.random() < 0.6 else self._by_columns()
        self.where = "true"
        if dice.random() < 0.35:
            first = f"(select k0 from keys where n = {dice.randint(1, 24)})"
            self.where = dice.choice(["live", "things.live", f"k0 is distinct from {first}"])
            self.entry["where"] = self.where
        if dice.random() < 0.35:
            self.entry["also"] = {"stamp": "'mended'"}
        if dice.random() < 0.5:
            self.entry["key"] = self.keys.names
        self.script = [*self._tables(), *self._fill(), *self._damage()]
        self.script += ["analyze keys, things, facts"] * (dice.random() < 0.5)

    def _by_columns(self):
        source, columns = f"from facts where {self.keys.same('facts', 'things')}", {}
        for name, (_, aggregate, *_) in self.formulas.items():
            exists = aggregate == "count(*) > 0"
            columns[name] = (
                f"exists (select {source})" if exists else f"select {aggregate} {source}"
            )
        return {"columns": columns}

    def _by_query(self):
        dice, listed = self.dice, self.keys.listed
        selected = [*self.keys.names, *(f"{f[1]} as {name}" for name, f in self.formulas.items())]
        dice.shuffle(selected)
        entry = {"query": f"select {', '.join(selected)} from facts group by {listed}"}
        entry["missing"] = dice.choice(["insert", "insert", "insert", "report", "ignore"])
        if dice.random() < 0.35:
            named = dice.sample(list(self.formulas), dice.randint(1, len(self.formulas)))
            entry["otherwise"] = {name: self.formulas[name][2] for name in named}
        else:
            entry["extra"] = dice.choice(["delete", "delete", "delete", "report", "ignore"])
        return entry | ({"walk": "parents"} if dice.random() < 0.3 else {})

    def _tables(self):
        keys, derived = self.keys, [f"{name} {f[0]}" for name, f in self.formulas.items()]
        per_key = [self.dice.choice([0, 1, 2, 3, 3]) for _ in range(70)]
        return [
            *keys.script([*derived, "live boolean default true", "stamp text", "note json"]),
            f"""create table facts as select {keys.listed}, id, id * id % 11 as amount,
                    {LABEL} as label, timestamptz '2030-01-01Z' + id * interval '7:00:00.3' as at
                from keys, cast(n * 3 as integer) first,
                    generate_series(first, first - 1 + (array{per_key})[n]) id
            """,
            *[f"create index on facts ({keys.listed})"] * (self.dice.random() < 0.7),
            "create table parents as select distinct k0 as id from keys"
            f" where k0 is not null and n = {keys.some(self.dice.choice([0, 0.2, 1]))}",
            "alter table parents add primary key (id)",
        ]

    def _fill(self):
        """The gaps are scattered, and at both ends. At times the table is empty."""
        keys, dice = self.keys, self.dice
        first, last = dice.choice([0, 0, 1, 4]), dice.choice([0, 0, 1, 4])
        source = f"from facts where {keys.same('facts', 'keys')}"
        values = ", ".join(f"(select {f[1]} {source})" for f in self.formulas.values())
        return [
            f"""insert into things select {keys.listed}, {values}, n = {keys.some(0.8)},
                    case when n % 2 = 0 then 'old' end, json_build_object('n', n)
                from keys where n > {first} and n <= (select count(*) from keys) - {last}
                    and n = {keys.some(dice.choice([0, 0.3, 0.8, 0.8, 0.8, 1, 1, 1]))}
                order by md5(n::text)""",
            f"""insert into things ({keys.listed}, live) select {keys.listed}, n = {keys.some(0.8)}
                from keys where not {keys.comparable} and n = {keys.some(0.8)}""",
        ]

    def _damage(self):
        keys, share = self.keys, self.dice.choice([0.03, 0.1, 0.1, 0.5])
        return [
            f"update things set {name} = {value} from keys"
            f" where {keys.same('things', 'keys')} and n = {keys.some(share)}"
            for name, (_, _, *values) in self.formulas.items()
            for value in (*values, "null")
        ]

    def _mending(self, treated):
        """Plain statements that mend the whole table, for the treatments in `treated`."""
        entry, same = self.entry, self.keys.same("things", "q")
        where = f"{self.where} and {self.keys.comparable}"
        if "columns" in entry:
            values = ", ".join(f"{name} = ({sql})" for name, sql in entry["columns"].items())
            return [f"update things set {values} where {where}"]
        query, derived = f"({entry['query']})", ", ".join(self.formulas)
        unmatched = f"{where} and not exists (select from {query} q where {same})"
        statements = [
            f"update things set ({derived}) = (select {derived} from {query} q where {same})"
            f" where {where} and exists (select from {query} q where {same})"
        ]
        if "otherwise" in entry:
            values = (f"{name} = {entry['otherwise'].get(name, 'null')}" for name in self.formulas)
            statements.append(f"update things set {', '.join(values)} where {unmatched}")
        elif entry["extra"] in treated:
            statements.append(f"delete from things where {unmatched}")
        if entry["missing"] in treated:
            # A row that is not there has no `live`, so only a condition on its key can exclude it.
            columns = ", ".join(self.types)
            wanted = self.keys.comparable if "live" in where else where
            statements.append(
                f"insert into things ({columns}) select {columns} from {query} q"
                f" where {wanted} and not exists (select from things where {same})"
            )
        return statements

    async def rows(self, db):
        """Each row's columns as text, by its key. It leaves out those that cannot be compared."""
        names = [*self.types, "live", "stamp", "note"]
        texts = ", ".join(f"{name}::text" for name in names)
        rows = await db.fetch(f"select {texts} from things where {self.keys.comparable}")
        return {tuple(row[name] for name in self.keys.names): dict(row) for row in rows}

    async def not_compared(self, db):
        """The count as a tally has it."""
        rows = f"{self.where} and not {self.keys.comparable}"
        count = await db.fetchval(f"select count(*) from things where {rows}")
        return {"things": count} if count else {}

    async def mended(self, db, treated):
        await db.execute(";".join(["begin", *self._mending(treated)]))
        rows = await self.rows(db)
        await db.execute("rollback")
        return rows

    def differences(self, stored, expected):
        found = []
        for key in stored.keys() | expected.keys():
            old, new = stored.get(key), expected.get(key)
            if old != new:
                kind = "wrong" if old and new else "extra" if old else "missing"
                names = [n for n in self.formulas if kind != "wrong" or old[n] != new[n]]
                sides = (tuple((n, row[n]) for n in names if row) for row in (old, new))
                found.append(Difference(kind, key, *sides))
        return found

    async def read(self, db, kind, detail):
        """A finding of the scanner's, with each value spelt as `rows` spells it."""

        async def spelt(name, text):
            kind = self.types[name].partition(" collate")[0]
            return await db.fetchval(f"select cast($1::text as {kind})::text", text)

        key = [await spelt(name, detail["key"][name]) for name in self.keys.names]
        stored = [(n, await spelt(n, text)) for n, text in sorted(detail["stored"].items())]
        expected = [(n, await spelt(n, text)) for n, text in sorted(detail["expected"].items())]
        return Difference(kind, tuple(key), tuple(stored), tuple(expected))
