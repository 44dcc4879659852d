"""Real Redis servers as teams run them: several, behind Sentinel, and over TLS."""

from functools import partial

import pytest
from redis import Redis

from scanner.demo.server import free_port
from tests.relay.broker import PASSWORD, Broker, certificate, job, send, sender_of
from tests.relay.outbox import Outbox
from tests.support.waiting import until

SENTINEL_PASSWORD = "Sentinel-hunter4"


@pytest.fixture
def servers(tmp_path):
    servers = [Broker(tmp_path / name) for name in "abc"]
    yield servers
    for server in servers:
        server.close()


def waiting(server, queue="celery"):
    with Redis.from_url(server.url) as redis:
        return redis.llen("celery" if queue == "celery" else "rq:queue:default")


def of_sentinel(queue, **options):
    options |= {"master_name": "main"}
    return {"broker_transport_options": options} if queue == "celery" else options


def tls_options(port, trusted, key):
    files = f"--tls-cert-file {trusted} --tls-key-file {key} --tls-ca-cert-file {trusted}"
    return f"--tls-port {port} --tls-auth-clients no {files}".split()


async def test_celery_fails_over_and_stays_with_the_broker_that_works(
    servers, tmp_path, monkeypatch
):
    first, second, _ = servers
    sender = sender_of(tmp_path, monkeypatch, "celery", f"{first.url}; {second.url};")
    refusal = await sender.send(job(1))
    assert f":{first.port}" in refusal.error and f":{second.port}" in refusal.error
    assert "unter2" not in refusal.error and not refusal.in_doubt

    await second.start()
    assert await sender.send(job(1)) is None
    await first.start()
    assert await sender.send(job(2)) is None
    assert (waiting(first), waiting(second)) == (0, 2)

    second.stop()
    assert (await sender.send(job(3))).in_doubt
    assert await sender.send(job(3)) is None
    await sender.close()
    first.work("celery", ["celery"])
    assert await until(first.owners) == [3]


async def test_both_clients_follow_sentinel_to_a_new_master(servers, tmp_path, monkeypatch):
    master, replica, sentinel = servers
    await master.start("--repl-diskless-sync-delay", 0)
    await replica.start("--replicaof", "127.0.0.1", master.port, "--masterauth", PASSWORD)
    with Redis.from_url(master.url) as redis:
        await until(lambda: redis.info("replication").get("slave0", {}).get("state") == "online")
    await sentinel.start_sentinel(master, SENTINEL_PASSWORD)
    listed = sentinel.url.replace("redis", "sentinel")
    url = f"{listed.replace(str(sentinel.port), str(free_port()))};{listed}"
    login = {"sentinel_kwargs": {"password_env": "SENTINEL_PASSWORD"}}
    senders = {}
    for queue in ("celery", "rq"):
        options = of_sentinel(queue, **login)
        monkeypatch.setenv("SENTINEL_PASSWORD", "Wrong-hunter5")
        refusal = await send(tmp_path, monkeypatch, queue, url, options)
        assert "No master found for 'main'" in refusal and "invalid username-password" in refusal
        assert "hunter" not in refusal.lower()
        monkeypatch.setenv("SENTINEL_PASSWORD", SENTINEL_PASSWORD)
        senders[queue] = sender_of(tmp_path, monkeypatch, queue, url, options)
        assert await senders[queue].send(job(1)) is None
    await until(lambda: waiting(replica) and waiting(replica, "rq"))
    with Redis("127.0.0.1", sentinel.port, password=SENTINEL_PASSWORD) as redis:
        await until(lambda: redis.sentinel_slaves("main"))

    master.stop()
    for sender in senders.values():

        async def delivered(sender=sender):
            return await sender.send(job(2)) is None

        await until(delivered)
        await sender.close()
    settings = of_sentinel("celery", sentinel_kwargs={"password": SENTINEL_PASSWORD})
    replica.work("celery", ["celery"], url=listed, settings=settings)
    replica.work("rq", ["default"])
    await until(lambda: sorted(replica.owners()) == [1, 1, 2, 2])


@pytest.mark.parametrize("queue", ["celery", "rq"])
async def test_a_certificate_is_verified_unless_told_not_to(servers, queue, tmp_path, monkeypatch):
    def told(**options):
        return {"broker_use_ssl": options} if queue == "celery" else options

    server, port, (trusted, key) = servers[0], free_port(), certificate(tmp_path)
    await server.start(*tls_options(port, trusted, key))
    url = server.url.replace("redis", "rediss").replace(f":{server.port}", f":{port}")
    other_name, trusting = url.replace("127.0.0.1", "localhost"), told(ssl_ca_certs=str(trusted))
    sending = partial(send, tmp_path, monkeypatch, queue)

    assert "certificate verify failed" in await sending(url)
    assert "Hostname mismatch" in await sending(other_name, trusting)
    assert "Hostname mismatch" in await sending(f"{other_name}?ssl_ca_certs={trusted}")
    assert waiting(server, queue) == 0
    assert await sending(url, trusting) is None
    assert await sending(f"{url}?ssl_cert_reqs=required", trusting) is None
    assert await sending(other_name, told(ssl_cert_reqs="none")) is None
    assert await sending(f"{other_name}?ssl_cert_reqs=CERT_NONE") is None
    monkeypatch.setenv("SSL_CERT_FILE", str(trusted))
    assert await sending(url) is None
    assert waiting(server, queue) == 5


@pytest.mark.parametrize("queue", ["celery", "rq"])
async def test_sentinels_and_their_master_are_verified_too(servers, queue, tmp_path, monkeypatch):
    (master, sentinel, _), (trusted, key) = servers, certificate(tmp_path)
    await master.start("--port", 0, *tls_options(master.port, trusted, key))
    over_tls = ["--port", 0, "--tls-replication", "yes", *tls_options(sentinel.port, trusted, key)]
    await sentinel.start_sentinel(master, SENTINEL_PASSWORD, *over_tls)
    monkeypatch.setenv("SENTINEL_PASSWORD", SENTINEL_PASSWORD)
    url, trusting = sentinel.url.replace("redis", "sentinel"), {"ssl_ca_certs": str(trusted)}

    async def sending(to_sentinel, to_master):
        own = {"password_env": "SENTINEL_PASSWORD", "ssl": True, **to_sentinel}
        options = of_sentinel(queue, sentinel_kwargs=own)
        if queue == "celery":
            options["broker_use_ssl"] = to_master or True
        else:
            options |= {"ssl": True, **to_master}
        return await send(tmp_path, monkeypatch, queue, url, options)

    assert "certificate verify failed" in await sending({}, trusting)
    assert "certificate verify failed" in await sending(trusting, {})
    assert await sending(trusting, trusting) is None


async def test_an_rq_worker_that_reads_json_gets_its_jobs(servers, forum, scanner, monkeypatch):
    await (server := servers[0]).start()
    monkeypatch.setenv("REPAIR_BROKER", server.url)
    repair = {"queue": "rq", "task": "tasks.recount", "broker_env": "REPAIR_BROKER"}
    Outbox(forum, scanner, repair).configure(options={"serializer": "json"})
    await forum.add_members([1, 2], broken=[2])
    server.work("rq", ["default"], "--serializer", "json")
    await scanner("sweep")
    assert await until(server.owners) == [2]
