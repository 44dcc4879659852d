"""Kinds of key, and a table `things` whose check logs every row that it is shown."""

from dataclasses import dataclass

import asyncpg
import pytest

from tests.engine.steps import visit

LOGGING = (
    "with logged as (insert into seen select n from page) select 0 as owner from page where false"
)
WORD = "(array['a', 'B', 'é', '_', 'Z ', '\"', '\\', ''''])[n % 8 + 1] || n"
MOMENT = "timestamp '2024-03-30' + n * interval '1:00:00.000001'"


@dataclass(frozen=True)
class Shape:
    """`columns` maps each key column's definition to its value in row number `n`."""

    columns: dict[str, str]
    setup: str = ""
    index: str = ""
    optional: bool = False  # whether a server may have been built without what `setup` needs

    @property
    def names(self):
        return [definition.split()[0] for definition in self.columns]

    def insert(self, numbers):
        return f"insert into things select {', '.join(self.columns.values())}, n from {numbers} n"

    async def create(self, db):
        try:
            await db.execute(f"select; {self.setup}")
        except (asyncpg.FeatureNotSupportedError, asyncpg.UndefinedFileError) as error:
            if not self.optional:
                raise
            pytest.skip(str(error))
        definitions = ", ".join(f"{definition} not null" for definition in self.columns)
        await db.execute(
            f"create table things ({definitions}, n integer not null);"
            f"create unique index on things ({self.index or ', '.join(self.names)})"
        )


def _one(kind, value, setup="", index="", optional=False):
    return Shape({f"id {kind}": value}, setup, index, optional)


def _endless(value):
    return f"case n when 1 then '-infinity' when 2 then 'infinity' else {value} end"


def _icu(options):
    return f"create collation icu (provider = icu, {options})"


_ICU = _icu("locale = 'en-u-kn'")
CASELESS = _icu("locale = 'und-u-ks-level2', deterministic = false")
_ENUM = "create type mood as enum ({})".format(", ".join(f"'{n}'" for n in range(1000, -1, -1)))
_NOISE = "(select string_agg(md5(n || '.' || i), '') from generate_series(1, 70) i)"

SINGLE = {
    "bigint": _one("bigint", "(n - 5) * 9007199254740993"),
    "uuid": _one("uuid", "md5(n::text)::uuid"),
    "descending": _one("integer", "n", index="id desc"),
    "icu": _one("text collate icu", WORD, _ICU, optional=True),
    "caseless": _one("text collate icu", WORD, CASELESS, optional=True),
    "icu index": _one('text collate "C"', WORD, _ICU, "id collate icu", optional=True),
    "C index": _one("varchar(9) collate icu", WORD, _ICU, 'id collate "C"', optional=True),
    "citext": _one("citext", WORD, "create extension citext", optional=True),
    "char": _one("char(9)", WORD),
    "long text": _one("text", _NOISE),
    "date": _one("date", _endless("date '0001-01-06' - n")),
    "timestamp": _one("timestamp", _endless(MOMENT)),
    "timestamptz": _one("timestamptz", _endless(f"({MOMENT}) at time zone 'UTC'")),
    "bytea": _one("bytea", "case n when 1 then '' else int4send(n * 92) end"),
    "numeric": _one("numeric", "case n when 3 then 'NaN' else 1 + n * 1e-30 end"),
    "double": _one("float8", _endless("1 + n * 2::float8 ^ -52")),
    "real": _one("real", "case n when 3 then 'NaN' else n / 7::real end"),
    "enum": _one("mood", "n::text::mood", _ENUM),
    "enum domain": _one("d", "n::text::mood", f"{_ENUM}; create domain d as mood"),
    "domain index": _one(
        "d", WORD, f"{_ICU}; create domain d text", "id collate icu", optional=True
    ),
    "text domain": _one('"D d"', WORD, "create domain \"D d\" varchar(9) check (value <> '')"),
    "numeric domain": _one("d", "n / 4.0", "create domain d numeric(9, 2) not null"),
    "nested domain": _one(
        "e", MOMENT, "create domain d timestamptz(3) not null; create domain e d"
    ),
}
COMPOSITE = {
    "mixed": Shape({"a integer": "n % 3", "b timestamptz": _endless(MOMENT), "c text": WORD}),
    "both descending": Shape({"a bytea": "int4send(n % 2)", "b text": WORD}, "", "a desc, b desc"),
    "two collations": Shape(
        {'a text collate "C"': f"left({WORD}, 1)", "b text": WORD},
        _ICU,
        "a, b collate icu",
        optional=True,
    ),
    "enum and domain": Shape(
        {"a mood": "(n % 2)::text::mood", "b d": "n"},
        f"{_ENUM}; create domain d numeric(9, 2) check (value >= 0)",
    ),
}
SHAPES = SINGLE | COMPOSITE


async def logging_engine(forum, **source):
    await forum.db.execute("create table if not exists seen (n integer)")
    source = {"name": "things", "table": "things", "check": LOGGING} | source
    return await forum.engine(lock_timeout="30s", sources=[source])


async def sweep(engine, size):
    """The pages of one whole sweep."""
    pages = []
    while not pages or not pages[-1].finished_sweep:
        pages.append(await visit(engine, size))
        assert pages[-1].error is None and len(pages) < 100
    return pages
