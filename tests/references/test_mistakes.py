"""A mistake in a reference names its key and its cure, and nothing is written."""

from tests.references.blog import BLOG, DELETE, IDS, NULLIFY, REPORT

MORE = """
create table loose (post_id integer);
create table pins (id integer primary key, post_id integer not null, day date);
create table threads (
    id integer primary key, post_id integer, above integer references threads on delete set null
);
create table covers (id integer primary key, post_id integer unique);
create table prints (cover integer references covers (post_id) on update cascade);
create materialized view old_posts as select id from posts;
"""
IN_THE_FILE = [
    ({"to": None}, "to: is required"),
    ({"orphans": "remove"}, "orphans: Input should be 'report', 'delete' or 'nullify'"),
    ({"orphan": "delete"}, "orphan: unknown key; did you mean orphans?"),
    ({"columns": ["a", "b"]}, "the key is `column`"),
    ({"extra": "delete"}, "`extra` goes with [[derived]]"),
    ({"action": "write"}, 'action = "write" needs orphans = "delete" or "nullify"'),
    ({"column": ["a", "A"]}, "`column` names a column twice"),
]
IN_THE_DATABASE = [
    (REPORT | {"to": "posts.id"}, "to: the table posts.id does not exist"),
    (REPORT | {"column": "postid"}, "column: public.comments has no column postid; did you mean"),
    (REPORT | {"to_column": "key"}, "to_column: public.posts has no column key"),
    (REPORT | {"to": "loose"}, "to_column: is required, since public.loose has no primary key"),
    (REPORT | {"column": ["id", "post_id"]}, "column: (id, post_id) cannot refer to (id)"),
    (REPORT | {"to_where": "body is null"}, 'to_where: column "body" does not exist'),
    (REPORT | {"where": "deleted_at is null"}, 'where: column "deleted_at" does not exist'),
    (REPORT | {"table": "loose"}, "table: public.loose has no primary key and no unique index"),
    (REPORT | {"table": "pins", "column": "day"}, "column: (day date) cannot be compared with"),
    (NULLIFY | {"table": "pins"}, "orphans: post_id of public.pins cannot be set to NULL"),
    (DELETE | {"table": "threads"}, "orphans: a delete from public.threads cascades to threads"),
    (NULLIFY | {"table": "covers"}, "orphans: setting NULL in public.covers cascades to prints"),
    (DELETE | {"to": "old_posts", "to_column": "id"}, "to: the parents come from a materialized"),
]


async def test_mistakes_in_the_file(shop):
    shop.declare(
        references=[REPORT | keys | {"name": f"r{n}"} for n, (keys, _) in enumerate(IN_THE_FILE)]
    )
    lines = (await shop("audit", code=2)).stderr.splitlines()
    for n, (line, (_, words)) in enumerate(zip(lines, IN_THE_FILE, strict=True)):
        assert f"references.r{n}" in line
        assert words in line


async def test_mistakes_that_the_database_shows(shop, db):
    await db.execute(BLOG + MORE)
    shop.declare(
        references=[keys | {"name": f"r{n}"} for n, (keys, _) in enumerate(IN_THE_DATABASE)]
    )
    said = (await shop("audit", code=2)).stderr
    for n, (_, words) in enumerate(IN_THE_DATABASE):
        assert f"references.r{n}: {words}" in said


async def test_a_cascade_that_is_added_during_a_sweep_stops_the_deletes(shop, db, engines):
    await db.execute(BLOG)
    engine = await engines.open(db, shop.declare(references=[DELETE]))
    assert (await engine.scan(size=1))["ok"]
    await db.execute("create table votes (comment integer references comments on delete cascade)")
    assert "cascades to votes" in str(await engine.scan(size=10))
    assert await db.column(IDS) == [1, 2, 3, 4]
