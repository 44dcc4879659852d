"""`--jobs` checks several windows at once, and gives what one job gives."""

import asyncio

import pytest

from tests.careful.steps import liked
from tests.declared.shop import COUNT, DAILY, SALES
from tests.support.waiting import until

SMALL = ("--page-size", "40", "--page-target", "1ms")
POSTS = liked(600, "id % 37 = 0")
WAITING = "select count(*) from pg_stat_activity where wait_event = 'advisory'"
GATE = """
create function gate(integer) returns integer stable language plpgsql as $$ begin
    if $1 > 100 then perform pg_advisory_xact_lock_shared(1); end if;
    return 0;
end $$;
"""
COUNTED = "(select count(*) from likes where post_id = {}.id)"
KINDS = {
    "columns": (POSTS, {"derived": [COUNT]}),
    "a query, with rows missing and extra": (
        f"""{SALES}
        insert into sales select n / 3, date '2026-01-01' + n % 3, 5 from generate_series(1, 900) n;
        insert into daily select shop_id, day, cents + (shop_id % 29 = 0)::integer from sales
        where shop_id not between 100 and 160;
        delete from sales where shop_id % 41 = 0""",
        {"derived": [DAILY | {"max_findings": "off"}]},
    ),
    "a rule": (
        POSTS,
        {"rules": [{"name": "few", "table": "posts", "require": "likes_count < 9"}]},
    ),
    "a reference": (
        f"{POSTS} delete from posts where id % 31 = 0",
        {"references": [{"table": "likes", "column": "post_id", "to": "posts"}]},
    ),
    "a hand-written check": (
        POSTS,
        {
            "owners": {"table": "posts"},
            "sources": [
                {
                    "name": "counts",
                    "table": "posts",
                    "owner": "id",
                    "check": f"select id as owner from page where likes_count <> {COUNTED}".format(
                        "page"
                    ),
                }
            ],
        },
    ),
}


@pytest.mark.parametrize("kind", KINDS)
async def test_three_jobs_find_what_one_finds_in_the_same_order(shop, kind):
    schema, keys = KINDS[kind]
    await shop.open(schema, **keys)
    one, three = [await shop("audit", "--json", "--jobs", n, *SMALL, code=1) for n in "13"]
    assert len(one.lines) > 10 and three.lines == one.lines
    assert three.stderr.splitlines()[-1] == one.stderr.splitlines()[-1]  # with the rows examined

    swept = await shop("sweep", "--jobs", "3", *SMALL, code=None)
    cursor = await shop.db.fetchrow("table scanner.cursors")
    assert (cursor["sweep"], cursor["sweep_findings"]) == (1, len(one.lines)), swept
    assert len(await shop.findings()) == (0 if "derived" in keys else len(one.lines))


@pytest.mark.parametrize("command", ["audit", "sweep", "plan -o plan.jsonl"])
async def test_so_many_windows_are_checked_at_once_and_no_more(shop, command):
    formula = f"{COUNTED.format('posts')} + gate(posts.id)"
    await shop.open(liked(3000) + GATE, COUNT | {"columns": {"likes_count": formula}})
    await shop.db.execute("select pg_advisory_lock(1)")
    waiting = f"{WAITING} and datname = current_database()"
    running = asyncio.create_task(shop(*command.split(), "--lock-timeout", "4s", jobs=3))
    await until(lambda: shop.db.fetchval(f"select ({waiting}) = 3"))
    await asyncio.sleep(0.2)
    assert await shop.db.fetchval(waiting) == 3
    await shop.db.execute("select pg_advisory_unlock(1)")
    done = await running
    assert "3,000 rows examined" in done.stdout + done.stderr


async def test_a_row_that_breaks_the_check_is_skipped_as_with_one_job(shop):
    formula = f"{COUNTED.format('posts')} + 0 / (id - 333)"
    await shop.open(POSTS, COUNT | {"columns": {"likes_count": formula}})
    await shop("sweep", "--jobs", "3", *SMALL, code=1)
    assert await shop.db.column("select row_key from scanner.skipped") == ["333"]
    assert await shop.db.column("select id from posts where likes_count <> 1") == [333]


@pytest.mark.parametrize("jobs", ["0", "many", "1000"])
async def test_a_number_of_jobs_that_makes_no_sense_is_refused(shop, jobs):
    shop.declare(COUNT)
    assert "jobs" in (await shop("audit", "--jobs", jobs, code=2)).stderr.lower()
