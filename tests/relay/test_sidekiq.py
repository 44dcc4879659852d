"""Sidekiq, through a real Redis to its own worker."""

import json
from pathlib import Path

import pytest
from redis import Redis

from tests.relay.broker import Broker
from tests.relay.outbox import Outbox
from tests.support.waiting import require, require_gems, until

JOBS = Path(__file__).parent / "sidekiq_jobs.rb"
ACTIVE = {"task": "Repairs::Active", "active_job": True}


class Sidekiq(Broker):
    def work(self, *queues):
        require_gems("sidekiq", "activejob")
        options = [word for queue in queues for word in ("-q", queue)]
        self._run("env", f"REDIS_URL={self.url}", require("sidekiq"), "-c1", "-r", JOBS, *options)


@pytest.fixture
async def broker(tmp_path):
    broker = Sidekiq(tmp_path)
    try:
        await broker.start()
        yield broker
    finally:
        broker.close()


@pytest.fixture
def outbox(forum, scanner, broker, monkeypatch):
    monkeypatch.setenv("REPAIR_BROKER", broker.url)
    repair = {"queue": "sidekiq", "task": "Repairs::Plain", "broker_env": "REPAIR_BROKER"}
    outbox = Outbox(forum, scanner, repair)
    outbox.configure()
    return outbox


async def test_a_plain_worker_gets_a_finding_and_a_repeat_keeps_its_id(
    outbox, broker, forum, scanner
):
    await forum.add_members([1, 2], broken=[1])
    await scanner("once", "scan")
    await outbox.db.execute("create table kept as table scanner.outbox")
    key = await outbox.db.fetchval("select request_key from scanner.requests")
    await forum.db.execute("delete from posts; update members set post_count = 0")
    await scanner("sweep")
    await outbox.db.execute("insert into scanner.outbox overriding system value table kept")
    await scanner("sweep")
    broker.work("default")
    await until(lambda: len(broker.calls()) == 2)
    first, second = broker.calls()
    assert first == second
    assert first["arguments"] == ["1", key, "drift", {"source": "counts"}]


async def test_active_job_gets_data_as_data_and_can_retry(outbox, broker, scanner):
    outbox.configure(**ACTIVE, queue_name="repairs", options={"client_name": "scanner"})
    detail = [{"_aj_globalid": "gid://app/User/1"}, {"_aj_serialized": "Kernel", "é": None}]
    await outbox.fill([1])
    await outbox.db.execute(
        "update scanner.outbox set payload = payload || $1::text::jsonb",
        json.dumps({"owner": "flaky", "metadata": {"detail": detail}}),
    )
    await scanner("sweep")
    with Redis.from_url(broker.url) as redis:
        assert redis.smembers("queues") == {b"repairs"}
    broker.work("repairs")
    (call,) = await until(broker.calls)
    inert = [{"__aj_globalid": "gid://app/User/1"}, {"__aj_serialized": "Kernel", "é": None}]
    assert call["arguments"] == ["flaky", "key", "drift", {"detail": inert}]
    assert (call["queue"], call["executions"]) == ("repairs", 2)


async def test_sidekiq_keeps_a_job_whose_class_it_lacks(outbox, broker, scanner):
    for repair in ({"task": "NotDeployed"}, ACTIVE | {"task": "NotDeployed"}):
        outbox.configure(**repair)
        await outbox.fill([1])
        await scanner("sweep")
    broker.work("default")
    with Redis.from_url(broker.url) as redis:
        await until(lambda: redis.zcard("retry") == 2)
        errors = [json.loads(job)["error_class"] for job in redis.zrange("retry", 0, -1)]
    assert errors == ["NameError"] * 2


async def test_a_job_stays_in_the_outbox_until_redis_takes_it(outbox, broker, scanner, monkeypatch):
    await outbox.fill([1])
    monkeypatch.setenv("REPAIR_BROKER", broker.url.replace("Hunter2", "Hunter3"))
    done = await scanner("sweep", code=1, log_level="debug")
    assert "cannot connect to the broker" in done.stdout + done.stderr
    assert "unter3" not in done.stdout + done.stderr
    assert await outbox.owners("not in_doubt") == [1]

    monkeypatch.setenv("REPAIR_BROKER", broker.url)
    with Redis.from_url(broker.url) as redis:
        redis.set("queue:default", "not a list")
        await scanner("sweep", code=1)
        assert await outbox.owners() == [1]
        redis.delete("queue:default")
        await scanner("sweep")
        assert (await outbox.owners(), redis.llen("queue:default")) == ([], 1)
