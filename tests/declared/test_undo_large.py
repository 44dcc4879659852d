"""`undo` of large rows, slow rows and many rows."""

import tracemalloc

from scanner.runner.runner import Runner
from scanner.runner.undo import Undo, undo_writes
from scanner.settings import Settings
from tests.declared.test_undo import COUNT, COUNTS, POSTS, UNDO

NOTHING = {"table": "posts", "query": "select 0 as id where false", "extra": "delete"}
BODIES = "select id, md5(body) from posts order by id"


async def test_a_row_of_32_mb_comes_back_with_its_neighbours_and_has_a_short_line(shop):
    columns = "".join(f", c{n} integer" for n in range(40))
    await shop.open(
        f"""
        create table posts (id integer primary key, body text {columns});
        insert into posts values (1, 'small'), (2, repeat('x', 32000000)), (3, 'small')
        """,
        NOTHING,
    )
    before = await shop.rows(BODIES)
    await shop("sweep", statement_timeout="60s")
    done = await shop(*UNDO, statement_timeout="60s")
    assert await shop.rows(BODIES) == before
    assert done.stdout.count("\tundone\t") == 3 and len(done.stdout) < 2000
    transactions = "select count(distinct xmin::text) from posts"
    assert await shop.db.fetchval(transactions) == 3


async def test_a_row_that_runs_out_of_time_is_named_and_is_the_only_one_left(shop):
    await shop.open(POSTS, COUNT)
    await shop("sweep")
    await shop.db.execute("""
        create function stall() returns trigger language plpgsql
            as 'begin perform pg_sleep(60); return new; end';
        create trigger stall before update on posts for each row when (new.id = 2)
            execute function stall()
    """)
    done = await shop(*UNDO, statement_timeout="1s", code=1)
    assert "left\tupdate\tid=2: likes_count 9 -> 0 (it took too long; run again" in done.stdout
    assert await shop.rows(COUNTS) == [(9,), (0,), (9,)]


async def test_a_dry_run_tells_long_values_apart_by_their_ends(shop):
    await shop.open(POSTS, COUNT)
    for ending in "ab":
        shop.declare(COUNT | {"columns": {"title": f"repeat('é', 2000) || '{ending}'"}})
        await shop("sweep")
        await shop.db.execute("update posts set title = title || '!' where id = 2 and title ~ 'a$'")
    dry = await shop(*UNDO, "--dry-run", code=1)
    assert dry.stdout.count("would undo") == 5 and "(title changed since)" in dry.stdout
    assert (await shop(*UNDO, code=1)).stdout == dry.stdout.replace("would undo", "undone")


async def test_a_dry_run_keeps_no_rows_in_memory(shop, engines):
    await shop.open(
        """
        create table posts (id integer primary key, a text, b text, c text, d text);
        insert into posts select n, x, x, x, x from generate_series(1, 400) n, repeat('x', 900) x
        """,
        NOTHING | {"max_findings": "off"},
    )
    await shop("sweep")
    engine = await engines.open(shop.db, shop.path)
    runner = Runner(Settings.model_construct(page_size=20), engine.database, auto=False)
    (entry,) = engine.binding.profile.derived
    writes = undo_writes(runner, Undo(engine.binding, entry), dry_run=True)
    tracemalloc.start()
    try:
        memory = [tracemalloc.get_traced_memory()[0] async for _, why in writes if not why]
    finally:
        tracemalloc.stop()
    assert len(memory) == 400
    assert memory[-1] - memory[99] < 400_000  # the rows between hold over twice that
