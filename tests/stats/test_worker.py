"""The reference application itself, since other tests lean on it."""

from scanner.demo.application import FOUR_YEARS

SAVE = "select save_session($1, current_date, seeded_id('exercise', '1'), 5, 100)"


async def test_a_save_is_published(stats):
    (who,) = await stats.users(1, sessions=0)
    await stats.db.execute(SAVE, who)
    assert await stats.wrong() == {who}
    await stats.app.drain()
    assert await stats.db.column("select volume from user_daily_training_stats") == [500]
    assert await stats.wrong() == set()


async def test_the_cap_and_the_lease_come_from_the_settings(stats):
    for who in await stats.users(2):
        await stats.db.execute(SAVE, who)
    await stats.db.execute("update stats_projection_worker_settings set max_active_jobs = 1")
    ((who, lost_lease, _),) = await stats.app.ask("claim")
    assert not await stats.app.work_once()

    await stats.db.execute("update stats_jobs set lease_until = now()")
    await stats.app.drain()
    assert await stats.wrong() == set()
    assert await stats.app.column("finish", who=who, token=lost_lease) == [False]


async def test_a_job_over_its_time_limit_publishes_nothing(stats):
    (who,) = await stats.users(1)
    await stats.db.execute(SAVE, who)
    await stats.db.execute("update stats_projection_worker_settings set time_limit = '50ms'")
    await stats.hold("select pg_advisory_xact_lock(user_write_lock_key($1))", who)
    await stats.app.drain()
    assert await stats.db.column("select status from stats_jobs") == ["running"]


async def test_the_four_year_user(stats):
    await stats.users(1, FOUR_YEARS)
    assert await stats.db.fetchval("select count(*) from session_set") == 12516
    assert await stats.db.fetchval("select current_date - min(performed_on) from session") == 1460


async def test_a_publish_mends_damage_upon_damage(stats):
    (who,) = await stats.users(1)
    for kind in ("missing_header",) * 3 + ("missing_bootstrap",):
        await stats.inflict(kind, who)
    await stats.sweep()
    await stats.app.drain()
    assert await stats.wrong() == set()
