"""What is particular to pg-boss: its versions, its policies and its queues' settings."""

import json

import pytest

from tests.engine.steps import GATE, stopped_at_gate
from tests.queues.test_workers import COVERED, ENQUEUED, RECOUNT, repair, sweep
from tests.queues.workers import PgBoss, listening
from tests.support.forum import RAISE
from tests.support.waiting import until

POLICIES = {
    10: ["standard", "short", "singleton", "stately"],
    11: ["standard", "short", "singleton", "stately", "exclusive"],
    12: ["standard", "short", "singleton", "stately", "exclusive", "key_strict_fifo"],
}


@pytest.fixture(autouse=True)
async def _application(forum):
    await forum.db.execute(RECOUNT)
    await forum.add_members([1, 2], broken=[1])


@pytest.mark.parametrize("version", POLICIES)
async def test_a_job_is_the_row_that_pg_boss_itself_would_make(forum, version):
    tuned = {"retryLimit": 7, "retryBackoff": True, "expireInSeconds": 33, "deadLetter": "plain"}
    tuned |= {
        10: {"retentionMinutes": 90},
        11: {"retentionSeconds": 5400, "deleteAfterSeconds": 77, "retryDelayMax": 55},
        12: {"retentionSeconds": 5400, "heartbeatSeconds": 20, "partition": True},
    }[version]
    boss = PgBoss(forum.db, version)
    await boss.install({"plain": {}, "tuned": tuned})
    await boss.command("send", ["plain", "tuned"])
    for name in ("plain", "tuned"):
        engine = await forum.engine(name=name, repair=repair("pg-boss", task=name))
        assert [await sweep(engine), await sweep(engine)] == [ENQUEUED, COVERED]
        ours, theirs = await forum.db.column(
            """
            select to_jsonb(job) - '{id,data,singleton_key,created_on,start_after}'::text[]
                || jsonb_build_object('keep_until', keep_until - start_after)
            from pgboss.job where name = $1 order by singleton_key nulls first
            """,
            name,
        )
        assert json.loads(ours) == json.loads(theirs)


@pytest.mark.parametrize("version", POLICIES)
async def test_no_policy_turns_a_repair_away(forum, version):
    boss, policies = PgBoss(forum.db, version), POLICIES[version]
    await boss.install({policy: {"policy": policy} for policy in policies})
    await forum.damage([2])
    engines = [await forum.engine(name=p, repair=repair("pg-boss", task=p)) for p in policies]
    for engine in engines:
        assert await sweep(engine) == {1: "enqueued", 2: "enqueued"}

    # Each queue's worker takes one owner's job, and is held there.
    await forum.fault([1, 2], GATE)
    active = "select count(*) from pgboss.job where state = 'active'"
    async with stopped_at_gate(forum, boss.work()):
        await until(lambda: forum.db.fetchval(f"select ({active}) = {len(policies)}"))
        for engine in engines:
            assert sorted((await sweep(engine)).values()) == ["covered", "enqueued"]
    states = await forum.db.column("select state::text from pgboss.job")
    assert states == ["completed"] * 3 * len(policies)


async def test_which_jobs_cover(forum):
    boss = PgBoss(forum.db, schema="work")
    await boss.install({"recount": {"retryDelay": 60}, "other": {}})
    options = {"schema": "Work", "priority": -4}
    engine = await forum.engine(repair=repair("pg-boss", **options))
    await sweep(engine)
    await forum.fault([1], RAISE)
    await boss.work()
    job = await forum.db.fetchrow("select state::text, priority from work.job")
    assert tuple(job) == ("retry", -4)
    assert await sweep(engine) == COVERED
    for change in (
        "update work.job set state = 'cancelled'",
        "update work.job set start_after = now() + interval '61 minutes'",
        "update work.job set keep_until = now()",
        "update work.job set start_after = now() + '2 min', keep_until = now() + '1 min'",
        """update work.job set data = '{"owner": "2"}'""",
        "update scanner.requests set job_id = '17'",
    ):
        await forum.db.execute(change)
        assert [await sweep(engine), await sweep(engine)] == [ENQUEUED, COVERED], change
    other = await forum.engine(repair=repair("pg-boss", task="other", **options))
    assert await sweep(other) == ENQUEUED


@pytest.mark.parametrize("version", [10, 12])
async def test_a_request_waits_for_a_queue_that_does_not_exist(forum, cli, version):
    await PgBoss(forum.db, version).install()
    missing = repair("pg-boss", task="it's :now {soon}")
    assert await sweep(await forum.engine(repair=missing)) == {1: "failed"}
    assert await forum.db.column("select owner_id from scanner.retries") == ["1"]
    assert await forum.db.fetchval("select count(*) from scanner.requests") == 0
    cli.use(profile=forum.profile(repair=missing), database_url=forum.db.url)
    told = await cli("doctor", code=1)
    assert "repair.task: pg-boss has no queue named it's :now {soon}" in told.stdout
    cli.use(profile=forum.profile(repair=repair("pg-boss")))
    await cli("doctor")


@pytest.mark.parametrize("schema", ["pgboss", '"Job-s"'])
async def test_a_listening_worker_is_woken(forum, schema):
    boss = PgBoss(forum.db, 12, schema)
    await boss.install({"recount": {"notify": True}})
    engine = await forum.engine(repair=repair("pg-boss", schema=schema))
    async with listening(forum.db, boss.command("listen")):
        for runs in (1, 2):
            await forum.damage([1])
            assert await sweep(engine) == ENQUEUED
            done = f"select count(*) = {runs} from {schema}.job where state = 'completed'"
            await until(lambda done=done: forum.db.fetchval(done), timeout=20)
