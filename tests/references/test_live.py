"""No row that has a parent is removed, whatever the application does meanwhile."""

import asyncio
import itertools
import random

import pytest

from tests.references.blog import BLOG, DELETE, IDS, NULLIFY
from tests.support.waiting import until

PARTITIONED = BLOG.replace(
    "deleted_at timestamptz);",
    "deleted_at timestamptz) partition by range (id);"
    "create table all_posts partition of posts default;",
)
VIEWED = BLOG + "alter table posts rename to all_posts; create view posts as table all_posts"
# Each delete of a comment is noted, if its post is there by the time that it commits.
WITNESS = """
create table wronged (id integer);
create function witness() returns trigger language plpgsql as $$ begin
    insert into wronged select old.id from posts
    where id = old.post_id and current_setting('scanner.repairing', true) = 'on';
    return null;
end $$;
create constraint trigger witness after delete on comments initially deferred
for each row execute function witness();
"""


@pytest.mark.parametrize(
    ("schema", "table", "entry"),
    [
        (BLOG, "posts", DELETE),
        (PARTITIONED, "all_posts", NULLIFY),
        (VIEWED, "all_posts", DELETE | {"to_column": "id"}),
    ],
    ids=["plain", "partition", "view"],
)
async def test_a_parent_in_an_open_transaction_keeps_its_child(
    db, shop, engines, schema, table, entry
):
    await db.execute(schema)
    engine = await engines.open(db, shop.declare(references=[entry]))
    writer = await shop.hold(f"insert into {table} values (7)")
    await engine.scan()
    referred = "select post_id from comments where post_id is not null order by 1"
    assert await db.column(referred) == [1, 7, 8]
    reasons = await db.column("select last_error from scanner.rechecks")
    assert ["public.posts is still open" in reason for reason in reasons] == [True, True]
    await writer.execute("commit")
    await shop("sweep")
    assert await db.column(referred) == [1, 7]


async def test_under_live_inserts_and_deletes_only_orphans_go(db, shop, engines):
    await db.execute(BLOG + WITNESS)
    engine = await engines.open(db, shop.declare(references=[DELETE | {"max_findings": "off"}]))
    ids, done, kept = itertools.count(100), asyncio.Event(), {1, 4}

    async def application(seed):
        dice, one, other = random.Random(seed), await db.connect(), await db.connect()
        while not done.is_set():
            post, comment = next(ids), next(ids)
            async with one.transaction():
                await one.execute("insert into posts values ($1)", post)
                # The child commits first, in half of the cases.
                await dice.choice([one, other]).execute(
                    "insert into comments values ($1, $2)", comment, post
                )
                await asyncio.sleep(dice.random() / 20)
            async with one.transaction():
                await one.execute("delete from posts where id = $1", post)
                if dice.random() < 0.5:
                    await one.execute("insert into posts values ($1)", post)
                    kept.add(comment)
                elif dice.random() < 0.3:
                    await one.execute("delete from comments where id = $1", comment)

    async def many_removed():
        await engine.scan(size=100)
        return await db.fetchval("select count(*) > 60 from scanner.journal")

    writers = asyncio.gather(*map(application, range(4)))
    try:
        await until(many_removed)
    finally:
        done.set()
        await writers
    await shop("sweep")
    assert await db.column("select id from wronged") == []
    assert set(await db.column(IDS)) == kept
