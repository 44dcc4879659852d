"""Celery through a real RabbitMQ. It is slow to start, so one test has all the cases."""

from functools import partial

from kombu import Connection, Queue

from scanner.demo.server import free_port
from tests.relay.broker import Broker, job, send, sender_of
from tests.relay.outbox import Outbox
from tests.relay.rabbit import PASSWORD, rabbitmq
from tests.support.waiting import until

QUEUES = {
    "ranked": {"queue_arguments": {"x-max-priority": 9}},
    "quorum": {"queue_arguments": {"x-queue-type": "quorum"}},
}


async def test_rabbitmq(forum, scanner, tmp_path, monkeypatch):
    application = Broker(tmp_path / "application")
    async with rabbitmq(tmp_path / "rabbitmq") as rabbit:
        sending = partial(send, tmp_path / "application", monkeypatch, "celery")
        try:
            await queues_that_are_missing_are_declared_as_told(rabbit, sending, application)
            await queues_that_exist_need_no_options(rabbit, forum, scanner, application)
            await certificates_are_verified(rabbit, sending)
            sender = sender_of(application.folder, monkeypatch, "celery", rabbit.url)
            await a_job_that_no_queue_took_is_not_delivered(rabbit, sender)
        finally:
            application.close()


async def queues_that_are_missing_are_declared_as_told(rabbit, sending, application):
    """The worker starts last, and RabbitMQ would refuse it if its declarations differed."""
    for owner, priority in ((1, 1), (2, 8)):
        options = {"task_queue_max_priority": 9, "task_default_priority": priority}
        assert await sending(rabbit.url, options, owner, queue_name="ranked") is None
    assert await sending(rabbit.url, {"task_queues": QUEUES}, 3, queue_name="quorum") is None
    application.work("celery", QUEUES, url=rabbit.url, settings={"task_queues": QUEUES})
    await until(lambda: len(application.calls()) == 3)
    assert [owner for owner in application.owners() if owner != 3] == [2, 1]


async def queues_that_exist_need_no_options(rabbit, forum, scanner, application):
    repair = {"queue": "celery", "task": "tasks.recount", "broker_env": "REPAIR_BROKER"}
    outbox = Outbox(forum, scanner, repair)
    down = f"amqp://app:{PASSWORD}@127.0.0.1:{free_port()}//"
    for owner, name in enumerate(QUEUES, 4):
        outbox.configure(queue_name=name)
        await outbox.fill([owner])
        await scanner("sweep", env={"REPAIR_BROKER": f"{down};{rabbit.url}"})
    await until(lambda: sorted(application.owners()) == [1, 2, 3, 4, 5])


async def certificates_are_verified(rabbit, sending):
    url, trusting = rabbit.tls_url, {"broker_use_ssl": {"ca_certs": rabbit.certificate}}
    other_name = url.replace("127.0.0.1", "localhost")
    assert "certificate verify failed" in await sending(url)
    assert "Hostname mismatch" in await sending(other_name, trusting)
    assert await sending(url, trusting) is None
    assert await sending(f"{url}?ssl_ca_certs={rabbit.certificate}") is None
    assert await sending(other_name, {"broker_use_ssl": {"cert_reqs": "none"}}) is None
    refusal = await sending(url.replace("Hunter2", "Hunter3"), trusting)
    assert "ACCESS_REFUSED" in refusal and "unter3" not in refusal


async def a_job_that_no_queue_took_is_not_delivered(rabbit, sender):
    with Connection(rabbit.url) as connection:
        queue = Queue("celery", channel=connection.default_channel)
        assert await sender.send(job(6)) is None
        queue.delete()
        assert "NO_ROUTE" in (await sender.send(job(7))).error
        assert await sender.send(job(7)) is None
        assert queue.queue_declare(passive=True).message_count == 1
    await sender.close()
