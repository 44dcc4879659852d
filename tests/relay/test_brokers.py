"""Celery and RQ, through a real Redis to their own workers."""

import pytest

from tests.relay.broker import Broker
from tests.relay.outbox import Outbox
from tests.support.waiting import until


@pytest.fixture(params=["celery", "rq"])
def queue(request):
    return request.param


@pytest.fixture
async def broker(tmp_path):
    broker = Broker(tmp_path)
    try:
        await broker.start()
        yield broker
    finally:
        broker.close()


@pytest.fixture
def outbox(forum, scanner, queue, broker, monkeypatch):
    monkeypatch.setenv("REPAIR_BROKER", broker.url)
    # The application's own settings, which must not steer the relay.
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")
    monkeypatch.setenv("CELERY_RESULT_BACKEND", "no-such-backend")
    repair = {"queue": queue, "task": "tasks.recount", "broker_env": "REPAIR_BROKER"}
    outbox = Outbox(forum, scanner, repair)
    outbox.configure()
    return outbox


async def test_a_worker_gets_every_job_across_a_restart(outbox, queue, broker, forum, scanner):
    await forum.add_members([1, 2], broken=[1])
    outbox.configure(queue_name="repairs")
    await scanner("sweep")
    await forum.db.execute("update members set post_count = 0")

    outbox.configure()
    await outbox.fill([2])
    daemon = await scanner.daemon(log_level="debug")
    await outbox.until_none()
    broker.stop()
    await outbox.fill(range(3, 6))
    await until(lambda: daemon.events("not relayed"))
    await broker.start()
    broker.work(queue, ["repairs", "celery" if queue == "celery" else "default"])
    await until(lambda: len(broker.calls()) >= 5)
    await outbox.until_none()

    calls = sorted(broker.calls(), key=lambda call: int(call["owner"]))
    assert [int(call["owner"]) for call in calls] == [1, 2, 3, 4, 5]
    assert len({call.pop("id") for call in calls}) == 5
    assert calls[1] == {"owner": 2, "request_key": "key", "reason": "drift", "metadata": {}}
    assert "unter2" not in daemon.log.read_text()


async def test_a_job_that_is_sent_again_keeps_its_id(outbox, queue, broker, scanner):
    await outbox.fill([1])
    await outbox.db.execute("create table kept as table scanner.outbox")
    await scanner("sweep")
    await outbox.db.execute("insert into scanner.outbox overriding system value table kept")
    await scanner("sweep")
    broker.work(queue, ["celery" if queue == "celery" else "default"])
    await until(lambda: len(broker.calls()) == 2)
    first, second = broker.calls()
    assert first == second


async def test_a_wrong_password_is_never_shown_and_leaves_no_doubt(
    outbox, broker, scanner, monkeypatch
):
    monkeypatch.setenv("REPAIR_BROKER", broker.url.replace("Hunter2", "Hunter3"))
    await outbox.fill([1])
    done = await scanner("sweep", code=1, log_level="debug")
    output = done.stdout + done.stderr + (await scanner("status", code=None)).stdout
    assert "cannot connect to the broker: invalid username-password pair" in output
    assert "unter3" not in output and "w0rdfish" not in output
    assert await outbox.owners("not in_doubt") == [1]
