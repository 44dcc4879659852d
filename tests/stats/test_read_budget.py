"""A page reads in proportion to its size, and not to any table, backlog or user's history."""

from dataclasses import replace

from scanner.check.step import check_of
from scanner.demo.application import FOUR_YEARS
from scanner.profile.hook import Hook
from tests.support.lanes import catalog_page, retry_page, rollover_page
from tests.support.plans import explaining

SIZE = 20
BACKLOG = """
select sign_up(seeded_id(n::text)) from generate_series(1, 10000) n;
select enqueue_stats_job(id, 'full', 'save') from auth.users;
update pr_snapshot_rollover set next_refresh_at = '2020-01-01Z';
insert into scanner.requests select 'stats', id, 'drift', 'old' from auth.users;
insert into scanner.retries (profile, owner_id, reason, request_key)
select 'stats', id, 'drift', 'new' from auth.users;
insert into scanner.catalog (profile, scope_id, latest_token)
select 'stats', id, gen_random_uuid() from auth.users;
select scanner.catalog_changed('stats');
analyze
"""
# Rows per row of the page. Each table not named may be probed a few times for each owner.
BUDGETS = {
    "sessions": {"session": 2.2, "user_daily_training_stats": 1},
    "parts": {"session_exercise_part": 2.5, "user_exercise_session_rollups": 1.2, "session": 1},
    "rollups": {"user_exercise_session_rollups": 2.2, "user_daily_training_stats": 1},
    "owners": {"pr_snapshot_headers": 3, "pr_snapshot_summaries": 3 * 129},
}


async def test_every_kind_of_page_stays_within_its_budget(stats, monkeypatch):
    (veteran,) = await stats.users(1, FOUR_YEARS, seed="veteran")
    await stats.users(100, 10)
    await stats.inflict("stale_stats", veteran)
    await stats.db.execute(BACKLOG)
    engine, touched = (stats.engine.database, stats.engine.binding), explaining(monkeypatch)

    async def check(page, budget):
        touched.clear()
        result = await page
        assert (result.ok, result.examined) == (True, SIZE)
        assert touched
        for table, rows in touched.items():
            assert rows <= budget.get(table, 5) * SIZE, (result.ran.kind, result.source, touched)

    for _ in range(2):  # a sweep's first page has no lower bound, so it is another statement
        for source, budget in BUDGETS.items():
            await check(stats.page(source, SIZE), budget)
        await check(retry_page(*engine, SIZE), {})
        await check(rollover_page(*engine, SIZE), {})
        await check(catalog_page(*engine, SIZE, scopes=SIZE), {})
        await check(catalog_page(*engine, SIZE, scopes=SIZE), {})


async def test_parts_that_are_far_apart_do_not_read_the_rollups_between_them(stats, monkeypatch):
    await stats.users(1, FOUR_YEARS, seed="veteran")
    await stats.users(1, 10)
    few = await stats.db.column(
        "select id from session where user_id ="
        " (select user_id from session group by 1 order by count(*) limit 1)"
    )
    await stats.db.execute("analyze")
    binding, touched = stats.engine.binding, explaining(monkeypatch)
    async with stats.engine.database.transaction() as tx:
        check = await check_of(tx, binding, binding.profile.source("parts"))
        sparse = Hook.parse_condition(f"session_id in ({', '.join(repr(str(s)) for s in few)})")
        swept = replace(check, key=replace(check.key, where=sparse))
        touched.clear()
        seen = await swept.examine(tx, None, await swept.watermark(tx), SIZE, SIZE)
        assert (seen.examined, seen.found) == (SIZE, 0)
        assert 0 < touched["user_exercise_session_rollups"] <= 2 * SIZE

        touched.clear()
        owned = replace(check, owned_by=check.key.table.column("session_id"))
        seen = await owned.recheck(tx, [str(s) for s in few], False, None, SIZE)
        assert 0 < touched["user_exercise_session_rollups"] <= 2 * seen.examined
